"""Held-out rows, on which candidates are compared."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.margins import predicted_codes, sample_margins
from ..data.rows import Rows
from ..plan import Plan
from ..solvers.descents import Descents
from ..solvers.subproblem import LOGISTIC_LOSS, Surrogate

# As z-scores of held-out mistakes: below the first two candidates tie, and past the second one is clearly worse.
TIE, CLEAR = 2.0, 3.0


@dataclass(frozen=True)
class Candidate:
    """One way to fit: the `loss`, its plane on each fold's training rows, and its mistakes on the held-out rows."""

    planes: np.ndarray
    mistakes: np.ndarray
    error: float
    loss: Surrogate

    @property
    def consensus(self) -> np.ndarray:
        """The mean of the folds' planes, without any that went to another optimum, 60 degrees or more away."""
        if len(self.planes) == 1:
            return self.planes[0]
        units = np.array([plane.ravel() / (np.linalg.norm(plane) or 1.0) for plane in self.planes])
        cosines = units @ units.T + np.eye(len(units))
        return self.planes[cosines[cosines.sum(axis=1).argmax()] > 0.5].mean(axis=0)


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    """The first with the least held-out error."""
    return min(candidates, key=lambda candidate: candidate.error)


def z_score(weight: np.ndarray, mistakes: np.ndarray, others: np.ndarray, groups: np.ndarray | None = None) -> float:
    """By how many standard errors `mistakes` outweigh `others`, from the rows where they differ, or their groups."""
    differing = np.flatnonzero(mistakes != others)
    change = np.where(mistakes[differing], weight[differing], -weight[differing])
    if groups is not None:
        change = np.bincount(groups[differing], change)
    return float(change.sum() / (math.sqrt(change @ change) or 1.0))


def lead_over_constant(weight: np.ndarray, codes: np.ndarray, mistakes: np.ndarray) -> float:
    """The z-score by which naming the commonest class is worse than making these mistakes."""
    return z_score(weight, codes != np.bincount(codes, weight).argmax(), mistakes)


class Folds:
    """The plan's stratified folds of `rows`.

    Every rank holds the number (`index`), fold, code, weight and scores of all held-out rows, so all decide alike.
    """

    def __init__(self, rows: Rows, coordinates: Coordinates, plan: Plan) -> None:
        splits = [rows.split(k * plan.fold_share, (k + 1) * plan.fold_share) for k in range(plan.n_folds)]
        # A fold that takes a whole class away has nothing to learn from.
        splits = [(held, rest) for held, rest in splits if held.count and rest.is_mixed] or [(rows, rows)]
        self.rows, self.team, self._starts_overfit = rows, rows.team, plan.starts_overfit
        self.held, self.training = [held.sample() for held, _ in splits], [rest for _, rest in splits]
        self._operators = [coordinates.operator(sample) for sample in self.held]
        first_row = self.team.offset(len(rows.codes))
        self.index = self._joined([first_row + sample.index for sample in self.held])
        self.fold = self._joined([np.full(len(sample), k) for k, sample in enumerate(self.held)])
        self.codes = self._joined([sample.codes for sample in self.held])
        self.weight = self._joined([sample.weight for sample in self.held]).astype(np.float64)
        self.groups = None if rows.groups is None else self._joined([rows.groups[each.index] for each in self.held])

    def in_coordinates(self, coordinates: Coordinates) -> Folds:
        """The same stored rows, in coordinates that differ from theirs only by `in_units`."""
        other = copy.copy(self)
        other._operators = list(map(coordinates.reusing, self._operators, self.held))
        return other

    def _joined(self, each_fold: list[np.ndarray]) -> np.ndarray:
        return self.team.concatenate(np.concatenate(each_fold))[0]

    def everywhere(self, plane: np.ndarray) -> np.ndarray:
        """The same plane for each fold."""
        return np.broadcast_to(plane, (len(self.training), *plane.shape))

    def scores(self, planes: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Each held-out row's score under its own fold's plane."""
        return self._joined([operator.margins(plane) for operator, plane in zip(self._operators, planes)])

    def shrunk_scores(self, planes: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """`scores` as descents see them: those of a wild row are shrunk, so that it cannot outweigh the others."""
        return self._joined([operator.scores(plane) for operator, plane in zip(self._operators, planes)])

    def margins(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        """Each held-out row's score under one classifier in the rows' own units."""
        return self._joined([sample_margins(sample, coef, intercept) for sample in self.held])

    def judge(self, planes: Sequence[np.ndarray] | np.ndarray, loss: Surrogate = LOGISTIC_LOSS) -> Candidate:
        """The candidate that has these planes."""
        mistakes = predicted_codes(self.shrunk_scores(planes)) != self.codes
        return Candidate(np.asarray(planes), mistakes, float(self.weight @ mistakes), loss)

    @property
    def fair_weight(self) -> np.ndarray:
        """The weights that judge a start. It is fitted to the first fold's training rows, which the others hold out."""
        return self.weight * (self.fold == 0) if self._starts_overfit else self.weight

    def z_score(self, candidate: Candidate, other: Candidate, of_start: bool = False) -> float:
        """By how many standard errors `candidate` is worse than `other`, which may have come from a start."""
        return z_score(self.fair_weight if of_start else self.weight, candidate.mistakes, other.mistakes, self.groups)


class CrossValidation(NamedTuple):
    """Descents and folds in the same coordinates."""

    descents: Descents
    folds: Folds

    @classmethod
    def of(cls, every: Rows, training: Rows, coordinates: Coordinates, plan: Plan) -> CrossValidation:
        """Folds of `training`, and descents on any part of `every`."""
        folds = Folds(training, coordinates, plan)
        return cls(Descents(every, coordinates, plan, folds.training), folds)

    def in_coordinates(self, coordinates: Coordinates) -> CrossValidation:
        """The same stored rows, in coordinates that differ from theirs only by `in_units`."""
        return CrossValidation(self.descents.in_coordinates(coordinates), self.folds.in_coordinates(coordinates))

    def descend(self, starts: np.ndarray, loss: Surrogate) -> Candidate:
        """Each fold's descent from its start, judged on its held-out rows."""
        descents, folds = self
        return folds.judge(descents.descend_each(folds.training, starts, loss), loss)
