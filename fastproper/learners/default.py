"""The default learner: Algorithm 1 and a logistic fit give starts, which race; then the widths that tie vote."""

from dataclasses import dataclass

import numpy as np

from ..data.coordinates import Coordinates
from ..data.rows import Rows
from ..data.whitening import Whitening, fit_whitening
from ..stages.error_estimate import ErrorEstimate, estimate_error, split_test
from ..stages.influence import Subspace
from ..stages.localisation import Localiser
from ..stages.polynomial import HermitePolynomial
from ..stages.race import entries, race, winner
from ..stages.ranking import ranking_gains, turned
from ..stages.validation import Candidate, Folds, best_of
from ..stages.vote import HOPELESS, consensus, vote
from ..stages.zoom import has_clump, zoom
from .algorithm1 import Settings, learn_halfspace

# Well-separated starts that each cover contributes.
N_STARTS = 3


@dataclass(frozen=True)
class Refinement:
    """The plane fitted to all rows, the one that validation chose before that, and their coordinates.

    `width` validated best; it is None where the logistic fit did, or where the start is returned as it was.
    """

    plane: np.ndarray
    validated: np.ndarray
    coordinates: Coordinates
    width: float | None


@dataclass(frozen=True)
class DefaultFit:
    """A classifier and Algorithm 1's results, in the user's units."""

    coef: np.ndarray
    intercept: np.ndarray
    width: float | None
    estimate: ErrorEstimate | None
    polynomial: HermitePolynomial
    subspace: Subspace
    cover_size: int


def learn_default(rows: Rows, settings: Settings, refined: bool = True) -> DefaultFit:
    """Algorithm 1; then, if `refined`, localisation from its best halfspaces."""
    every, test, training = split_test(rows)
    whitening = fit_whitening(every)
    first = learn_halfspace(training, whitening, settings, N_STARTS if refined else 1)
    final = Refinement(first.planes[0], first.planes[0], whitening, None)
    if refined:
        final = refine(every, training, whitening, first.planes)
    estimate = (
        None if test is None else estimate_error(test, *final.coordinates.to_user(final.validated), settings.delta)
    )
    polynomial, subspace = first.reduction.in_user_units(whitening)
    return DefaultFit(
        *final.coordinates.to_user(final.plane), final.width, estimate, polynomial, subspace, first.cover_size
    )


@dataclass(frozen=True)
class _Contest:
    """The logistic fit and the winning start's path, in one set of coordinates."""

    localiser: Localiser
    folds: Folds
    logistic: Candidate
    path: list[Candidate]

    @property
    def best(self) -> Candidate:
        return best_of([self.logistic, *self.path])


def refine(every: Rows, rows: Rows, whitening: Whitening, starts: np.ndarray) -> Refinement:
    """Choose a start and weigh the widths on `rows`, then fit to `every` row. `starts` are planes, best first."""
    team = rows.team
    with team.stage("localisation"):
        folds = Folds(rows, whitening)
        contest = _contest(every, folds, whitening, starts)
        start = folds.judge([starts[0]] * len(folds.training))
        is_clumped = has_clump(rows, whitening, contest.logistic.planes[0])
        if is_clumped and (view := zoom(rows, whitening, consensus(contest.best.planes))):
            closer = _contest(every, folds.under(view.whitening), view.whitening, view.plane[None])
            if folds.deficit(contest.best, closer.best) > HOPELESS:
                contest = closer
    if folds.deficit(contest.best, start) > HOPELESS:
        return Refinement(starts[0], starts[0], whitening, None)
    with team.stage("refit"):
        return team.share(_refit(every, contest))


def _contest(every: Rows, folds: Folds, whitening: Whitening, starts: np.ndarray) -> _Contest:
    localiser = Localiser(every, whitening)
    logistic = folds.judge(localiser.logistic(folds.training))
    paths = race(localiser, folds, entries(localiser, logistic, starts))
    return _Contest(localiser, folds, logistic, winner(localiser, folds, paths))


def _refit(every: Rows, contest: _Contest) -> Refinement:
    """Fit each candidate of the vote to every row, and average them."""
    localiser, folds, logistic = contest.localiser, contest.folds, contest.logistic.planes.mean(axis=0)
    tied = vote(folds, [contest.logistic, *contest.path])
    gains = ranking_gains(folds, tied.planes, contest.logistic.planes)
    planes = [consensus(each.planes) for each in tied.candidates]
    validated = turned(localiser.whole, folds.rows, tied.average(planes), logistic, gains)
    if gains or any(each.width is None for each in tied.candidates):
        logistic = localiser.whole.logistic(every, logistic)
    refitted = [
        logistic if each.width is None else localiser.localise(every, plane, each.width)
        for each, plane in zip(tied.candidates, planes)
    ]
    plane = turned(localiser.whole, every, tied.average(refitted), logistic, gains)
    return Refinement(plane, validated, localiser.coordinates, tied.candidates[0].width)
