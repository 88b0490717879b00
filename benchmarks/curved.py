"""Audits of classes that are not linear: python -m benchmarks.curved FOLDER [TABLE ...]

FOLDER holds phoneme.csv and magic.csv, and the tables that labelled.py describes. The peer is cleanlab on the
out-of-fold probabilities of scikit-learn's boosted trees. A tenth of the labels are flipped to any class, or a fifth
to the next one; of two classes, only the first is flipped to the next.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import fastproper as fp

from . import labelled
from .timing import print_header, print_row, shown

TABLES = ("phoneme", "magic", "letter", "satimage", "pendigits", "spambase")


def flipped_table(folder, name, flip):
    """X, the recorded labels and the true ones."""
    if Path(folder, f"{name}.csv").exists():
        table = np.loadtxt(Path(folder, f"{name}.csv"), delimiter=",", skiprows=1)
        X, true = table[:, :-1], (table[:, -1] > 0).astype(int)
    else:
        X, true, *_ = labelled.case(folder, name)
    rng, n_classes = np.random.default_rng(0), true.max() + 1
    steps = rng.integers(1, n_classes, len(true)) if flip == "uniform" else (n_classes > 2) | (true == 0)
    is_flipped = rng.random(len(true)) < {"clean": 0, "uniform": 0.1, "pair": 0.2}[flip]
    return X, (true + steps * is_flipped) % n_classes, true


@labelled.cached
def boosted(X, y):
    """Out-of-fold probabilities, and the seconds that they took."""
    start, trees = time.perf_counter(), HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    folds = StratifiedKFold(shuffle=True, random_state=0)
    return cross_val_predict(trees, X, y, cv=folds, method="predict_proba"), time.perf_counter() - start


def print_table(folder, names):
    """Average precision; or for clean labels, the percentage flagged."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    print_header("labels", "linear only", "default", "given the trees", "those alone", "cleanlab", "time", "the trees'")
    for name in names:
        for flip in ("uniform", "pair", "clean"):
            X, y, true = flipped_table(folder, name, flip)
            (P, duration), linear = boosted(X, y), fp.audit_labels(X, y, second_opinion=False)
            start = time.perf_counter()
            default, ours = fp.audit_labels(X, y), time.perf_counter() - start
            audits = linear, default, fp.audit_labels(X, y, probabilities=P), fp.audit_labels(None, y, probabilities=P)
            if flip == "clean":
                counts = [*(len(audit.suspects) for audit in audits), find_label_issues(y, P, n_jobs=1).sum()]
                cells = [f"{count / len(y):.1%}" for count in counts]
            else:
                orders = [*(audit.suspicion for audit in audits), -get_label_quality_scores(y, P)]
                cells = [f"{average_precision_score(y != true, order):.3f}" for order in orders]
            print_row(f"{name}, {flip}", *cells, shown(ours), shown(duration))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(sys.argv[1], sys.argv[2:] or TABLES)
