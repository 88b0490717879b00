"""Real tables: python -m benchmarks.tables {heldout,exact} FOLDER

FOLDER holds CSV files with a header, numeric columns, and labels -1 and +1 in the last column.
"""

import argparse
import functools
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

import fastproper as fp

from . import peers
from .timing import print_header, print_row, shown


def read_tables(folder):
    tables = {path.stem: np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(Path(folder).glob("*.csv"))}
    return {name: (table[:, :-1], table[:, -1]) for name, table in tables.items()}


def flip_confident(scaled, y):
    """Flip the 5% of rows that logistic regression most confidently gives to the majority class."""
    confidence = np.sign(y.sum()) * LogisticRegression(max_iter=1000).fit(scaled, y).decision_function(scaled)
    flipped = y.copy()
    flipped[np.argsort(-confidence)[: len(y) // 20]] *= -1
    return flipped


def accuracy(X, y, learner, flipped, seed):
    """5-fold held-out accuracy in percent. Peers get standardised columns, and fastproper raw ones."""
    right = 0
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
        scaled = StandardScaler().fit(X[train]).transform(X)
        labels = flip_confident(scaled[train], y[train]) if flipped else y[train]
        given = X if learner == "fastproper" else scaled
        right += np.sum((peers.CLASSIFIERS[learner](given[train], labels).predict(given[test]) > 0) == (y[test] > 0))
    return 100 * right / len(y)


@functools.cache
def accuracies(folder, learner, flipped):
    return {
        name: np.array([accuracy(*table, learner, flipped, seed) for seed in range(5)])
        for name, table in read_tables(folder).items()
    }


def leads(folder, learner, flipped):
    """For each table and each of five shuffles, points of accuracy ahead of logistic regression."""
    baseline = accuracies(folder, "LogisticRegression", flipped)
    return {name: values - baseline[name] for name, values in accuracies(folder, learner, flipped).items()}


def print_heldout(folder):
    cases = [(learner, flipped) for flipped in (False, True) for learner in ("fastproper", "LinearSVC")]
    columns = [leads(folder, *case) for case in cases]
    print_header("table", *(learner + ", flipped" * flipped for learner, flipped in cases))
    for name in columns[0]:
        print_row(name, *(f"{np.median(column[name]):+.1f}" for column in columns))
    print_row("**mean**", *(f"**{np.median(np.mean(list(column.values()), axis=0)):+.2f}**" for column in columns))


def print_exact(folder):
    fp.ExactHalfspaceClassifier().fit([[0], [1]], [0, 1])  # compile
    print_header("table", "n x d", "mistakes in 5 s", "lower bound", "proved in")
    for name, (X, y) in read_tables(folder).items():
        start = time.perf_counter()
        model = fp.ExactHalfspaceClassifier(time_limit=5).fit(X, y)
        proof = shown(time.perf_counter() - start) if model.is_optimal_ else ""
        print_row(name, "{} x {}".format(*X.shape), model.n_errors_, model.lower_bound_, proof)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("heldout", "exact"))
    parser.add_argument("folder")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    {"heldout": print_heldout, "exact": print_exact}[options.table](options.folder)
