"""Splitting, drawing and standardising rows."""

import numpy as np

from ..runtime.jit import formula, inline, kernel, plain_kernel
from .simd import prefetch

# Multiples of the golden ratio fill every interval as evenly as possible. `_GOLDEN` is the step times 2^64.
_GOLDEN_STEP = 0.6180339887498949
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# A value this many spreads from the centre is wild. A Gaussian never gets there.
FENCE = 12.0
# Heavy tails reach this far. Beyond it, a value is more likely a typo or a fill value.
_FAR = 100.0
# A row is asked for this many rows before it is read. Past its first values the processor follows by itself.
_AHEAD, _AHEAD_VALUES = 12, 128
# Rows that are read a column at a time.
_RUN = 1024


@inline
def _uniform(seed: int, row: int) -> float:
    """A number in [0, 1) that depends only on the seed and the row, by SplitMix64's mixer."""
    z = np.uint64(seed) + np.uint64(row) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z >> np.uint64(11)) * 2.0**-53


@kernel
def assign_buckets(codes: np.ndarray, weight: np.ndarray, seed: int, bucket: np.ndarray, census: np.ndarray) -> None:
    """Deal the rows of each class to buckets, so that any run of buckets is a stratified sample.

    An empty `weight` means ones. census[bucket, code] gains each weighted row's (1, weight).
    """
    n_buckets, n_classes, _ = census.shape
    position = np.empty(n_classes)
    for code in range(n_classes):
        position[code] = _uniform(seed, code)
    for i in range(len(codes)):
        code, w = codes[i], weight[i] if len(weight) else 1.0
        if w > 0:
            moved = position[code] + _GOLDEN_STEP
            position[code] = moved - (moved >= 1.0)
        bucket[i] = int(position[code] * n_buckets)
        census[bucket[i], code, 0] += w > 0
        census[bucket[i], code, 1] += w


@kernel
def draw_rows(
    codes: np.ndarray,
    weight: np.ndarray,
    bucket: np.ndarray,
    rate: np.ndarray,
    seed: int,
    first: int,
    index: np.ndarray,
    drawn_weight: np.ndarray,
) -> int:
    """Keep each of len(index) rows from `first` on with probability weight * rate[bucket, code], at most 1.

    A kept row's weight is divided by that probability, so weighted sums stay unbiased. Returns the count.
    """
    count = np.uint64(0)
    for i in range(np.uint64(first), np.uint64(first + len(index))):
        w = weight[i] if len(weight) else 1.0
        chance = min(1.0, w * rate[bucket[i], np.uint64(codes[i])])
        index[count], drawn_weight[count] = i, w / chance
        count += np.uint64(_uniform(seed, i) < chance)
    return int(np.int64(count))


@plain_kernel
def standardise_rows(
    X: np.ndarray, index: np.ndarray, centre: np.ndarray, factor: np.ndarray, out: np.ndarray, is_wild: np.ndarray
) -> None:
    """out[i] = ((X[index[i]] - centre) * factor, 1). A row is wild if an entry is beyond FENCE."""
    for i in range(len(index)):
        row, wild = np.uint64(index[i]), False
        # The processor cannot guess which row of a sample comes next.
        coming = index[min(i + _AHEAD, len(index) - 1)] * len(centre)
        for j in range(0, min(len(centre) + 7, _AHEAD_VALUES), 8):
            prefetch(X, coming + j)
        for j in range(len(centre)):
            value = (X[row, j] - centre[j]) * factor[j]
            wild |= abs(value) > FENCE
            out[i, j] = value
        out[i, len(centre)], is_wild[i] = 1.0, wild


@plain_kernel
def standardise_columns(
    X: np.ndarray, index: np.ndarray, centre: np.ndarray, factor: np.ndarray, out: np.ndarray, is_wild: np.ndarray
) -> None:
    """`standardise_rows` for column-major X and `out`."""
    for first in range(0, len(index), _RUN):
        start, stop = np.uint64(first), np.uint64(min(first + _RUN, len(index)))
        for i in range(start, stop):
            out[i, len(centre)], is_wild[i] = 1.0, False
        for j in range(len(centre)):
            middle, scale, wild = centre[j], factor[j], False
            for i in range(start, stop):
                value = (X[np.uint64(index[i]), j] - middle) * scale
                wild |= abs(value) > FENCE
                out[i, j] = value
            for i in range(start, stop if wild else start):
                is_wild[i] |= abs(out[i, j]) >= FENCE


@formula
def shrinkage(largest: float, wildest: float) -> float:
    """What multiplies a row whose largest entry is this far out. That keeps its side of every halfspace.

    The entry ends up at FENCE. If it was far beyond that, it ends up ever nearer, down to `wildest`.
    """
    return min(FENCE, max(FENCE * _FAR / largest, wildest)) / largest if largest > FENCE else 1.0


@kernel
def shrink_rows(
    X: np.ndarray,
    index: np.ndarray,
    centre: np.ndarray,
    factor: np.ndarray,
    out: np.ndarray,
    is_wild: np.ndarray,
    wildest: float,
) -> None:
    """Write each wild row again, times its `shrinkage`."""
    for i in range(len(index)):
        if is_wild[i]:
            row, largest = np.uint64(index[i]), FENCE
            for j in range(len(centre)):
                largest = max(largest, min(abs((X[row, j] - centre[j]) * factor[j]), 1e300))
            out[i, len(centre)] = shrink = shrinkage(largest, wildest)
            for j in range(len(centre)):
                out[i, j] = max(-1e300, min((X[row, j] - centre[j]) * factor[j], 1e300)) * shrink


@kernel
def standardise_sparse_rows(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    factor: np.ndarray,
    wildest: float,
    out_data: np.ndarray,
    out_indices: np.ndarray,
) -> None:
    """The CSR rows (x * factor, 1), each times its `shrinkage`."""
    for i in range(len(indptr) - 1):
        start, stop, largest = np.uint64(indptr[i]), np.uint64(indptr[i + 1]), 0.0
        for p in range(start, stop):
            largest = max(largest, min(abs(data[p] * factor[np.uint64(indices[p])]), 1e300))
        shrink, ahead = shrinkage(largest, wildest), np.uint64(i)
        for p in range(start, stop):
            column = np.uint64(indices[p])
            out_data[p + ahead] = max(-1e300, min(data[p] * factor[column], 1e300)) * shrink
            out_indices[p + ahead] = column
        out_data[stop + ahead], out_indices[stop + ahead] = shrink, len(factor)


@plain_kernel
def scale_rows(values: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """out = values * factors[:, None], for which NumPy is slow if rows are short."""
    for i in range(len(out)):
        for k in range(out.shape[1]):
            out[i, k] = values[i, k] * factors[i]
