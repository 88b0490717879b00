"""Scores of the user's own rows, in float64."""

import numpy as np

from ..checks import refuse_nonfinite
from ..runtime.team import Team, block_rows


def block_margins(X: np.ndarray, coef: np.ndarray, intercept: float | np.ndarray) -> np.ndarray:
    """X @ coef + intercept for one block of rows, in float64."""
    with np.errstate(invalid="ignore", over="ignore"):
        margins = np.asarray(X, dtype=np.float64) @ coef
        margins += intercept
    return margins


def margins(X: np.ndarray, coef: np.ndarray, intercept: float, team: Team) -> np.ndarray:
    """X @ coef + intercept in float64, a block at a time. Raises ValueError if X is not finite."""
    out = np.empty(len(X))

    def work(rows: slice) -> None:
        out[rows] = block_margins(X[rows], coef, intercept)
        if not np.isfinite(out[rows]).all():
            refuse_nonfinite(X[rows], "X", rows.start)

    team.map(work, len(X), 2 * block_rows(X.shape[1]))
    return out


def predicted_codes(scores: np.ndarray) -> np.ndarray:
    """Each row's class: that of its highest score, or for one score whether that is zero or more."""
    return (scores >= 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
