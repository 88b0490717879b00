"""Coordinates for wide or sparse rows, with no square matrix: a scale for each column, and a few principal axes."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy import sparse

from ..kernels.rows import scale_rows
from ..runtime.team import Team
from .bfloat16 import BFloat16Tiles
from .coordinates import Coordinates
from .operator import TILE_ROWS, Operator, Rotation
from .rows import Rows, Sample
from .sparse import SparseRows, sparse_loader
from .spreads import LEAST_DEVIATION, TAMED, Spreads, standardised
from .storage import Matrix, rows_per_block
from .tiles import Tiles, room_beside

_MAX_AXES = 32
# Rotating a plane by the axes should cost no more than this share of a pass over the rows.
_AXES_COST = 0.1
_POWER_STEPS = 2
# Axes and variances only steer a descent, so this many rows are enough, or those that hold this many values.
_SAMPLE_ROWS, _SAMPLE_VALUES = 20_000, 1 << 23
# The share of its variance that a column is taken to have apart from the axes, at least.
_LEAST_REST = 0.03
# Columns in a thread's share of a rotation.
_COLUMN_BLOCK = 1 << 15


@dataclass(frozen=True)
class Scaling(Coordinates):
    """With u the centred columns in the ridge's units, z is u along each axis, and then the rest of u.

    Each entry of z is divided by its standard deviation. There are more entries than columns, but a ridge then has
    the same optimum on z as on u.
    """

    spreads: Spreads
    deviations: np.ndarray
    # The mean of a stored row, what it is multiplied by to give u, and the axes as columns.
    shift: np.ndarray
    units: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    mean: np.ndarray
    finest = _LEAST_REST
    is_white = False

    def _over_columns(self, work: Callable[[slice], np.ndarray], team: Team | None) -> np.ndarray:
        n_columns = len(self.mean)
        return work(slice(0, n_columns)) if team is None else team.reduce(work, n_columns, _COLUMN_BLOCK, np.add)

    def _stored(self, plane: np.ndarray, team: Team | None = None) -> np.ndarray:
        """Coefficients of the stored rows ((x - centre) * factor, 1)."""
        n_axes, out = self.axes.shape[1], np.empty((len(self.mean) + 1, *plane.shape[1:]))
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
        stored = self._stored(plane)
        coef = _scaled(stored[:-1], self.spreads.factor)
        return coef, stored[-1] - self.spreads.centre @ coef

    def _rotation(self, team: Team) -> Rotation | np.ndarray:
        if self.size <= TILE_ROWS:  # a small matrix lets whole descents run compiled
            return self._rotated(np.eye(len(self.mean) + 1), team)
        return Rotation(self.size, *(functools.partial(each, team=team) for each in (self._stored, self._rotated)))

    def in_units(self, units: np.ndarray, rows: Rows) -> Scaling:
        units = units * (self.deviations > 0)
        variances = np.where(units > 0, (units * self.deviations) ** 2, 1.0)
        plain = dataclasses.replace(self, units=units, axes=np.empty((len(units), 0)), variances=variances)
        return rows.team.share(_with_axes(plain, rows))

    def squared_lengths(self, sample: Sample, operator: Operator) -> np.ndarray:
        """|u|^2 less its part along the axes, which would drown the rest."""
        load, n_axes = _loader(sample, self.spreads), self.axes.shape[1]
        on_squares = np.append(self.units**2, self.units**2 @ self.shift**2)
        on_products = np.append(-2 * self.units**2 * self.shift, 0.0)

        def work(rows: slice) -> np.ndarray:
            block = load(rows)
            return (block * block) @ on_squares + _multiples(block) * (block @ on_products)

        lengths = np.concatenate(sample.team.map(work, len(sample), rows_per_block(sample.source.X)))
        return lengths - operator.scores(np.eye(self.size, n_axes or 1)) ** 2 @ self.variances[: n_axes or 1]

    def reusing(self, operator: Operator, sample: Sample) -> Operator:
        return operator.with_rotation(self._rotation(sample.team))

    def operator(self, sample: Sample, as_bfloat16: bool = False) -> Operator:
        X, team, rotation = sample.source.X, sample.team, self._rotation(sample.team)
        if sparse.issparse(X):
            return SparseRows(sample, self.spreads, rotation)
        load, shape = _loader(sample, self.spreads), (len(sample), len(self.mean) + 1)
        return (BFloat16Tiles if as_bfloat16 else Tiles)(load, shape, team, rotation, room_beside(X))


def _loader(sample: Sample, spreads: Spreads) -> Callable[[slice], Matrix]:
    """Gives blocks of the stored rows, which are dense or sparse as X is."""
    X, factor = sample.source.X, spreads.factor
    if sparse.issparse(X):
        return sparse_loader(sample, spreads)
    return lambda rows: standardised(X, spreads.centre, factor, np.float32, sample.index[rows], TAMED)


def _multiples(block: Matrix) -> np.ndarray:
    """The last column of stored rows."""
    return block.data[block.indptr[1:] - 1] if sparse.issparse(block) else block[:, -1]


def _scaled(values: np.ndarray, factors: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Each row of `values` times its factor."""
    if values.ndim == 1:
        return np.multiply(values, factors, out=out)
    out = np.empty(values.shape) if out is None else out
    scale_rows(np.ascontiguousarray(values, np.float64), factors, out)
    return out


def fit_scaling(rows: Rows, spreads: Spreads) -> Scaling:
    """Coordinates whose ridge sees columns of unit variance."""
    return rows.team.share(_with_axes(plain_scaling(spreads, *_moments(rows.sample(), spreads)), rows))


def plain_scaling(spreads: Spreads, shift: np.ndarray, deviations: np.ndarray) -> Scaling:
    """Standardised columns, with no axes. `shift` and `deviations` are their means and deviations, in spreads."""
    units = np.divide(1, deviations, out=np.zeros(len(shift)), where=deviations > 0)
    return Scaling(
        spreads, deviations, shift, units, np.empty((len(shift), 0)), np.ones(len(shift)), spreads.row(shift)
    )


def _moments(sample: Sample, spreads: Spreads) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each stored column."""
    load, rows = _loader(sample, spreads), sample.source

    def work(some: slice) -> np.ndarray:
        block, weight = load(some), sample.weight[some]
        return np.array([weight * _multiples(block) @ block, weight @ (block * block)], np.float64)

    first, second = rows.team.sum(work, len(sample), rows_per_block(rows.X, summed=True)) / rows.total_weight
    shift = first[:-1] / (first[-1] or 1.0)
    deviations = np.sqrt(np.maximum(second[:-1] - first[-1] * shift**2, 0))
    return shift, deviations * (deviations > LEAST_DEVIATION)


def _with_axes(plain: Scaling, rows: Rows) -> Scaling:
    """The top principal axes, by a few steps of block power iteration."""
    n_axes = int(min(_MAX_AXES, _AXES_COST * rows.n_values / plain.rank, rows.count / 4, plain.rank / 4))
    if n_axes == 0:
        return plain
    sample = rows.sample(min(_SAMPLE_ROWS, max(_SAMPLE_VALUES * rows.count / rows.n_values, 32 * n_axes)))
    operator, share = plain.operator(sample), sample.weight[:, None] / rows.total_weight
    deviations = np.sqrt(plain.variances)[:, None]
    image = np.random.default_rng(0).standard_normal((plain.rank, n_axes))
    for _ in range(_POWER_STEPS + 1):
        axes = np.ascontiguousarray(scipy.linalg.qr(image, mode="economic", check_finite=False)[0])
        scores = operator.scores(np.vstack([deviations * axes, np.zeros(n_axes)]))
        image = deviations * operator.gradient(share * scores)[:-1]
    along, eigenvectors = np.linalg.eigh(axes.T @ image)
    axes, image = axes @ eigenvectors, image @ eigenvectors
    # The variance of u less its part along the axes.
    rest = plain.variances - 2 * np.einsum("ij,ij->i", axes, image) + axes**2 @ along
    variances = np.append(np.maximum(along, 1e-3), np.maximum(rest, _LEAST_REST * plain.variances))
    return dataclasses.replace(plain, axes=axes, variances=variances)
