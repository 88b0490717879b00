"""From the logistic fit and other starts to one plane: race, vote and refit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.rows import Rows
from ..data.views import Views
from .courses import narrowing_course, tempering_course
from .descents import Descents
from .patch import Step, unit_plane
from .race import finish, race, winner
from .ranking import Turn, best_turn, ranking_gains
from .ridge import RIDGE_STEP, best_logistic, held_out_loss, is_ridge_fixed, walk_ridge
from .validation import Candidate, Folds, best_of
from .vote import TIE, consensus, plausible, vote


class Choice(NamedTuple):
    """Each fold's plane and logistic fit, the planes' consensus, the best loss, and what refits it to every row."""

    coordinates: Coordinates
    folds: Folds
    planes: list[np.ndarray]
    logistic: np.ndarray | None
    validated: np.ndarray
    step: Step
    refit: Callable[[], np.ndarray]

    @classmethod
    def of_start(cls, coordinates: Coordinates, folds: Folds, plane: np.ndarray) -> "Choice":
        """A plane as it is."""
        plane = unit_plane(plane)
        return cls(coordinates, folds, list(folds.everywhere(plane)), None, plane, Step(), lambda: plane)


@dataclass(frozen=True)
class Contest:
    """Candidates in one set of coordinates. The first is the logistic fit."""

    descents: Descents
    folds: Folds
    candidates: list[Candidate]

    @property
    def coordinates(self) -> Coordinates:
        """What the candidates' planes are in."""
        return self.descents.coordinates

    @property
    def logistic(self) -> Candidate:
        """The logistic fit."""
        return self.candidates[0]

    @property
    def best(self) -> Candidate:
        """The candidate with the fewest held-out mistakes."""
        return best_of(self.candidates)


def open_contest(every: Rows, training: Rows, views: Views, complete: bool) -> Contest:
    """Logistic regression on folds of `training`, in the coordinates where it validates best.

    With `complete` every row is held out once.
    """

    def opened(descents: Descents, folds: Folds) -> Contest:
        return Contest(descents, folds, [best_logistic(descents, folds)])

    def first() -> Contest:
        folds = Folds(training, views.first, complete)
        return opened(Descents(every, views.first, folds.training), folds)

    with every.team.stage("logistic"):
        if views.rival is None:
            return first()
        contest, rival = every.team.both(first, views.rival)
        contests = contest, opened(contest.descents.turned(rival), contest.folds.turned(rival))
        return min(contests, key=lambda each: held_out_loss(each.folds, each.logistic))


def run_contest(contest: Contest, starts: list[np.ndarray]) -> Contest:
    """Race the logistic fit and the starts, and add the winner's whole path."""
    descents, folds = contest.descents, contest.folds
    has_widths = folds.rows.n_classes == 2 and contest.coordinates.is_white
    course = (narrowing_course if has_widths else tempering_course)(descents, folds, contest.logistic, starts)
    won = winner(descents, folds, race(descents, folds, course))
    return Contest(descents, folds, course.origins + finish(descents, folds, course, won))


def choose(contest: Contest) -> Choice:
    """The average of the candidates that tie, turned to rank well if there are two classes."""
    patch, folds, logistic = contest.descents.whole, contest.folds, contest.logistic
    every, tied = contest.descents.rows, vote(folds, plausible(patch, folds, contest.candidates))
    voted = folds.judge(tied.planes)
    # Sharper losses that gain nothing only add noise. Among many classes they may also give up the order of the scores.
    if voted.error >= logistic.error or (every.n_classes > 2 and folds.lead_over_constant(voted.mistakes) < TIE):
        if is_ridge_fixed(folds.rows):
            logistic = walk_ridge(contest.descents, folds, logistic, RIDGE_STEP)
        tied = vote(folds, [logistic])
    starts = [consensus(each.planes) for each in tied.candidates]
    planes, validated, ranker, turn = tied.planes, tied.average(starts), consensus(logistic.planes), Turn()
    if every.n_classes == 2:
        gains = ranking_gains(folds, planes, logistic)
        turn = every.team.share(best_turn(patch, folds.rows, validated, ranker, every.team.share(gains)))
    if turn.share:
        planes, validated = list(map(turn.of, planes, logistic.planes)), turn.of(validated, ranker)

    def refit() -> np.ndarray:
        with every.team.stage("refit"):
            plane = tied.average(_refitted(contest.descents, [each.step for each in tied.candidates], starts))
            return turn.of(plane, patch.descend(every, ranker, logistic.step)) if turn.share else plane

    return Choice(contest.coordinates, folds, planes, logistic.planes, validated, tied.candidates[0].step, refit)


def _refitted(descents: Descents, steps: list[Step], starts: list[np.ndarray]) -> list[np.ndarray]:
    """Each step's plane on every row. A narrow width moves little, so it goes on from the next wider one's."""
    planes, wider = list(starts), None
    for k in sorted(range(len(steps)), key=lambda k: -(steps[k].width or 0)):
        start = wider if steps[k].width and wider is not None else starts[k]
        planes[k] = wider = descents.descend(descents.rows, start, steps[k])
    return planes
