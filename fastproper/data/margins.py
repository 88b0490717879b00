"""Scores of the user's own rows."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..checks import refuse_nonfinite
from ..runtime.team import Team, block_rows
from .rows import Sample
from .storage import Matrix, rows_per_block

T = TypeVar("T")

# Products are in float64, unless there are this many scores and rows, and the terms of the first rows' scores add
# up to no more than this many times the scores' spread. Their error is then under a ten-thousandth of it.
_MANY_SCORES, _MANY_ROWS, _PROBE_ROWS, _MAX_CANCELLING = 8, 1000, 64, 200


def block_margins(X: Matrix, coef: np.ndarray, intercept: float | np.ndarray) -> np.ndarray:
    """X @ coef + intercept for one block of rows, in float64."""
    with np.errstate(invalid="ignore", over="ignore"):
        margins = X.astype(np.float64, copy=False) @ coef
        margins += intercept
    return margins


def _suits_float32(X: Matrix, coef: np.ndarray, intercept: float | np.ndarray) -> bool:
    """Whether X is float32, the products take longer than reading it, and its first rows show no cancellation."""
    if not isinstance(X, np.ndarray) or X.dtype != np.float32 or coef[0].size < _MANY_SCORES or len(X) < _MANY_ROWS:
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        terms = np.abs(X[:_PROBE_ROWS]) @ np.abs(coef)
        spread = block_margins(X[:_PROBE_ROWS], coef, intercept).std(axis=0).max()
        return bool(1e-20 < np.abs(coef).max() < 1e20 and terms.max() < _MAX_CANCELLING * spread)


def each_scored_block(
    X: Matrix, coef: np.ndarray, intercept: float | np.ndarray, team: Team, use: Callable[[slice, np.ndarray], T]
) -> list[T]:
    """`use(rows, X[rows] @ coef + intercept)` for each block. Raises ValueError if X is not finite."""
    coef = np.ascontiguousarray(coef)
    single = coef.astype(np.float32) if _suits_float32(X, coef, intercept) else None

    def work(rows: slice) -> T:
        block = X[rows]
        with np.errstate(invalid="ignore", over="ignore"):
            scores = block_margins(block, coef, intercept) if single is None else block @ single + intercept
        if not np.isfinite(scores).all():
            refuse_nonfinite(block, "X", rows.start)
            scores = block_margins(block, coef, intercept)
        return use(rows, scores)

    return team.map(work, X.shape[0], max(min(2 * rows_per_block(X), block_rows(2 * coef[0].size)), 32))


def margins(X: Matrix, coef: np.ndarray, intercept: float | np.ndarray, team: Team) -> np.ndarray:
    """X @ coef + intercept as float64."""
    out = np.empty((X.shape[0], *coef.shape[1:]))
    each_scored_block(X, coef, intercept, team, out.__setitem__)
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
