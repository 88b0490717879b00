"""Sparse rows, kept sparse for every pass."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..kernels.rows import standardise_sparse_rows
from ..kernels.simd import SIDE
from ..kernels.sparse import add_rows, score_rows
from .operator import TILE_ROWS, Loss, Operator, Rotation
from .rows import Sample
from .spreads import TAMED, Spreads
from .storage import centred

# Non-zeros in one thread's share of a pass, at least.
_SHARE_VALUES = 1 << 18
# Each share sums a whole gradient, so it takes many for each column, as far as that leaves a share for each core.
_LEAST_PER_COLUMN, _ENOUGH_PER_COLUMN, _NODE_CORES = 3, 30, 16


def sparse_loader(
    sample: Sample, spreads: Spreads, dtype: type[np.floating] = np.float32
) -> Callable[[slice], sparse.csr_array]:
    """Gives blocks of the sample as `standardised` would, but sparse."""
    factor = spreads.factor

    def load(rows: slice) -> sparse.csr_array:
        block = centred(sample.block(rows), spreads.centre)
        indptr = block.indptr + np.arange(len(block.indptr), dtype=block.indptr.dtype)
        data, indices = np.empty(indptr[-1], dtype), np.empty(indptr[-1], indptr.dtype)
        standardise_sparse_rows(block.data, block.indices, block.indptr, factor, TAMED, data, indices)
        return sparse.csr_array((data, indices, indptr), (block.shape[0], len(factor) + 1))

    return load


class SparseRows(Operator):
    """A sample's standardised rows, as float32 CSR."""

    def __init__(self, sample: Sample, spreads: Spreads, rotation: Rotation | np.ndarray) -> None:
        X, team, load = sample.source.X, sample.team, sparse_loader(sample, spreads)
        super().__init__(shape := (len(sample), X.shape[1] + 1), rotation)
        self._team = team
        row_cost = X.nnz / max(X.shape[0], 1) + 8
        per_column = np.clip(shape[0] * row_cost / _NODE_CORES / shape[1], _LEAST_PER_COLUMN, _ENOUGH_PER_COLUMN)
        self._share = TILE_ROWS * math.ceil(max(_SHARE_VALUES, per_column * shape[1]) / (TILE_ROWS * row_cost))
        self._shares = team.map(load, self.n_rows, self._share)

    def _blocks[T](self, work: Callable[[sparse.csr_array, slice], T]) -> tuple[Callable[[slice], T], int, int]:
        return lambda rows: work(self._shares[rows.start // self._share], rows), self.n_rows, self._share

    def _total(self, work: Callable[[sparse.csr_array, slice], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        sums = self._team.sum(*self._blocks(work))
        return self.rotated(sums[:, : shape[1]] if len(shape) > 1 else sums[:, 0])

    def scores(self, plane: np.ndarray) -> np.ndarray:
        coef = _simd_padded(self.stored(plane))
        scores = np.concatenate(self._team.map(*self._blocks(lambda X, _: _scores(X, np.ones(X.shape[0], bool), coef))))
        return scores[:, : plane.shape[1]] if plane.ndim > 1 else scores[:, 0]

    def gradient(self, residuals: np.ndarray) -> np.ndarray:
        return self._total(lambda X, rows: _transposed(X, np.ones(X.shape[0], bool), residuals[rows]), residuals.shape)

    def loss(self, loss: Loss, plane: np.ndarray, target: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        coef, values = _simd_padded(self.stored(plane)), {}

        def work(X: sparse.csr_array, rows: slice) -> np.ndarray:
            is_heeded = weight.ravel()[rows] != 0
            scores = _scores(X, is_heeded, coef)[:, : len(loss.powers)]
            values[rows.start], slopes = loss.slopes(scores, target.ravel()[rows], weight.ravel()[rows])
            return _transposed(X, is_heeded, slopes)

        gradient = self._total(work, plane.shape)
        return self._team.total(math.fsum(values.values())), gradient


def _simd_padded(values: np.ndarray) -> np.ndarray:
    """As a float32 matrix with the columns that the kernels need."""
    n_scores = math.prod(values.shape[1:])
    out = np.zeros((len(values), 1 if n_scores == 1 else -(-n_scores // SIDE) * SIDE), np.float32)
    out[:, :n_scores] = values.reshape(-1, n_scores)
    return out


def _scores(X: sparse.csr_array, is_heeded: np.ndarray, coef: np.ndarray) -> np.ndarray:
    out = np.empty((X.shape[0], coef.shape[1]), np.float32)
    score_rows(X.data, X.indices, X.indptr, is_heeded, coef, out)
    return out


def _transposed(X: sparse.csr_array, is_heeded: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    slopes = _simd_padded(residuals)
    out = np.zeros((X.shape[1], slopes.shape[1]), np.float32)
    add_rows(X.data, X.indices, X.indptr, is_heeded, slopes, out)
    return out
