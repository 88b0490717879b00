"""Scores of the user's own rows, in float64."""

import numpy as np

from ..checks import refuse_nonfinite
from ..runtime.team import Team
from .rows import Sample
from .storage import Matrix, rows_per_block


def block_margins(X: Matrix, coef: np.ndarray, intercept: float | np.ndarray) -> np.ndarray:
    """X @ coef + intercept for one block of rows, in float64."""
    with np.errstate(invalid="ignore", over="ignore"):
        margins = X.astype(np.float64, copy=False) @ coef
        margins += intercept
    return margins


def margins(X: Matrix, coef: np.ndarray, intercept: float | np.ndarray, team: Team) -> np.ndarray:
    """X @ coef + intercept in float64, a block at a time. Raises ValueError if X is not finite."""
    out, coef = np.empty((X.shape[0], *coef.shape[1:])), np.ascontiguousarray(coef)

    def work(rows: slice) -> None:
        block = X[rows]
        out[rows] = block_margins(block, coef, intercept)
        if not np.isfinite(out[rows]).all():
            refuse_nonfinite(block, "X", rows.start)

    team.map(work, X.shape[0], 2 * rows_per_block(X))
    return out


def predicted_codes(scores: np.ndarray) -> np.ndarray:
    """Each row's class: that of its highest score, or for one score whether that is zero or more."""
    return (scores >= 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)


def sample_margins(sample: Sample, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """`block_margins` of this rank's rows of a sample."""
    coef, block = np.ascontiguousarray(coef), rows_per_block(sample.source.X)
    return np.concatenate(
        sample.team.map(lambda rows: block_margins(sample.block(rows), coef, intercept), len(sample), block)
    )
