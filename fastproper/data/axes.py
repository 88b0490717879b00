"""The principal axes of standardised columns, down to their rounding."""

import functools
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy import sparse

from .moments import column_norms, gram, sparse_gram
from .rounding import EPS, TIE_ROUNDINGS, rounding
from .rows import Rows, Sample
from .sparse import sparse_loader
from .spreads import LEAST_DEVIATION, TAMED, Spreads, standardised
from .storage import dense, rows_per_block

# Float32 resolves directions down to this variance, relative to the columns'; below it, float64 is used.
FLOAT32_VARIANCE = 2e-4
# A float64 Gram matrix resolves this share of the largest variance. Finer directions are measured on a sample.
_GRAM_VARIANCE, _FINE_ROWS, _FINE_ROWS_PER_COLUMN = 1e-12, 500, 4
# A Gram matrix of this many products takes a millisecond, and is not worth trying in float32 first.
_CHEAP_PRODUCTS = 5e7
# With a smaller share of values off their column's centre, it is faster to multiply only those.
_SPARSE_SHARE = 0.1
# The test of `own_axes`: for how many columns, on how many rows for each, and on how many columns of the pilot first.
_MANY_COLUMNS, _PROBE_ROWS_PER_COLUMN, _PILOT_COLUMNS = 256, 4, 32
# In standard errors; and the share of its variance that each column must have to itself, where chance leaves 3/4.
_CHANCE_ERRORS, _OWN_VARIANCE = 4, 0.6


class Axes(NamedTuple):
    """Of `standardised` rows: the mean square of the last entry, each column's mean and standard deviation, and
    the rising eigenvalues and the axes of the varying columns' correlations."""

    mass: float
    mean: np.ndarray
    scale: np.ndarray
    variances: np.ndarray
    directions: np.ndarray

    def projection(self) -> np.ndarray:
        """The matrix from `standardised` rows to their centred coordinates along each axis."""
        slopes = np.zeros((len(self.variances), len(self.scale)))
        slopes[:, self.scale > 0] = self.directions.T / self.scale[self.scale > 0]
        return np.column_stack([slopes, -slopes @ self.mean])


def principal_axes(sample: Sample, spreads: Spreads) -> Axes:
    """Of the weighted correlation matrix of a sample."""
    return sample.team.share(_without_rounding(sample.team.share(_all_axes(sample, spreads)), sample.source, spreads))


def _load(sample: Sample, spreads: Spreads, dtype: type[np.floating], rows: slice) -> np.ndarray:
    """Standardised rows, each times the root of its weight."""
    standard = standardised(sample.source.X, spreads.centre, spreads.factor, dtype, sample.index[rows], TAMED)
    if ((weight := sample.weight[rows]) != 1).any():
        standard *= np.sqrt(weight[:, None], dtype=dtype)
    return standard


def _moments(sample: Sample, spreads: Spreads, dtype: type[np.floating], is_sparse: bool = False) -> np.ndarray:
    load, team, n_features = functools.partial(_load, sample, spreads, dtype), sample.team, len(spreads.centre)
    shape, weight = (len(sample), n_features + 1), team.total(sample.weight.sum(dtype=np.float64))
    if is_sparse and sparse.issparse(sample.source.X):
        load_sparse = sparse_loader(sample, spreads, np.float64)

        def work(rows: slice) -> np.ndarray:
            block = load_sparse(rows)
            return (block.T @ block.multiply(sample.weight[rows, None])).toarray()

        return team.sum(work, len(sample), 4 * rows_per_block(sample.source.X)) / weight
    return (sparse_gram(load, shape, team) if is_sparse else gram(load, shape, team)) / weight


def _all_axes(sample: Sample, spreads: Spreads) -> Axes:
    rows, team, n_features = sample.source, sample.team, len(spreads.centre)
    if rows.count <= n_features:
        (standard,) = team.concatenate(_load(sample, spreads, np.float64, slice(None)))
        return team.interruptible(len(standard), axes_of_rows, standard / np.sqrt(rows.total_weight))
    is_costly = rows.count * n_features**2 > _CHEAP_PRODUCTS
    is_sparse = is_costly and bool(np.mean(dense(rows.pilot.X) != spreads.centre) < _SPARSE_SHARE)
    for dtype in (np.float32, np.float64) if is_costly and not is_sparse else (np.float64,):
        axes = team.interruptible(n_features, _axes_of_moments, _moments(sample, spreads, dtype, is_sparse), dtype)
        if team.share(axes.variances.min(initial=1.0) > FLOAT32_VARIANCE):
            break
    return axes


def own_axes(rows: Rows, spreads: Spreads) -> Axes | None:
    """The columns themselves, if there are many and a few rows show no more correlation than chance.

    So it is after a principal component analysis, and the Gram matrix of all rows would then take half of a fit.
    """
    n_features = len(spreads.centre)
    n_probe = _PROBE_ROWS_PER_COLUMN * n_features
    if n_features < _MANY_COLUMNS or rows.count < 4 * n_probe:
        return None
    # The pilot is at hand, and rules out nearly every table.
    some = dense(rows.pilot.X)[:, :: n_features // _PILOT_COLUMNS + 1]
    with np.errstate(all="ignore"):
        if not rows.team.share(_is_by_chance(np.corrcoef(some.T), len(some))):
            return None
    probe = rows.sample(n_probe)
    moments = _moments(probe, spreads, np.float32)
    (weight,) = rows.team.concatenate(probe.weight.astype(np.float64))
    mean, scale, correlation = _correlations(moments)
    if not rows.team.share(bool(scale.all() and _is_by_chance(correlation, weight.sum() ** 2 / (weight @ weight)))):
        return None
    return rows.team.share(Axes(moments[-1, -1], mean, scale, np.ones(n_features), np.eye(n_features)))


def _is_by_chance(correlation: np.ndarray, n_rows: float) -> bool:
    """Whether the squared correlations add up as independent columns' do, and the others explain no column."""
    size = len(correlation)
    excess = (np.vdot(correlation, correlation) - size) * (n_rows - 1) - size * (size - 1)
    if not excess < _CHANCE_ERRORS * 2 * size:
        return False
    factor, failed = scipy.linalg.lapack.spotrf(correlation)
    return not failed and factor.diagonal().min() ** 2 > _OWN_VARIANCE


def _without_rounding(axes: Axes, rows: Rows, spreads: Spreads) -> Axes:
    """The axes along which rows differ by more than their rounding, such as the end of a task less its start."""
    fine = axes.variances <= _GRAM_VARIANCE * axes.variances.max(initial=0.0)
    if not fine.any():
        return axes
    X, projection = dense(rows.sample(_FINE_ROWS + _FINE_ROWS_PER_COLUMN * len(fine)).joined()), axes.projection()
    standard = standardised(X, spreads.centre, spreads.factor, np.float64, wildest=TAMED)
    along = standard @ projection[fine].T
    # The Gram matrix's own errors leave a trace of the other axes, and of the mean, in these.
    others = np.column_stack([standard @ projection[~fine].T / np.sqrt(axes.variances[~fine]), standard[:, -1]])
    along -= others @ np.linalg.solve(others.T @ others + 1e-9 * np.eye(others.shape[1]), others.T @ along)
    _, singular, right_vectors = np.linalg.svd(along / np.sqrt(len(along)), full_matrices=False)
    directions = axes.directions[:, fine] @ right_vectors[::-1].T
    with np.errstate(over="ignore", invalid="ignore"):
        single = X.astype(np.float32)  # a column of float32 numbers was rounded as such, whatever holds it now
        blur = np.where((single == X).all(axis=0), rounding(single), EPS * np.abs(X))
    varying = axes.scale > 0
    noise = (standard[:, -1] @ blur / len(X) * spreads.factor)[varying] / axes.scale[varying] + 100 * EPS
    real = singular[::-1] > TIE_ROUNDINGS * noise @ np.abs(directions)
    return axes._replace(
        variances=np.append(singular[::-1][real] ** 2, axes.variances[~fine]),
        directions=np.column_stack([directions[:, real], axes.directions[:, ~fine]]),
    )


def _correlations(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, and the correlations of those that vary."""
    mass = moments[-1, -1]
    mean = moments[-1, :-1] / mass
    covariance = moments[:-1, :-1] - np.outer(mass * mean, mean)
    scale = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    varying = scale > LEAST_DEVIATION
    return mean, scale * varying, covariance[varying][:, varying] / scale[varying] / scale[varying, None]


def _axes_of_moments(moments: np.ndarray, dtype: type[np.floating]) -> Axes:
    mean, scale, correlation = _correlations(moments)
    variances, directions = scipy.linalg.eigh(correlation.astype(dtype), driver="evd", check_finite=False)
    return Axes(moments[-1, -1], mean, scale, variances.astype(np.float64), directions.astype(np.float64))


def axes_of_rows(standard: np.ndarray, least_scale: np.ndarray | float = 0.0) -> Axes:
    """The same from a factor of the moments, such as a few rows or a QR triangle. It resolves much finer axes."""
    ones = standard[:, -1]
    mass = ones @ ones
    mean = ones @ standard[:, :-1] / mass
    centred = standard[:, :-1] - np.outer(ones, mean)
    scale = np.maximum(column_norms(centred), least_scale)
    axes, singular, _ = np.linalg.svd((centred[:, scale > 0] / scale[scale > 0]).T, full_matrices=False)
    return Axes(mass, mean, scale, singular[::-1] ** 2, axes[:, ::-1])
