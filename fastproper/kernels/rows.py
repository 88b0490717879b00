"""Splitting, drawing and standardising rows."""

import numpy as np

from ..runtime.jit import inline, kernel, simd_kernel

# Multiples of the golden ratio fill every interval as evenly as possible. `_GOLDEN` is the step times 2^64.
_GOLDEN_STEP = 0.6180339887498949
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# Rows that are read together from each column of a column-major X.
_RUN = 128


@inline
def _uniform(seed: int, row: int) -> float:
    """A number in [0, 1) that depends only on the seed and the row, by SplitMix64's mixer."""
    z = np.uint64(seed) + np.uint64(row) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z >> np.uint64(11)) * 2.0**-53


@kernel
def assign_groups(codes: np.ndarray, weight: np.ndarray, seed: int, group: np.ndarray, census: np.ndarray) -> None:
    """Deal the rows of each class to groups, so that any run of groups is a stratified sample.

    An empty `weight` means ones. census[group, code] gains each weighted row's (1, weight).
    """
    n_groups, n_classes, _ = census.shape
    position = np.empty(n_classes)
    for code in range(n_classes):
        position[code] = _uniform(seed, code)
    for i in range(len(codes)):
        code, w = codes[i], weight[i] if len(weight) else 1.0
        if w > 0:
            moved = position[code] + _GOLDEN_STEP
            position[code] = moved - (moved >= 1.0)
        group[i] = int(position[code] * n_groups)
        census[group[i], code, 0] += w > 0
        census[group[i], code, 1] += w


@kernel
def draw_rows(
    codes: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray,
    rate: np.ndarray,
    seed: int,
    first: int,
    index: np.ndarray,
    drawn_weight: np.ndarray,
) -> int:
    """Keep each of len(index) rows from `first` on with probability weight * rate[group, code], at most 1.

    A kept row's weight is divided by that probability, so weighted sums stay unbiased. Returns the count.
    """
    count = np.uint64(0)
    for i in range(np.uint64(first), np.uint64(first + len(index))):
        w = weight[i] if len(weight) else 1.0
        chance = min(1.0, w * rate[group[i], np.uint64(codes[i])])
        index[count], drawn_weight[count] = i, w / chance
        count += np.uint64(_uniform(seed, i) < chance)
    return int(np.int64(count))


@simd_kernel
def standardise(
    X: np.ndarray, index: np.ndarray, centre: np.ndarray, factor: np.ndarray, fence: float, out: np.ndarray
) -> None:
    """out[i] = ((X[index[i]] - centre) * factor, 1), shrunk as a whole until no entry is beyond `fence`.

    Shrinking a whole row tames a wild value and leaves the row on the same side of every halfspace.
    """
    n_features = X.shape[1]
    is_by_column = X.strides[0] < X.strides[1]
    for i in range(len(index)):
        row, wild = np.uint64(index[i]), False
        if not is_by_column:
            for j in range(n_features):
                out[i, j] = (X[row, j] - centre[j]) * factor[j]
        elif i % _RUN == 0:
            for j in range(n_features):
                for k in range(np.uint64(i), np.uint64(min(i + _RUN, len(index)))):
                    out[k, j] = (X[np.uint64(index[k]), j] - centre[j]) * factor[j]
        for j in range(n_features):
            wild |= abs(out[i, j]) > np.float32(fence)
        out[i, n_features] = 1.0
        if wild:
            shrink = 1.0
            for j in range(n_features):
                shrink = min(shrink, fence / min(abs((X[row, j] - centre[j]) * factor[j]), 1e300))
            for j in range(n_features):
                out[i, j] = max(-1e300, min((X[row, j] - centre[j]) * factor[j], 1e300)) * shrink
            out[i, n_features] = shrink


@kernel
def column_moments(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, weight: np.ndarray, out: np.ndarray
) -> None:
    """For each column of CSR rows, out gains the weighted sum of its values and of their squares.

    An empty `weight` means ones.
    """
    for i in range(len(indptr) - 1):
        w = weight[i] if len(weight) else 1.0
        for p in range(indptr[i], indptr[i + 1]):
            value = np.float64(data[p])
            out[indices[p], 0] += w * value
            out[indices[p], 1] += w * value * value
