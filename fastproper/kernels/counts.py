"""Mistakes of many halfspaces: a float32 pass, with near-zero margins settled in float64.

Rows are scaled to unit 1-norm and planes to unit maximum, so one `tolerance` bounds the rounding
error of every float32 margin.
"""

import numpy as np

from ..runtime.jit import kernel, simd_kernel


@simd_kernel
def fold_rows(X: np.ndarray, y: np.ndarray, scale: np.ndarray, tile: np.ndarray) -> None:
    """tile[:, i] = y[i] * (X[i], 1) * scale, divided by its 1-norm."""
    n_samples, n_features = X.shape
    for i in range(n_samples):
        norm = scale[n_features]
        for j in range(n_features):
            norm += abs(X[i, j]) * scale[j]
        factor = y[i] / norm if 1e-290 < norm < 1e290 else 0.0  # a zero row is settled in float64
        for j in range(n_features):
            tile[j, i] = X[i, j] * scale[j] * factor
        tile[n_features, i] = scale[n_features] * factor


@simd_kernel
def count_clear(
    tile: np.ndarray, axes: tuple[int, ...], planes: np.ndarray, tolerance: float, counts: np.ndarray
) -> None:
    """counts[k] = rows with a negative margin under planes[k], or -1 if any margin is within tolerance.

    The length of `axes` is the number of coordinates: being part of the signature, it lets that loop unroll.
    """
    shift = np.float32(tolerance)
    doubtful = np.float32(2 * tolerance).view(np.uint32)
    for k in range(len(planes)):
        negative, least = np.uint32(0), np.uint32(0x7F800000)
        for i in range(tile.shape[1]):
            margin = shift
            for j in range(len(axes)):
                margin += planes[k, j] * tile[j, i]
            # As unsigned bit patterns, non-negative floats keep their order and come before negative ones.
            bits = np.float32(margin).view(np.uint32)
            negative = np.uint32(negative + np.uint32(bits >> np.uint32(31)))
            least = np.uint32(min(least, bits))
        counts[k] = np.int64(negative) if least > doubtful else -1


@kernel
def count_settled(
    margins: np.ndarray, tolerance: float, X: np.ndarray, y: np.ndarray, planes: np.ndarray, counts: np.ndarray
) -> None:
    """counts[k] = mistakes of planes[k], given float32 margins[k] that may be wrong within tolerance."""
    n_features = X.shape[1]
    bound = np.float32(tolerance)
    for k in range(len(margins)):
        negative, doubtful = np.int32(0), np.int32(0)
        for i in range(len(y)):
            negative = np.int32(negative + (margins[k, i] < -bound))
            doubtful = np.int32(doubtful + (abs(margins[k, i]) <= bound))
        counts[k] = negative
        i = 0
        while doubtful > 0:
            if abs(margins[k, i]) <= bound:
                margin = 0.0
                for j in range(n_features):
                    margin += X[i, j] * planes[k, j]
                counts[k] += (margin + planes[k, n_features] >= 0) != (y[i] > 0)
                doubtful -= 1
            i += 1
