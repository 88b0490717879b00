"""NumPy's .npy and .npz files, and SciPy's sparse .npz."""

import tokenize
import zipfile
import zlib

import numpy as np
from scipy import sparse

from ..checks import as_matrix
from ..data.storage import Matrix
from .data import Data

# NumPy parses an array's header as Python, and lets the parser's errors through.
_DAMAGED = (ValueError, EOFError, SyntaxError, TypeError, OverflowError, tokenize.TokenError)


def map_array(path: str) -> np.ndarray:
    """A memory-mapped .npy file."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except _DAMAGED as error:
        raise ValueError(f"Cannot read {path} as a .npy array of numbers or text: {error}") from None


def _as_column(vector: np.ndarray, name: str, n_rows: int) -> np.ndarray:
    if vector.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"{name} has shape {vector.shape}, but the data has {n_rows} rows")
    return vector.reshape(n_rows)


def map_vector(path: str, n_rows: int) -> np.ndarray:
    """A memory-mapped .npy file with one value for each row."""
    return _as_column(map_array(path), path, n_rows)


def read_npy(path: str) -> Data:
    """X, memory-mapped."""
    X = as_matrix(map_array(path), path)
    return Data(X, None, range(len(X)))


def _load_sparse(path: str) -> Matrix:
    X = sparse.load_npz(path)
    if hasattr(X, "check_format"):
        X.check_format(full_check=True)  # SciPy's own loops trust the indices
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"its matrix has shape {X.shape}")
    return sparse.csr_array(X)


def read_npz(path: str) -> Data:
    """A matrix from `scipy.sparse.save_npz`, or the array named X; and the array named y, if there is one."""
    try:
        with open(path, "rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            if "X" not in archive and "format" not in archive:
                raise ValueError(f"it holds {', '.join(archive) or 'nothing'}, but no sparse matrix and no array X")
            X = as_matrix(archive["X"]) if "X" in archive else _load_sparse(path)
            y = _as_column(archive["y"], "y", X.shape[0]) if "y" in archive else None
    except (*_DAMAGED, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"Cannot read {path} as a .npz archive: {error}") from None
    return Data(X, y, range(X.shape[0]), f"{path}: array 'y'")
