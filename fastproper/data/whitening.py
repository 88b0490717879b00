"""The affine map from the user's columns to uncorrelated coordinates of unit variance."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..kernels.rows import standardise
from ..limits import MAX_MATRIX_SIDE, check_limit
from ..runtime.team import block_rows
from .moments import gram
from .rows import Rows, Sample
from .spreads import FENCE, Spreads, bulk_spreads, precision
from .tiles import Tiles

# Float32 resolves directions down to this variance, relative to the columns'; below it, float64 is used.
_FLOAT32_VARIANCE = 2e-4
# A float64 Gram matrix resolves this share of the largest variance. Finer directions are measured on a sample.
_GRAM_VARIANCE, _FINE_ROWS = 1e-12, 4000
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
    standardise(block, centre, factor, FENCE, out)
    return out


def fit_whitening(rows: Rows, spreads: Spreads | None = None) -> Whitening:
    """Whiten by the principal axes of the weighted correlation matrix of all rows.

    `spreads` says which values are wild; by default, those far from the bulk of their column.
    """
    what = "X has {} rows and at least as many columns, or the reverse"
    check_limit(what, min(rows.X.shape[1], rows.count), MAX_MATRIX_SIDE, "Use fewer columns.")
    with rows.team.stage("whitening"):
        spreads = spreads or bulk_spreads(rows)
        axes = rows.team.share(_principal_axes(rows, spreads))
        return rows.team.share(_whitening(spreads, _without_rounding(axes, rows, spreads)))


class _Axes(NamedTuple):
    """Of `standardised` rows: the mean square of the last entry, each column's mean and standard deviation, and
    the rising eigenvalues and the axes of the varying columns' correlations."""

    mass: float
    mean: np.ndarray
    scale: np.ndarray
    variances: np.ndarray
    directions: np.ndarray


def _principal_axes(rows: Rows, spreads: Spreads) -> _Axes:
    team, n_features, total = rows.team, rows.X.shape[1], rows.class_weights.sum()

    def load(dtype: type[np.floating], block: slice) -> np.ndarray:
        standard = standardised(rows.X[block], spreads.centre, spreads.factor, dtype)
        if len(rows.weight):
            standard *= np.sqrt(rows.weight[block, None]).astype(dtype)
        return standard

    if rows.count <= n_features:
        (standard,) = team.concatenate(load(np.float64, slice(None)))
        return team.interruptible(len(standard), _axes_of_rows, standard / np.sqrt(total))
    for dtype in (np.float32, np.float64):
        moments = gram(functools.partial(load, dtype), (len(rows.X), n_features + 1), team) / total
        axes = team.interruptible(n_features, _axes_of_moments, moments)
        if team.share(axes.variances.min(initial=1.0) > _FLOAT32_VARIANCE):
            break
    return axes


def _without_rounding(axes: _Axes, rows: Rows, spreads: Spreads) -> _Axes:
    """The axes along which rows differ by more than their rounding, such as the end of a task less its start."""
    fine = axes.variances <= _GRAM_VARIANCE * axes.variances.max(initial=0.0)
    if not fine.any():
        return axes
    sample, varying = rows.sample(_FINE_ROWS), axes.scale > 0
    (X,) = rows.team.concatenate(sample.block(slice(None)))
    standard = standardised(X, spreads.centre, spreads.factor, np.float64)
    scaled = (standard[:, :-1] - np.outer(standard[:, -1], axes.mean))[:, varying] / axes.scale[varying]
    along = scaled @ axes.directions[:, fine]
    # The Gram matrix's own errors leave a trace of the other axes, and of the mean, in these.
    others = np.column_stack([scaled @ axes.directions[:, ~fine] / np.sqrt(axes.variances[~fine]), standard[:, -1]])
    along -= others @ np.linalg.lstsq(others.T @ others, others.T @ along)[0]
    _, singular, turn = np.linalg.svd(along / np.sqrt(len(along)), full_matrices=False)
    directions = axes.directions[:, fine] @ turn[::-1].T
    sizes = np.abs(X * standard[:, -1:]).mean(axis=0) * spreads.factor
    rounding = (precision(X) * sizes)[varying] / axes.scale[varying] + 100 * np.finfo(np.float64).eps
    real = singular[::-1] > 4 * rounding @ np.abs(directions)
    return axes._replace(
        variances=np.append(singular[::-1][real] ** 2, axes.variances[~fine]),
        directions=np.column_stack([directions[:, real], axes.directions[:, ~fine]]),
    )


def _whitening(spreads: Spreads, axes: _Axes) -> Whitening:
    centre, factor = spreads.centre, spreads.factor
    if len(axes.variances) == 0:  # every column is constant: one coordinate that is always zero spares a special case
        return Whitening(centre, factor, np.outer([0, 1], np.append(0 * centre, 1)), np.ones(1), np.float32, centre)
    variances, varying = axes.variances[::-1].copy(), axes.scale > 0
    rotation = np.zeros((len(variances) + 1, len(centre) + 1))
    rotation[:-1, np.flatnonzero(varying)] = (axes.directions[:, ::-1] / np.sqrt(variances)).T / axes.scale[varying]
    rotation[:-1, -1] = -rotation[:-1, :-1] @ axes.mean
    rotation[-1, -1] = 1 / np.sqrt(axes.mass)
    dtype = np.float32 if variances.min() > _FLOAT32_VARIANCE else np.float64
    mean = centre + np.divide(axes.mean, factor, out=np.zeros(len(centre)), where=factor > 0)
    return Whitening(centre, factor, rotation, variances, dtype, mean)


def _axes_of_moments(moments: np.ndarray) -> _Axes:
    mass = moments[-1, -1]
    mean = moments[-1, :-1] / mass
    covariance = moments[:-1, :-1] - mass * np.outer(mean, mean)
    scale = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    varying = scale > 0
    correlation = covariance[np.ix_(varying, varying)] / np.outer(scale[varying], scale[varying])
    return _Axes(mass, mean, scale, *np.linalg.eigh(correlation))


def _axes_of_rows(standard: np.ndarray) -> _Axes:
    """The same from the rows themselves, when they are fewer than the columns."""
    ones = standard[:, -1]
    mass = ones @ ones
    mean = ones @ standard[:, :-1] / mass
    centred = standard[:, :-1] - np.outer(ones, mean)
    scale = np.linalg.norm(centred, axis=0)
    axes, singular, _ = np.linalg.svd((centred[:, scale > 0] / scale[scale > 0]).T, full_matrices=False)
    return _Axes(mass, mean, scale, singular[::-1] ** 2, axes[:, ::-1])
