"""A small sample of rows, which shows each column's spread and shape."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .storage import Matrix, dense

# A column with fewer rows than this off its median shows no spread or shape.
LEAST_UNUSUAL = 10


class Pilot(NamedTuple):
    """The rows `X`, and some `columns` as the rows of an array: in the order of X, and sorted.

    They are all the columns of a dense X, and those of a sparse one that are not nearly all zero.
    """

    X: Matrix
    columns: np.ndarray
    values: np.ndarray
    ordered: np.ndarray

    @classmethod
    def of(cls, X: Matrix) -> Pilot:
        columns, block = np.arange(X.shape[1]), X
        if sparse.issparse(X):
            columns = np.flatnonzero(np.bincount(X.indices) >= min(LEAST_UNUSUAL, X.shape[0] / 2))
            block = X[:, columns]
        values = np.array(dense(block).T, np.float64, order="C")
        return cls(X, columns, values, np.sort(values, axis=1))
