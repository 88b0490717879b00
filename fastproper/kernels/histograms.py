"""Histograms of rows along many directions."""

import numpy as np

from ..runtime.jit import simd_kernel

_CHUNK = 1024


@simd_kernel
def fill_histograms(points: np.ndarray, values: np.ndarray, directions: np.ndarray, out: np.ndarray) -> None:
    """out[k, c, b] += values[c, i], where b is the floor of directions[k] . points[:, i], from the middle bin.

    The outer bins take all that lies beyond them.
    """
    dim, n_samples = points.shape
    middle, top = np.float32(out.shape[2] // 2), np.float32(out.shape[2] - 1)
    position = np.empty(_CHUNK, np.float32)
    bins = np.empty(_CHUNK, np.uint32)
    for first in range(0, n_samples, _CHUNK):
        start, count = np.uint64(first), np.uint64(min(_CHUNK, n_samples - first))
        for k in range(len(directions)):
            for i in range(count):
                position[i] = middle
            for j in range(dim):
                along = directions[k, j]
                for i in range(count):
                    position[i] += along * points[j, start + i]
            for i in range(count):
                below = position[i] if position[i] < top else top
                bins[i] = np.int32(below if below > 0 else np.float32(0))
            for c in range(len(values)):
                for i in range(count):
                    out[k, c, bins[i]] += values[c, start + i]
