"""From the logistic fit and other starts to one plane: race, vote and refit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.rows import Rows
from .courses import narrowing_course, tempering_course
from .descents import Descents
from .patch import Step
from .race import finish, race, winner
from .ranking import ranking_gains, turned
from .ridge import best_logistic, held_out_loss
from .validation import Candidate, Folds, best_of
from .vote import consensus, vote


class Choice(NamedTuple):
    """The plane fitted to all rows, the one that validation chose before that, and the loss that validated best."""

    coordinates: Coordinates
    plane: np.ndarray
    validated: np.ndarray
    step: Step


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


def open_contest(every: Rows, training: Rows, views: Iterable[Coordinates]) -> Contest:
    """Logistic regression on folds of `training`, in the coordinates where it validates best."""

    def opened(coordinates: Coordinates) -> Contest:
        with every.team.stage("logistic"):
            descents, folds = Descents(every, coordinates), Folds(training, coordinates)
            return Contest(descents, folds, [best_logistic(descents, folds)])

    return min(map(opened, views), key=lambda contest: held_out_loss(contest.folds, contest.logistic))


def run_contest(contest: Contest, starts: list[np.ndarray]) -> Contest:
    """Race the logistic fit and the starts, and add the winner's whole path."""
    descents, folds = contest.descents, contest.folds
    has_widths = folds.rows.n_classes == 2 and contest.coordinates.is_white
    course = (narrowing_course if has_widths else tempering_course)(descents, folds, contest.logistic, starts)
    won = winner(descents, folds, race(descents, folds, course))
    return Contest(descents, folds, course.origins + finish(descents, folds, course, won))


def refit(contest: Contest) -> Choice:
    """Fit each candidate of the vote to every row, and average them."""
    descents, folds, logistic = contest.descents, contest.folds, contest.logistic
    every, tied = descents.rows, vote(folds, contest.candidates)
    planes = [consensus(each.planes) for each in tied.candidates]
    validated = tied.average(planes)
    plane = tied.average(
        descents.whole.descend(every, plane, each.step) for each, plane in zip(tied.candidates, planes)
    )
    if every.n_classes == 2 and (gains := ranking_gains(folds, tied.planes, logistic.planes)):
        ranker = logistic.planes.mean(axis=0)
        validated = turned(descents.whole, folds.rows, validated, ranker, gains)
        plane = turned(descents.whole, every, plane, descents.whole.descend(every, ranker, logistic.step), gains)
    return Choice(contest.coordinates, plane, validated, tied.candidates[0].step)
