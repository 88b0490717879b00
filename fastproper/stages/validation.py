"""Held-out rows: choosing among planes, and estimating the error of the one chosen."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..runtime.team import block_rows
from .errors import block_margins
from .rows import Rows
from .whitening import Whitening

_N_FOLDS = 5
# One fold is enough once it has this many rows; more are run while they fit the budget of values.
_ENOUGH_ROWS = 10_000
_FOLD_BUDGET = 4e6
_MAX_ROWS = 200_000
# Below this many rows, none can be spared for an error estimate.
_LEAST_ROWS_FOR_ESTIMATE = 1000
_TEST_SHARE, _MAX_TEST_ROWS = 0.1, 100_000


@dataclass(frozen=True)
class Candidate:
    """One way to fit: its plane on each fold's training rows, and its mistakes on the held-out rows."""

    planes: np.ndarray
    mistakes: np.ndarray
    error: float


class Folds:
    """Stratified folds: five for a small table, down to a single held-out part for a large one."""

    def __init__(self, rows: Rows, whitening: Whitening, n_folds: int | None = None) -> None:
        if n_folds is None:
            wanted = math.ceil(_ENOUGH_ROWS * _N_FOLDS / rows.count)
            n_folds = max(1, min(_N_FOLDS, wanted, int(_FOLD_BUDGET / (rows.count * (whitening.rank + 1)))))
        share = min(1 / _N_FOLDS, _MAX_ROWS / rows.count)
        splits = [rows.split(k * share, (k + 1) * share) for k in range(n_folds)]
        # A fold that takes a whole class away has nothing to learn from.
        splits = [(held, rest) for held, rest in splits if held.count and rest.class_weights.all()] or [(rows, rows)]
        self.training = [rest for _, rest in splits]
        samples = [held.sample() for held, _ in splits]
        self._held = [(whitening.tiles(sample), sample.y > 0) for sample in samples]
        self._weight = np.concatenate([sample.weight for sample in samples]).astype(np.float64)
        self.constant_error = float(np.sum([held.class_weights for held, _ in splits], axis=0).min())
        self.rows, self.team = rows, rows.team

    def score(self, planes: list[np.ndarray]) -> Candidate:
        """Judge each fold's plane on that fold's held-out rows."""
        folds = zip(self._held, planes)
        mistakes = np.concatenate([(tiles.scores(plane) >= 0) != positive for (tiles, positive), plane in folds])
        return Candidate(np.array(planes), mistakes, self.team.total(float(self._weight.sum(where=mistakes))))

    def deficit(self, candidate: Candidate, best: Candidate) -> float:
        """By how many standard errors `candidate` is worse than `best`, from the rows where they differ."""
        differing = self._weight[candidate.mistakes != best.mistakes]
        spread = math.sqrt(self.team.total(float(differing @ differing)))
        return (candidate.error - best.error) / spread if spread else 0.0


@dataclass(frozen=True)
class ErrorEstimate:
    """The weighted error on `n_rows` unseen rows, with an interval that misses with probability delta."""

    error: float
    low: float
    high: float
    n_rows: int


def split_test(rows: Rows) -> tuple[Rows | None, Rows]:
    """Rows set aside for `estimate_error`, if any can be spared, and the rest."""
    if rows.count >= _LEAST_ROWS_FOR_ESTIMATE:
        test, rest = rows.split(0, min(_TEST_SHARE, _MAX_TEST_ROWS / rows.count))
        if rest.class_weights.all():
            return test, rest
    return None, rows


def estimate_error(test: Rows, coef: np.ndarray, intercept: np.ndarray, delta: float) -> ErrorEstimate:
    """The error of a halfspace in the user's units, with Clopper and Pearson's interval.

    Unequal weights shrink the number of rows to the one that explains the estimate's variance.
    """
    sample = test.sample()

    def work(rows: slice) -> np.ndarray:
        wrong = (block_margins(sample.block(rows), coef, intercept) >= 0) != (sample.y[rows] > 0)
        weight = sample.weight[rows].astype(np.float64)
        return np.array([weight.sum(), weight @ weight, weight @ wrong, weight**2 @ wrong])

    total, squares, wrong, wrong_squares = test.team.sum(work, len(sample), block_rows(len(coef)))
    error, size = min(wrong / total, 1.0), total**2 / squares
    variance = (wrong_squares * (1 - error) ** 2 + (squares - wrong_squares) * error**2) / total**2
    if 0 < error < 1:
        size = min(size, error * (1 - error) / variance)
    misses, hits = error * size, (1 - error) * size
    low = special.betaincinv(misses, hits + 1, delta / 2) if misses else 0.0
    high = special.betaincinv(misses + 1, hits, 1 - delta / 2) if hits else 1.0
    return ErrorEstimate(float(error), float(low), float(high), test.count)
