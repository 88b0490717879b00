"""`fastproper demo`: error and time beside logistic regression's."""

import argparse
import time
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..datasets import make_classification
from ..estimators.halfspace import HalfspaceClassifier

_ROW = "{:<28}{:>8}{:>20}{:>22}"


def _cell(error: float, seconds: float) -> str:
    return f"{error:.2%} in {seconds:.2f} s"


def _timed_fit(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def run(options: argparse.Namespace) -> None:
    """Fit generated data with corrupted labels, then the breast-cancer table."""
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
    cells = []
    for model in (HalfspaceClassifier(), make_pipeline(StandardScaler(), LogisticRegression())):
        folds = cross_validate(model, X, y, cv=StratifiedKFold(shuffle=True, random_state=0))
        cells.append(_cell(1 - folds["test_score"].mean(), float(np.median(folds["fit_time"]))))
    print(_ROW.format("breast cancer (Wisconsin)", "", *cells))
