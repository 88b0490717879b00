"""What each mechanism of the default learner is worth: python -m benchmarks.ablation [FOLDER] [--variants NAME ...]

A variant changes one expression of the source, and is run only on the measures that it can affect. A cell is its loss
less the default's, in points, so a mechanism that matters shows as a positive figure. It is bold if it is beyond two
standard errors of the paired differences. Time is the processor time of the variant's fits over that of the default's
on the same problems. FOLDER holds the tables of tables.py and labelled.py, and wide/*.npz with X and y.

With --starts, it prints instead what Algorithm 1's starts are worth under each label model.
"""

import argparse
import contextlib
import functools
import inspect
import textwrap
import time
import types
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

import fastproper as fp
from fastproper import plan
from fastproper.data import spreads, storage
from fastproper.datasets import CLASS_MODELS, LABEL_MODELS, make_classification, make_multiclass
from fastproper.default import (
    calibration,
    coordinates,
    fills,
    learner,
    multistart,
    preparation,
    ranking,
    ridge,
    selection,
)
from fastproper.estimators.base import constant_polynomial
from fastproper.paper import screen
from fastproper.paper.influence import Subspace
from fastproper.solvers.descents import Descents
from fastproper.solvers.subproblem import Subproblem

from . import columns, labelled, mishaps, quality, tables
from .timing import print_header, print_row


class Case(NamedTuple):
    """Training rows, and the loss of a model that was fitted to them."""

    X: Any
    y: np.ndarray
    loss: Callable[[fp.HalfspaceClassifier], float]


def error(model, X, y):
    return 1 - model.score(X, y)


def missing_area(model, X, y):
    return 1 - roc_auc_score(y, model.decision_function(X))


def surprise(model, X, y):
    return log_loss(y, model.predict_proba(X), labels=model.classes_)


def tested(X, y, X_test, y_test, loss=error):
    return Case(X, y, functools.partial(loss, X=X_test, y=y_test))


def folds(X, y, loss=error, flipped=False, n_folds=5):
    for train, test in StratifiedKFold(n_folds, shuffle=True, random_state=0).split(X, y):
        labels = tables.flip_confident(StandardScaler().fit_transform(X[train]), y[train]) if flipped else y[train]
        yield tested(X[train], labels, X[test], y[test], loss)


def gaussian(size, n_seeds, names=LABEL_MODELS):
    for problem in (make_classification(name, *size, random_state=seed) for name in names for seed in range(n_seeds)):
        yield Case(problem.X, problem.y, lambda model, excess=problem.excess: excess(model.coef_, model.intercept_))


def patchwork(n_samples, n_features, n_seeds):
    """Labels that are constant between three random lines in a hidden plane, with 5% flipped."""
    for rng in map(np.random.default_rng, range(n_seeds)):
        X = rng.standard_normal((n_samples + 50_000, n_features), np.float32)
        lines = np.linalg.qr(rng.standard_normal((n_features, 2)))[0] @ rng.standard_normal((2, 3))
        cells = (X @ (lines / np.linalg.norm(lines, axis=0)) > rng.normal(0, 0.7, 3)) @ [1, 2, 4]
        y = rng.permutation(8)[cells] % 2 ^ (rng.random(len(X)) < 0.05)
        yield tested(X[:n_samples], y[:n_samples], X[n_samples:], y[n_samples:])


def planted(n_samples, names=CLASS_MODELS, class_counts=(3, 3, 5), loss=error):
    for name in names:
        for seed, n_classes in enumerate(class_counts):
            problem = make_multiclass(name, n_samples + 30_000, 10, n_classes, random_state=seed)
            X, y = problem.X, problem.y
            yield tested(X[:n_samples], y[:n_samples], X[n_samples:], y[n_samples:], loss)


def spoilt(*names, dense=(3000, 10)):
    """These mishaps on a dense and a sparse table, with 5% of the training labels changed."""
    for shape, form in ((mishaps.Shape(*dense), np.asarray), (mishaps.Shape(3000, 60, 0.05), sparse.csr_array)):
        for n_classes in mishaps.CLASS_COUNTS:
            for seed, name in enumerate(2 * names):
                rng, n = np.random.default_rng([seed, 2]), shape.n_rows
                table = mishaps.MISHAPS[name](mishaps.clean_table(shape, n_classes, seed), rng)
                X, _, y, _ = table if isinstance(table, mishaps.Table) else table[1]
                recorded = (y[:n] + rng.integers(1, n_classes, n) * (rng.random(n) < 0.05)) % n_classes
                yield tested(form(X[:n]), recorded, X[n:], y[n:])


def hashed(n_classes):
    """Two thousand words, scattered over 2^18 columns."""
    rng = np.random.default_rng(0)
    words = sparse.random_array((6000, 2000), density=0.01, format="csr", random_state=rng)
    y = (words @ rng.standard_normal((2000, n_classes))).argmax(axis=1)
    places = np.sort(rng.choice(1 << 18, 2000, replace=False))
    X = sparse.csr_array((words.data, places[words.indices], words.indptr), (6000, 1 << 18))
    return tested(X[:3000], y[:3000], X[3000:], y[3000:])


def binary_tables(folder, **how):
    return [case for table in tables.read_tables(folder).values() for case in folds(*table, **how)]


def rare_tables(folder):
    thinned = (tables.thinned(X, y, 0.05, 0) for X, y in tables.read_tables(folder).values())
    return [case for X, y in thinned if len(y) >= 400 for case in folds(X, y, missing_area)]


def labelled_tables(folder, names, flips=("clean",)):
    cases = (labelled.case(folder, name, flip) for name in names for flip in flips)
    return [tested(case.X, case.y, case.X_test, case.y_test) for case in cases]


def wide_tables(folder):
    stored = map(np.load, sorted(Path(folder, "wide").glob("*.npz")))
    return [case for each in stored for case in folds(each["X"].astype(float), each["y"], n_folds=3)]


# The loss is the test error, or for Gaussian rows the error above OPT, unless the name says otherwise.
SYNTHETIC = {
    "5,000 x 10": lambda: gaussian((5000, 10), 4),
    "100,000 x 20": lambda: gaussian((100_000, 20), 1),
    "200,000 x 100": lambda: gaussian((200_000, 100), 1, ["cubic", "massart"]),
    "50,000 x 500": lambda: gaussian((50_000, 500), 1, ["leverage", "massart"]),
    "patchwork": lambda: [*patchwork(5000, 10, 40), *patchwork(50_000, 20, 8)],
    "planted classes": lambda: planted(10_000),
    "slab, 3 classes": lambda: planted(30_000, ["slab"], [3] * 16),
    "hashed": lambda: map(hashed, (2, 3)),
    "columns": lambda: (tested(*columns.problem(kind, 5000, 0.05, k)) for kind in columns.KINDS for k in range(2)),
    "wild": lambda: spoilt("wild cell"),
    "fills": lambda: spoilt("scattered fills", "40% filled", "filled, one class"),
    "twins": lambda: spoilt("twins", dense=(600, 301)),
    "skew": lambda: spoilt("skew", "skewed score", dense=(600, 301)),
    "log loss, planted": lambda: planted(3000, loss=surprise),
}
REAL = {
    "tables": binary_tables,
    "flipped": lambda folder: binary_tables(folder, flipped=True),
    "classes": lambda folder: labelled_tables(folder, ("pendigits", "satimage", "optdigits"), ("clean", "pair")),
    "noisy": lambda folder: labelled_tables(folder, ("music", "agnews_minilm")),
    "text": lambda folder: labelled_tables(folder, ("agnews", "r8")),
    "wide": wide_tables,
    "area, rare class": rare_tables,
    "log loss, tables": lambda folder: binary_tables(folder, loss=surprise),
}

_STARTS = ("5,000 x 10", "100,000 x 20", "patchwork")
_WIDTHS = (*_STARTS, "tables", "flipped")
_POWERS = ("planted classes", "classes", "noisy")
_TUNED = ("classes", "noisy", "text", "wide")
_LARGE = ("100,000 x 20", "200,000 x 100")
_CHANCES = ("log loss, planted", "log loss, tables")


@contextlib.contextmanager
def edited(function, old, new):
    """Inside the block, the function runs as if its source had `new` in place of `old`."""
    function = getattr(function, "__func__", function)
    source, original = textwrap.dedent(inspect.getsource(function)), function.__code__
    if source.count(old) != 1:
        raise ValueError(f"{function.__qualname__} holds {old!r} {source.count(old)} times, not once")
    constants = compile(source.replace(old, new), original.co_filename, "exec").co_consts
    (function.__code__,) = (each for each in constants if getattr(each, "co_name", None) == original.co_name)
    try:
        yield
    finally:
        function.__code__ = original


def _no_starts(validation, logistic, settings):
    """Algorithm 1 does not run, and its results are those of a constant."""
    n_features = validation.folds.rows.X.shape[1]
    results = constant_polynomial(0.0, n_features), Subspace(np.zeros((n_features, 0)), np.zeros(0), 0.0)
    reduction = types.SimpleNamespace(in_user_units=lambda *_, **__: results)
    return [], [types.SimpleNamespace(reduction=reduction, cover_size=0)]


class Variant(NamedTuple):
    """`change()` is a context in which the learner differs."""

    measures: tuple[str, ...]
    change: Callable[[], contextlib.AbstractContextManager]


def _edit(measures, function, old, new):
    return Variant(measures, functools.partial(edited, function, old, new))


def _patch(measures, module, name, value):
    return Variant(measures, functools.partial(mock.patch.object, module, name, value))


VARIANTS = {
    "no starts": _patch(
        (*_WIDTHS, "200,000 x 100", *_POWERS, "slab, 3 classes", "text", "wide"), learner, "find_starts", _no_starts
    ),
    "L1 regression at every size": _patch(
        (*_WIDTHS, "planted classes", "slab, 3 classes", "classes", "columns"), plan, "_L1_VALUES", 0
    ),
    "every fold of sparse rows": _patch(("text", "hashed"), plan, "_SPARSE_COST", 1),
    "each refit from its own start": _edit(_POWERS, selection._refitted, " + (planes[last] - starts[last])", ""),
    "no thorough screen": _patch((*_STARTS, "200,000 x 100"), screen, "_POOR_FIT", -np.inf),
    "one start from each cover": _patch(_STARTS, learner, "N_STARTS", 1),
    "no late entries": _edit(_WIDTHS, plan.plan_fit, "(3, 7, 4) if", "(7,) if"),
    "late entries take every step": _patch(
        ("patchwork", "50,000 x 500"), multistart, "_LATE_STEPS", multistart.MAX_STEPS
    ),
    "every start on large samples": _patch(("200,000 x 100", "50,000 x 500"), plan, "_MULTISTART_VALUES", np.inf),
    "no merging": _edit(_STARTS, multistart.follow_entries, "if _have_met(ends[0], other[-1])", "if False"),
    "paths far behind go on": _edit(
        ("patchwork", "50,000 x 500"), multistart.follow_entries, "loss in schedule.shared[2:]", "False"
    ),
    "no preference for the logistic start": _edit(_WIDTHS, multistart.best_path, "else first", "else leading"),
    "no early stop": _patch((*_WIDTHS, *_POWERS), multistart, "_has_peaked", lambda *_: False),
    "no least width": _patch(("5,000 x 10", "tables", "flipped"), plan, "_LEAST_WIDTH", 0.0),
    "no prior on directions": _edit(_WIDTHS, Subproblem._localised, "min(_PRIOR_WIDTH / width, 1.0)", "0.0"),
    "always early powers": _patch((*_POWERS, "text"), plan, "_FEW_ROWS", np.inf),
    "never early powers": _patch(("noisy", "text", "wide"), plan, "_FEW_ROWS", 0),
    "no averaging": _edit((*_WIDTHS, *_POWERS), selection.Average.of_ties, "cls(tied,", "cls(tied[:1],"),
    "no fallback to the logistic fit": _patch(
        ("5,000 x 10", "tables", "flipped", "noisy", "wide"), selection, "_prefers_logistic", lambda *_: False
    ),
    "no higher ridge in the fallback": _edit(
        ("tables", "flipped"), selection.select, "not descents.plan.tunes_ridge", "False"
    ),
    "no refit": _edit(
        ("5,000 x 10", "100,000 x 20", "tables", *_POWERS), learner.learn_default, "refit()", "validated"
    ),
    "the ridge never falls": _edit(
        ("tables", *_TUNED), ridge.best_ridge, "walk_ridge(validation, first, 1 / RIDGE_STEP)", "first"
    ),
    "the ridge tuned on narrow tables": _patch(("tables", "flipped"), plan, "_TABLE_COLUMNS", 0),
    "no common unit": _patch(_TUNED, coordinates, "_common_units", lambda _: None),
    "no search for few columns": _patch(("tables", "noisy", "wide"), learner, "better_columns", lambda *_: None),
    "no blending": _patch(("tables", "area, rare class"), ranking, "_area_gains", lambda *_: {}),
    "blending with a bent logistic fit": _patch(("5,000 x 10", "flipped"), ranking, "_BENT", 1e9),
    "no local whitening": _patch(("columns", "skew", "tables"), learner, "has_clump", lambda *_: False),
    "no retry for skew": _patch(("columns", "skew", "tables"), learner, "find_skewed", lambda *_: []),
    "no fills": _patch(("columns", "fills"), preparation, "find_fills", lambda *_: []),
    "one contender for a fill": _edit(("fills",), fills._leading_sets, "sorted(sizes, reverse=True)", "[1]"),
    "filled rows keep their weight": _edit(
        ("columns", "fills"), fills.choose_contenders, "_FILLED_WEIGHT * is_telling", "1.0"
    ),
    "no twins": _patch(("columns", "twins", "tables"), preparation, "find_twins", lambda *_: []),
    "wild rows are not shrunk": _edit(("wild", "skew", "tables"), spreads.standardised, "is_wild.any()", "False"),
    "no guard against the constant": _patch(
        ("tables", "area, rare class"), learner, "shifts_to_beat_constant", lambda rows, *_: np.zeros(rows.n_classes)
    ),
    "no calibration": _patch(_CHANCES, calibration, "_raise_likelihood", lambda held, start, *_: (start, 0.0)),
    "never flips": _edit(_CHANCES, calibration.calibrate, "flipped_fit - plain_fit > by_chance", "False"),
    "flips without evidence": _edit(_CHANCES, calibration.calibrate, "flipped_fit - plain_fit > by_chance", "True"),
    "unused columns stay": _edit(("hashed",), storage.used_columns, "2 * is_used.sum() < len(is_used)", "False"),
    "no bfloat16": _patch(("50,000 x 500",), plan, "_CACHED_VALUES", np.inf),
    "no band for narrow widths": _edit(_LARGE, Descents.descend, "spare <= 0", "True"),
    "starts compared on every row": _patch(_LARGE, plan, "_SAMPLE_ROWS", np.inf),
}


def measured(cases):
    """Each case's loss in points, and the processor time of the fits alone."""
    losses, seconds = [], 0.0
    for X, y, loss in cases:
        start = time.process_time()
        model = fp.HalfspaceClassifier(n_jobs=1).fit(X, y)
        seconds += time.process_time() - start
        losses.append(100 * loss(model))
    return np.array(losses), seconds


def compared(cases, names):
    """The default's losses and time, and each variant's. The default runs first to compile, and last to be timed."""
    results = {None: measured(cases)}
    for name in names:
        with VARIANTS[name].change():
            results[name] = measured(cases)
    losses, seconds = measured(cases)
    return results | {None: (losses, min(seconds, results[None][1]))}


def shown_change(changes):
    is_clear = abs(changes.mean()) > max(2 * changes.std(ddof=1) / len(changes) ** 0.5, 0.005)
    return ("**{:+.2f}**" if is_clear else "{:+.2f}").format(changes.mean())


def print_mechanisms(folder, names):
    for name in names:
        with VARIANTS[name].change():
            pass  # a variant that no longer matches the source fails now, and not minutes later
    makers = SYNTHETIC | {measure: functools.partial(make, folder) for measure, make in REAL.items() if folder}
    results = {}
    for measure, make in makers.items():
        if affected := [name for name in names if measure in VARIANTS[name].measures]:
            results[measure] = compared(list(make()), affected)
    print_header("variant", *results, "time")
    defaults = [each[None] for each in results.values()]
    print_row("the default's loss", *(f"{losses.mean():.2f}" for losses, _ in defaults), "")
    print_row("the default's seconds", *(f"{seconds:.1f}" for _, seconds in defaults), "")
    for name in names:
        cells = [shown_change(each[name][0] - each[None][0]) if name in each else "" for each in results.values()]
        if times := [(each[name][1], each[None][1]) for each in results.values() if name in each]:
            print_row(name, *cells, f"{np.divide(*np.sum(times, axis=0)):.2f}x")


def print_starts():
    changes = {"the default": contextlib.nullcontext, "no starts": VARIANTS["no starts"].change}
    print_header("labels", *(f"{n:,} x {d}, {variant}" for n, d in quality.SIZES[:2] for variant in changes))
    for name in LABEL_MODELS:
        cells = []
        for size in quality.SIZES[:2]:
            for change in changes.values():
                with change():
                    cells.append(f"{quality.Excess().track_median(name, size, 'fastproper'):.2f}")
        print_row(name, *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="without it, only synthetic problems are run")
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=list(VARIANTS), metavar="NAME")
    parser.add_argument("--starts", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.starts:
        print_starts()
    else:
        print_mechanisms(options.folder, options.variants)
