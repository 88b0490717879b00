"""Naming the commonest class is a linear classifier too, so a fit must make no more training mistakes than that."""

from collections.abc import Callable

import numpy as np

from ..data.margins import by_class, each_scored_block, predicted_codes
from ..data.rows import Rows
from ..solvers.threshold import best_threshold
from ..validation.folds import CLEAR, lead_over_constant


def shifts_to_beat_constant(
    rows: Rows,
    weights: Callable[[], tuple[np.ndarray, np.ndarray]],
    scores: np.ndarray,
    codes: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    """What to add to each class's score: nothing, or to the commonest class's what makes the fewest mistakes.

    `weights()` is the classifier, and the last three arguments are of held-out rows. The slopes stay, so the scores
    rank the rows as before.
    """
    common, shifts, team = rows.class_weights.argmax(), np.zeros(rows.n_classes), rows.team
    # After so large a held-out lead, a count on all rows is needless.
    if team.share(lead_over_constant(weight, codes, predicted_codes(scores) != codes) > 2 * CLEAR):
        return shifts

    def compare(some: slice, scores: np.ndarray) -> np.ndarray:
        """The commonest class's lead over the best other, and what the row gains if it gets that class instead."""
        scores = by_class(scores)
        own = scores[:, common].copy()
        scores[:, common] = -np.inf
        gain = 1.0 * (rows.codes[some] == common) - (rows.codes[some] == scores.argmax(axis=1))
        return np.array([own - scores.max(axis=1), gain * rows.weights[some]])

    leads, gains = team.concatenate(*np.hstack(each_scored_block(rows.X, *weights(), team, compare)))
    # A row whose lead is zero to within rounding may go either way.
    if gains[leads < -1e-9].sum() + np.maximum(gains[np.abs(leads) <= 1e-9], 0).sum() > 0:
        leads, gains = leads[gains != 0], gains[gains != 0]
        threshold = best_threshold(leads, gains)[0]
        shifts[common] = -max(threshold, leads.min() - 1e-3 * (1 + abs(leads.min())))
    return team.share(shifts)
