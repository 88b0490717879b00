"""Public tables with many classes or wrong labels, the flips that we add to them, and the peers' results.

FOLDER holds multiclass/*.npz with X and y; noisy/*.npz with X, y, y_gold, X_test and y_test; and text/*.csv.gz with
text, y, split and perhaps y_gold. Fashion-MNIST is read from FASHION_MNIST, or from where Debian installs it.
"""

import functools
import gzip
import os
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.preprocessing import StandardScaler

CLEAN_TABLES = ("letter", "pendigits", "satimage", "optdigits", "fashion")
NOISY_TABLES = ("cifar10n", "music", "agnews_minilm", "agnews")
FLIPS = ("clean", "uniform", "pair", "instance")

# The peers take hours. If this names a folder, their results are kept there.
cached = joblib.Memory(os.environ.get("FASTPROPER_PEER_CACHE"), verbose=0).cache


class Case(NamedTuple):
    """Training rows with their recorded and true labels, and test rows with true ones."""

    X: Any
    y: np.ndarray
    y_true: np.ndarray
    X_test: Any
    y_test: np.ndarray
    # Where we made the flips, the test labels after the same.
    y_test_recorded: np.ndarray | None = None


def seeds(name):
    """Each seed splits and flips a small table afresh."""
    return range(3 if name in CLEAN_TABLES and name != "fashion" else 1)


def flipped(X, y, X_test, y_test, kind, seed):
    """Training and test labels from 0 to K - 1, after one of FLIPS."""
    rng, test_rng = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    labels, n_classes = np.append(y, y_test), y.max() + 1
    chance = np.append(rng.random(len(y)), test_rng.random(len(y_test)))
    if kind == "uniform":
        steps = np.append(rng.integers(1, n_classes, len(y)), test_rng.integers(1, n_classes, len(y_test)))
        labels = np.where(chance < 0.3, (labels + steps) % n_classes, labels)
    elif kind == "pair":
        labels = np.where(chance < 0.3, (labels + 1) % n_classes, labels)
    elif kind == "instance":
        scaled = StandardScaler().fit(X).transform(np.vstack([X, X_test]))
        favour = scaled @ rng.standard_normal((X.shape[1], n_classes))
        favour[np.arange(len(labels)), labels] = -np.inf
        labels = np.where(
            (scaled @ rng.standard_normal(X.shape[1]) > 0) & (chance < 0.45), favour.argmax(axis=1), labels
        )
    return np.split(labels, [len(y)])


def _fashion(part):
    folder = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
    images, labels = (
        gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()) for name in ("images-idx3", "labels-idx1")
    )
    X = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784) / np.float32(255)
    return X, np.frombuffer(labels, np.uint8, offset=8).astype(int)


def _text(path):
    table = pd.read_csv(path)
    codes = {label: code for code, label in enumerate(sorted(set(table.y)))}
    y, gold = (table.get(name, table.y).map(codes).to_numpy() for name in ("y", "y_gold"))
    train, vectoriser = (table.split == "train").to_numpy(), TfidfVectorizer(min_df=2, sublinear_tf=True)
    X = vectoriser.fit_transform(table.text[train])
    return Case(X, y[train], gold[train], vectoriser.transform(table.text[~train]), gold[~train])


@functools.lru_cache(maxsize=4)
def case(folder, name, flip="clean", seed=0):
    """A clean table is split 70 to 30, unless it has its own test rows, and its training labels are flipped."""
    if (path := Path(folder, "text", f"{name}.csv.gz")).exists():
        return _text(path)
    if name in NOISY_TABLES:
        stored = np.load(Path(folder, "noisy", f"{name}.npz"))
        X, X_test = (stored[key].astype(np.float32) * np.float32(stored.get("step", 1)) for key in ("X", "X_test"))
        return Case(X, stored["y"].astype(int), stored["y_gold"].astype(int), X_test, stored["y_test"].astype(int))
    if name == "fashion":
        (X, y), (X_test, y_test) = _fashion("train"), _fashion("t10k")
    else:
        stored = np.load(Path(folder, "multiclass", f"{name}.npz"))
        X, y = stored["X"].astype(float), np.unique(stored["y"], return_inverse=True)[1]
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    recorded, test_recorded = flipped(X, y, X_test, y_test, flip, seed)
    return Case(X, recorded, y, X_test, y_test, test_recorded)


class Peers(NamedTuple):
    """Tuned logistic regression's probabilities of the test rows and, out of fold, of the training rows; and
    cleanlab's predictions of the test rows."""

    test_chances: np.ndarray
    training_chances: np.ndarray
    cleanlab_predictions: np.ndarray


def _standardised(X, X_test):
    scaler = StandardScaler(with_mean=not scipy.sparse.issparse(X)).fit(X)
    return scaler.transform(X), scaler.transform(X_test)


@cached
def tuned_logistic(X, y, X_test, standardise):
    """LogisticRegressionCV's probabilities of the test rows, on 3 folds."""
    X, X_test = _standardised(X, X_test) if standardise else (X, X_test)
    return LogisticRegressionCV(cv=3, scoring="accuracy").fit(X, y).predict_proba(X_test)


@cached
def peer_results(folder, name, flip, seed, standardise):
    """LogisticRegressionCV, then cleanlab around its penalty. On Fashion-MNIST they get 3 folds and 100 steps."""
    from cleanlab.classification import CleanLearning

    X, y, _, X_test, *_ = case(folder, name, flip, seed)
    X, X_test = _standardised(X, X_test) if standardise else (X, X_test)
    n_folds, max_iter = (3, 100) if name == "fashion" else (5, 300)
    tuned = LogisticRegressionCV(cv=n_folds, max_iter=max_iter, scoring="accuracy").fit(X, y)
    logistic = LogisticRegression(C=float(np.ravel(tuned.C_)[0]), max_iter=max_iter)
    chances = cross_val_predict(logistic, X, y, cv=n_folds, method="predict_proba")
    cleaned = CleanLearning(logistic, seed=seed, find_label_issues_kwargs={"n_jobs": 1}).fit(X, y, pred_probs=chances)
    return Peers(tuned.predict_proba(X_test), chances, cleaned.predict(X_test))
