"""The error of a halfspace on rows that took no part in choosing it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ..data.copies import merge_copies
from ..data.margins import predicted_codes, sample_margins
from ..data.rows import Rows
from ..plan import estimate_share


@dataclass(frozen=True)
class ErrorEstimate:
    """The weighted error on `n_rows` unseen rows, with an interval that misses with probability delta."""

    error: float
    low: float
    high: float
    n_rows: int


class Parts(NamedTuple):
    """Every row, with copies merged; those set aside for `estimate_error`, if any can be spared; and the rest."""

    every: Rows
    test: Rows | None
    training: Rows


def split_test(given: Rows) -> Parts:
    """Set aside rows that share no copy with the others."""
    rows = merge_copies(given)
    if share := estimate_share(given.count):
        test, rest = rows.split(0, share)
        if test.count and rest.is_mixed:
            return Parts(rows, test, rest)
    return Parts(rows, None, rows)


def estimate_error(test: Rows, coef: np.ndarray, intercept: np.ndarray, delta: float) -> ErrorEstimate:
    """The error of a halfspace in the user's units, with Clopper and Pearson's interval.

    Unequal weights shrink the number of rows to the one that explains the estimate's variance.
    """
    sample = test.sample()
    is_wrong = predicted_codes(sample_margins(sample, coef, intercept)) != sample.codes
    weight = sample.weight.astype(np.float64)
    sums = np.array([weight.sum(), weight @ weight, weight @ is_wrong, weight**2 @ is_wrong])
    total, squares, wrong, wrong_squares = test.team.total(sums)
    error, size = min(wrong / total, 1.0), total**2 / squares
    variance = (wrong_squares * (1 - error) ** 2 + (squares - wrong_squares) * error**2) / total**2
    if 0 < error < 1:
        size = min(size, error * (1 - error) / variance)
    misses, hits = error * size, (1 - error) * size
    low = special.betaincinv(misses, hits + 1, delta / 2) if misses else 0.0
    high = special.betaincinv(misses + 1, hits, 1 - delta / 2) if hits else 1.0
    return ErrorEstimate(float(error), float(low), float(high), test.count)
