"""Probabilities from scores, on arrays of shape (class, row) so that loops over rows vectorise."""

import numpy as np

from ..runtime.jit import kernel

# The share of the plain softmax in each probability. It keeps the scores' order where the rest has flattened out.
_ORDER_SHARE = 1e-6
# Exponents stop here, so that no probability is zero.
_LEAST_EXPONENT = -60.0


@kernel
def shift_logits(scores: np.ndarray, slope: float, offsets: np.ndarray, out: np.ndarray) -> None:
    """out = slope * scores + offsets, less each row's largest."""
    n_classes, n_rows = scores.shape
    highest = np.empty(n_rows, out.dtype)
    for i in range(n_rows):
        highest[i] = -np.inf
    for k in range(n_classes):
        for i in range(n_rows):
            out[k, i] = slope * min(max(scores[k, i], -1e15), 1e15) + offsets[k]
            highest[i] = max(highest[i], out[k, i])
    for k in range(n_classes):
        for i in range(n_rows):
            out[k, i] = max(out[k, i] - highest[i], _LEAST_EXPONENT)


@kernel
def level_chances(odds: np.ndarray, plain: np.ndarray, predicted: np.ndarray, out: np.ndarray) -> None:
    """out[i] = the nearest probabilities to odds[:, i] that peak at the predicted class, with a trace of `plain`."""
    n_classes, n_rows = odds.shape
    mass, plain_mass, top = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows)
    for i in range(n_rows):
        mass[i] = plain_mass[i] = top[i] = 0.0
    for k in range(n_classes):
        for i in range(n_rows):
            mass[i] += odds[k, i]
            plain_mass[i] += plain[k, i]
            top[i] = max(top[i], odds[k, i])
    for i in range(n_rows):
        own = level = odds[predicted[i], i]
        # The predicted class is pooled with those above the pool's mean, which only rises as they drop out.
        while top[i] > own:
            pooled, count = own, 1
            for k in range(n_classes):
                pooled += odds[k, i] if odds[k, i] > level else 0.0
                count += odds[k, i] > level
            if pooled / count <= level:
                break
            level = pooled / count
        odds[predicted[i], i] = level
        share, plain_share = (1 - _ORDER_SHARE) / mass[i], _ORDER_SHARE / plain_mass[i]
        for k in range(n_classes):
            out[i, k] = share * min(odds[k, i], level) + plain_share * plain[k, i]
        # Far more than rounding error, so that the logarithm peaks there too.
        out[i, predicted[i]] = min(out[i, predicted[i]] * (1 + 1e-14), 1.0)
