"""The principal axes of standardised columns, down to their rounding."""

import functools
from typing import NamedTuple

import numpy as np

from .moments import gram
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
        return team.interruptible(len(standard), _axes_of_rows, standard / np.sqrt(total))
    for dtype in (np.float32, np.float64):
        moments = gram(functools.partial(load, dtype), (len(rows.X), n_features + 1), team) / total
        axes = team.interruptible(n_features, _axes_of_moments, moments)
        if team.share(axes.variances.min(initial=1.0) > FLOAT32_VARIANCE):
            break
    return axes


def _without_rounding(axes: Axes, rows: Rows, spreads: Spreads) -> Axes:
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
    rounding = (_precision(X) * sizes)[varying] / axes.scale[varying] + 100 * np.finfo(np.float64).eps
    real = singular[::-1] > 4 * rounding @ np.abs(directions)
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


def _axes_of_rows(standard: np.ndarray) -> Axes:
    """The same from the rows themselves, when they are fewer than the columns."""
    ones = standard[:, -1]
    mass = ones @ ones
    mean = ones @ standard[:, :-1] / mass
    centred = standard[:, :-1] - np.outer(ones, mean)
    scale = np.linalg.norm(centred, axis=0)
    axes, singular, _ = np.linalg.svd((centred[:, scale > 0] / scale[scale > 0]).T, full_matrices=False)
    return Axes(mass, mean, scale, singular[::-1] ** 2, axes[:, ::-1])


def _precision(X: np.ndarray) -> np.ndarray:
    """Each column's relative rounding error: float32's if it holds fractions that are all float32 numbers."""
    with np.errstate(over="ignore"):
        single = (X.astype(np.float32) == X).all(axis=0) & (X % 1 != 0).any(axis=0)
    return np.where(single, np.finfo(np.float32).eps, np.finfo(np.float64).eps)
