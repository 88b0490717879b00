"""Passes over sparse rows, mostly as float32 CSR. Several scores are padded to a multiple of SIDE columns."""

import numpy as np

from ..runtime.jit import formula, kernel, plain_kernel
from .simd import SIDE, add_scaled, load, prefetch, store, zeros

# If there are more weights than the cache holds, a column's are asked for this many values before they are used.
_CACHED_WEIGHTS, _AHEAD = 1 << 19, np.uint64(64)


@formula
def _ask_ahead(weights: np.ndarray, indices: np.ndarray, p: int, column: int) -> None:
    if weights.size > _CACHED_WEIGHTS:
        prefetch(weights, indices[min(p + _AHEAD, np.uint64(len(indices) - 1))] * weights.shape[1] + column)


# Vector gathers, which reordered sums would invite, are slower than plain loads.
@kernel
def score_rows(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, is_heeded: np.ndarray, coef: np.ndarray, out: np.ndarray
) -> None:
    """out = rows @ coef, where a row that is not heeded counts as empty."""
    stride = coef.shape[1]
    for i in range(len(out)):
        start = np.uint64(indptr[i])
        stop = np.uint64(indptr[i + 1]) if is_heeded[i] else start
        if stride == 1:
            score = np.float32(0.0)
            for p in range(start, stop):
                _ask_ahead(coef, indices, p, 0)
                score += data[p] * coef[np.uint64(indices[p]), 0]
            out[i, 0] = score
        for k in range(0, stride - 1, SIDE):
            scores = zeros(SIDE)
            for p in range(start, stop):
                _ask_ahead(coef, indices, p, k + SIDE - 1)
                scores = add_scaled(data, p, load(coef, indices[p] * stride + k, SIDE), scores)
            store(out, i * stride + k, scores)


@plain_kernel
def add_rows(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    is_heeded: np.ndarray,
    slopes: np.ndarray,
    out: np.ndarray,
) -> None:
    """out += rows.T @ slopes, over the rows that are heeded."""
    stride = out.shape[1]
    for i in range(len(slopes)):
        start = np.uint64(indptr[i])
        stop = np.uint64(indptr[i + 1]) if is_heeded[i] else start
        if stride == 1:
            slope = slopes[i, 0]
            for p in range(start, stop):
                _ask_ahead(out, indices, p, 0)
                out[np.uint64(indices[p]), 0] += data[p] * slope
        for k in range(0, stride - 1, SIDE):
            row = load(slopes, i * stride + k, SIDE)
            for p in range(start, stop):
                _ask_ahead(out, indices, p, k + SIDE - 1)
                place = indices[p] * stride + k
                store(out, place, add_scaled(data, p, row, load(out, place, SIDE)))


@plain_kernel
def add_outer_products(block: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """out += block.T @ block, for a dense block that is mostly zero. `places` is scratch for one row."""
    for i in range(len(block)):
        count = 0
        for j in range(block.shape[1]):
            places[count] = j
            count += block[i, j] != 0
        for first in places[:count]:
            for second in places[:count]:
                out[first, second] += block[i, first] * block[i, second]
