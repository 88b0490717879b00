"""Tables where few columns matter: python -m benchmarks.few_columns {planted,padded,budget} [FOLDER]

FOLDER holds the tables of tables.py. The peers get standardised columns: L1 logistic regression with a penalty from
cross-validation, and abess with a size from cross-validation. Accuracy is on clean test labels.
"""

import argparse
import time
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

import fastproper as fp

from . import labelled, tables
from .timing import print_header, print_row, shown

SHAPES, FLIPS = ((200, 2000, 5), (1000, 2000, 10), (500, 100, 5)), ("none", "random", "far")


def _l1(X, y, most):
    """With `most`, the weakest penalty that leaves no more columns than that."""
    if most is None:
        return LogisticRegressionCV(
            Cs=np.logspace(-2.5, 2, 10), l1_ratios=[1], solver="liblinear", scoring="neg_log_loss"
        ).fit(X, y)
    low, high = -4.0, 3.0
    for _ in range(12):
        model = LogisticRegression(C=10 ** ((low + high) / 2), l1_ratio=1, solver="liblinear").fit(X, y)
        low, high = ((low + high) / 2, high) if np.count_nonzero(model.coef_) <= most else (low, (low + high) / 2)
    return LogisticRegression(C=10**low, l1_ratio=1, solver="liblinear").fit(X, y)


def _abess(X, y, most):
    import abess

    return abess.LogisticRegression(
        **({"cv": 5, "support_size": range(21)} if most is None else {"support_size": [most]})
    ).fit(X, y)


def _ours(X, y, X_test, most):
    start = time.perf_counter()
    return fp.HalfspaceClassifier(max_features=most or "auto").fit(X, y).predict(X_test), time.perf_counter() - start


@labelled.cached
def _peer(name, X, y, X_test, most):
    scaler, start = StandardScaler().fit(X), time.perf_counter()
    model = {"L1": _l1, "abess": _abess}[name](scaler.transform(X), y, most)
    return model.predict(scaler.transform(X_test)), time.perf_counter() - start


def compared(X, y, X_test, y_test, peers, most=None):
    """Accuracy in percent, and then seconds: ours and each peer's."""
    if not (varies := X.std(axis=0) > 0).all():  # abess refuses a constant column
        X, X_test = X[:, varies], X_test[:, varies]
    y, y_test = (y > 0).astype(int), y_test > 0
    results = [_ours(X, y, X_test, most), *(_peer(name, X, y, X_test, most) for name in peers)]
    return np.transpose([(100 * np.mean(predicted == y_test), seconds) for predicted, seconds in results])


def planted(shape, flips, seed):
    """`random` flips 15%. `far` flips the positives that lie far out along the score plus an unused column."""
    (n, d, n_relevant), rng = shape, np.random.default_rng(seed)
    X = rng.standard_normal((n + 3000, d))
    u = X[:, :n_relevant] @ rng.choice([-1, 1], n_relevant) / np.sqrt(n_relevant)
    is_flipped = {"none": False, "random": rng.random(len(u)) < 0.15, "far": (u > 0) & (u + X[:, -1] > 2.1)}[flips]
    return X[:n], ((u > 0) ^ is_flipped)[:n], X[n:], u[n:] > 0


def print_planted(folder):
    print_header("rows x columns, relevant", "flips", "fastproper", "tuned L1", "abess", "our time", "L1's time")
    for shape in SHAPES:
        for flips in FLIPS:
            runs = np.array([compared(*planted(shape, flips, k), ("L1", "abess")) for k in range(5)])
            accuracy, seconds = runs[:, 0].mean(axis=0), np.median(runs[:, 1], axis=0)  # the first fit may compile
            print_row(
                "{:,} x {:,}, {}".format(*shape), flips, *(f"{each:.1f}" for each in accuracy), *map(shown, seconds[:2])
            )


def _cross_validated(X, y, flipped, peers, most=None):
    results = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        labels = tables.flip_confident(StandardScaler().fit_transform(X[train]), y[train]) if flipped else y[train]
        results.append(compared(X[train], labels, X[test], y[test], peers, most)[0])
    return np.mean(results, axis=0)


def print_padded(folder):
    """Real tables with 200 columns of noise added."""
    print_header("table", "fastproper", "tuned L1")
    rows = {}
    for name, (X, y) in tables.read_tables(folder).items():
        noise = np.random.default_rng(0).standard_normal((len(X), 200))
        rows[name] = _cross_validated(np.hstack([X, noise]), y, False, ["L1"])
        print_row(name, *(f"{each:.1f}" for each in rows[name]))
    print_row("**mean**", *(f"{each:.2f}" for each in np.mean(list(rows.values()), axis=0)))


def print_budget(folder):
    """Means over the real tables that have more columns than the budget."""
    print_header("max_features", "labels", "tables", "fastproper", "L1", "abess")
    for most in (5, 20):
        wider = [(X, y) for X, y in tables.read_tables(folder).values() if X.shape[1] > most]
        for flipped in (False, True):
            means = np.mean([_cross_validated(X, y, flipped, ("L1", "abess"), most) for X, y in wider], axis=0)
            print_row(most, "flipped" if flipped else "clean", len(wider), *(f"{each:.2f}" for each in means))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("planted", "padded", "budget"))
    parser.add_argument("folder", nargs="?")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[f"print_{options.table}"](options.folder)
