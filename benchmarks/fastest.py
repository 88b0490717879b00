"""The default fit against the fastest logistic regression: python -m benchmarks.fastest FOLDER [NAME ...] [--tuned]

FOLDER is as in labelled.py, and also holds business/bank.npz. Every peer runs with its defaults. With --tuned,
LogisticRegressionCV and cleanlab are timed too, and stopped once they are far behind.
"""

import argparse
import contextlib
import signal
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

import fastproper as fp

from . import labelled, workloads
from .timing import print_header, print_row, seconds, shown

_VEHICLES = (0, 1, 8, 9)
# Newton's method factorises a square matrix of the weights. Beyond this many it cannot be the fastest.
_NEWTON_WEIGHTS = 2000


def _bank(folder):
    stored = np.load(Path(folder, "business", "bank.npz"))
    return stored["X"], stored["y"]


def _vehicles(folder):
    X, y = labelled.case(folder, "cifar10n")[:2]
    return X, np.isin(y, _VEHICLES).astype(int)


TABLES = {
    "200 x 5": lambda _: workloads.data(200, 5),
    "1,000 x 10": lambda _: workloads.data(1000, 10),
    "10,000 x 50": lambda _: workloads.data(10_000, 50),
    "100,000 x 20": lambda _: workloads.data(100_000, 20),
    "2,000,000 x 20": lambda _: workloads.data(2_000_000, 20),
    "bank": _bank,
    "cifar10n, 2 classes": _vehicles,
    "cifar10n, 10 classes": lambda folder: labelled.case(folder, "cifar10n")[:2],
    "fashion": lambda folder: labelled.case(folder, "fashion")[:2],
    "50,000 x 768": lambda _: workloads.data(50_000, 768, "f4"),
    "12,000 x 4,096": lambda _: workloads.data(12_000, 4096, "f4"),
    "120,000 x 768, 10 classes": lambda _: workloads.class_data(120_000, 768, 10),
    "agnews": lambda folder: labelled.case(folder, "agnews")[:2],
    "sparse 1,000,000 x 1,000,000": lambda _: workloads.words(1_000_000, 1_000_000, 50, 2),
}
PUBLIC = ("bank", "cifar10n, 2 classes", "cifar10n, 10 classes", "fashion", "agnews")


def plain_peers(X, y):
    """Each installed solver of plain logistic regression, by name."""
    models, n_classes = {"lbfgs": LogisticRegression()}, len(np.unique(y))
    if X.shape[1] * (n_classes if n_classes > 2 else 1) <= _NEWTON_WEIGHTS:
        models["newton-cholesky"] = LogisticRegression(solver="newton-cholesky")
    with contextlib.suppress(ImportError):
        import sklearnex.linear_model

        models["intelex"] = sklearnex.linear_model.LogisticRegression()
    return models


def tuned_peers():
    from cleanlab.classification import CleanLearning

    return [LogisticRegressionCV(), CleanLearning(LogisticRegression(), seed=0, find_label_issues_kwargs={"n_jobs": 1})]


def _duration(model, X, y):
    return seconds(lambda: model.fit(X, y))


def durations(X, y):
    """Our seconds, the fastest peer's, and its name."""
    fp.HalfspaceClassifier().fit(X, y)  # compile
    ours = _duration(fp.HalfspaceClassifier(), X, y)
    return ours, *min((_duration(model, X, y), peer) for peer, model in plain_peers(X, y).items())


def _lead(model, X, y, ours):
    """How many times as long the model takes as we do, unless it has to be stopped."""

    def stop(*_):
        raise KeyboardInterrupt  # which no library catches

    limit = 8 * ours + 10
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        return f"{_duration(model, X, y) / ours:.1f}x"
    except KeyboardInterrupt:
        return f"over {limit / ours:.0f}x"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def print_table(X, y, name, tuned):
    ours, least, peer = durations(X, y)
    y = np.unique(y, return_inverse=True)[1]  # for cleanlab
    leads = [_lead(model, X, y, ours) for model in tuned_peers()] if tuned else []
    print_row(name, shown(ours), f"{shown(least)} ({peer})", f"{ours / least:.2f}", *leads)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("names", nargs="*", metavar="NAME", help="; ".join(TABLES))
    parser.add_argument("--tuned", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    slower = ["LogisticRegressionCV's over ours", "cleanlab's over ours"] if options.tuned else []
    print_header("table", "fastproper", "fastest peer", "our time over it", *slower)
    for name in options.names or TABLES:
        print_table(*TABLES[name](options.folder), name, options.tuned)
