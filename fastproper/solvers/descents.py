"""Descents on as many rows as their accuracy needs."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from ..data.coordinates import Coordinates
from ..data.rows import Rows
from ..plan import Plan, hides_rounding
from .subproblem import Subproblem, Surrogate, unit_plane, zero_plane

# A band this wide holds a quarter of Gaussian rows. It serves while it holds this many widths around the plane.
_BAND_REACH, _HEEDED_WIDTHS = 0.3, 5.0


class Descents:
    """Descents on any part of `rows`: on the `whole` of those that the plan needs, or on its smaller `sample`.

    The rows that each of `parts` leaves out are stored together, so that descents on it skip them.
    """

    def __init__(self, rows: Rows, coordinates: Coordinates, plan: Plan, parts: Sequence[Rows] = ()) -> None:
        self.rows, self.coordinates, self.plan = rows, coordinates, plan
        self.whole = self.sample = self._subproblem(plan.n_rows, parts)
        if plan.n_multistart_rows < plan.n_rows:
            self.sample = self._subproblem(plan.n_multistart_rows, parts)
        self._band: Subproblem | None = None
        self._band_centre = np.zeros(coordinates.size)

    def _subproblem(self, count: int, parts: Sequence[Rows]) -> Subproblem:
        sample, coordinates = self.rows.sample(count).ordered(parts), self.coordinates
        as_bfloat16 = self.plan.storage == "bfloat16" and hides_rounding(coordinates.size, count, coordinates.finest)
        operator = coordinates.operator(sample, as_bfloat16)
        return Subproblem(sample, coordinates, self.rows.count / count, operator)

    def in_coordinates(self, coordinates: Coordinates) -> Descents:
        """The same stored rows, in coordinates that differ from theirs only by `in_units`."""
        other = copy.copy(self)
        other.coordinates, other.whole, other._band = coordinates, self.whole.in_coordinates(coordinates), None
        other.sample = other.whole if self.sample is self.whole else self.sample.in_coordinates(coordinates)
        return other

    def logistic(self, parts: Sequence[Rows], ridge: float) -> np.ndarray:
        """Logistic regression on each part, from nothing."""
        starts = np.array([zero_plane(self.coordinates.size, part.n_classes) for part in parts])
        if self.sample is not self.whole:
            starts = self.sample.descend_each(parts, starts, Surrogate(ridge=ridge))
        return self.whole.descend_each(parts, starts, Surrogate(ridge=ridge))

    def descend_each(self, parts: Sequence[Rows], starts: np.ndarray, loss: Surrogate) -> np.ndarray:
        """`descend` for each part."""
        if self.sample is self.whole or loss.width is None:
            return self.whole.descend_each(parts, starts, loss)
        return np.array([self.descend(part, start, loss) for part, start in zip(parts, starts)])

    def descend(self, part: Rows, start: np.ndarray, loss: Surrogate) -> np.ndarray:
        """A descent on the whole; or for a narrow width, on the band of those rows that it heeds."""
        spare = _BAND_REACH - _HEEDED_WIDTHS * (loss.width or math.inf)
        if spare <= 0 or self.sample is self.whole:
            return self.whole.descend(part, start, loss)
        start = unit_plane(start)
        if self._band is None or self.rows.team.share(np.linalg.norm(start - self._band_centre) > spare):
            self._band, self._band_centre = self.whole.near(start, _BAND_REACH), start
        return self._band.descend(part, start, loss)
