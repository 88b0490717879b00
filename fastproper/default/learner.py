"""The default learner: Algorithm 1 and a logistic fit give starts, which descend ever sharper losses."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.margins import sample_margins
from ..data.recoding import Recoding
from ..data.rows import Rows
from ..data.spreads import crowding
from ..data.whitening import fit_whitening
from ..paper.algorithm1 import FOR_STARTS, Algorithm1Fit, Settings, learn_halfspace
from ..paper.influence import Subspace
from ..paper.polynomial import HermitePolynomial
from ..plan import Plan, plan_fit
from ..validation.error_estimate import ErrorEstimate, estimate_error
from ..validation.folds import CLEAR, TIE, Candidate, CrossValidation, Folds, best_of
from .calibration import Calibration, calibrate
from .constant import shifts_to_beat_constant
from .coordinates import CoordinateChoices, fit_coordinates
from .few_columns import FewColumns, better_columns, choose_columns
from .local_whitening import has_clump, whiten_locally
from .multistart import multistart
from .pairs import learn_pairs
from .preparation import Prepared, prepare
from .ridge import fit_logistic
from .selection import Choice, select
from .skew import find_skewed

# Well-separated starts that each cover contributes.
N_STARTS = 3


class DefaultFit(NamedTuple):
    """A classifier whose slopes are log-odds, and Algorithm 1's results, in the user's units."""

    coef: np.ndarray
    intercept: np.ndarray
    calibration: Calibration
    estimate: ErrorEstimate | None
    plan: Plan
    width: float | None
    polynomial: HermitePolynomial
    subspace: Subspace
    cover_size: int


class CrossFit(NamedTuple):
    """A choice among fits to recoded rows; and Algorithm 1's fits, in `coordinates` of the `selected` columns.

    `logistic` is the logistic fit to every column, and the coordinates that it is in.
    """

    choice: Choice
    recoding: Recoding
    fits: list[Algorithm1Fit]
    coordinates: Coordinates
    selected: Recoding = Recoding()
    logistic: tuple[Candidate, Coordinates] | None = None

    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients and intercept of one of the choice's planes."""
        return self.recoding.restored(*self.choice.to_weights(plane))

    def held_out(self, rows: Rows) -> tuple[np.ndarray, ...]:
        """The scores, codes, weights and numbers of the user's own rows, from the folds that held them out."""
        folds = self.choice.folds
        if not self.recoding.fills:
            return self.choice.scores, folds.codes, folds.weight, folds.index
        parts = []
        for held, plane in zip(folds.held, self.choice.planes):
            sample = rows.part(held.source.buckets).sample()
            scores = sample_margins(sample, *self.to_user(plane))
            parts.append((scores, sample.codes, sample.weight.astype(np.float64), sample.index))
        return rows.team.concatenate(*map(np.concatenate, zip(*parts)))


def learn_default(
    given: Rows,
    settings: Settings,
    refine: bool = True,
    max_features: int | str | None = None,
    truth: Rows | None = None,
) -> DefaultFit:
    """Choose a fit on folds, refit it to every row, and put its scores on the scale of log-odds.

    The odds are those of the given labels, or of `truth`'s: the same rows of one process, labelled otherwise.
    """
    table = prepare(given, recode=refine, whiten=settings.degree != "auto", max_features=max_features)
    fit, team = cross_fit(table, settings, refine, isinstance(max_features, int)), given.team
    refitted = fit.choice.refit()
    with team.stage("calibration"):
        scores, codes, weight, index = fit.held_out(table.rows)
        labels = (codes, weight) if truth is None else (truth.codes[index], truth.weights[index])
        calibration = team.share(calibrate(scores, *labels))
        shifts = shifts_to_beat_constant(table.rows, lambda: fit.to_user(refitted), scores, codes, weight)

    def in_log_odds(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coef, intercept = fit.to_user(plane)
        coef *= calibration.slope
        return coef, calibration.slope * (intercept + (shifts if coef.ndim > 1 else shifts[1] - shifts[0]))

    test = table.test
    estimate = None if test is None else estimate_error(test, *in_log_odds(fit.choice.validated), settings.delta)
    return DefaultFit(
        *in_log_odds(refitted),
        calibration.in_log_odds(shifts),
        estimate,
        table.plan,
        fit.choice.width,
        *fit.fits[0].reduction.in_user_units(fit.coordinates, recodings=(table.recoding, fit.selected)),
        sum(each.cover_size for each in fit.fits),
    )


def cross_fit(
    table: Prepared, settings: Settings = FOR_STARTS, refine: bool = True, must_select: bool = False
) -> CrossFit:
    """Algorithm 1; then, if `refine`, descents from its best halfspaces and from the logistic fit.

    If the plan has a search for few columns, their fit is returned where it validates better, or if `must_select`.
    """
    every, training, plan = table.every, table.training, table.plan
    every.team.announce(f"plan ({plan})")
    choices = fit_coordinates(every, plan) if settings.degree == "auto" else CoordinateChoices(fit_whitening(every))
    if every.n_classes == 2 and not refine and not plan.n_selected:
        coordinates = choices.standardised
        fits = [learn_halfspace(training, coordinates, settings)]
        choice = Choice.of_start(coordinates, Folds(training, coordinates, plan), fits[0].planes[0])
        return CrossFit(choice, table.recoding, fits, coordinates)

    validation, logistic = fit_logistic(every, training, choices, plan)
    coordinates, folds = validation.descents.coordinates, validation.folds
    if must_select and plan.n_selected:
        return _on_few_columns(table, choose_columns(validation), folds, settings, refine)
    is_brief = refine and not plan.runs_l1 and settings.degree == settings.loss == "auto"
    starts, fits = find_starts(validation, logistic, replace(settings, loss="l2") if is_brief else settings)
    finest = validation
    if refine:
        finest, candidates = _refine(validation, logistic, starts)
        choice = select(finest, candidates)
    else:
        choice = Choice.of_start(coordinates, folds, starts[0] if starts else logistic.consensus)
    if plan.n_selected and (few := better_columns(validation, finest, choice.scores)):
        return _on_few_columns(table, few, folds, settings, refine)._replace(logistic=(logistic, coordinates))
    return CrossFit(choice, table.recoding, fits, coordinates, logistic=(logistic, coordinates))


def _on_few_columns(table: Prepared, few: FewColumns, folds: Folds, settings: Settings, refine: bool) -> CrossFit:
    """The whole learner again, on the chosen columns. Its own folds helped to choose them, so `few`'s scores stand."""
    selected = Recoding(np.isin(np.arange(table.every.X.shape[1]), few.columns))
    every = selected.applied(table.every)
    plan = plan_fit(every.shape, every.n_classes, every.density, whiten=settings.degree != "auto")
    narrow = cross_fit(
        Prepared(every, None, every, every.part(table.training.buckets), selected, plan), settings, refine
    )

    def widened(plane: np.ndarray) -> np.ndarray:
        coef, intercept = narrow.to_user(plane)
        return np.concatenate([coef, [intercept]])

    choice = Choice(
        folds,
        few.planes,
        None,
        few.scores,
        widened(narrow.choice.validated),
        lambda: widened(narrow.choice.refit()),
        lambda plane: (plane[:-1].copy(), plane[-1]),
        narrow.choice.width,
    )
    return CrossFit(choice, table.recoding, narrow.fits, narrow.coordinates, selected)


def find_starts(
    validation: CrossValidation, logistic: Candidate, settings: Settings
) -> tuple[list[np.ndarray], list[Algorithm1Fit]]:
    """Planes from Algorithm 1, best first, and its fits. They do not see the first fold's held-out rows."""
    coordinates, folds = validation.descents.coordinates, validation.folds
    if folds.rows.n_classes > 2:
        return learn_pairs(folds, coordinates, logistic, settings)
    fit = learn_halfspace(folds.training[0], coordinates, settings, N_STARTS)
    return list(fit.planes), [fit]


def _refine(
    first: CrossValidation, logistic: Candidate, starts: list[np.ndarray]
) -> tuple[CrossValidation, list[Candidate]]:
    """The multistart's candidates, in finer coordinates if those validate better."""
    (descents, folds), validation = first, first
    every, plan = descents.rows, descents.plan
    with every.team.stage("localisation"):
        run, finer = partial(multistart, first, logistic, starts), []
        densities = crowding(every.pilot.ordered)
        is_crowded = has_clump(every, descents.coordinates, densities)
        candidates, local = every.team.both(run, partial(whiten_locally, folds)) if is_crowded else (run(), None)
        if local and local.beats(best_of(candidates), folds):
            finer.append((CoordinateChoices(local.whitening), [local.plane]))
        if len(skewed := find_skewed(every, folds.rows, densities)):
            finer.append((fit_coordinates(every, plan, skewed), []))
        for choices, planes in finer:
            other, other_logistic = fit_logistic(every, folds.rows, choices, plan)
            others = multistart(other, other_logistic, planes)
            # A local fit is the best of many on rows that later folds hold out, so its lead must be larger.
            if folds.z_score(best_of(candidates), best_of(others), of_start=bool(planes)) > (CLEAR if planes else TIE):
                validation, candidates = other, others
    return validation, candidates
