"""Where logistic regression is the right model: python -m benchmarks.small {risks,tables} [FOLDER]

FOLDER holds small/*.npz with X and y.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastproper as fp

from .timing import print_header, print_row

# The slopes and the intercept of each logistic curve.
CURVES = [
    ([1.5, 1, 0.5, 0, 0], -2.5),
    ([2, 1, *[0] * 8], 0),
    ([1, 0.5], -1),
    ([0.4] * 20, -1),
    ([5, 1, 1], 0),
    ([1, 1], -3),
]


def _fits(coef, intercept, n_samples):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((n_samples, len(coef)))
        risk = special.expit(X @ coef + intercept)
        yield X, risk, fp.HalfspaceClassifier().fit(X, rng.random(n_samples) < risk)


def print_risks(folder):
    print_header("columns", "intercept", "error of risks over 0.9", "error of the slopes")
    for coef, intercept in CURVES:
        misses = [
            np.abs(model.predict_proba(X)[:, 1] - risk)[risk > 0.9] for X, risk, model in _fits(coef, intercept, 5000)
        ]
        errors = [np.linalg.norm(model.coef_[0] - coef) for _, _, model in _fits(coef, intercept, 20_000)]
        print_row(
            len(coef),
            intercept,
            f"{np.concatenate(misses).mean():.3f}",
            f"{np.median(errors) / np.linalg.norm(coef):.1%}",
        )


def cross_validated(model, X, y):
    """Accuracy in percent and log loss, over twelve shuffles of five folds; or three, from 2,000 rows on."""
    results = []
    for seed in range(12 if len(y) < 2000 else 3):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
            model.fit(X[train], y[train])
            results.append(
                [100 * np.mean(model.predict(X[test]) == y[test]), log_loss(y[test], model.predict_proba(X[test]))]
            )
    return np.mean(results, axis=0)


def print_tables(folder):
    print_header("table", "accuracy, points ahead", "log loss, above")
    peer = make_pipeline(StandardScaler(), LogisticRegressionCV(max_iter=1000, scoring="neg_log_loss"))
    for path in sorted(Path(folder, "small").glob("*.npz")):
        X, y = np.load(path)["X"].astype(float), np.load(path)["y"]
        accuracy, loss = cross_validated(fp.HalfspaceClassifier(), X, y) - cross_validated(peer, X, y)
        print_row(path.stem, f"{accuracy:+.2f}", f"{loss:+.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("risks", "tables"))
    parser.add_argument("folder", nargs="?")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[f"print_{options.table}"](options.folder)
