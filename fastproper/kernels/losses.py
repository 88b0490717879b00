"""A smooth loss of a linear score and its gradient, in one float32 pass over tiles of rows."""

import numpy as np

from ..runtime.jit import inline, simd_kernel

HUBER, LOGISTIC, GAUSSIAN = range(3)

f32 = np.float32


@inline
def _exp_negative(x: np.float32) -> np.float32:
    """exp(-x) for x >= 0, to float32 accuracy, in a form that vectorises."""
    t = (x if x < f32(40.0) else f32(40.0)) * f32(1.4426950408889634)
    whole = np.int32(t + f32(0.5))
    r = (f32(whole) - t) * f32(0.6931471805599453)
    series = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    series = f32(1.0) + r * (f32(1.0) + r * (f32(0.5) + r * series))
    return series * np.int32((127 - whole) << 23).view(np.float32)


@simd_kernel
def loss_gradient(
    tiles: np.ndarray, target: np.ndarray, weight: np.ndarray, coef: np.ndarray, loss: int, out: np.ndarray
) -> None:
    """out[:-1] = the gradient in `coef` of a sum of losses over rows, and out[-1] = that sum.

    With score s = coef . row, the loss is weight * log(1 + exp(-target s)), weight * Phi(-target s), or
    |target - s| rounded off within `weight` of zero, as Huber's. `tiles` has shape (tile, coordinate, row);
    `target` and `weight` have shape (tile, row).
    """
    n_tiles, n_coordinates, n_rows = tiles.shape
    score = np.empty(n_rows, np.float32)
    for j in range(n_coordinates + 1):
        out[j] = 0.0
    for t in range(n_tiles):
        for i in range(n_rows):
            score[i] = 0.0
        for j in range(0, n_coordinates, 4):
            # Past the last coordinate, it is read again with a zero coefficient.
            j1, j2, j3 = (min(j + 1, n_coordinates - 1), min(j + 2, n_coordinates - 1), min(j + 3, n_coordinates - 1))
            c0, c1 = f32(coef[j]), f32(coef[j1] * (j1 > j))
            c2, c3 = f32(coef[j2] * (j2 > j1)), f32(coef[j3] * (j3 > j2))
            for i in range(n_rows):
                score[i] += c0 * tiles[t, j, i] + c1 * tiles[t, j1, i] + c2 * tiles[t, j2, i] + c3 * tiles[t, j3, i]

        # Each branch replaces the score by the weighted slope of its loss.
        total = f32(0.0)
        if loss == HUBER:
            for i in range(n_rows):
                residual, width = target[t, i] - score[i], weight[t, i]
                slope = residual / (width + f32(1e-30))
                slope = slope if slope < f32(1.0) else f32(1.0)
                slope = slope if slope > f32(-1.0) else f32(-1.0)
                total += slope * (residual - f32(0.5) * slope * width)
                score[i] = -slope
        elif loss == LOGISTIC:
            for i in range(n_rows):
                margin = target[t, i] * score[i]
                e = _exp_negative(abs(margin))
                z = e / (f32(2.0) + e)  # log(1 + e) = 2 atanh(z)
                q = z * z
                series = f32(2 / 5) + q * (f32(2 / 7) + q * (f32(2 / 9) + q * f32(2 / 11)))
                softened = z * (f32(2.0) + q * (f32(2 / 3) + q * series))
                total += weight[t, i] * (softened + (f32(0.0) if margin > 0 else -margin))
                score[i] = -weight[t, i] * target[t, i] * (e if margin > 0 else f32(1.0)) / (f32(1.0) + e)
        else:
            for i in range(n_rows):
                margin = target[t, i] * score[i]
                density = f32(0.3989422804014327) * _exp_negative(f32(0.5) * margin * margin)
                # Abramowitz and Stegun's formula 26.2.17 for the Gaussian tail.
                k = f32(1.0) / (f32(1.0) + f32(0.2316419) * abs(margin))
                series = f32(1.781477937) + k * (f32(-1.821255978) + k * f32(1.330274429))
                tail = density * k * (f32(0.319381530) + k * (f32(-0.356563782) + k * series))
                total += weight[t, i] * (tail if margin > 0 else f32(1.0) - tail)
                score[i] = -weight[t, i] * target[t, i] * density
        out[n_coordinates] += total

        for j in range(n_coordinates):
            slope = f32(0.0)
            for i in range(n_rows):
                slope += tiles[t, j, i] * score[i]
            out[j] += slope
