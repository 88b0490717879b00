"""The principal axes of standardised columns, down to their rounding."""

import functools
from typing import NamedTuple

import numpy as np

from .moments import column_norms, gram
from .rounding import EPS, TIE_ROUNDINGS, rounding
from .rows import Rows
from .spreads import Spreads, standardised

# Float32 resolves directions down to this variance, relative to the columns'; below it, float64 is used.
FLOAT32_VARIANCE = 2e-4
# A float64 Gram matrix resolves this share of the largest variance. Finer directions are measured on a sample.
_GRAM_VARIANCE, _FINE_ROWS = 1e-12, 4000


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


def principal_axes(rows: Rows, spreads: Spreads) -> Axes:
    """Of the weighted correlation matrix of all rows."""
    return rows.team.share(_without_rounding(rows.team.share(_all_axes(rows, spreads)), rows, spreads))


def _all_axes(rows: Rows, spreads: Spreads) -> Axes:
    team, n_features, total = rows.team, rows.X.shape[1], rows.class_weights.sum()

    def load(dtype: type[np.floating], block: slice) -> np.ndarray:
        standard = standardised(rows.X[block], spreads.centre, spreads.factor, dtype)
        if len(rows.weight):
            standard *= np.sqrt(rows.weight[block, None]).astype(dtype)
        return standard

    if rows.count <= n_features:
        (standard,) = team.concatenate(load(np.float64, slice(None)))
        return team.interruptible(len(standard), axes_of_rows, standard / np.sqrt(total))
    for dtype in (np.float32, np.float64):
        moments = gram(functools.partial(load, dtype), (rows.X.shape[0], n_features + 1), team) / total
        axes = team.interruptible(n_features, _axes_of_moments, moments)
        if team.share(axes.variances.min(initial=1.0) > FLOAT32_VARIANCE):
            break
    return axes


def _without_rounding(axes: Axes, rows: Rows, spreads: Spreads) -> Axes:
    """The axes along which rows differ by more than their rounding, such as the end of a task less its start."""
    fine = axes.variances <= _GRAM_VARIANCE * axes.variances.max(initial=0.0)
    if not fine.any():
        return axes
    X, projection = rows.sample(_FINE_ROWS).gathered()[0], axes.projection()
    standard = standardised(X, spreads.centre, spreads.factor, np.float64)
    along = standard @ projection[fine].T
    # The Gram matrix's own errors leave a trace of the other axes, and of the mean, in these.
    others = np.column_stack([standard @ projection[~fine].T / np.sqrt(axes.variances[~fine]), standard[:, -1]])
    along -= others @ np.linalg.lstsq(others.T @ others, others.T @ along)[0]
    _, singular, turn = np.linalg.svd(along / np.sqrt(len(along)), full_matrices=False)
    directions = axes.directions[:, fine] @ turn[::-1].T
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


def _axes_of_moments(moments: np.ndarray) -> Axes:
    mass = moments[-1, -1]
    mean = moments[-1, :-1] / mass
    covariance = moments[:-1, :-1] - mass * np.outer(mean, mean)
    scale = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    varying = scale > 0
    correlation = covariance[np.ix_(varying, varying)] / np.outer(scale[varying], scale[varying])
    return Axes(mass, mean, scale, *np.linalg.eigh(correlation))


def axes_of_rows(standard: np.ndarray, least_scale: np.ndarray | float = 0.0) -> Axes:
    """The same from a factor of the moments, such as a few rows or a QR triangle. It resolves much finer axes."""
    ones = standard[:, -1]
    mass = ones @ ones
    mean = ones @ standard[:, :-1] / mass
    centred = standard[:, :-1] - np.outer(ones, mean)
    scale = np.maximum(column_norms(centred), least_scale)
    axes, singular, _ = np.linalg.svd((centred[:, scale > 0] / scale[scale > 0]).T, full_matrices=False)
    return Axes(mass, mean, scale, singular[::-1] ** 2, axes[:, ::-1])
