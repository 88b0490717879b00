"""Which coordinates suit a table, and how many of its rows they need."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .coordinates import Coordinates
from .rows import Rows
from .scaling import fit_scaling
from .spreads import bulk_spreads
from .storage import MAX_WHITE_COLUMNS
from .tiles import KEPT_VALUES
from .whitening import fit_whitening

# Columns may share a unit if there are this many, and most have spreads within this factor of the median.
_LEAST_ALIKE, _MOST, _ALIKE_RANGE = 30, 0.9, 10.0
# Variances that differ by less than this share of their mean make the two ridges one.
_SAME_VARIANCE = 0.25
# A skewed column's spread is divided by the first, and the ridge sees its standard deviation as the second.
_SKEW_NARROWING, _SKEW_UNITS = 6.0, 10.0
# Rows for each weight. At the first figure sampling noise costs about 0.02 points; down to the
# second, fewer are used rather than streaming them from X on every pass.
_ENOUGH_ROWS, _FEWEST_ROWS = 10_000, 3000


class Views(NamedTuple):
    """Coordinates, and what fits a rival to them, if there is one."""

    first: Coordinates
    rival: Callable[[], Coordinates] | None = None


def fit_views(rows: Rows, common: bool = True, skewed: Sequence[int] | np.ndarray = ()) -> Views:
    """Coordinates whose ridge sees standardised columns; and with `common`, if they may share a unit, a rival that
    keeps it. Standardising magnifies rare words and border pixels.

    The tail of a `skewed` column counts as wild, and the ridge spares that column.
    """
    n_features, skewed = rows.X.shape[1], list(skewed)
    with rows.team.stage("whitening"):
        spreads = bulk_spreads(rows)
        spreads.spread[skewed] /= _SKEW_NARROWING
        if n_features <= min(MAX_WHITE_COLUMNS, max(rows.count / 2, _LEAST_ALIKE)):
            first: Coordinates = fit_whitening(rows, spreads, enough_rows(rows, n_features + 1))
        else:
            first = fit_scaling(rows, spreads)
        standard = 1 / np.where(first.deviations > 0, first.deviations, 1.0)

        def in_units(units: np.ndarray) -> Coordinates:
            units[skewed] = _SKEW_UNITS * standard[skewed]
            return first.in_units(units, rows)

        shared = rows.team.share(_common_units(first)) if common else None
        rival = None if shared is None else functools.partial(in_units, shared)
        return Views(in_units(standard.copy()) if skewed else first, rival)


def enough_rows(rows: Rows, size: int) -> float:
    """How many rows a descent on planes of this size needs."""
    n_weights = size * (rows.n_classes - 1)
    return min(rows.count, max(_FEWEST_ROWS * n_weights, min(0.95 * KEPT_VALUES / size, _ENOUGH_ROWS * n_weights)))


def _common_units(coordinates: Coordinates) -> np.ndarray | None:
    """Each column's spread in a unit that nearly all share, if there is one and their variances differ in it.

    The variances then average 1. A column that seems to have a unit of its own gets the usual spread.
    """
    varies = coordinates.deviations > 0
    if varies.sum() < _LEAST_ALIKE:
        return None
    logarithms = np.log(coordinates.spreads.spread)
    logarithms -= np.median(logarithms[varies])
    is_alike = np.abs(logarithms) < np.log(_ALIKE_RANGE)
    units = np.exp(np.where(is_alike, logarithms, 0.0))
    variances = (units * coordinates.deviations)[varies] ** 2
    if is_alike[varies].mean() < _MOST or variances.std() < _SAME_VARIANCE * variances.mean():
        return None
    return units / np.sqrt(variances.mean())
