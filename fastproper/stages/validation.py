"""Held-out rows, on which candidates are compared."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.coordinates import Coordinates
from ..data.margins import predicted_codes, sample_margins
from ..data.rows import Rows
from .patch import Step

_N_FOLDS = 5
_LOGISTIC = Step()
# One fold is enough once it has this many rows; more are run while they fit the budget of values.
_ENOUGH_ROWS = 10_000
_FOLD_BUDGET = 4e6
# A step of a descent spends as long on one weight as on this many values.
_WEIGHT_COST = 10
_MAX_ROWS, _MAX_SCORES = 100_000, 2e7


@dataclass(frozen=True)
class Candidate:
    """One way to fit: its plane on each fold's training rows, and its mistakes on the held-out rows.

    `step` is the loss that the planes minimise.
    """

    planes: np.ndarray
    mistakes: np.ndarray
    error: float
    step: Step


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    """The first with the least held-out error."""
    return min(candidates, key=lambda candidate: candidate.error)


def standard_errors(weight: np.ndarray, mistakes: np.ndarray, others: np.ndarray) -> float:
    """By how many standard errors `mistakes` outweigh `others`, from the rows where they differ."""
    differing = np.flatnonzero(mistakes != others)
    change = np.where(mistakes[differing], weight[differing], -weight[differing])
    return float(change.sum() / (math.sqrt(change @ change) or 1.0))


class Folds:
    """Stratified folds: five for a small table, down to a single held-out part for a large one, unless `complete`.

    Every rank holds the number (`index`), code, weight and scores of all held-out rows, so all decide alike.
    """

    def __init__(self, rows: Rows, coordinates: Coordinates, complete: bool = False, most: int = _N_FOLDS) -> None:
        n_folds, share, self.complete = _N_FOLDS, 1 / _N_FOLDS, complete
        if not complete:
            cost = rows.n_values + _WEIGHT_COST * coordinates.size * (rows.n_classes - 1)
            n_folds = max(1, min(most, math.ceil(_ENOUGH_ROWS * _N_FOLDS / rows.count), int(_FOLD_BUDGET / cost)))
            share = min(share, min(_MAX_ROWS, _MAX_SCORES / rows.n_classes) / rows.count)
        splits = [rows.split(k * share, (k + 1) * share) for k in range(n_folds)]
        # A fold that takes a whole class away has nothing to learn from.
        splits = [(held, rest) for held, rest in splits if held.count and rest.is_mixed] or [(rows, rows)]
        self.rows, self.team = rows, rows.team
        self.held, self.training = [held for held, _ in splits], [rest for _, rest in splits]
        self._held = [held.sample() for held, _ in splits]
        self._operators = [coordinates.operator(sample) for sample in self._held]
        first_row = self.team.offset(len(rows.codes))
        self.index = self._joined([first_row + sample.index for sample in self._held])
        self.codes = self._joined([sample.codes for sample in self._held])
        self.weight = self._joined([sample.weight for sample in self._held]).astype(np.float64)
        self.fold = self._joined([np.full(len(sample), k) for k, sample in enumerate(self._held)])
        # Zero outside the first fold: starts are fitted to its training rows, and have seen the other folds' rows.
        self.unseen_weight = self.weight * (self.fold == 0)

    def turned(self, rival: Coordinates) -> "Folds":
        """The same stored rows, in a rival of their coordinates."""
        other = copy.copy(self)
        other._operators = list(map(rival.turned, self._operators, self._held))
        return other

    def _joined(self, each_fold: list[np.ndarray]) -> np.ndarray:
        return self.team.concatenate(np.concatenate(each_fold))[0]

    def everywhere(self, plane: np.ndarray) -> np.ndarray:
        """The same plane for each fold."""
        return np.broadcast_to(plane, (len(self.training), *plane.shape))

    def scores(self, planes: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Each held-out row's score under its own fold's plane."""
        return self._joined([operator.margins(plane) for operator, plane in zip(self._operators, planes)])

    def tamed_scores(self, planes: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """`scores` as descents see them: those of a wild row are shrunk, so that it cannot outweigh the others."""
        return self._joined([operator.scores(plane) for operator, plane in zip(self._operators, planes)])

    def margins(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        """Each held-out row's score under one classifier in the user's units."""
        return self._joined([sample_margins(sample, coef, intercept) for sample in self._held])

    def judge(self, planes: Sequence[np.ndarray] | np.ndarray, step: Step = _LOGISTIC) -> Candidate:
        """The candidate that has these planes."""
        mistakes = predicted_codes(self.tamed_scores(planes)) != self.codes
        return Candidate(np.asarray(planes), mistakes, float(self.weight @ mistakes), step)

    def lead_over_constant(self, mistakes: np.ndarray) -> float:
        """By how many standard errors naming the commonest class is worse than making these mistakes."""
        return standard_errors(self.weight, self.codes != self.rows.class_weights.argmax(), mistakes)

    def deficit(self, candidate: Candidate, best: Candidate, weight: np.ndarray | None = None) -> float:
        """By how many standard errors `candidate` is worse than `best`, under `self.weight` unless another is given."""
        return standard_errors(self.weight if weight is None else weight, candidate.mistakes, best.mistakes)
