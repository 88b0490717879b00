"""The loop of verified rows: python -m benchmarks.review {gains,intervals,time} FOLDER [LABELS ...]

labelled.py describes FOLDER. Each table's true labels stand in for the person who checks rows.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import fastproper as fp
from fastproper.audit.review import UNCHECKED, Review

from . import labelled, rules
from .timing import print_header, print_row, seconds, shown

LABELS = (*labelled.NOISY_TABLES, "agnews:rules", "r8:rules", "letter:clean", "r8:clean", "satimage:clean")
LABELS += ("pendigits:uniform", "letter:pair", "optdigits:instance")
SEEDS = range(5)


def case(folder, labels):
    """A table, and after a colon its flips or "rules"."""
    name, _, flip = labels.partition(":")
    if flip != "rules":
        return labelled.case(folder, name, flip or "clean")
    table = pd.read_csv(Path(folder, "text", f"{name}.csv.gz"))
    return labelled.case(folder, name)._replace(y=rules.rule_labels(name, table.text[table.split == "train"]))


def rounds(case, batches, seed):
    """The audit and its verified rows: at first, and after each batch."""
    verified = {}
    yield (audit := fp.audit_labels(case.X, case.y, random_state=seed)), []
    for batch in batches:
        verified |= {row: case.y_true[row] for row in audit.to_check(batch)}
        yield (audit := fp.audit_labels(case.X, case.y, verified=verified, random_state=seed)), list(verified)


def _f1(case, suspects, verified):
    """Among the unverified rows; or on clean labels, the share that is flagged."""
    wrong, flagged = np.delete([case.y != case.y_true, np.isin(np.arange(len(case.y)), suspects)], verified, axis=1)
    return f1_score(wrong, flagged) if wrong.any() else flagged.mean()


def accuracy(case, model):
    return 100 * np.mean(model.predict(case.X_test) == case.y_test)


def cleanlab_after(folder, name, counts):
    """For each count: test accuracy once so many of cleanlab's top suspects are fixed, and the F1 of the rest."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    table, found = labelled.case(folder, name), []
    for standardise in (False, True):
        chances = labelled.peer_results(folder, name, "clean", 0, standardise).training_chances
        order = np.argsort(get_label_quality_scores(table.y, chances))
        suspects = np.flatnonzero(find_label_issues(table.y, chances, n_jobs=1))
        for count in counts:
            fixed = np.where(np.isin(np.arange(len(order)), order[:count]), table.y_true, table.y)
            predicted = labelled.tuned_logistic(table.X, fixed, table.X_test, standardise).argmax(axis=1)
            found.append([100 * np.mean(predicted == table.y_test), _f1(table, suspects, order[:count])])
    return np.reshape(found, (2, -1, 2)).max(axis=0)


def print_gains(folder, names):
    """Test accuracy and F1, with 100 rows verified in four rounds."""
    print_header(
        "labels", "plain fit", "after 100 rows", "all true", "F1 before", "F1 after", "cleanlab, 300 rows", "its F1"
    )
    for labels in names:
        table, found = case(folder, labels), []
        for seed in SEEDS:
            (first, _), *_, (last, verified) = rounds(table, [25] * 4, seed)
            plain, true = (fp.HalfspaceClassifier(random_state=seed).fit(table.X, y) for y in (table.y, table.y_true))
            accuracies = [accuracy(table, model) for model in (plain, last.classifier(), true)]
            found.append([*accuracies, *(_f1(table, audit.suspects, verified) for audit in (first, last))])
        cells = list(map("{:.{}f}".format, np.mean(found, axis=0), (1, 1, 1, 3, 3)))
        if labels in labelled.NOISY_TABLES:
            (_, f1), (fixed, _) = cleanlab_after(folder, labels, (100, 300))
            cells += [f"{fixed:.1f}", f"{f1:.3f}"]
        print_row(labels, *cells)


def print_intervals(folder, names):
    """100 reviews of each table, in four rounds. The bounds rest on the random rows, so one audit steers them all."""
    print_header("labels", "wrong", *(f"{count} rows: {what}" for count in (100, 300) for what in ("held", "width")))
    for labels in names:
        table = case(folder, labels)
        *_, (audit, _) = rounds(table, [25] * 4, 0)
        share, cells = np.mean(table.y != table.y_true), []
        for count in (100, 300):
            bounds = []
            for seed in range(100):
                true = np.full(len(table.y), UNCHECKED)
                for _ in range(4):
                    rows = Review(table.y, true, seed).to_check(count // 4, 1 - audit.chances.max(axis=1))
                    true[rows] = table.y_true[rows]
                bounds.append(Review(table.y, true, seed).wrong_count(audit.suspicion)[1:3])
            low, high = np.transpose(bounds) / len(table.y)
            cells += [f"{np.mean((low <= share) & (share <= high)):.0%}", f"{np.mean(high - low):.3f}"]
        print_row(labels, f"{share:.1%}", *cells)


def print_time(folder, names):
    print_header("labels", "audit", "with 100 verified rows", "with 1,000", "classifier()")
    for labels in names:
        X, y, true, *_ = case(folder, labels)
        audit = fp.audit_labels(X, y)
        each = [{row: true[row] for row in audit.to_check(count)} for count in (0, 100, 1000)]
        calls = [lambda verified=verified, X=X, y=y: fp.audit_labels(X, y, verified=verified) for verified in each]
        print_row(labels, *(shown(seconds(call, 3)) for call in (*calls, audit.classifier)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("gains", "intervals", "time"))
    parser.add_argument("folder")
    parser.add_argument("labels", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    default = LABELS if options.table == "gains" else labelled.NOISY_TABLES
    globals()[f"print_{options.table}"](options.folder, options.labels or default)
