"""The affine map from the user's columns to uncorrelated coordinates of unit variance."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ..limits import MAX_MATRIX_SIDE, check_limit
from ..runtime.team import block_rows
from .axes import FLOAT32_VARIANCE, Axes, principal_axes
from .rows import Rows, Sample
from .spreads import Spreads, bulk_spreads, standardised
from .tiles import Tiles

# Up to this many values, whitened rows are kept between passes (256 MB).
KEPT_VALUES = 1 << 26
# Beyond this many coordinates, rotating a row costs more than transposing it.
_LAZY_RANK = 40


@dataclass(frozen=True)
class Whitening:
    """Maps a row x to (z, 1) times a positive number, with z white.

    A plane is a vector (w, b) in these coordinates. The positive number is close to 1 except on rows
    with a wild value, which it shrinks.
    """

    centre: np.ndarray
    factor: np.ndarray
    # (rank + 1, n_features + 1): from `standardise`'s output to whitened coordinates.
    rotation: np.ndarray
    # The variance that each coordinate had among columns scaled to unit variance.
    variances: np.ndarray
    dtype: type[np.floating]
    # The row that maps to z = 0.
    mean: np.ndarray

    @property
    def rank(self) -> int:
        """The number of whitened coordinates."""
        return len(self.variances)

    def mapped(self, matrix: np.ndarray) -> "Whitening":
        """This map followed by (z, 1) -> matrix @ (z, 1)."""
        return dataclasses.replace(self, rotation=matrix @ self.rotation, variances=np.ones(len(matrix) - 1))

    def onto(self, basis: np.ndarray) -> "Whitening":
        """This map followed by projection onto orthonormal columns."""
        matrix = np.zeros((basis.shape[1] + 1, self.rank + 1))
        matrix[:-1, :-1], matrix[-1, -1] = basis.T, 1.0
        return self.mapped(matrix)

    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A plane's coefficients and intercept in the user's units."""
        standard = plane @ self.rotation
        coef = standard[:-1] * self.factor
        return coef, standard[-1] - coef @ self.centre

    def tiles(self, sample: Sample) -> Tiles:
        """The sample's whitened rows, for gradient passes."""
        rotation, n_features = self.rotation.astype(self.dtype), len(self.centre)
        lazily = self.dtype is np.float32 and self.rank > max(_LAZY_RANK, n_features // 2)

        def load(rows: slice) -> np.ndarray:
            standard = standardised(sample.block(rows), self.centre, self.factor, self.dtype).T
            return standard if lazily else rotation @ standard

        shape = len(sample), 1 + (n_features if lazily else self.rank)
        return Tiles(load, shape, sample.team, shape[0] * shape[1] <= KEPT_VALUES, self.rotation if lazily else None)

    def points(self, X: np.ndarray, reach: float) -> np.ndarray:
        """z for a block of rows, with each coordinate cut off at `reach`."""
        rows = standardised(X, self.centre, self.factor, self.dtype) @ self.rotation.astype(self.dtype).T
        return np.clip(rows[:, :-1] / np.maximum(rows[:, -1:], 1e-30), -reach, reach)

    def gather(self, sample: Sample, reach: float) -> tuple[np.ndarray, ...]:
        """`points`, y and weight of the sample's rows on every rank."""
        team, block = sample.team, block_rows(len(self.centre))
        points = np.concatenate(team.map(lambda rows: self.points(sample.block(rows), reach), len(sample), block))
        return team.concatenate(*(array.astype(np.float64) for array in (points, sample.y, sample.weight)))


def fit_whitening(rows: Rows, spreads: Spreads | None = None) -> Whitening:
    """Whiten by the principal axes of the weighted correlation matrix of all rows.

    `spreads` says which values are wild; by default, those far from the bulk of their column.
    """
    what = "X has {} rows and at least as many columns, or the reverse"
    check_limit(what, min(rows.X.shape[1], rows.count), MAX_MATRIX_SIDE, "Use fewer columns.")
    with rows.team.stage("whitening"):
        spreads = spreads or bulk_spreads(rows)
        return _whitening(spreads, principal_axes(rows, spreads))


def _whitening(spreads: Spreads, axes: Axes) -> Whitening:
    centre, factor = spreads.centre, spreads.factor
    if len(axes.variances) == 0:  # every column is constant: one coordinate that is always zero spares a special case
        return Whitening(centre, factor, np.outer([0, 1], np.append(0 * centre, 1)), np.ones(1), np.float32, centre)
    variances, varying = axes.variances[::-1].copy(), axes.scale > 0
    rotation = np.zeros((len(variances) + 1, len(centre) + 1))
    rotation[:-1, np.flatnonzero(varying)] = (axes.directions[:, ::-1] / np.sqrt(variances)).T / axes.scale[varying]
    rotation[:-1, -1] = -rotation[:-1, :-1] @ axes.mean
    rotation[-1, -1] = 1 / np.sqrt(axes.mass)
    dtype = np.float32 if variances.min() > FLOAT32_VARIANCE else np.float64
    mean = centre + np.divide(axes.mean, factor, out=np.zeros(len(centre)), where=factor > 0)
    return Whitening(centre, factor, rotation, variances, dtype, mean)
