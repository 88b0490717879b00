"""The square loss of one neuron: over a cover, and by descent."""

from dataclasses import dataclass

import numpy as np

from ..data.operator import padded
from ..data.rows import Rows
from ..data.whitening import Whitening
from ..solvers.lbfgs import Workspace, minimise
from .activations import Activation
from .cover import sphere_cover
from .cover_search import distinct_directions, sweep_cover, threshold_bins

# Inner scales tried when the activation is not homogeneous, from nearly linear to nearly a step.
_GAINS = np.array([0.25, 0.5, 1.0, 2.0, 4.0, 8.0])
# Kinks are sought within this many standard deviations, in steps no finer than this.
_MAX_OFFSET, _LEAST_STEP = 4.0, 0.02
N_NEURONS = 6


@dataclass(frozen=True)
class Neuron:
    """scale * activation(plane . (z, 1)), and its weighted sum of squared residuals."""

    plane: np.ndarray
    scale: float
    loss: float


def best_neurons(
    points: np.ndarray, y: np.ndarray, weight: np.ndarray, activation: Activation, epsilon: float, rows: Rows
) -> np.ndarray:
    """Planes of least square loss over the cover and a grid of offsets and gains: the best, then the runners-up.

    With f the activation's values, the best scale is sum(y f) / sum(f^2), which gains sum(y f)^2 / sum(f^2).
    Both sums are products of a direction's histograms with one table.
    """
    cover, step = sphere_cover(points.shape[1], epsilon), max(epsilon, _LEAST_STEP)
    n_bins = threshold_bins(points, step)
    offsets = step * np.arange(-(_MAX_OFFSET // step), _MAX_OFFSET // step + 1)
    gain, offset = (grid.ravel() for grid in np.meshgrid(1.0 if activation.homogeneous else _GAINS, offsets))
    centres = step * (np.arange(n_bins) - n_bins // 2 + 0.5)
    table = np.hstack([activation(gain * (side * centres[:, None] + offset)) for side in (1, -1)])
    squares, floor = table**2, 1e-9 * weight.sum()

    def score(histograms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gained = ((histograms[:, 1] @ table) ** 2 / (histograms[:, 0] @ squares + floor)).reshape(-1, 2, len(gain))
        return -gained.max(axis=2), gained.argmax(axis=2)

    ranked = sweep_cover(points, np.array([weight, weight * y]), cover, step, n_bins, score, rows.team)
    directions, setting = cover[ranked[:, 1].astype(np.int64)], ranked[:, 2].astype(np.int64)
    planes = gain[setting, None] * np.column_stack([directions, offset[setting]])
    return planes[distinct_directions(directions, N_NEURONS)]


class SquareLoss:
    """The loss of a plane at its best scale, on about `count` rows.

    A row with a wild value counts less, by the square of the factor that `Whitening` shrinks it by.
    """

    def __init__(self, rows: Rows, whitening: Whitening, activation: Activation, count: float) -> None:
        sample, self._team = rows.sample(count), rows.team
        self._tiles, self._activation = whitening.tiles(sample), activation
        self._size, shrink = whitening.size, np.maximum(self._tiles.multiples, 1e-12)
        weight = sample.weight * shrink**2
        self._y, self._weight, self._unshrink = padded(sample.y), padded(weight), padded(1 / shrink)
        mass, first, second = self._team.total(
            np.array([(weight * sample.y**k).sum(dtype=np.float64) for k in range(3)])
        )
        self._variation = max(second - first**2 / mass, 1e-6 * second, 1e-30)
        self._scale = 0.0

    def _objective(self, plane: np.ndarray) -> tuple[float, np.ndarray]:
        # Residuals from the last scale stay accurate in float32, where sum(y^2) less the gain would cancel.
        single, last_scale = self._tiles.stored(plane).astype(np.float32), np.float32(self._scale)

        def work(tiles: np.ndarray, which: slice) -> np.ndarray:
            with np.errstate(all="ignore"):  # a step too far gives infinity, and the descent steps back
                value, slope = self._activation.evaluate(single @ tiles * self._unshrink[which])
                parts = np.stack([self._y[which] - last_scale * value, value], axis=1)
                weighted = parts * self._weight[which, None]
                products = (weighted @ parts.swapaxes(1, 2)).sum(axis=0, dtype=np.float64)
                weighted *= (slope * self._unshrink[which])[:, None]
                return np.vstack([products, (tiles @ weighted.swapaxes(1, 2)).sum(axis=0, dtype=np.float64)])

        sums = self._tiles.sum(work, 8 * self._tiles.row_cost(1))
        if not (np.isfinite(sums).all() and sums[1, 1] > 1e-25):
            return np.inf, np.zeros(self._size)
        change = sums[0, 1] / sums[1, 1]
        self._scale = float(last_scale) + change
        return sums[0, 0] - change * sums[0, 1], -2 * self._scale * self._tiles.rotated(
            sums[2:, 0] - change * sums[2:, 1]
        )

    def evaluate(self, plane: np.ndarray) -> Neuron:
        self._scale = 0.0
        self._objective(plane)  # finds the scale, from which the second pass measures residuals
        loss = self._objective(plane)[0]
        return self._team.share(Neuron(plane, self._scale, loss))

    def polish(self, start: np.ndarray, accuracy: float) -> Neuron:
        self._scale, length = 0.0, float(np.linalg.norm(start))
        guess = np.full(self._size, 0.2 * max(start[:-1] @ start[:-1], 1e-3) / self._variation)
        tolerance = accuracy * self._variation
        return self.evaluate(minimise(self._objective, Workspace.of(start, guess, tolerance, length, 300), self._team))
