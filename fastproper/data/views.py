"""Which coordinates suit a table, and how many of its rows they need."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .coordinates import Coordinates
from .rows import Rows
from .scaling import fit_scaling, in_common_units
from .storage import dense
from .tiles import KEPT_VALUES
from .whitening import fit_whitening

# Full whitening costs rows times columns squared, which beyond this is more than the passes that it saves.
_MAX_WHITE_COLUMNS = 1024
# Sparse rows are whitened in dense blocks if they have this few columns, or this share of non-zeros.
_FEW_COLUMNS, _DENSE_ENOUGH = 128, 1 / 16
# Columns may share a unit if there are this many, and nearly all have ranges within this factor of the median.
_LEAST_ALIKE, _ALIKE_RANGE = 30, 10.0
# Standard deviations within this factor of each other make the two ridges one.
_SAME_DEVIATION = 1.5
# Rows for each weight. At the first figure sampling noise costs about 0.02 points; down to the
# second, fewer are used rather than streaming them from X on every pass.
_ENOUGH_ROWS, _FEWEST_ROWS = 10_000, 3000


class Views(NamedTuple):
    """Coordinates, and what fits a rival to them, if there is one."""

    first: Coordinates
    rival: Callable[[], Coordinates] | None = None


def fit_views(rows: Rows, common: bool = True) -> Views:
    """Coordinates whose ridge sees standardised columns; and with `common`, if they may share a unit, a rival that
    keeps it. Standardising magnifies rare words and border pixels.
    """
    n_features, has_rival = rows.X.shape[1], common and _share_a_unit(rows)
    is_dense = n_features <= _FEW_COLUMNS or rows.n_values >= _DENSE_ENOUGH * rows.count * n_features
    if is_dense and n_features <= min(_MAX_WHITE_COLUMNS, max(rows.count / 2, _LEAST_ALIKE)):
        whitening = fit_whitening(rows, count=enough_rows(rows, n_features + 1))
        return Views(whitening, whitening.in_common_units if has_rival else None)
    scaling = fit_scaling(rows)
    return Views(scaling, functools.partial(in_common_units, scaling, rows) if has_rival else None)


def enough_rows(rows: Rows, size: int) -> float:
    """How many rows a descent on planes of this size needs."""
    n_weights = size * (rows.n_classes - 1)
    return min(rows.count, max(_FEWEST_ROWS * n_weights, min(0.95 * KEPT_VALUES / size, _ENOUGH_ROWS * n_weights)))


def _share_a_unit(rows: Rows) -> bool:
    """Whether the columns' ranges are alike, though their deviations are not."""
    if rows.X.shape[1] < _LEAST_ALIKE:
        return False
    X = rows.pilot.astype(np.float64)
    ranges = dense(X.max(axis=0)).ravel() - dense(X.min(axis=0)).ravel()
    varying = np.flatnonzero(ranges)
    if len(varying) < _LEAST_ALIKE or np.quantile(ranges[varying], 0.99) > _ALIKE_RANGE * np.median(ranges[varying]):
        return False
    X = X[:, varying] / ranges.max()
    least, most = np.quantile((X * X).mean(axis=0) - X.mean(axis=0) ** 2, [0.05, 0.95])
    return rows.team.share(bool(most > _SAME_DEVIATION**2 * least))
