"""The mistakes of many halfspaces at once."""

import threading

import numpy as np
from numpy.typing import ArrayLike

from ..checks import as_matrix, as_numbers, as_signs, as_vector, refuse_nonfinite
from ..data.tiles import aligned
from ..kernels.counts import count_clear, count_settled, fold_rows
from ..runtime.team import Team

# Up to this many columns the fused kernel beats a BLAS product; each width compiles once.
_NARROW_FEATURES = 12
# A narrow tile stays in the first-level cache while every plane of a task is scored on it.
_NARROW_TILE_VALUES = 7168
# Planes, and pairs of a row and a plane, in one task: enough to repay folding the rows and the handover.
_TASK_PAIRS = 1 << 21
_TASK_PLANES = 16384
_WIDE_TILE_ROWS = 512


def _count_tile(X: np.ndarray, y: np.ndarray, planes: np.ndarray, unit: np.ndarray, scale: np.ndarray) -> np.ndarray:
    n_rows, n_coordinates = len(X), len(scale)
    tolerance = (n_coordinates + 4) * 2.0**-24
    counts = np.empty(len(planes), np.int64)
    if X.shape[1] > _NARROW_FEATURES:
        tile = np.empty((n_coordinates, n_rows), np.float32, order="F")
        fold_rows(X, y, scale, tile)
        count_settled(unit @ tile, tolerance, X, y, planes, counts)
        return counts
    tile = aligned(n_coordinates, n_rows)
    fold_rows(X, y, scale, tile)
    count_clear(tile, (0,) * n_coordinates, unit, tolerance, counts)
    doubtful = np.flatnonzero(counts < 0)
    if len(doubtful):
        settled = np.empty(len(doubtful), np.int64)
        count_settled(unit[doubtful] @ tile, tolerance, X, y, planes[doubtful], settled)
        counts[doubtful] = settled
    return counts


def count_errors(
    X: ArrayLike, y: ArrayLike, weights: ArrayLike, biases: ArrayLike, *, n_jobs: int | None = None
) -> np.ndarray:
    """For each halfspace k, the number of rows where sign(weights[k] . x + biases[k]) != y.

    X has shape (n, d), y holds -1 and +1, and sign(0) is +1. `weights` has shape (k, d); `biases` has
    shape (k,) or is one number. The counts equal those of float64 arithmetic, in O(n + k d) memory.

    >>> count_errors([[-1.0], [0.0], [2.0]], [-1, -1, 1], [[1.0], [-1.0]], [-1.0, 0.0]).tolist()
    [0, 3]
    """
    X = as_matrix(X)
    signs = as_signs(y, len(X))
    normals = as_matrix(np.atleast_2d(weights), "weights", least_rows=0)  # type: ignore[arg-type]
    if normals.shape[1] != X.shape[1]:
        raise ValueError(f"weights has {normals.shape[1]} columns, but X has {X.shape[1]}")
    refuse_nonfinite(normals, "weights")
    offsets = as_numbers(biases, "biases")
    planes = np.empty((len(normals), X.shape[1] + 1))
    planes[:, :-1] = normals
    planes[:, -1] = as_vector(
        offsets if offsets.ndim else np.full(len(planes), offsets), len(planes), "biases", "weights"
    )

    # Moving each column's size from the planes to the rows keeps float32 accurate in any units.
    scale = np.abs(planes).max(axis=0, initial=0.0)
    unit = planes / np.where(scale > 0, scale, 1.0)
    unit = (unit / np.maximum(np.abs(unit).max(axis=1, keepdims=True), 1e-300)).astype(np.float32)

    narrow = X.shape[1] <= _NARROW_FEATURES
    tile_rows = _NARROW_TILE_VALUES // len(scale) // 32 * 32 if narrow else _WIDE_TILE_ROWS
    task_rows = tile_rows * max(1, _TASK_PAIRS // (tile_rows * (len(planes) + 100))) if narrow else tile_rows
    task_planes = _TASK_PLANES if narrow else _TASK_PLANES // 16
    n_plane_blocks = max(1, -(-len(planes) // task_planes))
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    counts, lock = np.zeros(len(planes), np.int64), threading.Lock()

    def work(task: slice) -> None:
        row_block, plane_block = divmod(task.start, n_plane_blocks)
        chosen = slice(plane_block * task_planes, (plane_block + 1) * task_planes)
        for first in range(row_block * task_rows, min((row_block + 1) * task_rows, len(X)), tile_rows):
            rows = slice(first, first + tile_rows)
            block = np.ascontiguousarray(X[rows], dtype)
            refuse_nonfinite(block, "X", first)
            part = _count_tile(block, signs[rows], planes[chosen], unit[chosen], scale)
            with lock:
                counts[chosen] += part

    with Team(n_jobs) as team:
        team.map(work, -(-len(X) // task_rows) * n_plane_blocks, 1)
    return counts
