"""Rows as a linear operator: all that a descent knows of them."""

import functools
from abc import ABC, abstractmethod

import numpy as np

TILE_ROWS = 256


def padded(values: np.ndarray) -> np.ndarray:
    """One float32 value, or row of values, for each row: shaped (tile, row, ...), with zeros after the last."""
    out = np.zeros((-(-len(values) // TILE_ROWS) * TILE_ROWS, *values.shape[1:]), np.float32)
    out[: len(values)] = values
    return out.reshape(-1, TILE_ROWS, *values.shape[1:])


class Operator(ABC):
    """Rows in some coordinates, each a positive multiple of (z, 1), held for many passes.

    A plane has shape (size, k), or (size,) for k = 1, and scores and residuals follow suit, as in a matrix product.
    """

    n_rows: int
    size: int

    @abstractmethod
    def scores(self, plane: np.ndarray) -> np.ndarray:
        """rows @ plane, for this rank's rows."""

    @abstractmethod
    def gradient(self, residuals: np.ndarray) -> np.ndarray:
        """rows.T @ residuals, summed over every rank."""

    @abstractmethod
    def loss(self, kind: int, plane: np.ndarray, target: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        """A loss of the scores, summed over every rank, and its gradient. `target` and `weight` are `padded`."""

    @functools.cached_property
    def multiples(self) -> np.ndarray:
        """What each row's (z, 1) is multiplied by."""
        return np.maximum(self.scores(np.eye(1, self.size, self.size - 1)[0]), 1e-37, dtype=np.float64)

    def margins(self, plane: np.ndarray) -> np.ndarray:
        """(z, 1) @ plane, for this rank's rows."""
        return (self.scores(plane).T / self.multiples).T
