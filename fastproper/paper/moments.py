"""The Hermite coefficients of the labels up to degree 3, as a whole tensor, for rows of few coordinates."""

import functools
import math

import numpy as np

from ..data.coordinates import Coordinates
from ..data.operator import TILE_ROWS, padded
from ..data.rows import Sample
from ..data.tiles import aligned
from ..kernels.tiles import add_moments

# Hermite features see coordinates cut off here, so that heavy tails do not swamp high degrees.
HERMITE_REACH = 4.5
# A block has enough tiles to repay adding up its sums, and a fifth of a millisecond of work.
_LEAST_TILES, _BLOCK_SUMS = 4, 1 << 16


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
