"""Several answers for each row: python -m benchmarks.annotators {consensus,rules,classifier} FOLDER

FOLDER holds annotators/*.npz with `answers` (-1 for none), y_gold, and X or text; and what labelled.py describes.
The peers are crowd-kit's Dawid-Skene, and cleanlab's CROWDLAB on a tuned logistic regression.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

import fastproper as fp

from . import labelled, rules
from .timing import print_header, print_row

SETS = ("music", "cifar10n_three", "emotion_llms", "sms_rules")
SEEDS = range(3)


def load(folder, name):
    """X, the answers with NaN for none, and the true labels."""
    if name in rules.KEYWORDS:
        table, case = pd.read_csv(Path(folder, "text", f"{name}.csv.gz")), labelled.case(folder, name)
        X, answers, true = case.X, rules.rule_answers(name, table.text[table.split == "train"]), case.y_true
    else:
        stored = np.load(Path(folder, "annotators", f"{name}.npz"))
        answers, true = stored["answers"], stored["y_gold"]
        if "text" in stored:
            X = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(stored["text"])
        else:
            X = stored["X"] if "X" in stored else labelled.case(folder, "cifar10n").X
    return X, np.where(answers < 0, np.nan, answers), true


def lines(answers):
    task, worker = np.nonzero(~np.isnan(answers))
    return pd.DataFrame({"task": task, "worker": worker, "label": answers[task, worker].astype(int)})


def vote(answers, seed=0):
    """Ties are broken at random."""
    votes = np.column_stack([(answers == k).sum(axis=1) for k in range(int(np.nanmax(answers)) + 1)])
    return np.argmax(votes + np.random.default_rng(seed).random(votes.shape), axis=1)


def dawid_skene(frame):
    from crowdkit.aggregation import DawidSkene

    return DawidSkene(n_iter=100).fit_predict(frame).sort_index().to_numpy()


@labelled.cached
def crowdlab(X, answers):
    from cleanlab.multiannotator import get_label_quality_multiannotator

    answers = answers[:, ~np.isnan(answers).all(axis=0)]
    y, X = vote(answers), StandardScaler().fit_transform(X) if isinstance(X, np.ndarray) else X
    C = float(np.ravel(LogisticRegressionCV(cv=3, scoring="accuracy").fit(X, y).C_)[0])
    chances = cross_val_predict(LogisticRegression(C=C), X, y, method="predict_proba")
    found = get_label_quality_multiannotator(answers, chances, verbose=False, return_annotator_stats=False)
    return found["label_quality"]["consensus_label"].to_numpy()


def _print_accuracies(folder, names, peers):
    print_header("answers", "vote", "without features", "with them", *peers)
    for name in names:
        X, answers, true = load(folder, name)
        rows = np.flatnonzero(~np.isnan(answers).all(axis=1))
        found = [
            [vote(answers, seed)[rows] for seed in SEEDS],
            fp.audit_labels(None, answers).suggested[rows],
            [fp.audit_labels(X, answers, random_state=seed).suggested[rows] for seed in SEEDS],
            *(peer(X[rows], answers[rows]) for peer in peers.values()),
        ]
        print_row(name, *(f"{100 * np.mean(np.equal(each, true[rows])):.1f}" for each in found))


def print_consensus(folder):
    """Accuracy on the rows that have an answer."""
    _print_accuracies(folder, SETS, {"Dawid-Skene": lambda _, each: dawid_skene(lines(each)), "CROWDLAB": crowdlab})


def print_rules(folder):
    _print_accuracies(folder, ("sms_rules", *rules.KEYWORDS), {})


def print_classifier(folder):
    """Test accuracy, and the consensus's own, before and after 100 verified rows."""
    print_header("answers", "fit to the vote", "classifier()", "after 100 rows", "consensus", "after 100 rows")
    for name in ("music", *rules.KEYWORDS):
        (X, answers, true), case, found = load(folder, name), labelled.case(folder, name), []
        rows = np.flatnonzero(~np.isnan(answers).all(axis=1))
        for seed in SEEDS:
            verified, first = {}, (last := fp.audit_labels(X, answers, random_state=seed))
            for _ in range(2):
                verified |= {row: true[row] for row in last.to_check(50)}
                last = fp.audit_labels(X, answers, verified=verified, random_state=seed)
            plain = fp.HalfspaceClassifier(random_state=seed).fit(X[rows], vote(answers, seed)[rows])
            scores = [each.score(case.X_test, case.y_test) for each in (plain, first.classifier(), last.classifier())]
            rest = np.setdiff1d(rows, list(verified))
            found.append(scores + [np.mean(audit.suggested[rest] == true[rest]) for audit in (first, last)])
        print_row(name, *(f"{100 * each:.1f}" for each in np.mean(found, axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[f"print_{sys.argv[1]}"](sys.argv[2])
