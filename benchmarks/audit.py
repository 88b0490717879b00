"""The audit and the probabilities: python -m benchmarks.audit {suspects,chances,one_sided,time} FOLDER

labelled.py describes FOLDER; `one_sided` also reads business/adult-train.csv.gz and adult-test.csv.gz there.
The peer is cleanlab on a tuned logistic regression's out-of-fold probabilities, on whichever columns suit it.
"""

import argparse
import functools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import average_precision_score, f1_score, log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

import fastproper as fp

from . import labelled
from .timing import print_header, print_row, seconds, shown


def _judged(wrong, suspicion, flagged):
    """Average precision, F1, and the percentage flagged."""
    scores = (average_precision_score(wrong, suspicion), f1_score(wrong, flagged)) if wrong.any() else (np.nan, np.nan)
    return [*scores, 100 * flagged.mean()]


def audit_scores(folder, name, flip):
    """`_judged` for us and for the peer, as means over seeds."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    ours, peers = [], []
    for seed in labelled.seeds(name):
        case = labelled.case(folder, name, flip, seed)
        wrong = case.y != case.y_true
        for state in range(5 if name in labelled.NOISY_TABLES else 1):
            audit = fp.audit_labels(case.X, case.y, random_state=state)
            ours.append(_judged(wrong, audit.suspicion, np.isin(np.arange(len(wrong)), audit.suspects)))
        both = [labelled.peer_results(folder, name, flip, seed, scaled).training_chances for scaled in (False, True)]
        peers.append(
            [
                _judged(wrong, -get_label_quality_scores(case.y, each), find_label_issues(case.y, each, n_jobs=1))
                for each in both
            ]
        )
    peers = np.mean(peers, axis=0)
    return np.column_stack([np.mean(ours, axis=0), [*peers[:, :2].max(axis=0), peers[:, 2].min()]])


def print_suspects(folder):
    print_header("labels", "average precision", "F1 of the suspects", "% flagged")
    groups = {flip: [(name, flip) for name in labelled.CLEAN_TABLES] for flip in labelled.FLIPS[1:]}
    groups |= {name: [(name, "clean")] for name in labelled.NOISY_TABLES}
    groups |= {f"{name}, clean": [(name, "clean")] for name in (*labelled.CLEAN_TABLES, "r8")}
    for group, cases in groups.items():
        pairs = np.mean([audit_scores(folder, *case) for case in cases], axis=0)
        print_row(group, *("" if np.isnan(pair[0]) else "{:.3f} / {:.3f}".format(*pair) for pair in pairs))


def log_loss_ratio(folder, name, flip):
    """Our log loss on the test rows' recorded labels, over tuned logistic regression's."""
    losses = []
    for seed in labelled.seeds(name):
        case = labelled.case(folder, name, flip, seed)
        chances = [fp.HalfspaceClassifier().fit(case.X, case.y).predict_proba(case.X_test)]
        chances += [labelled.peer_results(folder, name, flip, seed, scaled).test_chances for scaled in (False, True)]
        losses.append([log_loss(case.y_test_recorded, each) for each in chances])
    ours, *peers = np.mean(losses, axis=0)
    return ours / min(peers)


def print_chances(folder):
    print_header("table", *labelled.FLIPS)
    table = [[log_loss_ratio(folder, name, flip) for flip in labelled.FLIPS] for name in labelled.CLEAN_TABLES]
    for name, row in zip([*labelled.CLEAN_TABLES, "**mean**"], [*table, np.mean(table, axis=0)]):
        print_row(name, *(f"{ratio:.2f}" for ratio in row))


def _adult(folder):
    parts = [
        pd.read_csv(Path(folder, "business", f"adult-{part}.csv.gz"), header=None, skipinitialspace=True, comment="|")
        for part in ("train", "test")
    ]
    table, n_training = pd.concat(parts), len(parts[0])
    y = table.pop(14).str.startswith(">").to_numpy(int)
    X = StandardScaler().fit_transform(pd.get_dummies(table).to_numpy(float))
    return X[:n_training], y[:n_training], X[n_training:], y[n_training:]


def _undoing(X, y):
    threshold = fp.audit_labels(X, y).flip_rates[:, 1].mean()
    return fp.HalfspaceClassifier(class_weight={0: threshold, 1: 1 - threshold}).fit(X, y)


def print_one_sided(folder):
    """Accuracy on adult's clean test labels, with 40% of the training positives recorded as negative."""
    from cleanlab.classification import CleanLearning

    X, y, X_test, y_test = _adult(folder)
    fits = {
        "fastproper": fp.HalfspaceClassifier().fit,
        "with the audit's flip rates": _undoing,
        "cleanlab": CleanLearning(
            LogisticRegression(max_iter=1000), seed=0, find_label_issues_kwargs={"n_jobs": 1}
        ).fit,
    }
    labels = [y * (np.random.default_rng(seed).random(len(y)) > 0.4) for seed in range(5)]
    print_header(*fits)
    print_row(
        *(f"{100 * np.mean([fit(X, each).score(X_test, y_test) for each in labels]):.2f}" for fit in fits.values())
    )


def print_time(folder):
    from cleanlab.filter import find_label_issues

    case = labelled.case(folder, "cifar10n")

    def tune():
        return float(np.ravel(LogisticRegressionCV(cv=3, scoring="accuracy").fit(case.X, case.y).C_)[0])

    def cleanlab(C):
        chances = cross_val_predict(LogisticRegression(C=C), case.X, case.y, method="predict_proba")
        find_label_issues(case.y, chances, n_jobs=1)

    calls = {
        "audit_labels": functools.partial(fp.audit_labels, case.X, case.y),
        "cleanlab, default penalty": functools.partial(cleanlab, 1.0),
        "cleanlab, given the tuned penalty": functools.partial(cleanlab, tune()),
        "cleanlab, tuning it": lambda: cleanlab(tune()),
    }
    print_header(*calls)
    print_row(*(shown(seconds(call, 3)) for call in calls.values()))
    print_header("fit", "calibration's share of it")
    problems = {
        f"{n:,} x {d}": fp.datasets.make_classification("massart", n, d) for n, d in ((1000, 10), (100_000, 20))
    }
    for name, problem in (
        problems | {name: labelled.case(folder, name) for name in ("pendigits", "letter", "cifar10n")}
    ).items():
        timings = [fp.HalfspaceClassifier().fit(problem.X, problem.y).timings_ for _ in range(5)]
        print_row(name, f"{np.median([each['calibration'] / sum(each.values()) for each in timings]):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("suspects", "chances", "one_sided", "time"))
    parser.add_argument("folder")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[f"print_{options.table}"](options.folder)
