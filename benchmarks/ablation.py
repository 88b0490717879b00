"""What each mechanism of the default learner is worth: python -m benchmarks.ablation {starts,mechanisms} [FOLDER]

Each variant patches one constant or function. FOLDER holds the tables of tables.py.
"""

import argparse
import contextlib
import functools
import time
import warnings
from unittest import mock

import numpy as np
from fastproper.learners import default
from fastproper.stages import courses, patch, race, ranking, ridge, screen, vote, zoom

import fastproper as fp
from fastproper.datasets import LABEL_MODELS, make_classification

from . import columns, quality, tables
from .timing import print_header, print_row


def _no_starts(contest, settings, starts=default._starts):
    return [], starts(contest, settings)[1]


# The module, the name in it, and its new value.
VARIANTS = {
    "the default": None,
    "no starts from Algorithm 1": (default, "_starts", _no_starts),
    "one start from each cover": (default, "N_STARTS", 1),
    "no late entries": (courses, "_ENTRIES", ((0, 7),)),
    "hopeless entries go on": (race, "_FIRST_CULL", 99),
    "no least width": (courses, "_LEAST_WIDTH", 0.0),
    "the logistic start never preferred": (race, "_PLENTY_ROWS_PER_COORDINATE", 0),
    "training rows rule out no width": (vote, "_OVERFIT", np.inf),
    "the best width alone": (vote, "TIE", 1e-9),
    "different optima averaged": (vote, "_SAME_OPTIMUM", np.inf),
    "no prior on directions": (patch, "_PRIOR_WIDTH", 0.0),
    "the ridge searched on small tables": (ridge, "_TABLE_COLUMNS", 0),
    "no second screen": (screen, "_STRONG_INFLUENCE", -np.inf),
    "no damping in the screen": (screen, "_WEAK_INFLUENCE", np.inf),
    "turning to a bent logistic fit": (ranking, "_BENT", 1e9),
    "no zoom": (zoom, "_CROWDED", np.inf),
}


def varied(variant):
    return mock.patch.object(*VARIANTS[variant]) if VARIANTS[variant] else contextlib.nullcontext()


@functools.cache
def patchwork(n_samples, n_features, seed):
    """Labels that are constant between three random lines in a hidden plane, with 5% flipped; and test rows."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_samples + 50_000, n_features), np.float32)
    lines = np.linalg.qr(rng.standard_normal((n_features, 2)))[0] @ rng.standard_normal((2, 3))
    cells = (X @ (lines / np.linalg.norm(lines, axis=0)) > rng.normal(0, 0.7, 3)) @ [1, 2, 4]
    y = rng.permutation(8)[cells] % 2 ^ (rng.random(len(X)) < 0.05)
    return X[:n_samples], y[:n_samples], X[n_samples:], y[n_samples:]


def mean_error(problems):
    return np.mean([100 * (1 - fp.HalfspaceClassifier().fit(X, y).score(*test)) for X, y, *test in problems])


@functools.cache
def _problem(name, size, seed):
    return make_classification(name, *size, random_state=seed)


def mean_excess(size, n_seeds, names=LABEL_MODELS):
    problems = [_problem(name, size, seed) for name in names for seed in range(n_seeds)]
    models = [fp.HalfspaceClassifier().fit(problem.X, problem.y) for problem in problems]
    return np.mean([100 * each.excess(model.coef_, model.intercept_) for each, model in zip(problems, models)])


def mean_accuracy(folder, flipped):
    every = tables.read_tables(folder).values()
    return np.mean([tables.accuracy(*table, "fastproper", flipped, seed) for table in every for seed in range(2)])


def print_mechanisms(folder):
    """Every figure is in points of error above the default's, so a mechanism that matters shows as a positive one."""
    measures = {
        "5,000 x 10": lambda: mean_excess((5000, 10), 4),
        "100,000 x 20": lambda: mean_excess((100_000, 20), 2),
        "cubic, 200,000 x 100": lambda: mean_excess((200_000, 100), 3, ["cubic"]),
        "patchwork, 5,000 x 10": lambda: mean_error(patchwork(5000, 10, seed) for seed in range(40)),
        "patchwork, 50,000 x 20": lambda: mean_error(patchwork(50_000, 20, seed) for seed in range(20)),
        "columns": lambda: mean_error(columns.problem(kind, 5000, 0.05, k) for kind in columns.KINDS for k in range(2)),
        "tables": lambda: -mean_accuracy(folder, False),
        "flipped": lambda: -mean_accuracy(folder, True),
    }
    print_header("variant", *measures, "time")
    for measure in measures.values():
        measure()  # compile, and make the problems
    first = None
    for variant in VARIANTS:
        start = time.process_time()
        with varied(variant):
            figures = np.array([*(measure() for measure in measures.values()), time.process_time() - start])
        first = figures if first is None else first
        print_row(variant, *(f"{change:+.2f}" for change in (figures - first)[:-1]), f"{figures[-1] / first[-1]:.2f}x")


def print_starts(folder):
    variants = list(VARIANTS)[:2]
    print_header("labels", *(f"{n:,} x {d}, {variant}" for n, d in quality.SIZES[:2] for variant in variants))
    for name in LABEL_MODELS:
        cells = []
        for size in quality.SIZES[:2]:
            for variant in variants:
                with varied(variant):
                    cells.append(f"{quality.Excess().track_median(name, size, 'fastproper'):.2f}")
        print_row(name, *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("starts", "mechanisms"))
    parser.add_argument("folder", nargs="?")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[f"print_{options.table}"](options.folder)
