"""A cheap look in every dimension, to find the few in which a regression is worth running."""

import math

import numpy as np
import scipy.linalg

from ..data.coordinates import Coordinates
from ..data.operator import Operator
from ..data.rows import Rows, Sample
from ..runtime.team import block_rows
from .hermite import basis_size, hermite_basis

# Hermite features see coordinates cut off here, so that heavy tails do not swamp high degrees.
HERMITE_REACH = 4.5
# Multiply-adds that a screen may spend: a fixed part, and a part for each value of X.
_BUDGET, _BUDGET_PER_VALUE = 1e9, 50
# If it finds no influence as strong as this, a second look may spend more, up to a ceiling.
_STRONG_INFLUENCE, _SECOND_PER_VALUE, _SECOND_CEILING = 0.1, 820, 1.2e10
# With fewer rows for each column of the gradient's coefficients, a degree shows only noise.
_LEAST_ROWS_PER_COLUMN = 4
_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COLUMN = 20_000, 25
# Influences of about this size matter; a degree whose noise is larger is turned down in proportion.
_WEAK_INFLUENCE = 0.01
# Beyond this rank no budget affords degree 3, and a few passes find what degree 2 shows.
_MAX_MOMENT_RANK, _KRYLOV_STEPS = 128, 5


def _plan(n_samples: int, rank: int, max_degree: int, budget: float) -> tuple[int, int]:
    """The highest degree that the rows and the budget support, and the number of rows to use."""
    for degree in range(max_degree, 0, -1):
        columns = basis_size(rank, degree - 1)
        n_rows = min(n_samples, budget / (columns * rank), _ENOUGH_ROWS + _ENOUGH_ROWS_PER_COLUMN * columns)
        if n_rows >= _LEAST_ROWS_PER_COLUMN * columns:
            break
    return degree, int(n_rows)


def gradient_moments(sample: Sample, target: np.ndarray, coordinates: Coordinates, degree: int) -> np.ndarray:
    """G[i, b] = sqrt(b_i + 1) sum_rows target H_{b + e_i}(z), for |b| < degree.

    Orthonormality makes these sums the regression's coefficients, with no Gram matrix. The recurrence
    z_i H_b = sqrt(b_i + 1) H_{b + e_i} + sqrt(b_i) H_{b - e_i} makes them one product of lower features.
    """
    lower = hermite_basis(coordinates.rank, degree - 1)
    project = coordinates.projection(np.eye(coordinates.rank), HERMITE_REACH)

    def work(rows: slice) -> np.ndarray:
        points = project(sample.block(rows)).astype(np.float32)
        features = lower.features(points, np.empty((len(points), lower.size), np.float32))
        left = np.column_stack([points, np.ones(len(points), np.float32)])
        left *= target[rows, None]
        return (left.T @ features).astype(np.float64)

    sums = sample.team.sum(
        work, len(sample), block_rows(max(lower.size, len(coordinates.mean)), min(1024, 4 * coordinates.rank))
    )
    moments, coef = sums[:-1], sums[-1]
    exponents = lower.exponents(degree - 2)
    moments[np.arange(coordinates.rank), lower.raised] -= np.sqrt(exponents + 1) * coef[: len(exponents), None]
    return moments


def screen(rows: Rows, coordinates: Coordinates, max_degree: int, n_directions: int) -> np.ndarray:
    """Up to `n_directions` uncorrelated directions of unit variance, as columns: those of most influence on y."""
    rank = coordinates.rank
    if rank > _MAX_MOMENT_RANK:
        return rows.team.share(_krylov_directions(rows, coordinates, n_directions))
    first = _BUDGET + _BUDGET_PER_VALUE * rows.count * rank
    second = max(first, min(_SECOND_PER_VALUE * rows.count * rank, _SECOND_CEILING))
    for degree, n_rows in dict.fromkeys(_plan(rows.count, rank, max_degree, each) for each in (first, second)):
        influences, directions = rows.team.share(_moment_directions(rows, coordinates, degree, n_rows, n_directions))
        # Noise puts rank / n_rows into one direction at degree 1, and lifts all alike at higher degrees.
        if influences[0] - influences[-1] - rank / n_rows > _STRONG_INFLUENCE:
            break
    return directions


def _standard_target(sample: Sample) -> np.ndarray:
    """y with mean 0 and variance 1, times each row's share of the weight."""
    team = sample.team
    weight = sample.weight / team.total(sample.weight.sum(dtype=np.float64))
    centred = sample.y - team.total(weight @ sample.y)
    return weight * centred / np.sqrt(team.total(weight @ centred**2) or 1.0)


def _damping(degree: int, rank: int, n_columns: int, n_rows: float) -> float:
    """What turns down a degree's part of G, in proportion to its noise."""
    return (1 + 2 * degree * math.sqrt(rank * n_columns) / n_rows / _WEAK_INFLUENCE) ** -0.5


def _moment_directions(
    rows: Rows, coordinates: Coordinates, degree: int, n_rows: int, n_directions: int
) -> tuple[np.ndarray, np.ndarray]:
    rank, sample = coordinates.rank, rows.sample(n_rows)
    gradient = gradient_moments(sample, _standard_target(sample), coordinates, degree)
    for k in range(2, degree + 1):
        columns = slice(basis_size(rank, k - 2), basis_size(rank, k - 1))
        gradient[:, columns] *= _damping(k, rank, columns.stop - columns.start, n_rows)
    influences, axes = scipy.linalg.eigh(gradient @ gradient.T, subset_by_index=(rank - n_directions, rank - 1))
    return influences[::-1], axes[:, ::-1]


def _krylov_directions(rows: Rows, coordinates: Coordinates, n_directions: int) -> np.ndarray:
    """The screen of degree 2, with no square matrix: G is mean(y z) beside mean(y z z^T), which is only applied."""
    rank = coordinates.rank
    n_rows = min(rows.count, _ENOUGH_ROWS + _ENOUGH_ROWS_PER_COLUMN * rank)
    sample = rows.sample(n_rows)
    operator, target = coordinates.operator(sample), _standard_target(sample)
    linear = operator.gradient(target)[:-1, None]
    if n_rows < _LEAST_ROWS_PER_COLUMN * rank:
        return _whitened(linear, operator, sample)
    block = np.random.default_rng(0).standard_normal((rank, n_directions))
    basis, images = np.empty((rank, 0)), []
    for _ in range(_KRYLOV_STEPS):
        block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis = np.hstack([basis, block])
        scores = operator.scores(np.vstack([block, np.zeros(n_directions)]))
        images.append(block := operator.gradient(target[:, None] * scores)[:-1])
    gradient = np.hstack([linear, _damping(2, rank, rank, n_rows) * np.hstack(images)])
    return _whitened(np.linalg.svd(gradient, full_matrices=False)[0][:, :n_directions], operator, sample)


def _whitened(directions: np.ndarray, operator: Operator, sample: Sample) -> np.ndarray:
    """Directions with the same span, along which the sample is white even if the coordinates are only roughly so."""
    scores = operator.scores(np.vstack([directions, np.zeros(directions.shape[1])])).astype(np.float64)
    moments = sample.team.total(scores.T * sample.weight @ scores) / sample.source.class_weights.sum()
    variances, axes = np.linalg.eigh(moments)
    return directions @ axes / np.sqrt(np.maximum(variances, 1e-6 * variances[-1]) + 1e-300) @ axes.T
