"""Coordinates: affine maps of the user's columns in which descents are well conditioned."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from .operator import Operator
from .rows import Rows, Sample
from .spreads import Spreads
from .storage import Matrix, rows_per_block


@dataclass(frozen=True)
class Projection:
    """z = (x - centre) @ projection, each entry cut off at `reach`."""

    centre: np.ndarray
    projection: np.ndarray
    reach: float = np.inf

    def __call__(self, X: Matrix) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            points = X @ self.projection - self._offset if sparse.issparse(X) else (X - self.centre) @ self.projection
            if not np.isfinite(points).all():
                points = np.nan_to_num(points)
            return points.clip(-self.reach, self.reach, out=points)

    @functools.cached_property
    def _offset(self) -> np.ndarray:
        return self.centre @ self.projection


class Coordinates(ABC):
    """A map x -> z that centres the columns and makes them about white, without changing X.

    A plane (w, b) has shape (size,), or (size, k) for k scores, and scores a row w.z + b.
    """

    spreads: Spreads
    # Each column's standard deviation, in spreads.
    deviations: np.ndarray
    # The row that maps to z = 0.
    mean: np.ndarray
    # The variance that each coordinate had in the units that a ridge penalises.
    variances: np.ndarray
    # The least variance that planes resolve among the standardised columns. It magnifies their rounding.
    finest: float
    # Whether every unit vector of z has variance 1, and not only roughly so.
    is_white: ClassVar[bool]

    @property
    def rank(self) -> int:
        """The length of z."""
        return len(self.variances)

    @property
    def size(self) -> int:
        """The length of a plane."""
        return self.rank + 1

    @abstractmethod
    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients and intercept that give the user's rows the plane's scores."""

    @abstractmethod
    def operator(self, sample: Sample, as_bfloat16: bool = False) -> Operator:
        """The sample's rows in these coordinates. If `as_bfloat16`, dense ones may be `BFloat16Tiles`."""

    @abstractmethod
    def in_units(self, units: np.ndarray, rows: Rows) -> Coordinates:
        """Coordinates of the same stored rows, whose ridge sees each column's spread as this many units."""

    @abstractmethod
    def reusing(self, operator: Operator, sample: Sample) -> Operator:
        """`self.operator(sample)`, from the rows that `operator` holds for the same coordinates in other units."""

    @abstractmethod
    def squared_lengths(self, sample: Sample, operator: Operator) -> np.ndarray:
        """About |z|^2 for each of the sample's rows, which `operator` holds."""

    def projection(self, basis: np.ndarray, reach: float = np.inf) -> Projection:
        """The map from the user's rows to z @ basis."""
        coef, _ = self.to_user(np.vstack([basis, np.zeros(basis.shape[1])]))
        return Projection(self.mean, np.ascontiguousarray(coef), reach)

    def points(self, sample: Sample, basis: np.ndarray, reach: float) -> tuple[np.ndarray, ...]:
        """z @ basis cut off at `reach`, y and the weight of the sample's rows on every rank."""
        project, team = self.projection(basis, reach), sample.team
        blocks = team.map(lambda rows: project(sample.block(rows)), len(sample), rows_per_block(sample.source.X))
        return team.concatenate(np.concatenate(blocks), sample.y.astype(np.float64), sample.weight.astype(np.float64))
