"""Coordinates for wide or sparse rows, with no square matrix: a scale for each column, and a few principal axes."""

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy import sparse

from ..kernels.rows import scale_rows
from ..kernels.sparse import column_moments
from ..runtime.team import Team, block_rows
from .coordinates import Coordinates
from .halves import HalfTiles
from .operator import Operator, Rotation
from .rows import Rows, Sample
from .sparse import SparseRows
from .spreads import Spreads, bulk_spreads, standardised
from .storage import rows_per_block
from .tiles import Tiles, room_beside

_MAX_AXES = 32
# Rotating a plane by the axes should cost no more than this share of a pass over the rows.
_AXES_COST = 0.1
_POWER_STEPS = 2
# Axes and variances only steer a descent, so this many rows are enough.
_SAMPLE_ROWS = 20_000
# The share of its variance that a column is taken to have apart from the axes, at least.
_LEAST_REST = 0.03
# Columns in a thread's share of a rotation.
_COLUMN_BLOCK = 1 << 15
# Sparse columns are not centred, so float32 cannot resolve a variance below this share of the mean square.
_CONSTANT = 1e-12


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
    finest = _LEAST_REST
    is_white = False

    def _over_columns(self, work: Callable[[slice], np.ndarray], team: Team | None) -> np.ndarray:
        n_columns = len(self.columns)
        return work(slice(0, n_columns)) if team is None else team.reduce(work, n_columns, _COLUMN_BLOCK, np.add)

    def _stored(self, plane: np.ndarray, team: Team | None = None) -> np.ndarray:
        """Coefficients of the stored rows ((x - centre) * factor, 1)."""
        n_axes, out = self.axes.shape[1], np.empty((len(self.columns) + 1, *plane.shape[1:]))
        rest, per_deviation = plane[n_axes:-1], self._per_deviation[n_axes:]

        def along(some: slice) -> np.ndarray:
            return self.axes[some].T @ _scaled(rest[some], per_deviation[some], out[some])

        def offset(some: slice) -> np.ndarray:
            if n_axes:
                out[some] += self.axes[some] @ lacking
            return self.shift[some] @ _scaled(out[some], self.units[some], out[some])

        lacking = _scaled(plane[:n_axes], self._per_deviation[:n_axes]) - self._over_columns(along, team)
        out[-1] = plane[-1] - self._over_columns(offset, team)
        return out

    def _rotated(self, sums: np.ndarray, team: Team) -> np.ndarray:
        """The adjoint of `_stored`."""
        n_axes, out = self.axes.shape[1], np.empty((self.size, *sums.shape[1:]))
        rest, per_deviation, last = out[n_axes:-1], self._per_deviation[n_axes:], -sums[-1:].astype(np.float64)

        def along(some: slice) -> np.ndarray:
            np.dot(self.shift[some, None], last, out=rest[some])
            rest[some] += sums[some]
            return self.axes[some].T @ _scaled(rest[some], self.units[some], rest[some])

        def remove(some: slice) -> None:
            if n_axes:
                rest[some] -= self.axes[some] @ parts
            _scaled(rest[some], per_deviation[some], rest[some])

        parts = self._over_columns(along, team)
        team.map(remove, len(rest), _COLUMN_BLOCK)
        out[:n_axes], out[-1] = _scaled(parts, self._per_deviation[:n_axes]), sums[-1]
        return out

    @functools.cached_property
    def _per_deviation(self) -> np.ndarray:
        return self.variances**-0.5

    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stored, coef = self._stored(plane), np.zeros((len(self.mean), *plane.shape[1:]))
        coef[self.columns] = _scaled(stored[:-1], self.spreads.factor)
        return coef, stored[-1] - self.spreads.centre @ coef[self.columns]

    def _rotation(self, team: Team) -> Rotation:
        return Rotation(self.size, *(functools.partial(each, team=team) for each in (self._stored, self._rotated)))

    def turned(self, operator: Operator, sample: Sample) -> Operator:
        return operator.turned(self._rotation(sample.team))

    def operator(self, sample: Sample, halved: bool = False) -> Operator:
        X, (centre, _), factor = sample.source.X, self.spreads, self.spreads.factor
        shape, rotation = (len(sample), len(self.columns) + 1), self._rotation(sample.team)

        def load_dense(rows: slice) -> np.ndarray:
            return standardised(X, centre, factor, np.float32, sample.index[rows])

        if not sparse.issparse(X):
            return (HalfTiles if halved else Tiles)(load_dense, shape, sample.team, rotation, room_beside(X))

        # Where each of X's columns goes, and what it is multiplied by. One that is left out adds zeros to the first.
        places, factors = np.zeros(X.shape[1], X.indices.dtype), np.zeros(X.shape[1])
        places[self.columns], factors[self.columns] = np.arange(len(self.columns)), factor

        def load(rows: slice) -> sparse.csr_array:
            block = sample.block(rows)
            data = (block.data * factors.take(block.indices)).astype(np.float32)
            return sparse.csr_array(
                (data, places.take(block.indices), block.indptr), (block.shape[0], len(self.columns))
            )

        return SparseRows(load, shape, X.nnz / max(X.shape[0], 1), sample.team, rotation)


def _scaled(values: np.ndarray, factors: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Each row of `values` times its factor."""
    if values.ndim == 1:
        return np.multiply(values, factors, out=out)
    out = np.empty(values.shape) if out is None else out
    scale_rows(np.ascontiguousarray(values, np.float64), factors, out)
    return out


def fit_scaling(rows: Rows) -> Scaling:
    """Coordinates whose ridge sees columns of unit variance."""
    with rows.team.stage("whitening"):
        columns, spreads, shift, deviation = _sparse_moments(rows) if sparse.issparse(rows.X) else _dense_moments(rows)
        varies, mean = deviation > 0, np.zeros(rows.X.shape[1])
        units = np.divide(1, deviation, out=np.zeros(len(columns)), where=varies)
        mean[columns] = spreads.centre + shift * np.where(varies, spreads.spread, 0.0)
        plain = Scaling(columns, spreads, shift, units, np.empty((len(columns), 0)), np.ones(len(columns)), mean)
        return rows.team.share(_with_axes(plain, rows))


def in_common_units(scaling: Scaling, rows: Rows) -> Scaling:
    """Its rival, whose ridge sees the columns in one unit, with variances that average 1."""
    varies, spread = scaling.units > 0, scaling.spreads.spread
    deviation = np.divide(1, scaling.units, out=np.zeros(len(varies)), where=varies)
    units = np.where(varies, spread, 0.0) / spread[varies].max()
    units /= np.sqrt(np.mean((units * deviation)[varies] ** 2))
    variances = np.where(varies, (units * deviation) ** 2, 1.0)
    plain = dataclasses.replace(scaling, units=units, axes=np.empty((len(units), 0)), variances=variances)
    return rows.team.share(_with_axes(plain, rows))


def _dense_moments(rows: Rows) -> tuple[np.ndarray, Spreads, np.ndarray, np.ndarray]:
    """Every column, its spread, and its mean and standard deviation once `standardised`."""
    spreads, sample = bulk_spreads(rows), rows.sample()

    def work(some: slice) -> np.ndarray:
        standard = standardised(rows.X, spreads.centre, spreads.factor, np.float32, sample.index[some])
        weight = sample.weight[some]
        return np.array([weight * standard[:, -1] @ standard, weight @ np.square(standard)], np.float64)

    first, second = rows.team.sum(work, len(sample), block_rows(rows.X.shape[1], 32)) / rows.total_weight
    shift = first[:-1] / first[-1]
    return np.arange(len(shift)), spreads, shift, np.sqrt(np.maximum(second[:-1] - first[-1] * shift**2, 0))


def _sparse_moments(rows: Rows) -> tuple[np.ndarray, Spreads, np.ndarray, np.ndarray]:
    """The same for the columns that vary. They are not centred, and their spread is their root mean square."""
    X = rows.X

    def work(some: slice) -> np.ndarray:
        sums = np.zeros((X.shape[1], 2))
        column_moments(X.data, X.indices, X.indptr[some.start : some.stop + 1], rows.weight[some], sums)
        return sums

    # Each block sums every column, so it should hold more values than that.
    block = max(8 * rows_per_block(X), math.ceil(4 * X.shape[1] * X.shape[0] / max(X.nnz, 1)))
    first, second = rows.team.sum(work, X.shape[0], block).T / rows.total_weight
    if not np.isfinite(second).all():
        raise ValueError(f"Column {np.isfinite(second).argmin()} of X is too large to square; scale it down")
    varies = second - first**2 > _CONSTANT * second
    varies[0] |= not varies.any()  # keeping one column spares a special case
    columns = np.flatnonzero(varies)
    spread = np.sqrt(second[columns]) + 1e-300
    shift = first[columns] / spread
    return (
        columns,
        Spreads(np.zeros(len(columns)), spread),
        shift,
        np.sqrt(np.maximum(second[columns] / spread / spread - shift**2, 0)),
    )


def _with_axes(plain: Scaling, rows: Rows) -> Scaling:
    """The top principal axes, by a few steps of block power iteration."""
    n_values = rows.team.total(rows.X.size)
    n_axes = int(min(_MAX_AXES, _AXES_COST * n_values / plain.rank, rows.count / 4, plain.rank / 4))
    if n_axes == 0:
        return plain
    sample = rows.sample(_SAMPLE_ROWS)
    operator, share = plain.operator(sample), sample.weight[:, None] / rows.total_weight
    deviations = np.sqrt(plain.variances)[:, None]
    image = np.random.default_rng(0).standard_normal((plain.rank, n_axes))
    for _ in range(_POWER_STEPS + 1):
        axes = np.ascontiguousarray(scipy.linalg.qr(image, mode="economic", check_finite=False)[0])
        scores = operator.scores(np.vstack([deviations * axes, np.zeros(n_axes)]))
        image = deviations * operator.gradient(share * scores)[:-1]
    along, turn = np.linalg.eigh(axes.T @ image)
    axes, image = axes @ turn, image @ turn
    # The variance of u less its part along the axes.
    rest = plain.variances - 2 * np.einsum("ij,ij->i", axes, image) + axes**2 @ along
    variances = np.append(np.maximum(along, 1e-3), np.maximum(rest, _LEAST_REST * plain.variances))
    return dataclasses.replace(plain, axes=axes, variances=variances)
