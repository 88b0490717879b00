"""`fastproper fit`."""

import argparse
import dataclasses
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..data.storage import Matrix
from ..estimators.catalogue import estimator_class
from ..runtime.team import Team
from ..tables.data import Data
from ..tables.spellings import plain_labels
from .arguments import LEARNERS, UsageError
from .common import has_many_classes, loss_entries, loss_sum, save_model, score_chunks
from .effects import largest_effects
from .labels import as_classes, class_costs
from .plot import check_plot, check_plot_width, plot_fit
from .reading import read_for_fit
from .summary import print_summary

# More coefficients than this would make the summary tens of megabytes.
_MAX_JSON_COEFFICIENTS = 1_000_000
# Fitted attributes that the summary shows, where the learner has them.
_REPORTED = ("n_errors", "lower_bound", "is_optimal", "degree", "n_components", "cover_size", "width", "sigma", "scale")


def _learner(options: argparse.Namespace) -> Any:
    model = estimator_class(LEARNERS[options.learner])()
    given = {name.removeprefix("learner_"): value for name, value in vars(options).items() if "learner_" in name}
    for name in given.keys() - model.get_params():
        raise UsageError(f"--{name.replace('_', '-')} is not an option of --learner {options.learner}")
    if "balanced" in given.get("class_weight", []):
        if set(given["class_weight"]) != {"balanced"}:
            raise UsageError("--class-weight takes either 'balanced' or costs")
        given["class_weight"] = "balanced"
    return model.set_params(**given, n_jobs=options.n_jobs, verbose=not options.quiet)


def _read(model: Any, options: argparse.Namespace, team: Team) -> Data:
    if options.keep_labels and not is_classifier(model):
        raise UsageError("--keep-labels is for classifiers")
    if options.plot:
        check_plot(options.plot)
    outputs = [options.model, options.plot, options.checkpoint] if team.rank == 0 else []
    data = read_for_fit(model, options, outputs, team.threads)
    if options.plot:
        check_plot_width(data.X.shape[1])
    return as_classes(model, data, options.keep_labels) if is_classifier(model) else data


def run(options: argparse.Namespace) -> None:
    """Read, fit, save and summarise. With MPI each rank fits its share of the rows, and rank 0 writes."""
    model, comm = _learner(options), options.comm
    with Team(options.n_jobs, comm, model.verbose) as team, team.stage("reading"):
        data = _read(model, options, team)
        if isinstance(getattr(model, "class_weight", None), list):
            model.class_weight = class_costs(model.class_weight, data)
    assert data.y is not None
    mine = slice(len(data.y) * team.rank // team.size, len(data.y) * (team.rank + 1) // team.size)
    X = data.X if team.size == 1 else data.X[mine]  # a slice of sparse rows is a copy
    y, (weight, groups) = data.y[mine], (None if each is None else each[mine] for each in (data.weight, data.groups))
    model.set_params(n_jobs=team.threads).fit(X, y, weight, groups=groups, comm=comm, checkpoint=options.checkpoint)

    with Team(options.n_jobs, comm) as team:
        total = _score(model, X, y, data.notes, team)
        if team.rank == 0:
            save_model(model, data, options.model)
            _summarise(model, data, total, options, team)
            if options.plot:
                plot_fit(model, data, options.plot)


def _score(model: Any, X: Matrix, y: np.ndarray, notes: list[str], team: Team) -> Any:
    """The loss on every rank's rows. Adds a note if they all get one class."""
    total, codes, extremes = 0, set(), []
    for rows, predicted, scores in score_chunks(model, X):
        total += loss_sum(model, predicted, y[rows])
        codes |= {predicted.min(), predicted.max()}
        extremes += [scores.min(axis=0), scores.max(axis=0)]
        extremes = [np.min(extremes, axis=0), np.max(extremes, axis=0)]
    codes, extremes = set().union(*team.gather(codes)), team.total(extremes)
    if is_classifier(model) and len(codes) == 1:
        notes.append(_one_class_note(model, codes.pop(), bool(np.ptp(extremes, axis=0).any())))
    return team.total(total)


def _one_class_note(model: Any, code: int, scores_vary: bool) -> str:
    note = f"the model predicts {plain_labels(model.classes_)[code]!r} for every training row"
    if scores_vary:
        note += ", but its scores (predict --scores) still rank the rows"
    if model.class_weight is None:
        note += f"; --class-weight balanced treats {'all' if has_many_classes(model) else 'both'} classes alike"
    return note


def _coefficients(model: Any, notes: list[str]) -> dict[str, Any]:
    """A row of `coef` and an `intercept` for each of many classes, or else one flat list and one number."""
    coef, intercept = np.atleast_2d(model.coef_), np.ravel(model.intercept_)
    if not has_many_classes(model):
        coef, intercept = coef[0], intercept[0]
    if coef.size <= _MAX_JSON_COEFFICIENTS:
        return {"coef": coef.tolist(), "intercept": intercept.tolist()}
    notes.append(f"the {coef.size:,} coefficients are only in the model file: fastproper.load(FILE).coef_")
    return {"coef": None, "intercept": intercept.tolist()}


def _summarise(model: Any, data: Data, total: Any, options: argparse.Namespace, team: Team) -> None:
    estimate = getattr(model, "error_estimate_", None)
    names = data.features if hasattr(model, "coef_") else None
    summary = {
        "learner": options.learner,
        "rows": data.X.shape[0],
        "columns": data.X.shape[1],
        "notes": data.notes,
        **loss_entries(model, total, data.X.shape[0]),
        "error_estimate": estimate and dataclasses.asdict(estimate),
        **{name: getattr(model, f"{name}_") for name in _REPORTED if hasattr(model, f"{name}_")},
        "effects": names and largest_effects(model, data.X, names),
        "seconds": round(sum(model.timings_.values()), 3),
        "model": options.model,
    }
    details = {"features": data.features, "target": data.target, "timings": model.timings_}
    details |= {"threads": team.threads, "ranks": team.size, "plan": getattr(model, "plan_", None)}
    if is_classifier(model):
        details["classes"] = plain_labels(model.classes_)
    if options.json and hasattr(model, "coef_"):
        details |= _coefficients(model, data.notes)
    print_summary(summary, details, options.json, [options.model, options.plot])
