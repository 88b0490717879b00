"""Each column's centre and spread, which decide what counts as a wild value.

A column of real values beside a fill value has no one right spread, so there are three.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.rows import shrink_rows, standardise_columns, standardise_rows
from ..runtime.team import block_rows
from .rows import Rows
from .storage import Matrix, dense, take_rows

# Fewer values than this can lie close together by chance.
_LEAST_SPAN = 30
# A column with fewer rows than this off its median hides no boundary that matters.
_LEAST_UNUSUAL = 10


class Spreads(NamedTuple):
    """A constant column's spread is infinite."""

    centre: np.ndarray
    spread: np.ndarray

    @property
    def factor(self) -> np.ndarray:
        """What a centred value is multiplied by."""
        return 1 / self.spread


def bulk_spreads(rows: Rows) -> Spreads:
    """The median, and the upper quartile of non-zero distances from it. Up to a quarter of a column can be wild."""
    return _finish(rows, *_median_and_quartile(_sorted_columns(rows.pilot)))


def distinct_spreads(rows: Rows) -> Spreads:
    """The same over a column's distinct values, so that a fill value is wild however common it is."""
    return _finish(rows, *_median_and_quartile(_distinct(_sorted_columns(rows.pilot))))


def full_spreads(rows: Rows) -> Spreads:
    """The median, and a spread at which no value of the pilot rows is wild."""
    columns = _sorted_columns(rows.pilot)
    centre = columns[:, columns.shape[1] // 2].copy()
    return _finish(rows, centre, np.maximum(columns[:, -1] - centre, centre - columns[:, 0]) / 4)


def crowding(X: Matrix) -> float:
    """The greatest density of a tenth of any column's distinct values, over a Gaussian's of the same variance."""
    columns = _sorted_columns(X)
    columns = columns[(columns != columns[:, [columns.shape[1] // 2]]).sum(axis=1) >= _LEAST_UNUSUAL]
    columns = (columns - columns[:, :1]) / (columns[:, -1:] - columns[:, :1])
    deviations, distinct = columns.std(axis=1), _distinct(columns)
    counts = (distinct == distinct).sum(axis=1)
    spans, most = np.minimum(np.maximum(counts // 10, _LEAST_SPAN), counts // 2), 0.0
    for span in np.unique(spans):
        these = spans == span
        narrowest = np.nanmin(distinct[these, span:] - distinct[these, :-span], axis=1) + 1e-300
        most = max(most, (span / counts[these] * deviations[these] / narrowest).max())
    return math.sqrt(2 * math.pi) * most


def _sorted_columns(X: Matrix) -> np.ndarray:
    columns = np.array(dense(X).T, np.float64, order="C")
    columns.sort(axis=1)
    return columns


def _distinct(columns: np.ndarray) -> np.ndarray:
    """Sorted rows with their repeats moved to the end, as NaNs."""
    is_repeat = columns[:, 1:] == columns[:, :-1]
    if not is_repeat.any():
        return columns
    marked = columns.copy()
    marked[:, 1:][is_repeat] = np.nan
    return np.sort(marked, axis=1)


def _median_and_quartile(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of sorted rows that may end in NaNs, which do not count."""
    every, counts = np.arange(len(columns)), (columns == columns).sum(axis=1)
    centre = columns[every, counts // 2]
    distances = np.abs(columns - centre[:, None])
    distances.sort(axis=1)
    n_zero = (distances == 0).sum(axis=1)
    return centre, distances[every, np.minimum(n_zero + (counts - 1 - n_zero) * 3 // 4, counts - 1)]


def _finish(rows: Rows, centre: np.ndarray, spread: np.ndarray) -> Spreads:
    team, flat = rows.team, np.flatnonzero(spread == 0)
    if len(flat):  # a sparse column may vary only in rows that the pilot missed

        def farthest(block: slice) -> np.ndarray:
            return np.abs(dense(rows.X[block][:, flat]) - centre[flat]).max(axis=0, initial=0.0)

        mine = np.max(team.map(farthest, len(rows.codes), block_rows(len(flat))), axis=0)
        spread[flat] = np.max(team.gather(mine), axis=0)
    # Differences in the last bits are rounding, not data.
    spread[spread <= 4 * np.finfo(np.float64).eps * np.abs(centre)] = np.inf
    return Spreads(centre, np.maximum(spread, 1e-300))


def standardised(
    X: Matrix, centre: np.ndarray, factor: np.ndarray, dtype: type[np.floating], index: np.ndarray | None = None
) -> np.ndarray:
    """Rows ((x - centre) * factor, 1), each shrunk as a whole if it holds a wild value: all, or those in `index`."""
    if index is None or not (isinstance(X, np.ndarray) and X.flags.forc and X.dtype in (np.float32, np.float64)):
        block = dense(X if index is None else take_rows(X, index))
        X, index = (
            np.ascontiguousarray(block, np.float32 if X.dtype == np.float32 else np.float64),
            np.arange(len(block)),
        )
    rows = X.view(np.ndarray)
    rows.flags.writeable = False  # one compiled signature for writable and read-only input
    is_by_column = not rows.flags.c_contiguous
    out = np.empty((len(index), len(centre) + 1), dtype, "F" if is_by_column else "C")
    is_wild = np.empty(len(index), bool)
    arguments = rows, index, centre, factor, out, is_wild
    (standardise_columns if is_by_column else standardise_rows)(*arguments)
    if is_wild.any():
        shrink_rows(*arguments)
    return out
