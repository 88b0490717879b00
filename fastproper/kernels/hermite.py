"""Orthonormal Hermite features, one multiply an entry."""

import math
from typing import Any

import numpy as np
from numba import types

from ..runtime.jit import intrinsic, kernel
from .simd import broadcast, pointer_to

# What one instruction scales. A scratch row needs this much slack at its end.
VECTOR_BYTES = 32
# Values in the scratch tile, which should stay in the first-level cache.
_TILE_VALUES = 3072


def _scale_slice(values: np.ndarray, target: int, source: int, factor: float) -> None:
    count = VECTOR_BYTES // values.itemsize
    values[target : target + count] = factor * values[source : source + count]


@intrinsic(_scale_slice)
def _scale_vector(typing: Any, values: Any, target: Any, source: Any, factor: Any) -> Any:
    """`_scale_slice` as one instruction. Runs of columns are too short for LLVM to vectorise by itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        count = 8 * VECTOR_BYTES // values.dtype.bitwidth
        to, origin = (pointer_to(context, builder, values, (arguments[0], at), count) for at in arguments[1:3])
        factors = broadcast(builder, arguments[3], count)
        builder.store(builder.fmul(builder.load(origin, align=4), factors), to, align=4)

    return types.none(values, types.intp, types.intp, values.dtype), generate


@kernel
def fill_hermite(
    x: np.ndarray, n_features: int, degree: int, n_columns: int, steps: np.ndarray, out: np.ndarray
) -> bool:
    """Fill out[:, :n_columns] from the rows laid end to end in `x`. Returns whether all were finite.

    A step (target, source, variable, power) sets a vector of columns from `target` on to those from `source`
    on, times H_power(x[variable]). What it writes past the end of its run, later steps overwrite.
    """
    n_samples = len(out)
    stride = n_columns + VECTOR_BYTES // 4
    height = max(4, _TILE_VALUES // stride)
    tile = np.empty(height * stride, out.dtype)
    for i in range(len(tile)):
        tile[i] = 1.0
    univariate = np.empty((degree + 2, height * n_features), out.dtype)
    for i in range(height * n_features):
        univariate[0, i] = 1.0
    finite = True
    for first in range(0, n_samples, height):
        n_rows = min(height, n_samples - first)
        n_values, start = n_rows * n_features, np.uint64(first * n_features)
        for i in range(n_values):
            value = x[start + np.uint64(i)]
            univariate[1, i] = value
            finite &= value - value == 0
        for p in range(1, degree):
            down, scale = out.dtype.type(math.sqrt(p)), out.dtype.type(1.0 / math.sqrt(p + 1))
            for i in range(n_values):
                univariate[p + 1, i] = (univariate[1, i] * univariate[p, i] - down * univariate[p - 1, i]) * scale
        for s in range(len(steps)):
            target, source, variable, power = steps[s, 0], steps[s, 1], steps[s, 2], steps[s, 3]
            for row in range(n_rows):
                factor = univariate[power, np.uint64(row * n_features + variable)]
                _scale_vector(tile, row * stride + target, row * stride + source, factor)
        for row in range(n_rows):
            for j in range(n_columns):
                out[np.uint64(first + row), j] = tile[np.uint64(row * stride + j)]
    return finite
