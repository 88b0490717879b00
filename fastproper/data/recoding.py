"""Columns rewritten so that a descent can learn from them, and the way back to the user's own.

A fill value such as -9999 hides the real values beside it, so the two are parted. Two nearly equal columns hide
their difference, so it takes the place of one.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .coordinates import Projection
from .margins import by_class
from .rows import Rows
from .storage import Matrix, dense, rows_per_block, stacked

# A dense table of up to this many values is recoded once. A larger one is recoded as it is read, to spare a copy.
_COPIED_VALUES = 1 << 23


class Fill(NamedTuple):
    """A column whose real values lie between `low` and `high`, around `centre`. Its fills lie on this `side`, -1 or 1.

    A linear model gives a fill so large a score that only the classes with the most favourable slope can win there.
    These are the `contenders`. If all classes contend, their slopes are equal and the real values play no part.
    Otherwise a filled row that is left one class, or not its own, teaches little and counts as `weight` rows.
    """

    column: int
    centre: float
    low: float
    high: float
    side: float
    contenders: np.ndarray
    weight: float = 1.0

    def is_filled(self, values: np.ndarray) -> np.ndarray:
        """Which of the column's values are fills."""
        return (values < self.low) | (values > self.high)

    def row_weights(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """What multiplies the weight of rows with these values of the column, and these classes."""
        is_open = self.contenders[codes] & (self.contenders.sum() > 1)
        return np.where(self.is_filled(values) & ~is_open, self.weight, 1.0)

    def joined(self, real_slopes: np.ndarray, fill_slopes: np.ndarray) -> np.ndarray:
        """The slopes, by class on the last axis, that act as the first on real values and as the second on fills."""
        lead = self.side * (real_slopes - real_slopes[..., self.contenders].mean(axis=-1, keepdims=True))
        return np.where(self.contenders | (lead >= 0), fill_slopes, self.side * lead)


class Twin(NamedTuple):
    """A column that is nearly `ratio` times another. Their difference times `gain` is as spread out as the column."""

    column: int
    other: int
    ratio: float
    gain: float


@dataclass(frozen=True)
class Recoding:
    """First only the columns in `is_used` stay. Among those, each of `fills` and `twins` keeps its place, and a
    column whose real values matter gets another for its fills, after the last."""

    is_used: np.ndarray | None = None
    fills: tuple[Fill, ...] = ()
    twins: tuple[Twin, ...] = ()

    @property
    def _split(self) -> list[Fill]:
        return [fill for fill in self.fills if not fill.contenders.all()]

    def block(self, X: Matrix) -> Matrix:
        """Some rows, recoded."""
        changed, n_split = [fill.column for fill in self.fills] + [twin.column for twin in self.twins], len(self._split)
        values = dense(X[:, changed + [twin.other for twin in self.twins]]).T.astype(np.float64)
        new, extra = [], []
        for fill, x in zip(self.fills, values):
            is_filled = fill.is_filled(x)
            new.append(np.where(is_filled == fill.contenders.all(), x, fill.centre))
            if not fill.contenders.all():
                extra.append((x - fill.centre) * is_filled)
        for twin, x, other in zip(self.twins, values[len(self.fills) :], values[len(changed) :]):
            new.append(twin.gain * (x - twin.ratio * other))
        n_features = X.shape[1]
        order = np.arange(n_features + n_split)
        places = [*changed, *order[n_features:]]
        if sparse.issparse(X):
            order[places] = n_features + np.arange(len(places))
            return sparse.hstack([X, sparse.csr_array(np.column_stack(new + extra))], "csr")[:, order]
        out = np.empty((len(X), len(order)), np.result_type(X.dtype, np.float32))
        out[:, :n_features], out[:, places] = X, np.column_stack(new + extra)
        return out

    def applied(self, rows: Rows) -> Rows:
        """The rows, recoded and reweighted."""
        if self.is_used is not None:
            X, used = rows.X, np.flatnonzero(self.is_used)
            blocks = rows.team.map(lambda some: X[some][:, used], X.shape[0], rows_per_block(X, summed=True))
            rows = dataclasses.replace(rows, X=stacked(blocks))
        if not (self.fills or self.twins):
            return rows
        X, team, step = rows.X, rows.team, rows_per_block(rows.X)
        if lighter := [fill for fill in self._split if fill.weight < 1]:

            def factors(some: slice) -> np.ndarray:
                values = dense(X[some][:, [fill.column for fill in lighter]]).T
                return np.min([fill.row_weights(x, rows.codes[some]) for fill, x in zip(lighter, values)], axis=0)

            scaled = rows.scaled(np.concatenate(team.map(factors, X.shape[0], step)))
            rows = scaled if np.array_equal(scaled.class_counts > 1, rows.class_counts > 1) else rows
        if sparse.issparse(X) or X.size <= _COPIED_VALUES:
            blocks = team.map(lambda some: self.block(X[some]), X.shape[0], step)
            return dataclasses.replace(rows, X=stacked(blocks))
        return dataclasses.replace(rows, X=_RecodedRows(X, self, X.shape[1] + len(self._split)))

    def restored(self, coef: np.ndarray, intercept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A classifier of the recoded rows, as one of the user's."""
        restored = self._untwinned(coef)
        for fill, fill_slopes in zip(self._split, coef[len(restored) :]):
            joined = fill.joined(*by_class(np.array([coef[fill.column], fill_slopes])))
            restored[fill.column] = joined if coef.ndim > 1 else joined[1] - joined[0]
            intercept = intercept + fill.centre * (coef[fill.column] - restored[fill.column])
        return self._widened(restored), intercept

    def restored_projection(self, recoded: Projection) -> Projection:
        """A projection of the recoded rows, as one of the user's. It is exact on rows without a fill value."""
        projection = self._untwinned(recoded.projection)
        centre = recoded.centre[: len(projection)].copy()
        for column, other, ratio, gain in self.twins:
            centre[column] = centre[column] / gain + ratio * centre[other]
        return Projection(self._widened(centre), self._widened(projection), recoded.reach)

    def _untwinned(self, coef: np.ndarray) -> np.ndarray:
        coef = coef[: len(coef) - len(self._split)].copy() if self.fills or self.twins else coef
        for column, other, ratio, gain in self.twins:
            coef[column] *= gain
            coef[other] -= ratio * coef[column]
        return coef

    def _widened(self, values: np.ndarray) -> np.ndarray:
        if self.is_used is None:
            return values
        out = np.zeros((len(self.is_used), *values.shape[1:]))
        out[self.is_used] = values
        return out


class _RecodedRows:
    """Stands in for a dense X, and recodes rows as they are read, so that X is not copied."""

    def __init__(self, X: np.ndarray, recoding: Recoding, n_features: int) -> None:
        self.base, self._recoding, self.shape, self.size = X, recoding, (len(X), n_features), len(X) * n_features

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._recoding.block(self.base[rows])
