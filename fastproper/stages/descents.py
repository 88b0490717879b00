"""Descents on as many rows as their accuracy needs."""

import copy
import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..data.coordinates import Coordinates
from ..data.halves import HALF_ERROR
from ..data.rows import Rows
from ..data.views import enough_rows
from .patch import Patch, Step, unit_plane, zero_plane
from .validation import Candidate, Folds

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_WEIGHT = 12_000, 120
# Beyond this many coordinates times classes, passes that skip rows save more than it costs to sort them.
_ORDERED_SIZE = 150
# Passes over more values than this wait for memory, unless they have several scores to compute.
_CACHED_VALUES = 1 << 22
# A band this wide holds a quarter of Gaussian rows. It serves while it holds this many widths around the plane.
_BAND_REACH, _HEEDED_WIDTHS = 0.3, 5.0


class Descents:
    """Descents on any part of `rows`: on the `whole` of those that are needed, or on a quick `sample`.

    The rows that each of `parts` leaves out may be stored together, so that descents on it skip them.
    """

    def __init__(self, rows: Rows, coordinates: Coordinates, parts: Sequence[Rows] = ()) -> None:
        self.rows, self.size, self.coordinates = rows, coordinates.size, coordinates
        self.n_sample, self._parts = enough_rows(rows, self.size), parts
        self.whole = self.sample = self._patch(self.n_sample)
        if 2 * (fewer := _SAMPLE_ROWS + _SAMPLE_ROWS_PER_WEIGHT * self.size * (rows.n_classes - 1)) < self.n_sample:
            self.sample, self.n_sample = self._patch(fewer), fewer
        self._band: Patch | None = None
        self._band_centre = np.zeros(self.size)

    def _patch(self, count: float) -> Patch:
        sample, n_classes = self.rows.sample(count), self.rows.n_classes
        if not sparse.issparse(self.rows.X) and self.size * n_classes > _ORDERED_SIZE:
            sample = sample.ordered(self._parts)
        # Even clean labels leave a plane's scores uncertain by about size / count, which must hide the rounding.
        is_hidden = HALF_ERROR / math.sqrt(self.coordinates.finest) < self.size / count
        halved = n_classes == 2 and count * self.size > _CACHED_VALUES and is_hidden
        return Patch(sample, self.coordinates, self.rows.count / count, self.coordinates.operator(sample, halved))

    def turned(self, rival: Coordinates) -> "Descents":
        """The same stored rows, in a rival of their coordinates."""
        other = copy.copy(self)
        other.coordinates, other.whole, other._band = rival, self.whole.turned(rival), None
        other.sample = other.whole if self.sample is self.whole else self.sample.turned(rival)
        return other

    def logistic(self, part: Rows, ridge: float) -> np.ndarray:
        """Logistic regression on `part`, from nothing."""
        start, step = zero_plane(self.size, part.n_classes), Step(ridge=ridge)
        if self.sample is not self.whole:
            start = self.sample.descend(part, start, step)
        return self.whole.descend(part, start, step)

    def descend(self, part: Rows, start: np.ndarray, step: Step) -> np.ndarray:
        """A descent on the whole; or for a narrow width, on the band of those rows that it heeds."""
        spare = _BAND_REACH - _HEEDED_WIDTHS * (step.width or math.inf)
        if spare <= 0 or self.sample is self.whole:
            return self.whole.descend(part, start, step)
        start = unit_plane(start)
        if self._band is None or self.rows.team.share(np.linalg.norm(start - self._band_centre) > spare):
            self._band, self._band_centre = self.whole.near(start, _BAND_REACH), start
        return self._band.descend(part, start, step)

    def candidate(self, folds: Folds, starts: np.ndarray, step: Step) -> Candidate:
        """Each fold's descent from its start, judged on its held-out rows."""
        return folds.judge([self.descend(part, start, step) for part, start in zip(folds.training, starts)], step)
