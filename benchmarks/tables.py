"""Real tables: python -m benchmarks.tables {heldout,ranking,exact} FOLDER

FOLDER holds CSV files with a header, numeric columns, and labels -1 and +1 in the last column.
`ranking` also takes .npz files that hold X and y.
"""

import argparse
import functools
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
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
        print_row(name, *(f"{np.mean(column[name]):+.2f}" for column in columns))
    print_row("**mean**", *(f"**{np.mean(list(column.values())):+.2f}**" for column in columns))


RARE_SHARES = (None, 0.05, 0.01)
# With fewer rows of the rare class, an area under the curve is mostly noise.
_LEAST_RARE_ROWS = 25


def thinned(X, y, share, seed):
    """The table with its rarer class cut down to this share of the rows."""
    rare = y == min(np.unique(y), key=lambda label: np.sum(y == label))
    if share is None:
        return X, y
    dropped = np.random.default_rng(seed).permutation(np.flatnonzero(rare))[
        round(share / (1 - share) * np.sum(~rare)) :
    ]
    return np.delete(X, dropped, axis=0), np.delete(y, dropped)


def area_lead(X, y, share):
    """5-fold area under the ROC curve less scaled logistic regression's, over three shuffles; NaN if too few rows."""
    models, areas = (fp.HalfspaceClassifier(), make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))), []
    for seed in range(3):
        table, folds = thinned(X, y, share, seed), StratifiedKFold(5, shuffle=True, random_state=seed)
        if np.unique(table[1], return_counts=True)[1].min() < _LEAST_RARE_ROWS:
            return np.nan
        areas.append([cross_val_score(model, *table, cv=folds, scoring="roc_auc").mean() for model in models])
    return np.mean(areas, axis=0) @ [1, -1]


def area_leads(folder, share):
    arrays = {path.stem: np.load(path) for path in sorted(Path(folder).glob("*.npz"))}
    tables = read_tables(folder) | {name: (each["X"], each["y"]) for name, each in arrays.items()}
    leads = {name: area_lead(*table, share) for name, table in tables.items()}
    return {name: lead for name, lead in leads.items() if not np.isnan(lead)}


def print_ranking(folder):
    print_header("rarer class", "tables", "mean", "worst", "best")
    for share in RARE_SHARES:
        leads = area_leads(folder, share)
        ends = (f"{leads[name]:+.3f} ({name})" for name in (min(leads, key=leads.get), max(leads, key=leads.get)))
        print_row(f"{share:.0%}" if share else "as it is", len(leads), f"{np.mean(list(leads.values())):+.4f}", *ends)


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
    parser.add_argument("table", choices=("heldout", "ranking", "exact"))
    parser.add_argument("folder")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[f"print_{options.table}"](options.folder)
