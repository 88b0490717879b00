"""The coordinates that descents work in, which also set what a ridge sees."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.rows import Rows
from ..data.scaling import fit_scaling
from ..data.spreads import bulk_spreads
from ..data.whitening import fit_whitening
from ..kernels.rows import FENCE
from ..plan import FEW_COLUMNS, Plan

# Columns may share a unit if this share of them have spreads within a factor FENCE of the median.
_ALIKE_SHARE = 0.9
# Variances that differ by less than this share of their mean make the two ridges one.
_SAME_VARIANCE = 0.25
# A skewed column's spread is divided by this, and the ridge sees its standard deviation as this.
_SKEW_GAIN = 10.0


class CoordinateChoices(NamedTuple):
    """Coordinates whose ridge sees standardised columns; and what fits those that keep a common unit, if any."""

    standardised: Coordinates
    in_common_unit: Callable[[], Coordinates] | None = None


def fit_coordinates(rows: Rows, plan: Plan, skewed: Sequence[int] | np.ndarray = ()) -> CoordinateChoices:
    """Standardising magnifies rare words and border pixels, so a unit that the columns share is offered too.

    The tail of a `skewed` column counts as wild, and the ridge spares that column.
    """
    skewed = list(skewed)
    with rows.team.stage("whitening"):
        spreads = bulk_spreads(rows)
        spreads.spread[skewed] /= _SKEW_GAIN
        first = (
            fit_whitening(rows, spreads, plan.n_rows) if plan.coordinates == "whitened" else fit_scaling(rows, spreads)
        )
        standard = 1 / np.where(first.deviations > 0, first.deviations, 1.0)

        def in_units(units: np.ndarray) -> Coordinates:
            units[skewed] = _SKEW_GAIN * standard[skewed]
            return first.in_units(units, rows)

        shared = rows.team.share(_common_units(first)) if plan.tunes_ridge else None
        in_common_unit = None if shared is None else functools.partial(in_units, shared)
        return CoordinateChoices(in_units(standard.copy()) if skewed else first, in_common_unit)


def _common_units(coordinates: Coordinates) -> np.ndarray | None:
    """Each column's spread in a unit that nearly all share, if there is one and their variances differ in it.

    The variances then average 1. A column that seems to have a unit of its own gets the usual spread.
    """
    varies = coordinates.deviations > 0
    if varies.sum() < FEW_COLUMNS:
        return None
    logarithms = np.log(coordinates.spreads.spread)
    logarithms -= np.median(logarithms[varies])
    is_alike = np.abs(logarithms) < np.log(FENCE)
    units = np.exp(np.where(is_alike, logarithms, 0.0))
    variances = (units * coordinates.deviations)[varies] ** 2
    if is_alike[varies].mean() < _ALIKE_SHARE or variances.std() < _SAME_VARIANCE * variances.mean():
        return None
    return units / np.sqrt(variances.mean())
