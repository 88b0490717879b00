"""Many classes, text and embeddings: python -m benchmarks.classes {flips,noise,planted} [FOLDER]

labelled.py describes FOLDER. Accuracy is on clean test labels.
"""

import argparse
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

import fastproper as fp
from fastproper.datasets import CLASS_MODELS, make_multiclass

from . import labelled
from .timing import print_header, print_row

CLASS_COUNTS = (3, 5, 10)


def accuracies(folder, name, flip):
    """Ours, and the best of the four peers, each the mean over the table's seeds."""
    ours, peers = [], []
    for seed in labelled.seeds(name):
        case = labelled.case(folder, name, flip, seed)
        # A table with its own test rows and labels gets several of our seeds instead.
        for state in range(3 // len(labelled.seeds(name))):
            ours.append(fp.HalfspaceClassifier(random_state=state).fit(case.X, case.y).score(case.X_test, case.y_test))
        results = [labelled.peer_results(folder, name, flip, seed, standardise) for standardise in (False, True)]
        answers = [
            answer for each in results for answer in (each.test_chances.argmax(axis=1), each.cleanlab_predictions)
        ]
        peers.append(np.mean(np.array(answers) == case.y_test, axis=1))
    return 100 * np.array([np.mean(ours), np.mean(peers, axis=0).max()])


def print_flips(folder):
    print_header("table", *labelled.FLIPS)
    table = np.array([[accuracies(folder, name, flip) for flip in labelled.FLIPS] for name in labelled.CLEAN_TABLES])
    for name, row in zip([*labelled.CLEAN_TABLES, "**mean**"], [*table, table.mean(axis=0)]):
        print_row(name, *("{:.1f} / {:.1f}".format(*cell) for cell in row))


def print_noise(folder):
    print_header("table", "labels wrong", "fastproper", "best peer", "lead")
    for name in (*labelled.NOISY_TABLES, "r8"):
        case, (ours, peer) = labelled.case(folder, name), accuracies(folder, name, "clean")
        print_row(name, f"{np.mean(case.y != case.y_true):.0%}", f"{ours:.1f}", f"{peer:.1f}", f"{ours - peer:+.2f}")


def loss_to_planted(model, name, n_classes):
    """Points of accuracy behind the planted classifier on new recorded labels: the median of five seeds."""
    losses = []
    for seed in range(5):
        problem = make_multiclass(name, 300_000, 20, n_classes, random_state=seed)
        X, y = problem.X[100_000:], problem.y[100_000:]
        model.fit(problem.X[:100_000], problem.y[:100_000])
        losses.append(100 * (np.mean(problem.y_planted[100_000:] == y) - model.score(X, y)))
    return np.median(losses)


def print_planted(folder):
    print_header("flips", *(f"{count} classes" for count in CLASS_COUNTS))
    models = fp.HalfspaceClassifier(), LogisticRegression()
    for name in CLASS_MODELS:
        losses = [[loss_to_planted(model, name, count) for model in models] for count in CLASS_COUNTS]
        print_row(name, *("{:.2f} / {:.2f}".format(*pair) for pair in losses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("flips", "noise", "planted"))
    parser.add_argument("folder", nargs="?")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[f"print_{options.table}"](options.folder)
