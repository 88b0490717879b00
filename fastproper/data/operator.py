"""Rows as a linear operator: all that a descent knows of them."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ..kernels.losses import SPARE_ROWS, score_slopes, softmax_slopes

TILE_ROWS = 256


class Loss(NamedTuple):
    """One of the kinds in `kernels.losses`, and a power for each score. Several scores make LOGISTIC the softmax."""

    kind: int
    powers: np.ndarray = np.zeros(1)

    def slopes(self, scores: np.ndarray, target: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        """The sum of the rows' losses, and its slope in each score. `target` and `weight` are float32."""
        n_scores = len(self.powers)
        work = np.empty((n_scores + SPARE_ROWS, len(scores)), np.float32)
        work[:n_scores] = scores.T
        if n_scores == 1:
            return float(score_slopes(work[0], target, weight, self.kind, self.powers[0])), work[0]
        return float(softmax_slopes(work, target, weight, self.powers)), work[:n_scores].T


def padded(values: np.ndarray) -> np.ndarray:
    """One float32 value, or row of values, for each row: shaped (tile, row, ...), with zeros after the last."""
    out = np.zeros((-(-len(values) // TILE_ROWS) * TILE_ROWS, *values.shape[1:]), np.float32)
    out[: len(values)] = values
    return out.reshape(-1, TILE_ROWS, *values.shape[1:])


class Rotation(NamedTuple):
    """A matrix of `size` rows that is never formed: the product with its transpose, and with it."""

    size: int
    stored: Callable[[np.ndarray], np.ndarray]
    rotated: Callable[[np.ndarray], np.ndarray]


class Operator(ABC):
    """Rows in some coordinates, each a positive multiple of (z, 1), held for many passes.

    A plane has shape (size, k), or (size,) for k = 1, and scores and residuals follow suit, as in a matrix product.
    A stored row stands for rotation @ row: it is cheaper to leave the rows as they are, and to rotate the plane.
    """

    size: int
    stored: Callable[[np.ndarray], np.ndarray]
    rotated: Callable[[np.ndarray], np.ndarray]

    def __init__(self, shape: tuple[int, int], rotation: Rotation | np.ndarray) -> None:
        self.n_rows, self.n_coordinates = shape
        self._set_rotation(rotation)

    def _set_rotation(self, rotation: Rotation | np.ndarray) -> None:
        if not isinstance(rotation, Rotation):
            rotation = Rotation(len(rotation), rotation.T.dot, rotation.dot)
        self.size, self.stored, self.rotated = rotation

    def with_rotation(self, rotation: Rotation | np.ndarray) -> Self:
        """The same stored rows under another rotation, which must leave each row's multiple as it is."""
        operator = copy.copy(self)
        operator._set_rotation(rotation)
        return operator

    @abstractmethod
    def scores(self, plane: np.ndarray) -> np.ndarray:
        """rows @ plane, for this rank's rows."""

    @abstractmethod
    def gradient(self, residuals: np.ndarray) -> np.ndarray:
        """rows.T @ residuals, summed over every rank."""

    @abstractmethod
    def loss(self, loss: Loss, plane: np.ndarray, target: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        """A loss of the scores, summed over every rank, and its gradient.

        `target` and `weight` are `padded`. The target of one score is -1 or +1, and that of several is a code.
        """

    @functools.cached_property
    def multiples(self) -> np.ndarray:
        """What each row's (z, 1) is multiplied by."""
        return np.maximum(self.scores(np.eye(1, self.size, self.size - 1)[0]), 1e-37, dtype=np.float64)

    def margins(self, plane: np.ndarray) -> np.ndarray:
        """(z, 1) @ plane, for this rank's rows."""
        return (self.scores(plane).T / self.multiples).T
