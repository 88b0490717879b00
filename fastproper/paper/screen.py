"""A cheap look in every dimension, to find the few in which a regression is worth running."""

import functools
import math

import numpy as np
import scipy.linalg

from ..data.coordinates import Coordinates
from ..data.operator import TILE_ROWS, Operator, padded
from ..data.rows import Rows, Sample
from ..data.tiles import aligned
from ..kernels.tiles import add_moments
from .hermite import basis_size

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
# A block has enough tiles to repay adding up its sums, and a fifth of a millisecond of work.
_LEAST_TILES, _BLOCK_SUMS = 4, 1 << 16
# Beyond this rank no budget affords degree 3, and a few passes find what degree 2 shows.
_MAX_MOMENT_RANK, _KRYLOV_STEPS = 128, 4


def _plan(n_samples: int, rank: int, budget: float) -> tuple[int, int]:
    """The highest degree that the rows and the budget support, and the number of rows to use."""
    for degree in (3, 2, 1):
        columns = basis_size(rank, degree - 1)
        n_rows = min(n_samples, budget / (columns * rank), _ENOUGH_ROWS + _ENOUGH_ROWS_PER_COLUMN * columns)
        if n_rows >= _LEAST_ROWS_PER_COLUMN * columns:
            break
    return degree, int(n_rows)


@functools.lru_cache(maxsize=2)
def _packed_places(size: int, n_firsts: int) -> np.ndarray:
    """For each (i, j, k) with i < n_firsts, its place among `add_moments`'s sums."""
    i, j, k = np.indices((n_firsts, size, size), np.int16, sparse=True)
    low, high = np.minimum(np.minimum(i, j), k), np.maximum(np.maximum(i, j), k)
    places = np.cumsum((i <= j) & (j <= k), dtype=np.int32).reshape(low.shape) - 1
    return places[low, i + j + k - low - high, high]


def gradient_moments(sample: Sample, target: np.ndarray, coordinates: Coordinates, degree: int) -> list[np.ndarray]:
    """For each degree up to this one, which is at most 3, a matrix G whose G G^T is that degree's influence matrix.

    Orthonormality makes the sums of target * H_a(z) the regression's coefficients, with no Gram matrix. They follow
    from the moments of (1, z), of which a sixth are distinct.
    """
    size, values = coordinates.size, padded(target)
    n_firsts = size if degree == 3 else 1
    places = _packed_places(size, n_firsts)
    n_sums, points = int(places.max()) + 1, aligned(size, values.size)
    points[:, len(sample) :] = 0.0
    points[:, : len(sample)] = coordinates.operator(sample).scores(np.roll(np.eye(size), 1, axis=1)).T

    def work(tiles: slice) -> np.ndarray:
        out, scratch = np.zeros((n_sums, 1), np.float32), (aligned(size, TILE_ROWS), aligned(TILE_ROWS, 1))
        add_moments(points, tiles.start * TILE_ROWS, values[tiles], HERMITE_REACH, n_firsts, *scratch, out)
        return out[:, 0]

    moments = sample.team.sum(work, len(values), max(_LEAST_TILES, _BLOCK_SUMS // n_sums)).take(places)
    first, eye = moments[0, 0, 1:], np.eye(size - 1, dtype=np.float32)
    parts = [first[:, None], moments[0, 1:, 1:] - moments[0, 0, 0] * eye]
    if degree == 3:
        third, every = moments[1:, 1:, 1:] / np.float32(math.sqrt(2)), np.arange(size - 1)
        for turned in (third, third.swapaxes(0, 2), third.swapaxes(1, 2)):
            turned[every, every] -= first / math.sqrt(2)
        parts.append(third.reshape(size - 1, -1))
    return parts[:degree]


def screen(rows: Rows, coordinates: Coordinates, n_directions: int) -> np.ndarray:
    """Up to `n_directions` uncorrelated directions of unit variance, as columns: those of most influence on y."""
    rank = coordinates.rank
    if rank > _MAX_MOMENT_RANK:
        return rows.team.share(_krylov_directions(rows, coordinates, n_directions))
    first = _BUDGET + _BUDGET_PER_VALUE * rows.count * rank
    second = max(first, min(_SECOND_PER_VALUE * rows.count * rank, _SECOND_CEILING))
    for degree, n_rows in dict.fromkeys(_plan(rows.count, rank, each) for each in (first, second)):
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
    parts, matrix = gradient_moments(sample, _standard_target(sample), coordinates, degree), np.zeros((rank, rank))
    for k, part in enumerate(parts, 1):
        matrix += (1.0 if k == 1 else _damping(k, rank, basis_size(rank - 1, k - 1), n_rows)) ** 2 * (part @ part.T)
    influences, axes = scipy.linalg.eigh(matrix, subset_by_index=(rank - n_directions, rank - 1), check_finite=False)
    return influences[::-1], axes[:, ::-1]


def _krylov_directions(rows: Rows, coordinates: Coordinates, n_directions: int) -> np.ndarray:
    """The screen of degree 2, with no square matrix: G is mean(y z) beside mean(y z z^T), which is only applied."""
    rank = coordinates.rank
    n_rows = min(rows.count, _ENOUGH_ROWS + _ENOUGH_ROWS_PER_COLUMN * rank)
    sample = rows.sample(n_rows)
    operator, target = coordinates.operator(sample, as_bfloat16=True), _standard_target(sample)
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
    moments = sample.team.total(scores.T * sample.weight @ scores) / sample.source.total_weight
    variances, axes = np.linalg.eigh(moments)
    return directions @ axes / np.sqrt(np.maximum(variances, 1e-6 * variances[-1]) + 1e-300) @ axes.T
