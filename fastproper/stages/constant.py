"""Naming the commonest class is a linear classifier too, so a fit must make no more training mistakes than that."""

import numpy as np

from ..data.margins import by_class, each_scored_block, predicted_codes
from ..data.rows import Rows
from ..solvers.threshold import best_threshold
from .validation import standard_errors

# In standard errors: a held-out lead over the constant that makes a count on all rows needless.
_SURE = 6.0


def surely_beats_constant(rows: Rows, scores: np.ndarray, codes: np.ndarray, weight: np.ndarray) -> bool:
    """Judged by the scores, codes and weights of held-out rows."""
    return standard_errors(weight, codes != rows.class_weights.argmax(), predicted_codes(scores) != codes) > _SURE


def shifts_to_beat_constant(rows: Rows, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """What to add to each class's score: nothing, or to the commonest class's what makes the fewest mistakes.

    The slopes stay, so the scores rank the rows as before.
    """
    common, shifts, team = rows.class_weights.argmax(), np.zeros(rows.n_classes), rows.team

    def compare(some: slice, scores: np.ndarray) -> np.ndarray:
        """The commonest class's lead over the best other, and what the row gains if it gets that class instead."""
        scores = by_class(scores)
        own = scores[:, common].copy()
        scores[:, common] = -np.inf
        gain = 1.0 * (rows.codes[some] == common) - (rows.codes[some] == scores.argmax(axis=1))
        return np.array([own - scores.max(axis=1), gain * rows.weight[some] if len(rows.weight) else gain])

    leads, gains = team.concatenate(*np.hstack(each_scored_block(rows.X, coef, intercept, team, compare)))
    # A row whose lead is zero to within rounding may go either way.
    if gains[leads < -1e-9].sum() + np.maximum(gains[np.abs(leads) <= 1e-9], 0).sum() > 0:
        leads, gains = leads[gains != 0], gains[gains != 0]
        threshold = best_threshold(leads, gains)[0]
        shifts[common] = -max(threshold, leads.min() - 1e-3 * (1 + abs(leads.min())))
    return team.share(shifts)
