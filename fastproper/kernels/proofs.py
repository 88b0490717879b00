"""Proofs that a set of rows is a conflict, whatever was lost to rounding in finding it."""

import numpy as np

from ..runtime.jit import kernel, simd_kernel

_EPS = 2.0**-52
# Products of two whole numbers below this, and their differences, fit in 64 bits.
_MAX_WHOLE = 2**31 - 1


@simd_kernel
def invert(matrix: np.ndarray, out: np.ndarray) -> bool:
    """By Gauss and Jordan's elimination, which overwrites the matrix. Returns False if it is singular."""
    size = len(matrix)
    for i in range(size):
        for j in range(size):
            out[i, j] = i == j
    for k in range(size):
        best = k
        for i in range(k, size):
            best = i if abs(matrix[i, k]) > abs(matrix[best, k]) else best
        pivot = matrix[best, k]
        if not abs(pivot) > 1e-14:
            return False
        for j in range(size):
            matrix[best, j], matrix[k, j] = matrix[k, j], matrix[best, j] / pivot
            out[best, j], out[k, j] = out[k, j], out[best, j] / pivot
        for i in range(size):
            factor = matrix[i, k]
            if i != k:
                subtract(factor, matrix[k], matrix[i])
                subtract(factor, out[k], out[i])
    return True


@simd_kernel
def subtract(factor: float, values: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] -= factor * values[j]


@simd_kernel
def has_positive_solution(matrix: np.ndarray, error: np.ndarray) -> bool:
    """Whether matrix @ u = (0, ..., 0, 1) provably has a solution with every u_i > 0.

    That holds even if each entry is off by a few roundings, and column i by error[i] more in all. With R near the
    inverse, u = R[:, -1] + (I - R matrix) u, and the last term is bounded.
    """
    size = len(matrix)
    inverse, scratch = np.empty((size, size)), np.empty((size, size))
    row, lengths, slip = np.empty(size), np.empty(size), 1e-300
    for i in range(size):
        lengths[i] = 0.0
        slip += error[i]
        for j in range(size):
            scratch[i, j] = matrix[i, j]
            lengths[i] += abs(matrix[i, j])
    if not invert(scratch, inverse):
        return False
    largest = 0.0
    for i in range(size):
        largest = max(largest, abs(inverse[i, size - 1]))
    for i in range(size):
        for j in range(size):
            row[j] = i == j
        doubt = 0.0
        for k in range(size):
            subtract(inverse[i, k], matrix[k], row)
            doubt += abs(inverse[i, k]) * ((size + 8) * _EPS * lengths[k] + slip)
        for j in range(size):
            doubt += abs(row[j])
        if not (doubt < 0.4 and inverse[i, size - 1] > 2 * doubt * largest):
            return False
    return True


@kernel
def _spanning_columns(values: np.ndarray, is_whole: np.ndarray, rows: np.ndarray, kept: np.ndarray) -> int:
    """List columns that, with a constant, provably span all others on these rows. Returns their count.

    Whole numbers are eliminated exactly, by Bareiss's method, for as long as they stay small. So is any column that
    takes only two values here.
    """
    n_rows, n_columns = len(rows), values.shape[1]
    whole, is_exact = np.empty((n_columns, n_rows), np.int64), np.empty(n_columns, np.bool_)
    for j in range(n_columns):
        first = other = values[rows[0], j]
        is_exact[j] = True
        for i in range(n_rows):
            value = values[rows[i], j]
            other = value if other == first else other
            is_exact[j] &= is_whole[j] | (value == first) | (value == other)
            whole[j, i] = np.int64(value - first) if is_whole[j] else np.int64(value != first)
    count, last = 0, 1
    for j in range(n_columns):
        place, largest = -1, 0
        for i in range(n_rows):
            place, largest = i if whole[j, i] else place, max(largest, abs(whole[j, i]))
        if place < 0 and is_exact[j]:
            continue
        kept[count] = j
        count += 1
        if not is_exact[j] or largest > _MAX_WHOLE:
            continue
        pivot = whole[j, place]
        for later in range(j + 1, n_columns):
            for i in range(n_rows):
                is_exact[later] &= abs(whole[later, i]) <= _MAX_WHOLE
            factor = whole[later, place]
            for i in range(n_rows if is_exact[later] else 0):
                whole[later, i] = (pivot * whole[later, i] - factor * whole[j, i]) // last
        last = pivot
    return count


@kernel
def is_conflict(
    columns: np.ndarray,
    error: np.ndarray,
    values: np.ndarray,
    is_whole: np.ndarray,
    signs: np.ndarray,
    rows: np.ndarray,
) -> bool:
    """Whether these rows are provably a conflict.

    A full set is proved in the chart, within each row's `error`. Tied rows lie in a smaller span, which any error
    would break, so they are proved on their own `values`.
    """
    size = len(rows)
    matrix, slip = np.empty((size, size)), np.empty(size)
    if size == len(columns):
        for i in range(size):
            slip[i] = error[rows[i]]
            for j in range(size):
                matrix[j, i] = columns[j, rows[i]]
        if has_positive_solution(matrix, slip):
            return True
    kept = np.empty(values.shape[1], np.int64)
    if _spanning_columns(values, is_whole, rows, kept) != size - 2:
        return False
    for j in range(size - 2):
        largest = 0.0
        for i in range(size):
            matrix[j, i] = signs[rows[i]] * (values[rows[i], kept[j]] - values[rows[0], kept[j]])
            largest = max(largest, abs(matrix[j, i]))
        for i in range(size):
            matrix[j, i] /= largest
    for i in range(size):
        matrix[size - 2, i], matrix[size - 1, i], slip[i] = signs[rows[i]], 1.0, 0.0
    return has_positive_solution(matrix, slip)
