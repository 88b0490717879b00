"""The orthonormal Hermite basis: its column order, its features and its derivatives."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from ..checks import as_matrix, check_integer, refuse_nonfinite
from ..kernels.hermite import VECTOR_BYTES, fill_hermite
from ..limits import MAX_DEGREE, MAX_HERMITE_FEATURES, check_limit, check_memory
from ..runtime.team import Team, block_rows


def basis_size(n_features: int, degree: int) -> int:
    """C(n_features + degree, degree), the number of features up to `degree`."""
    return math.comb(n_features + degree, degree) if degree >= 0 else 0


def check_basis(n_features: int, degree: int) -> int:
    """The basis size, once `degree` is known to be valid and within the limits."""
    check_integer(degree, "degree", 0)
    check_limit("The degree is {}", degree, MAX_DEGREE, "Lower the degree.")
    size = basis_size(n_features, degree)
    what = f"Degree {degree} in {n_features} dimensions has {{}} Hermite features"
    check_limit(what, size, MAX_HERMITE_FEATURES, "Lower the degree or use fewer columns.")
    return size


class HermiteBasis:
    """Column j is H_power[j](x[variable[j]]) times column parent[j], which uses later variables only.

    Columns rise in degree; within a degree, multi-indices fall in lexicographic order.
    """

    def __init__(self, n_features: int, degree: int) -> None:
        self.n_features, self.degree = n_features, degree
        self.size = basis_size(n_features, degree)
        # Columns ends[k - 1] to ends[k] have degree k.
        self.ends = [basis_size(n_features, k) for k in range(degree + 1)]
        self.parent = np.zeros(self.size, np.int32)
        self.variable = np.full(self.size, n_features, np.int32)
        self.power = np.zeros(self.size, np.int32)
        # The column of degree k with this variable, power and parent is _offset[k, variable, power] + parent.
        self._offset = np.zeros((degree + 1, n_features + 1, degree + 2), np.int64)
        start = 1
        for k in range(1, degree + 1):
            for v in range(n_features):
                for p in range(k, 0, -1):
                    later = n_features - v - 1
                    count = basis_size(later, k - p) - basis_size(later, k - p - 1)
                    run, first_parent = slice(start, start + count), self.ends[k - p] - count
                    self.parent[run] = np.arange(first_parent, first_parent + count)
                    self.variable[run], self.power[run] = v, p
                    self._offset[k, v, p] = start - first_parent
                    start += count
        self._steps: dict[int, np.ndarray] = {}

    def _steps_for(self, itemsize: int) -> np.ndarray:
        """The kernel's steps: the first column of each run, and then one for each further vector."""
        if itemsize not in self._steps:
            columns = np.arange(1, self.size)
            continues = (np.diff(self.variable) == 0) & (np.diff(self.power) == 0) & (np.diff(self.parent) == 1)
            in_run = columns - np.maximum.accumulate(np.where(continues, 0, columns))
            targets = columns[in_run % (VECTOR_BYTES // itemsize) == 0]
            steps = targets, self.parent[targets], self.variable[targets], self.power[targets]
            self._steps[itemsize] = np.column_stack(steps).astype(np.uint32)
        return self._steps[itemsize]

    def features(self, X: np.ndarray, out: np.ndarray | None = None, first_row: int = 0) -> np.ndarray:
        """The features of one block of rows, in the precision of `out` (by default float64)."""
        if out is None:
            out = np.empty((len(X), self.size))
        rows = np.ascontiguousarray(X, out.dtype).reshape(-1)
        rows.flags.writeable = False  # one compiled signature for writable and read-only input
        if not fill_hermite(rows, self.n_features, self.degree, self.size, self._steps_for(out.itemsize), out):
            refuse_nonfinite(X, "X", first_row)
        return out

    def exponents(self, degree: int) -> np.ndarray:
        """The multi-index of each column up to `degree`."""
        exponents = np.zeros((basis_size(self.n_features, degree), self.n_features), np.int32)
        for k in range(1, degree + 1):
            columns = np.arange(self.ends[k - 1], self.ends[k])
            exponents[columns] = exponents[self.parent[columns]]
            exponents[columns, self.variable[columns]] = self.power[columns]
        return exponents

    @functools.cached_property
    def raised(self) -> np.ndarray:
        """raised[b, i] is the column of multi-index b + e_i, for each column b below the top degree."""
        variables = np.arange(self.n_features)
        raised = np.empty((basis_size(self.n_features, self.degree - 1), self.n_features), np.int64)
        for k in range(self.degree):
            b = np.arange(self.ends[k - 1] if k else 0, self.ends[k])
            v, p, parent = self.variable[b, None], self.power[b, None], self.parent[b]
            offset = self._offset[k + 1]
            raised[b] = np.select(
                [variables < v, variables == v],
                [offset[variables, 1] + b[:, None], offset[v, p + 1] + parent[:, None]],
                offset[v, p] + raised[parent] if k else 0,
            )
        return raised


@functools.lru_cache(maxsize=8)
def hermite_basis(n_features: int, degree: int) -> HermiteBasis:
    """The shared tables of a basis."""
    return HermiteBasis(n_features, degree)


def hermite_indices(n_features: int, degree: int) -> np.ndarray:
    """The multi-index of each column of `hermite_features`.

    Returns an int32 array of shape (C(n_features + degree, degree), n_features).

    >>> hermite_indices(2, 2).tolist()
    [[0, 0], [1, 0], [0, 1], [2, 0], [1, 1], [0, 2]]
    """
    check_integer(n_features, "n_features", 1)
    check_memory("The table of indices", 4 * check_basis(n_features, degree) * n_features, "Lower the degree.")
    return hermite_basis(n_features, degree).exponents(degree)


def hermite_features(
    X: ArrayLike, degree: int, *, out: np.ndarray | None = None, n_jobs: int | None = None
) -> np.ndarray:
    """H_a(x) = prod_i He_{a_i}(x_i) / sqrt(a_i!) for each row x and each multi-index |a| <= degree.

    The features are orthonormal under N(0, I), and ordered as `hermite_indices`. X has shape (n, d);
    the result has shape (n, C(d + degree, degree)), and is the only large allocation. It is float32
    for float32 input, else float64. `out`, if given, must have that shape and type.

    >>> hermite_features([[2.0]], 2).round(3).tolist()
    [[1.0, 2.0, 2.121]]
    """
    X = as_matrix(X, least_rows=0)
    shape = len(X), check_basis(X.shape[1], degree)
    dtype = np.dtype(np.float32 if X.dtype == np.float32 else np.float64)
    if out is None:
        n_bytes = dtype.itemsize * shape[0] * shape[1]
        check_memory("The feature matrix", n_bytes, "Lower the degree or pass fewer rows at a time.")
        out = np.empty(shape, dtype)
    elif not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
        raise ValueError(f"out must be a {dtype} array of shape {shape}")
    elif not out.flags.writeable or np.may_share_memory(out, X):
        raise ValueError("out must be writable and must not overlap X")
    basis, features = hermite_basis(X.shape[1], degree), np.asarray(out)
    with Team(n_jobs) as team:
        # Blocks of 4 MB, so that two threads seldom wait on the same fresh huge page.
        block = 32 // dtype.itemsize * block_rows(shape[1])
        team.map(lambda rows: basis.features(X[rows], features[rows], rows.start), len(X), block)
    return out
