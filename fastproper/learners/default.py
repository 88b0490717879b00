"""The default learner: a logistic fit and Algorithm 1 give starts, which race; then the losses that tie vote."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.margins import sample_margins
from ..data.recoding import Recoding
from ..data.rows import Rows
from ..data.storage import compacted
from ..data.views import Views, fit_views
from ..data.whitening import fit_whitening
from ..stages.calibration import Calibration, calibrate
from ..stages.constant import shifts_to_beat_constant, surely_beats_constant
from ..stages.contest import Choice, Contest, choose, open_contest, run_contest
from ..stages.error_estimate import ErrorEstimate, estimate_error, split_test
from ..stages.fills import choose_contenders, find_fills
from ..stages.influence import Subspace
from ..stages.patch import Step
from ..stages.polynomial import HermitePolynomial
from ..stages.ridge import is_ridge_fixed
from ..stages.skew import find_skewed
from ..stages.twins import find_twins
from ..stages.validation import Folds
from ..stages.vote import HOPELESS, TIE, consensus
from ..stages.zoom import is_promising, zoom
from .algorithm1 import FOR_STARTS, Algorithm1Fit, Settings, learn_halfspace
from .pairs import learn_pairs

# Well-separated starts that each cover contributes.
N_STARTS = 3
# With this many values a race spends its time in kernels, and leaves the GIL to the zoom.
_COMPILED_RACE_VALUES = 1e6


@dataclass(frozen=True)
class DefaultFit:
    """A classifier, and Algorithm 1's results, in the user's units. `step` is the loss that validated best."""

    coef: np.ndarray
    intercept: np.ndarray
    calibration: Calibration
    step: Step
    estimate: ErrorEstimate | None
    polynomial: HermitePolynomial
    subspace: Subspace
    cover_size: int


class CrossFit(NamedTuple):
    """A choice that was made on recoded rows."""

    choice: Choice
    recoding: Recoding

    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients and intercept of one of the choice's planes."""
        return self.recoding.restored(*self.choice.coordinates.to_user(plane))

    def held_out(self, rows: Rows) -> tuple[np.ndarray, ...]:
        """The scores, codes and weights of the user's own rows, from the folds that held them out."""
        folds = self.choice.folds
        if not self.recoding:
            return folds.scores(self.choice.planes), folds.codes, folds.weight
        samples = [rows.part(held.groups).sample() for held in folds.held]
        parts = [
            (sample_margins(sample, *self.to_user(plane)), sample.codes, sample.weight.astype(np.float64))
            for sample, plane in zip(samples, self.choice.planes)
        ]
        return rows.team.concatenate(*map(np.concatenate, zip(*parts)))


def learn_default(given: Rows, settings: Settings, refined: bool = True) -> DefaultFit:
    """Algorithm 1; then, if `refined`, localisation from its best halfspaces and from the logistic fit."""
    team = given.team
    rows, test, training = split_test(dataclasses.replace(given, X=compacted(given.X, team)))
    recoding = _recoding(rows, training) if refined else Recoding()
    every = recoding.applied(rows)
    training = every.part(training.groups)
    views = fit_views(every, not is_ridge_fixed(training)) if settings.degree == "auto" else Views(fit_whitening(every))
    if rows.n_classes == 2 and not refined:
        coordinates = views.first
        fits = [learn_halfspace(training, coordinates, settings)]
        choice = Choice.of_start(coordinates, Folds(training, coordinates), fits[0].planes[0])
    else:
        contest = open_contest(every, training, views, complete=False)
        coordinates, (starts, fits) = contest.coordinates, _starts(contest, settings)
        unrefined = starts[0] if starts else consensus(contest.logistic.planes)
        choice = _refine(contest, starts) if refined else Choice.of_start(coordinates, contest.folds, unrefined)
    fit = CrossFit(choice, recoding)
    refitted = choice.refit()
    with team.stage("calibration"):
        scores, codes, weight = fit.held_out(rows)
        calibration, shifts = team.share(calibrate(scores, codes, weight)), np.zeros(rows.n_classes)
        if not team.share(surely_beats_constant(rows, scores, codes, weight)):
            shifts = shifts_to_beat_constant(rows, *fit.to_user(refitted))

    def in_log_odds(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coef, intercept = fit.to_user(plane)
        coef *= calibration.slope
        return coef, calibration.slope * (intercept + (shifts if coef.ndim > 1 else shifts[1] - shifts[0]))

    estimate = None if test is None else estimate_error(test, *in_log_odds(choice.validated), settings.delta)
    polynomial, subspace = fits[0].reduction.in_user_units(coordinates, recoding=recoding)
    cover_size = sum(each.cover_size for each in fits)
    return DefaultFit(
        *in_log_odds(refitted), calibration.in_log_odds(shifts), choice.step, estimate, polynomial, subspace, cover_size
    )


def cross_fit(rows: Rows) -> CrossFit:
    """The default learner's planes on five folds, of which one holds out each row."""
    rows = dataclasses.replace(rows, X=compacted(rows.X, rows.team))
    recoding = _recoding(rows, rows)
    rows = recoding.applied(rows)
    contest = open_contest(rows, rows, fit_views(rows, not is_ridge_fixed(rows)), complete=True)
    return CrossFit(_refine(contest, _starts(contest, FOR_STARTS)[0]), recoding)


def _recoding(every: Rows, training: Rows) -> Recoding:
    with every.team.stage("recoding"):
        if fills := find_fills(every.pilot, every.n_classes):
            sample = training.sample(4500 + 40 * every.X.shape[1]).gathered()
            fills = every.team.share(choose_contenders(sample, fills))
        return Recoding(tuple(fills), tuple(find_twins(every, training, {fill.column for fill in fills})))


def _starts(contest: Contest, settings: Settings) -> tuple[list[np.ndarray], list[Algorithm1Fit]]:
    """Planes from Algorithm 1, best first, and its fits. They do not see the first fold's held-out rows."""
    if contest.folds.rows.n_classes > 2:
        return learn_pairs(contest.folds, contest.coordinates, contest.logistic, settings)
    fit = learn_halfspace(contest.folds.training[0], contest.coordinates, settings, N_STARTS)
    return list(fit.planes), [fit]


def _refine(opened: Contest, starts: list[np.ndarray]) -> Choice:
    """The contest's choice, in closer coordinates if those are clearly better; or the first start, if that is."""
    every, folds = opened.descents.rows, opened.folds
    with every.team.stage("localisation"):
        contest, view = every.team.both(
            lambda: run_contest(opened, starts),
            lambda: zoom(every, folds.training[0], opened.coordinates),
            at_once=every.n_values > _COMPILED_RACE_VALUES,
        )
        others = []
        if view and is_promising(view, folds, contest.best):
            others.append((Views(view.whitening), [view.plane]))
        if len(skewed := find_skewed(every, folds.rows)):
            others.append((fit_views(every, not is_ridge_fixed(folds.rows), skewed), []))
        for views, planes in others:
            other = run_contest(open_contest(every, folds.rows, views, folds.complete), planes)
            if folds.deficit(contest.best, other.best) > TIE:
                contest = other
    if starts and folds.deficit(contest.best, folds.judge(folds.everywhere(starts[0])), folds.unseen_weight) > HOPELESS:
        return Choice.of_start(opened.coordinates, folds, starts[0])
    return choose(contest)
