"""Which rows to check, and what the answers say about the share of wrong labels.

Some rows are taken from one random order, which the seed fixes. The answered start of that order is a simple random
sample, whatever else was verified and why, so it bounds the share with no stored state.
"""

import bisect
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.stats import hypergeom

# What stands for a true class where nobody has looked, and where someone looked and could not tell.
UNCHECKED, UNTOLD = -1, -2
# Rows are random until the sample has this many, and then this share of them is.
_FIRST_RANDOM_ROWS, _RANDOM_SHARE = 25, 0.25
# With fewer random rows the interval would be over 0.4 wide.
LEAST_RANDOM_ROWS = 20
# The model's own count of wrong labels is about as accurate as this many random rows.
_MODEL_ROWS = 50
_TAIL = 0.025


class Interval(NamedTuple):
    """An estimate, and bounds that hold at 95%, from `n_rows` random rows."""

    estimate: float
    low: float
    high: float
    n_rows: int

    def mapped(self, rising: Callable[[float], float]) -> Interval:
        """That of a function of the quantity."""
        return Interval(rising(self.estimate), rising(self.low), rising(self.high), self.n_rows)


@dataclass(frozen=True)
class Review:
    """Each row's `recorded` class, or -1 if it has none; and its `true` one or else UNCHECKED or UNTOLD."""

    recorded: np.ndarray
    true: np.ndarray
    seed: int

    @functools.cached_property
    def _order(self) -> np.ndarray:
        order = np.random.default_rng([self.seed, 1]).permutation(len(self.true))
        return order[self.recorded[order] >= 0]

    @functools.cached_property
    def random_rows(self) -> np.ndarray:
        """The answered start of the random order."""
        return self._order[: np.append(self.true[self._order] == UNCHECKED, True).argmax()]

    @functools.cached_property
    def known(self) -> np.ndarray:
        """The rows whose true class is known."""
        return np.flatnonzero(self.true >= 0)

    @property
    def is_wrong(self) -> np.ndarray:
        """Whether each row's label is known to be wrong."""
        return (self.true >= 0) & (self.recorded >= 0) & (self.true != self.recorded)

    def to_check(self, n: int, doubt: np.ndarray) -> np.ndarray:
        """The next random rows, and then others drawn in proportion to doubt^2."""
        waiting = self._order[self.true[self._order] == UNCHECKED]
        first = min(n, max(_FIRST_RANDOM_ROWS - len(self.random_rows), 0))
        random, rest = np.split(waiting, [first + int(np.ceil(_RANDOM_SHARE * (n - first)))])
        rest = np.append(rest, np.flatnonzero((self.recorded < 0) & (self.true == UNCHECKED)))
        # Rows arrive after exponential delays, at those rates.
        delays = np.random.default_rng([self.seed, 2, len(waiting)]).exponential(size=len(rest))
        return np.append(random, rest[np.argsort(delays / (doubt[rest] ** 2 + 1e-200))[: n - len(random)]])

    def wrong_count(self, suspicion: np.ndarray) -> Interval | None:
        """How many recorded labels are wrong, by the exact hypergeometric bounds. A row that cannot be told counts
        as right for the lower one, and as wrong for the upper."""
        sample, n_rows, is_wrong = self.random_rows, len(self._order), self.is_wrong
        if len(sample) < min(LEAST_RANDOM_ROWS, n_rows):
            return None
        wrong, untold, counts = is_wrong[sample].sum(), np.sum(self.true[sample] == UNTOLD), range(n_rows + 1)
        low = bisect.bisect(counts, _TAIL, key=lambda count: hypergeom.sf(wrong - 1, n_rows, count, len(sample)))
        high = bisect.bisect(
            counts, -_TAIL, key=lambda count: -hypergeom.cdf(wrong + untold, n_rows, count, len(sample))
        )
        most = is_wrong.sum() + np.sum(self.true[self._order] < 0)
        low, high = np.clip([low, high - 1], is_wrong.sum(), most).tolist()
        estimate = (wrong * n_rows + _MODEL_ROWS * suspicion.sum()) / (len(sample) - untold + _MODEL_ROWS)
        return Interval(float(np.clip(estimate, low, high)), low, high, len(sample))
