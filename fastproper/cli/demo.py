"""`fastproper demo`: error and time beside logistic regression's."""

import argparse
import time
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..datasets import make_classification
from ..estimators.audit import audit_labels
from ..estimators.halfspace import HalfspaceClassifier

_ROW = "{:<28}{:>8}{:>20}{:>22}"


def _cell(error: float, seconds: float) -> str:
    return f"{error:.2%} in {seconds:.2f} s"


def _timed_fit(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def _held_out_cells(X: np.ndarray, y: np.ndarray, training_labels: np.ndarray) -> list[str]:
    """Each model's 5-fold error against y, and its median time to fit `training_labels`."""
    cells = []
    for model in (HalfspaceClassifier(), make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))):
        errors, seconds = [], []
        for train, test in StratifiedKFold(shuffle=True, random_state=0).split(X, y):
            seconds.append(_timed_fit(model, X[train], training_labels[train]))
            errors.append(1 - model.score(X[test], y[test]))
        cells.append(_cell(float(np.mean(errors)), float(np.median(seconds))))
    return cells


def run(options: argparse.Namespace) -> None:
    """Fit generated data with corrupted labels, then the breast-cancer and digits tables; then check some rows."""
    print("Loading kernels (the first run compiles them)...", flush=True)
    warm_up = make_classification("random", 2000, 10)
    HalfspaceClassifier().fit(warm_up.X, warm_up.y)
    print("\nCorrupted labels: 100,000 x 20, exact population error")
    print(_ROW.format("", "best", "fastproper", "logistic regression"))
    for name in ("random", "massart", "leverage", "slab", "cubic"):
        problem, cells = make_classification(name, 100_000, 20), []
        for model in (HalfspaceClassifier(), LogisticRegression()):
            seconds = _timed_fit(model, problem.X, problem.y)
            cells.append(_cell(problem.error(model.coef_, model.intercept_), seconds))
        print(_ROW.format(name, f"{problem.opt:.2%}", *cells), flush=True)

    print("\nClean labels: 569 x 30, 5-fold held-out error")
    X, y = load_breast_cancer(return_X_y=True)
    print(_ROW.format("breast cancer (Wisconsin)", "", *_held_out_cells(X, y, y)), flush=True)

    print("\n30% of training labels flipped: 1,797 x 64, 10 classes, 5-fold error on clean labels")
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    flipped = np.where(rng.random(len(y)) < 0.3, (y + rng.integers(1, 10, len(y))) % 10, y)
    print(_ROW.format("digits", "", *_held_out_cells(X, y, flipped)))
    _review(X[::2], y[::2], X[1::2], y[1::2])


def _review(X: np.ndarray, true: np.ndarray, X_test: np.ndarray, y_test: np.ndarray) -> None:
    """The true labels stand in for a person who checks rows."""
    y = np.where(np.isin(true, [8, 9]) & (X.mean(axis=1) > 4.8), 3, true)
    print(f"\nA rule records dark eights and nines as threes: {np.mean(y != true):.1%} of {len(y)} labels are wrong")
    print(_ROW.format("rows checked", "suspects", "wrong share", "error on clean labels"))
    verified: dict[int, Any] = {}
    for _ in range(5):
        audit = audit_labels(X, y, verified=verified)
        share = "unknown" if audit.wrong_share is None else "{1:.0%} to {2:.0%}".format(*audit.wrong_share)
        error = 1 - audit.classifier().score(X_test, y_test)
        print(_ROW.format(len(verified), len(audit.suspects), share, f"{error:.2%}"), flush=True)
        verified |= {row: true[row] for row in audit.to_check(25)}
