"""What dense and CSR matrices do differently, a block of rows at a time."""

import mmap
from typing import Any

import numpy as np
from scipy import sparse

from ..plan import is_read_sparse
from ..runtime.team import Team, block_rows

# An ndarray, or a canonical `scipy.sparse.csr_array`, for which SciPy has no types.
Matrix = Any
_VALUES_PER_SUM = 8


def dense(block: Matrix) -> np.ndarray:
    """A block of rows as an ndarray."""
    return block.toarray() if sparse.issparse(block) else block


def stacked(blocks: list[Matrix]) -> Matrix:
    """Blocks of rows as one matrix."""
    return (
        blocks[0]
        if len(blocks) == 1
        else sparse.vstack(blocks, "csr")
        if sparse.issparse(blocks[0])
        else np.vstack(blocks)
    )


def compacted(X: Matrix, team: Team) -> Matrix:
    """X as CSR if it is wide and mostly zero, so that its dense and sparse forms are fitted alike."""
    if sparse.issparse(X) or not is_read_sparse(X.shape[1], 0.0):
        return X
    # A glance rules out most tables before all their values are counted.
    for some, leeway in ((X[:: 1 + len(X) // 100], 0.5), (X, 1.0)):
        n_stored, n_values, n_maps = team.total(np.array([np.count_nonzero(some), some.size, is_mapped(X)]))
        if n_maps or not is_read_sparse(X.shape[1], leeway * n_stored / n_values):
            return X
    blocks = team.map(lambda rows: sparse.csr_array(X[rows].astype(np.float64)), len(X), 8 * rows_per_block(X))
    return stacked(blocks)


def used_columns(X: Matrix, density: float | None, team: Team) -> np.ndarray | None:
    """Which columns of a wide sparse X hold a value on some rank, if most hold none, as after hashing."""
    if density is None or not is_read_sparse(X.shape[1], density):
        return None
    is_used = np.zeros(X.shape[1], bool)
    is_used[0] = True  # keeping one column spares a special case
    team.map(lambda some: is_used.put(X.indices[some], True), X.nnz, block_rows(1))
    is_used = team.total(is_used)
    return is_used if 2 * is_used.sum() < len(is_used) else None


def is_mapped(X: Matrix) -> bool:
    """Whether X is a view of a file, which may be larger than memory."""
    while hasattr(X, "base"):
        X = X.base
    return isinstance(X, mmap.mmap)


def centred(block: sparse.csr_array, centre: np.ndarray) -> sparse.csr_array:
    """block - centre. A median is zero unless most of its column is stored, so this at most doubles the values."""
    if not centre.any():
        return block
    return block - sparse.csr_array(np.ones((block.shape[0], 1))) @ sparse.csr_array(centre[None])


def rows_per_block(X: Matrix, summed: bool = False) -> int:
    """Rows in a cache-sized block of X as it is stored. If its columns are `summed`, it outweighs those sums."""
    per_row = 1 + X.size // max(X.shape[0], 1)
    return block_rows(per_row, _VALUES_PER_SUM * X.shape[1] // per_row if summed else 1)


def take_rows(X: Matrix, index: np.ndarray) -> Matrix:
    """X[index], as a view where the rows are adjacent."""
    if len(index) and index[-1] - index[0] == len(index) - 1 and (np.diff(index) == 1).all():
        return X[index[0] : index[-1] + 1]
    if not isinstance(X, np.ndarray) or not X.flags.forc:
        return X[index]
    return X.take(index, axis=0) if X.flags.c_contiguous else X.T.take(index, axis=1).T


def row_keys(X: Matrix) -> np.ndarray:
    """A 64-bit digest of each row's values, however they are stored."""
    is_sparse = sparse.issparse(X)
    columns = (X.indices if is_sparse else np.arange(X.shape[1])).astype(np.uint64)
    # Adding zero turns -0.0 into 0.0.
    bits = np.add(X.data if is_sparse else X, 0.0, dtype=np.float64, order="C").view(np.uint64)
    bits ^= bits >> 32
    multipliers = _mixed(_mixed(columns + 1)) | 1
    if is_sparse:
        return _mixed(np.diff(np.append(np.uint64(0), np.cumsum(bits * multipliers))[X.indptr]))
    return _mixed(bits @ multipliers)


def _mixed(words: np.ndarray) -> np.ndarray:
    words = words * np.uint64(0x9E3779B97F4A7C15)
    return words ^ (words >> 29)
