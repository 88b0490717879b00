"""Coordinates for wide or sparse rows, with no square matrix: a scale for each column, and a few principal axes."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np
import scipy.sparse.linalg
from scipy import sparse

from ..runtime.team import block_rows
from .coordinates import Coordinates
from .operator import Operator
from .rows import Rows, Sample
from .sparse import SparseRows
from .spreads import Spreads, bulk_spreads, standardised
from .tiles import Tiles

_MAX_AXES = 32
# Rotating a plane by the axes should cost no more than this share of a pass over the rows.
_AXES_COST = 0.1
_POWER_STEPS = 2
# Axes and variances only steer a descent, so this many rows are enough.
_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Scaling(Coordinates):
    """With u the centred `columns` in the ridge's units, z is u along each axis, and then the rest of u.

    Each entry of z is divided by its standard deviation. There are more entries than columns, but a ridge then has
    the same optimum on z as on u.
    """

    columns: np.ndarray
    spreads: Spreads
    # The mean of a stored row, what it is multiplied by to give u, and the axes as columns.
    shift: np.ndarray
    units: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    mean: np.ndarray
    is_white = False

    def _stored(self, plane: np.ndarray) -> np.ndarray:
        """Coefficients of the stored rows ((x - centre) * factor, 1)."""
        scaled = (plane[:-1].T * self._per_deviation).T
        along, rest = np.split(scaled, [self.axes.shape[1]])
        rest += self.axes @ (along - self.axes.T @ rest)
        coef = (rest.T * self.units).T
        return np.concatenate([coef, plane[-1:] - self.shift @ coef])

    def _rotated(self, sums: np.ndarray) -> np.ndarray:
        """The adjoint of `_stored`."""
        rest = ((sums[:-1] - np.multiply.outer(self.shift, sums[-1])).T * self.units).T
        along = self.axes.T @ rest
        rest -= self.axes @ along
        out = np.concatenate([along, rest, sums[-1:]])
        out[:-1].T[...] *= self._per_deviation
        return out

    @functools.cached_property
    def _per_deviation(self) -> np.ndarray:
        return self.variances**-0.5

    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stored, coef = self._stored(plane), np.zeros((len(self.mean), *plane.shape[1:]))
        coef[self.columns] = (stored[:-1].T * self.spreads.factor).T
        return coef, stored[-1] - self.spreads.centre @ coef[self.columns]

    def operator(self, sample: Sample) -> Operator:
        X, (centre, _), factor = sample.source.X, self.spreads, self.spreads.factor
        shape = len(sample), len(self.columns) + 1
        rotation = scipy.sparse.linalg.LinearOperator(
            (self.size, shape[1]), self._rotated, self._stored, self._rotated, np.float64, self._stored
        )
        if not sparse.issparse(X):
            return Tiles(
                lambda rows: standardised(sample.block(rows), centre, factor, np.float32).T,
                shape,
                sample.team,
                rotation,
            )

        def load(rows: slice) -> sparse.csr_array:
            block = sample.block(rows)[:, self.columns]
            return sparse.csr_array(
                ((block.data * factor[block.indices]).astype(np.float32), block.indices, block.indptr), block.shape
            )

        return SparseRows(load, shape, X.nnz / max(X.shape[0], 1), sample.team, rotation)


def fit_scaling(rows: Rows, common: bool) -> Scaling:
    """The ridge sees columns of unit variance, or with `common`, columns in one unit whose variances average 1."""
    team = rows.team
    with team.stage("whitening"):
        columns, spreads, shift, deviation = _sparse_moments(rows) if sparse.issparse(rows.X) else _dense_moments(rows)
        varies = deviation > 0
        units = np.divide(1, deviation, out=np.zeros(len(columns)), where=varies)
        if common:
            spread = np.where(varies, spreads.spread, 0.0) / spreads.spread[varies].max()
            units = spread / np.sqrt(np.mean((spread * deviation)[varies] ** 2))
        variances, mean = np.where(varies, (units * deviation) ** 2, 1.0), np.zeros(rows.X.shape[1])
        mean[columns] = spreads.centre + shift * np.where(varies, spreads.spread, 0.0)
        plain = Scaling(columns, spreads, shift, units, np.empty((len(columns), 0)), variances, mean)
        return team.share(_with_axes(plain, rows))


def _dense_moments(rows: Rows) -> tuple[np.ndarray, Spreads, np.ndarray, np.ndarray]:
    """Every column, its spread, and its mean and standard deviation once `standardised`."""
    spreads, sample = bulk_spreads(rows), rows.sample()

    def work(some: slice) -> np.ndarray:
        standard = standardised(sample.block(some), spreads.centre, spreads.factor, np.float32)
        weight = sample.weight[some]
        return np.array([weight * standard[:, -1] @ standard, weight @ np.square(standard)], np.float64)

    first, second = rows.team.sum(work, len(sample), block_rows(rows.X.shape[1], 32)) / rows.class_weights.sum()
    shift = first[:-1] / first[-1]
    return np.arange(len(shift)), spreads, shift, np.sqrt(np.maximum(second[:-1] - first[-1] * shift**2, 0))


def _sparse_moments(rows: Rows) -> tuple[np.ndarray, Spreads, np.ndarray, np.ndarray]:
    """The same for the columns that vary. They are not centred, and their spread is their largest value."""
    X, team = rows.X, rows.team
    weight = np.repeat(rows.weight if len(rows.weight) else np.ones(X.shape[0]), np.diff(X.indptr))
    largest = np.zeros(X.shape[1])
    np.maximum.at(largest, X.indices, np.abs(X.data, dtype=np.float64))
    largest = np.max(team.gather(largest), axis=0)
    values = X.data / np.maximum(largest, 1e-300)[X.indices]
    first, second = (
        team.total(np.bincount(X.indices, weight * values**k, X.shape[1])) / rows.class_weights.sum() for k in (1, 2)
    )
    columns = np.flatnonzero(second - first**2 > 1e-12 * second)
    return (
        columns,
        Spreads(np.zeros(len(columns)), largest[columns]),
        first[columns],
        np.sqrt((second - first**2)[columns]),
    )


def _with_axes(plain: Scaling, rows: Rows) -> Scaling:
    """The top principal axes, by a few steps of block power iteration."""
    n_values = rows.team.total(rows.X.size)
    n_axes = int(min(_MAX_AXES, _AXES_COST * n_values / plain.rank, rows.count / 4, plain.rank / 4))
    if n_axes == 0:
        return plain
    sample = rows.sample(_SAMPLE_ROWS)
    operator, share = plain.operator(sample), sample.weight[:, None] / rows.class_weights.sum()
    deviations = np.sqrt(plain.variances)[:, None]
    image = np.random.default_rng(0).standard_normal((plain.rank, n_axes))
    for _ in range(_POWER_STEPS + 1):
        axes = np.linalg.qr(image)[0]
        scores = operator.scores(np.vstack([deviations * axes, np.zeros(n_axes)]))
        image = deviations * operator.gradient(share * scores)[:-1]
    along, turn = np.linalg.eigh(axes.T @ image)
    axes, image = axes @ turn, image @ turn
    # The variance of u less its part along the axes, of which a column keeps at least a little.
    rest = plain.variances - 2 * np.einsum("ij,ij->i", axes, image) + axes**2 @ along
    variances = np.append(np.maximum(along, 1e-3), np.maximum(rest, 0.03 * plain.variances))
    return dataclasses.replace(plain, axes=axes, variances=variances)
