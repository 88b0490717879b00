"""Sparse rows, kept sparse for every pass."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ..runtime.team import Team
from .operator import TILE_ROWS, Loss, Operator

T = TypeVar("T")

# Non-zeros in one thread's share of a pass, unless there are more weights: each share sums a whole gradient.
_SHARE_VALUES = 1 << 17


class SparseRows(Operator):
    """The rows (x, 1), for the float32 CSR rows x that `load(rows)` gives."""

    def __init__(
        self,
        load: Callable[[slice], sparse.csr_array],
        shape: tuple[int, int],
        per_row: float,
        team: Team,
        rotation: Any,
    ) -> None:
        super().__init__(shape, rotation)
        self._team = team
        self._share = TILE_ROWS * math.ceil(max(_SHARE_VALUES, 4 * shape[1]) / (TILE_ROWS * (per_row + 8)))
        self._shares = team.map(load, self.n_rows, self._share)

    def _blocks(self, work: Callable[[sparse.csr_array, slice], T]) -> tuple[Callable[[slice], T], int, int]:
        return lambda rows: work(self._shares[rows.start // self._share], rows), self.n_rows, self._share

    def scores(self, plane: np.ndarray) -> np.ndarray:
        coef = np.ascontiguousarray(self.stored(plane), np.float32)
        return np.concatenate(self._team.map(*self._blocks(lambda X, _: X @ coef[:-1] + coef[-1])))

    def gradient(self, residuals: np.ndarray) -> np.ndarray:
        single = residuals.astype(np.float32)
        return self.rotated(self._team.sum(*self._blocks(lambda X, rows: _transposed(X, single[rows]))))

    def loss(self, loss: Loss, plane: np.ndarray, target: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        coef, values = np.ascontiguousarray(self.stored(plane), np.float32), {}

        def work(X: sparse.csr_array, rows: slice) -> np.ndarray:
            values[rows.start], slopes = loss.slopes(
                X @ coef[:-1] + coef[-1], target.ravel()[rows], weight.ravel()[rows]
            )
            return _transposed(X, slopes)

        gradient = self._team.sum(*self._blocks(work))
        return self._team.total(math.fsum(values.values())), self.rotated(gradient)


def _transposed(X: sparse.csr_array, residuals: np.ndarray) -> np.ndarray:
    return np.concatenate([X.T @ residuals, residuals.sum(axis=0, keepdims=True)])
