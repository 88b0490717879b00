"""Smooth losses of linear scores, and their slopes, in float32."""

import numpy as np

from ..runtime.jit import formula, plain_kernel

HUBER, LOGISTIC, GAUSSIAN = range(3)
# `softmax_slopes` works in this many rows after those of the scores.
SPARE_ROWS = 4

f32 = np.float32


@formula
def _exp_negative(x: np.float32) -> np.float32:
    """exp(-x) for x >= 0, to float32 accuracy, in a form that vectorises."""
    t = (x if x < f32(40.0) else f32(40.0)) * f32(1.4426950408889634)
    whole = np.int32(t + f32(0.5))
    r = (f32(whole) - t) * f32(0.6931471805599453)
    series = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    series = f32(1.0) + r * (f32(1.0) + r * (f32(0.5) + r * series))
    return series * np.int32((127 - whole) << 23).view(np.float32)


@formula
def _log_one_plus(e: np.float32) -> np.float32:
    """log(1 + e) for e in [0, 1], as 2 atanh(e / (2 + e))."""
    z = e / (f32(2.0) + e)
    q = z * z
    series = f32(2 / 5) + q * (f32(2 / 7) + q * (f32(2 / 9) + q * f32(2 / 11)))
    return z * (f32(2.0) + q * (f32(2 / 3) + q * series))


@formula
def _log(x: np.float32) -> np.float32:
    """log(x) for x >= 1, from its exponent and its fraction."""
    bits = f32(x).view(np.int32)
    fraction = np.int32((bits & 0x7FFFFF) | 0x3F800000).view(np.float32)
    return f32(np.int32((bits >> 23) - 127)) * f32(0.6931471805599453) + _log_one_plus(fraction - f32(1.0))


@formula
def _tempered(surprise: np.float32, power: np.float32) -> tuple[np.float32, np.float32]:
    """With surprise = -log p: the loss (1 - p^power) / power, which is -log p at 0, and p^power."""
    heed = _exp_negative(power * surprise)
    return ((f32(1.0) - heed) / power if power > 0 else surprise), heed


@plain_kernel
def score_slopes(score: np.ndarray, target: np.ndarray, weight: np.ndarray, kind: int, power: float) -> np.float32:
    """Replace each score s by the slope of its row's loss, and return the sum of losses.

    The loss is |target - s| rounded off within `weight` of zero, as Huber's; or weight * `_tempered` for
    p = sigmoid(target s); or weight * Phi(-target s).
    """
    total = f32(0.0)
    if kind == HUBER:
        for i in range(len(score)):
            residual, width = target[i] - score[i], weight[i]
            slope = residual / (width + f32(1e-30))
            slope = slope if slope < f32(1.0) else f32(1.0)
            slope = slope if slope > f32(-1.0) else f32(-1.0)
            total += slope * (residual - f32(0.5) * slope * width)
            score[i] = -slope
    elif kind == LOGISTIC:
        for i in range(len(score)):
            margin = target[i] * score[i]
            e = _exp_negative(abs(margin))
            loss, heed = _tempered(_log_one_plus(e) + (f32(0.0) if margin > 0 else -margin), f32(power))
            total += weight[i] * loss
            score[i] = -weight[i] * heed * target[i] * (e if margin > 0 else f32(1.0)) / (f32(1.0) + e)
    else:
        for i in range(len(score)):
            margin = target[i] * score[i]
            density = f32(0.3989422804014327) * _exp_negative(f32(0.5) * margin * margin)
            # Abramowitz and Stegun's formula 26.2.17 for the Gaussian tail.
            k = f32(1.0) / (f32(1.0) + f32(0.2316419) * abs(margin))
            series = f32(1.781477937) + k * (f32(-1.821255978) + k * f32(1.330274429))
            tail = density * k * (f32(0.319381530) + k * (f32(-0.356563782) + k * series))
            total += weight[i] * (tail if margin > 0 else f32(1.0) - tail)
            score[i] = -weight[i] * target[i] * density
    return total


@plain_kernel
def softmax_slopes(scores: np.ndarray, codes: np.ndarray, weight: np.ndarray, powers: np.ndarray) -> np.float32:
    """`score_slopes` for scores of shape (class, row), with p the softmax probability of the row's own class.

    Each class has its own power. `scores` ends in SPARE_ROWS more rows.
    """
    n_classes, n_rows = len(powers), scores.shape[1]
    top, own, mass, power = scores[n_classes], scores[n_classes + 1], scores[n_classes + 2], scores[n_classes + 3]
    for i in range(n_rows):
        top[i], own[i], mass[i], power[i] = scores[0, i], 0.0, 0.0, powers[np.uint32(codes[i])]
    for k in range(n_classes):
        for i in range(n_rows):
            top[i] = scores[k, i] if scores[k, i] > top[i] else top[i]
            own[i] += scores[k, i] if codes[i] == f32(k) else f32(0.0)
    for k in range(n_classes):
        for i in range(n_rows):
            scores[k, i] = _exp_negative(top[i] - scores[k, i])
            mass[i] += scores[k, i]
    total = f32(0.0)
    for i in range(n_rows):
        loss, heed = _tempered(_log(mass[i]) + (top[i] - own[i]), power[i])
        total += weight[i] * loss
        own[i] = weight[i] * heed
        mass[i] = own[i] / mass[i]
    for k in range(n_classes):
        for i in range(n_rows):
            scores[k, i] = scores[k, i] * mass[i] - (own[i] if codes[i] == f32(k) else f32(0.0))
    return total
