"""Localisation from several starts, with held-out rows choosing the start and weighing the widths."""

from dataclasses import dataclass

import numpy as np

from .localisation import Localiser
from .race import entries, race, winner
from .ranking import ranking_gains, turned
from .rows import Rows
from .validation import Candidate, Folds, best_of
from .vote import HOPELESS, consensus, vote
from .whitening import Whitening
from .zoom import has_clump, zoom

# Well-separated starts that each cover contributes.
N_STARTS = 3


@dataclass(frozen=True)
class Refinement:
    """The plane fitted to all rows, the one that validation chose before that, and their coordinates.

    `width` validated best; it is None where the logistic fit did, or where the start is returned as it was.
    """

    plane: np.ndarray
    validated: np.ndarray
    whitening: Whitening
    width: float | None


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
    return Refinement(plane, validated, localiser.whitening, tied.candidates[0].width)
