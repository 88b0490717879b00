"""The affine map from the user's columns to uncorrelated coordinates of unit variance."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ..kernels.rows import standardise
from ..limits import MAX_MATRIX_SIDE, check_limit
from ..runtime.team import block_rows
from .factors import gram
from .rows import Rows, Sample
from .tiles import Tiles

# Medians and spreads need not be precise: they only decide which values are wild.
_PILOT_ROWS = 1000
# A value this many spreads from the median is wild. A Gaussian never gets there.
_FENCE = 12.0
# Float32 resolves directions down to this variance, relative to the columns'; below it, float64 is used.
_FLOAT32_VARIANCE = 2e-4
# Directions below this share of the largest variance are rounding error, and are dropped.
_NULL_VARIANCE = 1e-13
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


def standardised(X: np.ndarray, centre: np.ndarray, factor: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
    """Rows ((x - centre) * factor, 1), each shrunk as a whole if it holds a wild value."""
    out = np.empty((len(X), len(centre) + 1), dtype)
    block = np.ascontiguousarray(X, np.float32 if X.dtype == np.float32 else np.float64).view()
    block.flags.writeable = False  # one compiled signature for writable and read-only input
    standardise(block, centre, factor, _FENCE, out)
    return out


def centre_and_spread(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and the upper quartile of its non-zero distances from it."""
    team = rows.team
    (pilot,) = team.concatenate(np.array(rows.sample(_PILOT_ROWS).block(slice(None)), np.float64))
    columns = np.ascontiguousarray(pilot.T)
    columns.sort(axis=1)
    centre = columns[:, len(pilot) // 2].copy()
    distances = np.abs(columns - centre[:, None])
    distances.sort(axis=1)
    n_zero = (distances == 0).sum(axis=1)
    quartile = np.minimum(n_zero + (len(pilot) - 1 - n_zero) * 3 // 4, len(pilot) - 1)
    spread = distances[np.arange(len(centre)), quartile]
    flat = np.flatnonzero(spread == 0)
    if len(flat):  # a sparse column may vary only in rows that the pilot missed

        def farthest(block: slice) -> np.ndarray:
            return np.abs(rows.X[block, flat] - centre[flat]).max(axis=0, initial=0.0)

        spread[flat] = np.max(
            team.gather(np.max(team.map(farthest, len(rows.X), block_rows(len(flat))), axis=0)), axis=0
        )
    # Differences in the last bits are rounding, not data.
    spread[spread <= 4 * np.finfo(np.float64).eps * np.abs(centre)] = np.inf
    return centre, np.maximum(spread, 1e-300)


def fit_whitening(rows: Rows) -> Whitening:
    """Whiten by the principal axes of the weighted correlation matrix of all rows."""
    with rows.team.stage("whitening"):
        return _whiten(rows)


def _whiten(rows: Rows) -> Whitening:
    team, n_features = rows.team, rows.X.shape[1]
    what = "X has {} rows and at least as many columns, or the reverse"
    check_limit(what, min(n_features, rows.count), MAX_MATRIX_SIDE, "Use fewer columns.")
    centre, spread = centre_and_spread(rows)
    factor = 1 / spread
    total = rows.class_weights.sum()
    wide = rows.count <= n_features

    for dtype in (np.float64,) if wide else (np.float32, np.float64):

        def load(block: slice, dtype: type[np.floating] = dtype) -> np.ndarray:
            standard = standardised(rows.X[block], centre, factor, dtype)
            if len(rows.weight):
                standard *= np.sqrt(rows.weight[block, None]).astype(dtype)
            return standard

        if wide:
            (standard,) = team.concatenate(load(slice(None)))
            mass, mean, scale, variances, axes = team.interruptible(
                len(standard), _axes_of_rows, standard / np.sqrt(total)
            )
        else:
            moments = gram(load, (len(rows.X), n_features + 1), team) / total
            mass, mean, scale, variances, axes = team.interruptible(n_features, _axes_of_moments, moments)
        if team.share(variances.min(initial=1.0) > _FLOAT32_VARIANCE):
            break

    kept = np.flatnonzero(variances > _NULL_VARIANCE * variances.max(initial=0.0))[::-1]
    if len(kept) == 0:  # every column is constant: one coordinate that is always zero spares a special case
        return Whitening(centre, factor, np.outer([0, 1], np.append(0 * centre, 1)), np.ones(1), np.float32, centre)
    rotation = np.zeros((len(kept) + 1, n_features + 1))
    rotation[:-1, np.flatnonzero(scale)] = (axes[:, kept] / np.sqrt(variances[kept])).T / scale[scale > 0]
    rotation[:-1, -1] = -rotation[:-1, :-1] @ mean
    rotation[-1, -1] = 1 / np.sqrt(mass)
    if variances[kept].min() > _FLOAT32_VARIANCE:
        dtype = np.float32
    return team.share(
        Whitening(centre, factor, rotation, variances[kept], dtype, centre + mean * np.where(factor > 0, spread, 0.0))
    )


def _axes_of_moments(moments: np.ndarray) -> tuple[np.ndarray, ...]:
    """Mass, mean, column scales, and the rising eigenvalues and axes of the varying columns' correlations."""
    mass = moments[-1, -1]
    mean = moments[-1, :-1] / mass
    covariance = moments[:-1, :-1] - mass * np.outer(mean, mean)
    scale = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    varying = scale > 0
    correlation = covariance[np.ix_(varying, varying)] / np.outer(scale[varying], scale[varying])
    return mass, mean, scale, *np.linalg.eigh(correlation)


def _axes_of_rows(standard: np.ndarray) -> tuple[np.ndarray, ...]:
    """The same from the rows themselves, when they are fewer than the columns."""
    ones = standard[:, -1]
    mass = ones @ ones
    mean = ones @ standard[:, :-1] / mass
    centred = standard[:, :-1] - np.outer(ones, mean)
    scale = np.linalg.norm(centred, axis=0)
    axes, singular, _ = np.linalg.svd((centred[:, scale > 0] / scale[scale > 0]).T, full_matrices=False)
    return mass, mean, scale, singular[::-1] ** 2, axes[:, ::-1]
