"""Histograms of rows along many directions."""

import numpy as np

from ..runtime.jit import simd_kernel

# Directions scored together, so that their additions to memory overlap.
GROUP = 4
_CHUNK = 512


@simd_kernel
def fill_histograms(
    points: np.ndarray, axes: tuple[int, ...], values: np.ndarray, directions: np.ndarray, out: np.ndarray
) -> None:
    """out[k, c, b] += values[c, i], where b is the floor of directions[k] . points[:, i], from the middle bin.

    The length of `axes` is the dimension: being part of the signature, it lets that loop unroll.
    Directions come in whole groups. The outer bins take all that lies beyond them.
    """
    n_samples = points.shape[1]
    middle, top = np.float32(out.shape[2] // 2), np.int32(out.shape[2] - 1)
    bins = np.empty((GROUP, _CHUNK), np.uint32)
    for first in range(0, n_samples, _CHUNK):
        start, count = np.uint64(first), np.uint64(min(_CHUNK, n_samples - first))
        for k in range(0, len(directions), GROUP):
            for member in range(GROUP):
                for i in range(count):
                    position = middle
                    for j in range(len(axes)):
                        position += directions[k + member, j] * points[j, start + i]
                    bins[member, i] = min(max(np.int32(position), np.int32(0)), top)
            for c in range(len(values)):
                for i in range(count):
                    value = values[c, start + i]
                    for member in range(GROUP):
                        out[k + member, c, bins[member, i]] += value
