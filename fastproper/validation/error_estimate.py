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
    """The weighted error on `n_rows` unseen rows, of `n_groups` unseen groups if rows have any. The interval misses
    with probability delta."""

    error: float
    low: float
    high: float
    n_rows: int
    n_groups: int | None = None


class Parts(NamedTuple):
    """Every row, with copies merged; those set aside for `estimate_error`, if any can be spared; and the rest."""

    every: Rows
    test: Rows | None
    training: Rows


def split_test(given: Rows) -> Parts:
    """Set aside rows that share no copy or group with the others."""
    rows = merge_copies(given)
    groups = None if rows.groups is None else rows.sample().groups()
    if share := estimate_share(given.count, None if groups is None else len(np.unique(groups))):
        test, rest = rows.split(0, share)
        if test.count and rest.is_mixed:
            return Parts(rows, test, rest)
    return Parts(rows, None, rows)


def estimate_error(test: Rows, coef: np.ndarray, intercept: np.ndarray, delta: float) -> ErrorEstimate:
    """The error of a halfspace in the user's units, with Clopper and Pearson's interval.

    Unequal weights and groups shrink the number of rows to the one that explains the estimate's variance.
    """
    sample, n_groups = test.sample(), None
    is_wrong = predicted_codes(sample_margins(sample, coef, intercept)) != sample.codes
    weight, is_wrong = test.team.concatenate(sample.weight.astype(np.float64), is_wrong)
    weight /= weight.sum()
    error, size = 1.0 if is_wrong.all() else min(weight @ is_wrong, 1.0), 1 / (weight @ weight)
    deviations = weight * (is_wrong - error)
    if (groups := sample.groups()) is not None:
        shares, deviations = np.bincount(groups, weight), np.bincount(groups, deviations)
        # Few groups may hide how much groups differ, so allow for one more in which half the rows went the other way.
        n_groups = int(np.count_nonzero(shares))
        variance = deviations @ deviations + (shares @ shares / 2) ** 2
        size = min(size, max(error * (1 - error) / variance, 1 / (shares @ shares)))
    elif 0 < error < 1 and deviations.any():
        size = min(size, error * (1 - error) / (deviations @ deviations))
    misses, hits = error * size, (1 - error) * size
    low = special.betaincinv(misses, hits + 1, delta / 2) if misses else 0.0
    high = special.betaincinv(misses + 1, hits, 1 - delta / 2) if hits else 1.0
    return ErrorEstimate(float(error), float(low), float(high), test.count, n_groups)
