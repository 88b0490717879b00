"""The exact best threshold of one score, by a sweep."""

import numpy as np


def best_threshold(scores: np.ndarray, signed_weight: np.ndarray) -> tuple[float, float]:
    """The t for which sign(score - t) has the least weight of mistakes, and that weight.

    `signed_weight` is each row's label times its weight. The threshold is the middle of the widest
    of the best gaps between scores, or lies outside them all if a constant is best.
    """
    order = np.argsort(scores)
    edges = np.empty(len(scores) + 2)
    scores.take(order, out=edges[1:-1], mode="clip")
    outside = 1.0 + abs(edges[1]) + abs(edges[-2])
    edges[0], edges[-1] = edges[1] - outside, edges[-2] + outside
    # Calling the k lowest scores negative adds their signed weight to the mistakes of "all positive".
    added = np.zeros(len(scores) + 1)
    np.cumsum(signed_weight.take(order), out=added[1:])
    gaps = np.diff(edges)
    # Scores that differ only by rounding cannot be told apart when they are computed again.
    added[gaps <= 1e-13 * np.abs(edges[1:])] = np.inf
    tied = np.flatnonzero(added == added.min())
    best = tied[gaps[tied].argmax()]
    return float(edges[best] + gaps[best] / 2), float(added[best] - np.minimum(signed_weight, 0).sum())
