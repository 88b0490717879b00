"""Hermite sums that never form a tensor: each is a pass or two over the rows, in time and memory linear in the columns.

Labels whose first Hermite term has degree k need about d^(k/2) rows (Damian, Nichani, Ge and Lee, arXiv 2305.10633).
The partial traces here, which weigh a row by its squared length, get near that.
"""

import copy

import numpy as np

from ..data.coordinates import Coordinates
from ..data.rows import Sample

# The polynomial of one direction that `polish` fits has this degree, and sees the direction cut off here.
_LINK_DEGREE, _REACH = 5, 3.0
# With the partial trace, the random starts fill one group of a kernel's scores.
_N_RANDOM_STARTS, _POWER_STEPS, _POLISH_STEPS = 4, 20, 6


def standard_target(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """y with mean 0 and variance 1, and each row's share of the weight."""
    team = sample.team
    share = sample.weight / np.float32(team.total(sample.weight.sum(dtype=np.float64)))
    centred = sample.y - team.total(share @ sample.y)
    return centred / np.sqrt(team.total(share @ centred**2) or 1.0), share


class Passes:
    """Products with a sample's rows z, for several directions at a time, and its standardised target `y`."""

    def __init__(self, sample: Sample, coordinates: Coordinates) -> None:
        self.team, self.rank, (self.y, self.share) = sample.team, coordinates.rank, standard_target(sample)
        self._sample, self._coordinates = sample, coordinates
        self._operator, self._shrink = coordinates.operator(sample, as_bfloat16=True), np.ones((1, 1), np.float32)

    def along(self, directions: np.ndarray) -> np.ndarray:
        """z @ directions."""
        return self._shrink * self._operator.scores(np.vstack([directions, np.zeros(directions.shape[1])]))

    def mean(self, factors: np.ndarray) -> np.ndarray:
        """The mean of z times each column of `factors`."""
        return self._operator.gradient(factors * (self._shrink * self.share[:, None]))[:-1]

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Each column less its mean."""
        return values - self.team.total(self.share @ values)

    def shortened(self) -> tuple[Passes, np.ndarray]:
        """The same rows, none longer than the median; and their squared lengths before, standardised and cut off.

        Under heavy tails a few long rows would swamp every sum. Gaussian rows of many columns hardly change.
        """
        squares = np.maximum(self._coordinates.squared_lengths(self._sample, self._operator), 1e-30)
        low, middle, high = np.quantile(self.team.concatenate(squares)[0], [0.16, 0.5, 0.84])
        other = copy.copy(self)
        other._shrink = np.sqrt(np.minimum(middle / squares, 1), dtype=np.float32)[:, None]
        lengths = np.clip((squares - middle) / ((high - low) / 2 or 1.0), -_REACH, _REACH).astype(np.float32)
        return other, self.centred(lengths)

    def whitened(self, directions: np.ndarray) -> np.ndarray:
        """Directions with the same span, along which the rows are white even if the coordinates are only roughly so."""
        directions = np.linalg.qr(directions)[0]
        scores = self.along(directions).astype(np.float64)
        variances, axes = np.linalg.eigh(self.team.total(scores.T * self.share @ scores))
        return directions @ axes / np.sqrt(np.maximum(variances, 1e-6 * variances[-1]) + 1e-300) @ axes.T


def _unit(directions: np.ndarray) -> np.ndarray:
    return directions / (np.linalg.norm(directions, axis=0) + 1e-300)


def extreme_directions(passes: Passes, factor: np.ndarray, count: int, n_steps: int) -> np.ndarray:
    """The eigenvectors of mean(factor z z^T) whose eigenvalues are largest in size, by block Krylov steps.

    For the labels as `factor` that is their term of degree 2, and for those times the rows' lengths, of degree 4.
    """
    block = np.random.default_rng(0).standard_normal((passes.rank, count))
    basis, images, factor = np.empty((passes.rank, 0)), [], passes.centred(factor)[:, None]
    for _ in range(min(n_steps, max(passes.rank // count, 1))):
        block = passes.team.share(np.linalg.qr(np.hstack([basis, block]))[0][:, basis.shape[1] :])
        basis = np.hstack([basis, block])
        images.append(block := passes.mean(factor * passes.along(block)))
    values, vectors = np.linalg.eigh(basis.T @ np.hstack(images))
    return passes.team.share(basis @ vectors[:, np.argsort(-np.abs(values))[:count]])


def cubic_directions(passes: Passes, lengths: np.ndarray) -> np.ndarray:
    """The partial trace of the labels' term of degree 3, and the best point of that tensor's power iteration.

    The iteration also has random starts, as the lengths of 0/1 rows say nothing.
    """
    linear = _unit(passes.mean(passes.y[:, None]))
    along = passes.along(linear)[:, 0]
    slope = passes.team.total(passes.share @ (passes.y * along)) / (passes.team.total(passes.share @ along**2) or 1.0)
    residual = passes.centred(passes.y - slope * along)[:, None]
    trace = _unit(passes.mean(residual * lengths[:, None]))
    images = np.hstack([trace, np.random.default_rng(0).standard_normal((passes.rank, _N_RANDOM_STARTS))])
    for _ in range(_POWER_STEPS):
        directions = passes.team.share(_unit(images))
        images = passes.mean(residual * passes.centred(np.minimum(passes.along(directions) ** 2, _REACH**2)))
    return np.column_stack([trace, _unit(images)[:, np.abs(np.sum(images * directions, axis=0)).argmax()]])


def polish(passes: Passes, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each direction v, Gauss and Newton's steps on the square loss of g(v.z), with g a polynomial.

    Returns the directions, and a row of g's Hermite coefficients for each.
    """
    team, roots = passes.team, np.sqrt(np.arange(_LINK_DEGREE + 1, dtype=np.float32))
    for _ in range(_POLISH_STEPS):
        directions = team.share(_unit(directions))
        along = passes.along(directions).T
        (some,) = team.concatenate(along.T[:: 1 + along.shape[1] // 2000])
        scale = np.median(np.abs(some), axis=0) / 0.6745 + 1e-30  # a Gaussian's deviation, whatever the tails
        along = np.clip(along / scale[:, None], -_REACH, _REACH)
        hermite = np.empty((len(along), _LINK_DEGREE + 1, along.shape[1]), np.float32)
        hermite[:, 0], hermite[:, 1] = 1.0, along
        for j in range(1, _LINK_DEGREE):
            hermite[:, j + 1] = (along * hermite[:, j] - roots[j] * hermite[:, j - 1]) / roots[j + 1]
        # In double precision, as the Gram matrix of a direction with few distinct values is singular but for the ridge.
        weighted = hermite * passes.share.astype(np.float64)
        gram = team.total(weighted @ hermite.swapaxes(1, 2)) + 1e-5 * np.eye(_LINK_DEGREE + 1)
        coef = np.linalg.solve(gram, team.total(weighted @ passes.y)[:, :, None]).swapaxes(1, 2).astype(np.float32)
        slope = ((coef[:, :, 1:] * roots[1:]) @ hermite[:, :-1])[:, 0] * (np.abs(along) < _REACH)
        pull = passes.mean(((passes.y - (coef @ hermite)[:, 0]) * slope).T)
        directions = directions + scale * pull / (team.total(slope**2 @ passes.share) + 1e-30)
    return _unit(directions), (coef @ np.linalg.cholesky(gram))[:, 0]
