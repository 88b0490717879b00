"""`fastproper fit`."""

import argparse
import copy
import dataclasses
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .. import _estimator_class
from ..files.data import Data, read_arrays, read_training_table
from ..files.models import save
from ..runtime.team import Team
from .arguments import LEARNERS, UsageError
from .common import check_paths, loss_entries, loss_sum, plain_labels, print_summary, score_chunks, table_dialect
from .plot import check_plot, plot_fit

# Fitted attributes that the summary shows, where the learner has them.
_REPORTED = ("n_errors", "lower_bound", "is_optimal", "degree", "n_components", "cover_size", "width", "sigma", "scale")


def _learner(options: argparse.Namespace) -> Any:
    model = _estimator_class(LEARNERS[options.learner])()
    given = {name.removeprefix("learner_"): value for name, value in vars(options).items() if "learner_" in name}
    for name in given.keys() - model.get_params():
        raise UsageError(f"--{name.replace('_', '-')} is not an option of --learner {options.learner}")
    return model.set_params(**given, n_jobs=options.n_jobs, verbose=not options.quiet)


def _read(options: argparse.Namespace, real: bool, is_writer: bool) -> Data:
    dialect = table_dialect(options)
    if options.labels is None and options.target is None:
        raise UsageError("say what to predict: --target COLUMN for a table, or --labels y.npy for X.npy")
    outputs = [options.model, options.plot, options.checkpoint] if is_writer else []
    check_paths([options.data, options.labels, None if dialect else options.weights], outputs)
    if options.plot:
        check_plot(options.plot)
    if dialect is None:
        return read_arrays(options.data, options.labels, options.weights)
    return read_training_table(
        options.data,
        dialect,
        target=options.target,
        ignore=options.ignore,
        weights=options.weights,
        real=real,
        drop_incomplete=options.drop_incomplete,
    )


def run(options: argparse.Namespace) -> None:
    """Read, fit, save and summarise. With MPI each rank fits its share of the rows, and rank 0 writes."""
    model, comm = _learner(options), options.comm
    with Team(options.n_jobs, comm, model.verbose) as team, team.stage("reading"):
        data = _read(options, not is_classifier(model), team.rank == 0)
    assert data.y is not None
    mine = slice(len(data.X) * team.rank // team.size, len(data.X) * (team.rank + 1) // team.size)
    X, y, weight = data.X[mine], data.y[mine], None if data.weight is None else data.weight[mine]
    model.set_params(n_jobs=team.threads).fit(X, y, weight, comm=comm, checkpoint=options.checkpoint)

    with Team(options.n_jobs, comm) as team:
        total = _score(model, X, y, data.notes, team)
        if team.rank == 0:
            _save(model, data, options.model)
            _summarise(model, data, total, options, team)
            if options.plot:
                plot_fit(model, data, options.plot)


def _score(model: Any, X: np.ndarray, y: np.ndarray, notes: list[str], team: Team) -> float:
    """The loss on every rank's rows. Adds a note if they all get one class."""
    total, codes, extremes = 0.0, set(), []
    for rows, predicted, scores in score_chunks(model, X):
        total += loss_sum(model, predicted, y[rows])
        codes |= {predicted.min(), predicted.max()}
        extremes += [scores.min(axis=0), scores.max(axis=0)]
    codes, extremes = set().union(*team.gather(codes)), team.total(extremes)
    if is_classifier(model) and len(codes) == 1:
        notes.append(_one_class_note(model, codes.pop(), bool(np.ptp(extremes, axis=0).any())))
    return team.total(total)


def _one_class_note(model: Any, code: int, scores_vary: bool) -> str:
    note = f"the model predicts {plain_labels(model.classes_)[code]!r} for every training row"
    if scores_vary:
        note += ", but its scores (predict --scores) still rank the rows"
    if model.class_weight is None:
        note += "; --class-weight balanced treats both classes alike"
    return note


def _save(fitted: Any, data: Data, path: str) -> None:
    # Threads and progress belong to this run, not to the model.
    model = copy.copy(fitted).set_params(n_jobs=None, verbose=0)
    if data.features is not None:
        model.feature_names_in_, model.target_name_ = np.array(data.features, object), data.target
    save(model, path)


def _summarise(model: Any, data: Data, total: float, options: argparse.Namespace, team: Team) -> None:
    estimate = getattr(model, "error_estimate_", None)
    summary = {
        "learner": options.learner,
        "rows": len(data.X),
        "columns": data.X.shape[1],
        "notes": data.notes,
        **loss_entries(model, total, len(data.X)),
        "error_estimate": estimate and dataclasses.asdict(estimate),
        **{name: getattr(model, f"{name}_") for name in _REPORTED if hasattr(model, f"{name}_")},
        "seconds": round(sum(model.timings_.values()), 3),
        "model": options.model,
    }
    details = {"features": data.features, "target": data.target, "timings": model.timings_}
    details |= {"threads": team.threads, "ranks": team.size}
    if is_classifier(model):
        details["classes"] = plain_labels(model.classes_)
    for name in ("coef", "intercept"):
        if hasattr(model, f"{name}_"):
            values = np.ravel(getattr(model, f"{name}_")).tolist()
            details[name] = values[0] if name == "intercept" else values
    print_summary(summary, details, options.json, [options.model, options.plot])
