"""Coordinates for rows of few columns: uncorrelated, and of unit variance."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..limits import MAX_MATRIX_SIDE, check_limit
from ..runtime.team import block_rows
from .axes import FLOAT32_VARIANCE, Axes, own_axes, principal_axes
from .bfloat16 import BFloat16Tiles
from .coordinates import Coordinates
from .operator import TILE_ROWS, Operator
from .rows import Rows, Sample
from .sparse import SparseRows
from .spreads import TAMED, Spreads, bulk_spreads, standardised
from .tiles import Tiles, room_beside

# Sparse rows are float32 before their rotation, which blurs a direction of this variance by a few thousandths.
_SPARSE_VARIANCE = 1e-9


@dataclass(frozen=True)
class Whitening(Coordinates):
    """Exactly white coordinates, from a square rotation. Its operator shrinks each row that has a wild value."""

    spreads: Spreads
    deviations: np.ndarray
    # (size, n_features + 1): from `standardised` rows to positive multiples of (z, 1).
    rotation: np.ndarray
    variances: np.ndarray
    finest: float
    mean: np.ndarray
    is_white = True

    @property
    def dtype(self) -> type[np.floating]:
        """What resolves the finest direction."""
        return np.float32 if self.finest > FLOAT32_VARIANCE else np.float64

    def mapped(self, matrix: np.ndarray) -> Whitening:
        """This map followed by (z, 1) -> matrix @ (z, 1), under a ridge that treats the new coordinates alike."""
        rotation = matrix @ self.rotation
        shift = np.linalg.lstsq(rotation[:-1, :-1], -rotation[:-1, -1])[0]
        return dataclasses.replace(self, rotation=rotation, variances=np.ones(self.rank), mean=self.spreads.row(shift))

    def with_even_ridge(self) -> Whitening:
        """The same map, under a ridge that treats fine directions like any other."""
        return dataclasses.replace(self, variances=np.ones(self.rank))

    def in_units(self, units: np.ndarray, rows: Rows) -> Whitening:
        coef = self.rotation[:-1, :-1] / units
        penalties, eigenvectors = np.linalg.eigh(coef @ coef.T)
        variances = 1 / np.maximum(penalties, 1e-12 * penalties[-1])
        rotation = np.vstack([eigenvectors.T @ self.rotation[:-1], self.rotation[-1:]])
        return dataclasses.replace(self, rotation=rotation, variances=variances)

    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        standard = (plane.T @ self.rotation).T / self.rotation[-1, -1]
        coef = (standard[:-1].T * self.spreads.factor).T
        return coef, standard[-1] - self.spreads.centre @ coef

    def operator(self, sample: Sample, as_bfloat16: bool = False) -> Operator:
        X = sample.source.X
        if sparse.issparse(X) and self.finest > _SPARSE_VARIANCE:
            return SparseRows(sample, self.spreads, self.rotation)
        return self.tiles(sample, as_bfloat16)

    def tiles(self, sample: Sample, as_bfloat16: bool = False) -> Tiles:
        """`operator`, as dense rows."""
        X, team, (centre, _), factor = sample.source.X, sample.team, self.spreads, self.spreads.factor
        shape, room = (len(sample), len(centre) + 1), room_beside(X)

        def load(rows: slice) -> np.ndarray:
            return standardised(X, centre, factor, self.dtype, sample.index[rows], TAMED)

        if self.dtype is np.float32:
            return (BFloat16Tiles if as_bfloat16 else Tiles)(load, shape, team, self.rotation, room)
        # Fine directions would be lost in float32 before the rotation.
        return Tiles(lambda rows: load(rows) @ self.rotation.T, (len(sample), self.size), team, room=room)

    def squared_lengths(self, sample: Sample, operator: Operator) -> np.ndarray:
        X, matrix = sample.source.X, self.rotation[:-1].T.astype(self.dtype)
        is_scaling = np.count_nonzero(matrix[:-1]) == self.rank == X.shape[1]  # the columns were their own axes
        scale, shift = matrix[:-1].sum(axis=1), matrix[-1] @ (matrix[:-1] != 0).T

        def work(rows: slice) -> np.ndarray:
            block = standardised(X, self.spreads.centre, self.spreads.factor, self.dtype, sample.index[rows], TAMED)
            points = block[:, :-1] * scale + block[:, -1:] * shift if is_scaling else block @ matrix
            return np.einsum("ij,ij->i", points, points)

        return np.concatenate(sample.team.map(work, len(sample), block_rows(X.shape[1], TILE_ROWS)))

    def reusing(self, operator: Operator, sample: Sample) -> Operator:
        return operator.with_rotation(self.rotation) if self.dtype is np.float32 else self.operator(sample)


def fit_whitening(rows: Rows, spreads: Spreads | None = None, count: float | None = None) -> Whitening:
    """Whiten by the principal axes of the weighted correlation matrix of all rows.

    `spreads` says which values are wild; by default, those far from the bulk of their column. With `count`, about
    that many rows are used, and the result is only as white as descents need.
    """
    what = "X has {} rows and at least as many columns, or the reverse"
    check_limit(what, min(rows.X.shape[1], rows.count), MAX_MATRIX_SIDE, "Use fewer columns.")
    with rows.team.stage("whitening"):
        spreads = spreads or bulk_spreads(rows)
        axes = None if count is None else own_axes(rows, spreads)
        return _whitening(spreads, axes or principal_axes(rows.sample(count or np.inf), spreads))


def _whitening(spreads: Spreads, axes: Axes) -> Whitening:
    centre = spreads.centre
    if len(axes.variances) == 0:  # every column is constant: one coordinate that is always zero spares a special case
        return Whitening(spreads, axes.scale, np.outer([0, 1], np.append(0 * centre, 1)), np.ones(1), 1.0, centre)
    variances = axes.variances[::-1].copy()
    rotation = np.zeros((len(variances) + 1, len(centre) + 1))
    rotation[:-1] = axes.projection()[::-1] / np.sqrt(variances)[:, None]
    rotation[-1, -1] = 1 / np.sqrt(axes.mass)
    return Whitening(spreads, axes.scale, rotation, variances, float(variances.min()), spreads.row(axes.mean))
