"""What dense and CSR matrices do differently, a block of rows at a time."""

import mmap
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.team import block_rows

# An ndarray, or a canonical `scipy.sparse.csr_array`, for which SciPy has no types.
Matrix = Any


def dense(block: Matrix) -> np.ndarray:
    """A block of rows as an ndarray."""
    return block.toarray() if sparse.issparse(block) else block


def is_mapped(X: Matrix) -> bool:
    """Whether X is a view of a file, which may be larger than memory."""
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)


def rows_per_block(X: Matrix) -> int:
    """Rows in a cache-sized block of X as it is stored."""
    return block_rows(1 + X.size // max(X.shape[0], 1))


def take_rows(X: Matrix, index: np.ndarray) -> Matrix:
    """X[index], as a view where the rows are adjacent."""
    if len(index) and index[-1] - index[0] == len(index) - 1 and (np.diff(index) == 1).all():
        return X[index[0] : index[-1] + 1]
    if sparse.issparse(X) or not X.flags.forc:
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
