"""Scores of the user's own rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..checks import refuse_nonfinite
from ..runtime.team import Team, block_rows
from .rows import Sample
from .storage import Matrix, rows_per_block

# BLAS rounds by a product's shape and layout, and treats apart the rows that its unrolled loops leave over. So every
# product is of this many rows, a multiple of what it unrolls. In float32 even their position would matter.
_TILE_ROWS = 48


def row_products(X: Matrix, weights: np.ndarray) -> np.ndarray:
    """X @ weights in float64, with each row rounded alike in any batch of the same memory order."""
    if not isinstance(X, np.ndarray):
        return X.astype(np.float64, copy=False) @ weights
    n_rows, n_columns = X.shape
    order: Any = "F" if X.strides[0] < X.strides[1] else "C"
    if n_rows % _TILE_ROWS:
        X = np.concatenate([X, np.zeros((-n_rows % _TILE_ROWS, n_columns))])
    if X.dtype != np.float64 or X.strides[order == "C"] != 8:
        X = np.array(X, np.float64, order=order)
    tiles = X.reshape(len(X) // _TILE_ROWS, _TILE_ROWS, n_columns)
    return (tiles @ weights).reshape(len(X), *weights.shape[1:])[:n_rows]


def block_margins(X: Matrix, coef: np.ndarray, intercept: float | np.ndarray) -> np.ndarray:
    """X @ coef + intercept for one block of rows, in float64."""
    with np.errstate(invalid="ignore", over="ignore"):
        margins = row_products(X, coef)
        margins += intercept
    return margins


def each_scored_block[T](
    X: Matrix, coef: np.ndarray, intercept: float | np.ndarray, team: Team, use: Callable[[slice, np.ndarray], T]
) -> list[T]:
    """`use(rows, X[rows] @ coef + intercept)` for each block. Raises ValueError if X is not finite."""
    coef = np.ascontiguousarray(coef)

    def work(rows: slice) -> T:
        scores = block_margins(X[rows], coef, intercept)
        if not np.isfinite(scores).all():
            refuse_nonfinite(X[rows], "X", rows.start)
        return use(rows, scores)

    block = min(2 * rows_per_block(X), block_rows(2 * coef[0].size))
    return team.map(work, X.shape[0], block + -block % _TILE_ROWS)


def margins(X: Matrix, coef: np.ndarray, intercept: float | np.ndarray, team: Team) -> np.ndarray:
    """X @ coef + intercept as float64."""
    out = np.empty((X.shape[0], *coef.shape[1:]))
    each_scored_block(X, coef, intercept, team, out.__setitem__)
    return out


def by_class(scores: np.ndarray) -> np.ndarray:
    """Scores of shape (row, class). One score a row stands for two classes, of which the first scores zero."""
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores


def predicted_codes(scores: np.ndarray) -> np.ndarray:
    """Each row's class: that of its highest score, or for one score whether that is zero or more."""
    return (scores >= 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)


def sample_margins(sample: Sample, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """`block_margins` of this rank's rows of a sample."""
    coef, block = np.ascontiguousarray(coef), rows_per_block(sample.source.X)
    return np.concatenate(
        sample.team.map(lambda rows: block_margins(sample.block(rows), coef, intercept), len(sample), block)
    )
