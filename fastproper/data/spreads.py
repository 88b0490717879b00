"""Each column's centre and spread, which decide what counts as a wild value."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..kernels.rows import FENCE, shrink_rows, standardise_columns, standardise_rows
from ..plan import is_read_sparse
from .pilot import LEAST_UNUSUAL
from .rows import Rows
from .storage import Matrix, centred, dense, rows_per_block, take_rows

# Fewer values than this can lie close together by chance.
_LEAST_SPAN = 30
# Learners see the wildest value as this many spreads, so that its row has no more pull on a fit than any other.
TAMED = 2.0
# A column with a smaller deviation, in spreads, varies only in rows that are shrunk to nothing.
LEAST_DEVIATION = 1e-12


class Spreads(NamedTuple):
    """A constant column's spread is infinite."""

    centre: np.ndarray
    spread: np.ndarray

    @property
    def factor(self) -> np.ndarray:
        """What a centred value is multiplied by."""
        return 1 / self.spread

    def row(self, standard: np.ndarray) -> np.ndarray:
        """The row that is this many spreads from the centre."""
        return self.centre + standard * np.where(np.isfinite(self.spread), self.spread, 0.0)


def bulk_spreads(rows: Rows) -> Spreads:
    """The median, and the upper quartile of non-zero distances from it. Up to a quarter of a column can be wild."""
    centre, quartile, n_unusual = median_and_quartile(rows.pilot.ordered)
    return _completed(rows, centre, quartile * (n_unusual >= LEAST_UNUSUAL))


def distinct_spreads(rows: Rows) -> Spreads:
    """The same over a column's distinct values, so that a fill value is wild however common it is."""
    return _completed(rows, *median_and_quartile(distinct(rows.pilot.ordered))[:2])


def full_spreads(rows: Rows) -> Spreads:
    """The median, and a spread at which no value of the pilot rows is wild."""
    columns = rows.pilot.ordered
    centre = columns[:, columns.shape[1] // 2]
    return _completed(rows, centre, np.maximum(columns[:, -1] - centre, centre - columns[:, 0]) / 4)


def crowding(columns: np.ndarray) -> np.ndarray:
    """The greatest density of a tenth of each sorted column's distinct values, over a Gaussian's of its variance."""
    densities = np.zeros(len(columns))
    varying = np.flatnonzero((columns != columns[:, [columns.shape[1] // 2]]).sum(axis=1) >= LEAST_UNUSUAL)
    columns = (columns[varying] - columns[varying, :1]) / (columns[varying, -1:] - columns[varying, :1])
    deviations, values = columns.std(axis=1), distinct(columns)
    counts = (values == values).sum(axis=1)
    spans = np.minimum(np.maximum(counts // 10, _LEAST_SPAN), counts // 2)
    for span in np.unique(spans):
        these = spans == span
        narrowest = np.nanmin(values[these, span:] - values[these, :-span], axis=1) + 1e-300
        densities[varying[these]] = span / counts[these] * deviations[these] / narrowest
    return math.sqrt(2 * math.pi) * densities


def distinct(columns: np.ndarray) -> np.ndarray:
    """Sorted columns with their repeats moved to the end, as NaNs."""
    is_repeat = columns[:, 1:] == columns[:, :-1]
    if not is_repeat.any():
        return columns
    marked = columns.copy()
    marked[:, 1:][is_repeat] = np.nan
    return np.sort(marked, axis=1)


def median_and_quartile(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of sorted columns: the median, the upper quartile of non-zero distances from it, and their number.

    A column may end in NaNs, which do not count.
    """
    every, counts = np.arange(len(columns)), (columns == columns).sum(axis=1)
    centre = columns[every, counts // 2]
    distances = np.abs(columns - centre[:, None])
    distances.sort(axis=1)
    n_zero = (distances == 0).sum(axis=1)
    return centre, distances[every, np.minimum(n_zero + (counts - 1 - n_zero) * 3 // 4, counts - 1)], counts - n_zero


def _completed(rows: Rows, pilot_centre: np.ndarray, pilot_spread: np.ndarray) -> Spreads:
    """With the columns that the pilot shows too little of measured on all rows."""
    centre, spread = np.zeros((2, rows.X.shape[1]))
    centre[rows.pilot.columns], spread[rows.pilot.columns] = pilot_centre, pilot_spread
    if rows.density is not None and is_read_sparse(len(centre), rows.density):
        centre[np.abs(centre) / 2 < spread] = 0.0  # so small a shift is not worth rewriting every row for
    if not spread.all():
        # A Gaussian's upper quartile of distances is about twice their geometric mean.
        distances = _geometric_distances(rows, centre, np.flatnonzero(spread == 0))
        spread[spread == 0] = 2 * np.minimum(distances, np.finfo(np.float64).max / 2)
    # Differences in the last bits are rounding, not data.
    spread[spread <= 4 * np.finfo(np.float64).eps * np.abs(centre)] = np.inf
    return Spreads(centre, np.maximum(spread, 1e-300))


def _geometric_distances(rows: Rows, centre: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The geometric mean of each column's non-zero distances from its centre, which a few wild values hardly move."""
    sample, is_sparse = rows.sample(), sparse.issparse(rows.X)

    def work(some: slice) -> np.ndarray:
        block = sample.block(some)
        block = centred(block, centre) if is_sparse else sparse.csr_array(block[:, columns] - centre[columns])
        size, ones = np.abs(block.data, dtype=np.float64), np.ones(block.shape[0])
        terms = 1.0 * (size > 0), np.log(size, out=size, where=size > 0)
        return np.array([ones @ sparse.csr_array((each, block.indices, block.indptr), block.shape) for each in terms])

    sums = rows.team.sum(work, len(sample), rows_per_block(rows.X, summed=True))
    count, logarithm = sums[:, columns] if is_sparse else sums
    return np.exp(logarithm / np.maximum(count, 1)) * (count > 0)


def standardised(
    X: Matrix,
    centre: np.ndarray,
    factor: np.ndarray,
    dtype: type[np.floating],
    index: np.ndarray | None = None,
    wildest: float = FENCE,
) -> np.ndarray:
    """Rows ((x - centre) * factor, 1): all, or those in `index`. A wild one is multiplied by its `shrinkage`."""
    if index is None or not (isinstance(X, np.ndarray) and X.flags.forc and X.dtype in (np.float32, np.float64)):
        block = dense(X if index is None else take_rows(X, index))
        X, index = (
            np.ascontiguousarray(block, np.float32 if block.dtype == np.float32 else np.float64),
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
        shrink_rows(*arguments, wildest)
    return out
