"""A cheap look in every dimension, to find the few in which a regression is worth running."""

import numpy as np
import scipy.linalg

from ..data.rows import Rows, Sample
from ..data.whitening import Whitening
from ..runtime.team import block_rows
from .hermite import basis_size, hermite_basis

# Hermite features see coordinates cut off here, so that heavy tails do not swamp high degrees.
HERMITE_REACH = 4.5
# Multiply-adds that a screen may spend: a fixed part, and a part for each value of X.
_BUDGET, _BUDGET_PER_VALUE = 1e9, 40
# If it finds no influence as strong as this, a second look may spend more, up to a ceiling.
_STRONG_INFLUENCE, _SECOND_PER_VALUE, _SECOND_CEILING = 0.1, 650, 1.2e10
# With fewer rows for each column of the gradient's coefficients, a degree shows only noise.
_LEAST_ROWS_PER_COLUMN = 4
_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COLUMN = 20_000, 25
# Influences of about this size matter; a degree whose noise is larger is turned down in proportion.
_WEAK_INFLUENCE = 0.01


def _plan(n_samples: int, rank: int, max_degree: int, budget: float) -> tuple[int, int]:
    """The highest degree that the rows and the budget support, and the number of rows to use."""
    for degree in range(max_degree, 0, -1):
        columns = basis_size(rank, degree - 1)
        n_rows = min(n_samples, budget / (columns * rank), _ENOUGH_ROWS + _ENOUGH_ROWS_PER_COLUMN * columns)
        if n_rows >= _LEAST_ROWS_PER_COLUMN * columns:
            break
    return degree, int(n_rows)


def gradient_moments(sample: Sample, target: np.ndarray, whitening: Whitening, degree: int) -> np.ndarray:
    """G[i, b] = sqrt(b_i + 1) sum_rows target H_{b + e_i}(z), for |b| < degree.

    Orthonormality makes these sums the regression's coefficients, with no Gram matrix. The recurrence
    z_i H_b = sqrt(b_i + 1) H_{b + e_i} + sqrt(b_i) H_{b - e_i} makes them one product of lower features.
    """
    lower = hermite_basis(whitening.rank, degree - 1)

    def work(rows: slice) -> np.ndarray:
        points = whitening.points(sample.block(rows), HERMITE_REACH).astype(np.float32, copy=False)
        features = lower.features(points, np.empty((len(points), lower.size), np.float32))
        left = np.column_stack([points, np.ones(len(points), np.float32)])
        left *= target[rows, None]
        return (left.T @ features).astype(np.float64)

    sums = sample.team.sum(
        work, len(sample), block_rows(max(lower.size, len(whitening.centre)), min(1024, 4 * whitening.rank))
    )
    moments, coef = sums[:-1], sums[-1]
    exponents = lower.exponents(degree - 2)
    moments[np.arange(whitening.rank), lower.raised] -= np.sqrt(exponents + 1) * coef[: len(exponents), None]
    return moments


def screen(rows: Rows, whitening: Whitening, max_degree: int, n_directions: int) -> np.ndarray:
    """Orthonormal columns: the whitened directions of most influence on y."""
    n_values = rows.count * whitening.rank
    first = _BUDGET + _BUDGET_PER_VALUE * n_values
    second = max(first, min(_SECOND_PER_VALUE * n_values, _SECOND_CEILING))
    for degree, n_rows in dict.fromkeys(
        _plan(rows.count, whitening.rank, max_degree, each) for each in (first, second)
    ):
        influences, directions = rows.team.share(_top_directions(rows, whitening, degree, n_rows, n_directions))
        # Noise puts rank / n_rows into one direction at degree 1, and lifts all alike at higher degrees.
        if influences[0] - influences[-1] - whitening.rank / n_rows > _STRONG_INFLUENCE:
            break
    return directions


def _top_directions(
    rows: Rows, whitening: Whitening, degree: int, n_rows: int, n_directions: int
) -> tuple[np.ndarray, np.ndarray]:
    rank, team = whitening.rank, rows.team
    sample = rows.sample(n_rows)
    weight = sample.weight / team.total(sample.weight.sum(dtype=np.float64))
    centred = sample.y - team.total(weight @ sample.y)
    variance = team.total(weight @ centred**2) or 1.0
    gradient = gradient_moments(sample, weight * centred / np.sqrt(variance), whitening, degree)
    for k in range(2, degree + 1):
        columns = slice(basis_size(rank, k - 2), basis_size(rank, k - 1))
        noise = 2 * k * np.sqrt(rank * (columns.stop - columns.start)) / n_rows
        gradient[:, columns] /= np.sqrt(1 + noise / _WEAK_INFLUENCE)
    top = rank - n_directions, rank - 1
    influences, axes = team.interruptible(rank, lambda: scipy.linalg.eigh(gradient @ gradient.T, subset_by_index=top))
    return influences[::-1], axes[:, ::-1]
