"""The default learner: a logistic fit and Algorithm 1 give starts, which race; then the losses that tie vote."""

from dataclasses import dataclass

import numpy as np

from ..data.rows import Rows
from ..data.views import Views, fit_views
from ..data.whitening import fit_whitening
from ..stages.calibration import Calibration, calibrate
from ..stages.contest import Choice, Contest, choose, open_contest, run_contest
from ..stages.error_estimate import ErrorEstimate, estimate_error, split_test
from ..stages.influence import Subspace
from ..stages.patch import Step
from ..stages.polynomial import HermitePolynomial
from ..stages.ridge import is_ridge_fixed
from ..stages.validation import Folds
from ..stages.vote import HOPELESS, consensus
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


def learn_default(rows: Rows, settings: Settings, refined: bool = True) -> DefaultFit:
    """Algorithm 1; then, if `refined`, localisation from its best halfspaces and from the logistic fit."""
    every, test, training = split_test(rows)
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
    coef, intercept = choice.coordinates.to_user(choice.refit())
    with rows.team.stage("calibration"):
        calibration = rows.team.share(
            calibrate(choice.folds.scores(choice.planes), choice.folds.codes, choice.folds.weight)
        )
    estimate = (
        None if test is None else estimate_error(test, *choice.coordinates.to_user(choice.validated), settings.delta)
    )
    polynomial, subspace = fits[0].reduction.in_user_units(coordinates)
    cover_size = sum(fit.cover_size for fit in fits)
    return DefaultFit(coef, intercept, calibration, choice.step, estimate, polynomial, subspace, cover_size)


def cross_fit(rows: Rows) -> Choice:
    """The default learner's planes on five folds, of which one holds out each row."""
    contest = open_contest(rows, rows, fit_views(rows, not is_ridge_fixed(rows)), complete=True)
    return _refine(contest, _starts(contest, FOR_STARTS)[0])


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
        if view and is_promising(view, folds, contest.best):
            closer = run_contest(open_contest(every, folds.rows, Views(view.whitening), folds.complete), [view.plane])
            if folds.deficit(contest.best, closer.best) > HOPELESS:
                contest = closer
    if starts and folds.deficit(contest.best, folds.judge(folds.everywhere(starts[0])), folds.unseen_weight) > HOPELESS:
        return Choice.of_start(opened.coordinates, folds, starts[0])
    return choose(contest)
