"""Soft Gaussian localisation: weigh rows by their closeness to a plane, and move the plane.

A plane is (w, b) in whitened coordinates, with |w| = 1. At width s it minimises
sum Phi(-y (w.z + b) / s), a mistake count with the step rounded off. The gradient weighs each row by
exp(-(w.z + b)^2 / 2 s^2), which is Algorithm 2's localisation.
"""

import math

import numpy as np
from scipy import special

from ..data.coordinates import Coordinates
from ..data.margins import block_margins
from ..data.operator import padded
from ..data.rows import Rows
from ..data.whitening import KEPT_VALUES
from ..kernels.losses import GAUSSIAN, LOGISTIC
from ..runtime.team import block_rows
from ..solvers.lbfgs import minimise

# In widths: rows this near the plane are selected, and they serve until it has moved by the difference.
_SELECTED_WIDTHS, _NEEDED_WIDTHS = 5.0, 3.0
# A descent ends when a step would gain this share of what sampling noise costs.
_TOLERANCE = 2e-3
# Nearly collinear columns are penalised as if they had this much variance of their own.
_VARIANCE_FLOOR = 0.01
# The prior on directions has its full strength from this width down; wider losses are flatter.
_PRIOR_WIDTH = 0.1
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COORDINATE = 12_000, 120
# Rows for each coordinate. At the first figure sampling noise costs under 0.005 points; down to the
# second, fewer are used rather than streaming them from X on every pass.
_ENOUGH_ROWS, _FEWEST_ROWS = 10_000, 3000
# Below this reach, selecting the rows near the plane costs less than passing over all of them.
_BAND_REACH = 0.3
# A plane this many standard deviations out has no Gaussian rows behind it.
_NO_ROWS_BEYOND = 4.5
# Nor does any row at all lie this far out, so the loss is flat.
_CONSTANT_BEYOND = 1e4
_SMALL_VALUES = 1 << 18
_MAX_RESELECTIONS = 4


def unit_plane(plane: np.ndarray) -> np.ndarray:
    """The same halfspace with a unit normal. A constant classifier is left as it is."""
    return plane / (math.sqrt(plane[:-1] @ plane[:-1]) or 1.0)


def localised_rows(
    rows: Rows, coordinates: Coordinates, plane: np.ndarray, sigma: float
) -> tuple[Rows, np.ndarray] | None:
    """Keep each row with probability exp(-(w.z + b)^2 (1 / sigma^2 - 1) / 2), or return None if none is kept.

    Along w, kept Gaussian rows are N(-b (1 - sigma^2), sigma^2), and their share is
    sigma exp(-b^2 (1 - sigma^2) / 2). The matrix returned makes their (z, 1) white again.
    """
    coef, intercept = coordinates.to_user(plane)
    weight = np.zeros(len(rows.codes))

    def keep(block: slice) -> int:
        margins = np.clip(block_margins(rows.X[block], coef, intercept), -1e9, 1e9)
        chance = np.exp(-(margins**2) * (1 / sigma**2 - 1) / 2) * rows.contains(rows.group[block])
        kept = np.random.default_rng([rows.seed, block.start]).random(len(chance)) < chance
        weight[block] = kept * rows.weight[block] if len(rows.weight) else kept
        return int(np.count_nonzero(weight[block]))

    if rows.team.sum(keep, len(weight), block_rows(len(coef))) == 0:
        return None
    normal, stretch = plane[:-1], np.eye(len(plane))
    stretch[:-1, :-1] += (1 / sigma - 1) * np.outer(normal, normal)
    stretch[:-1, -1] = plane[-1] * (1 - sigma**2) / sigma * normal
    return rows.reweighted(weight), stretch


class Patch:
    """Whitened rows ready for descents: about `count` of them, within `reach` of a plane if one is given."""

    def __init__(
        self,
        rows: Rows,
        coordinates: Coordinates,
        count: float,
        plane: np.ndarray | None = None,
        reach: float = math.inf,
    ) -> None:
        self.plane, self.reach, self._team = plane, reach, rows.team
        if plane is None:
            sample = rows.sample(count)
        else:
            coef, intercept = coordinates.to_user(plane)
            share = special.ndtr(reach - abs(plane[-1])) - special.ndtr(-reach - abs(plane[-1]))
            count /= max(share, 1e-9)
            sample = rows.sample(count, lambda X: np.abs(block_margins(X, coef, intercept)) < reach)
        # How many rows each one here stands for.
        self._thinning = max(1.0, rows.count / count)
        self._operator, self._y, self._weight = coordinates.operator(sample), padded(sample.y), sample.weight
        self.n_values = rows.team.total(len(sample)) * (coordinates.size)
        self._group = rows.group[sample.index]
        self._penalty = np.append(1 / (coordinates.variances + _VARIANCE_FLOOR), 0.0)
        self._weights: dict[bytes, np.ndarray] = {}

    def _weight_of(self, part: Rows) -> np.ndarray:
        """The weights, with rows outside `part` at zero."""
        key = part.groups.tobytes()
        if key not in self._weights:
            self._weights[key] = padded(self._weight * part.contains(self._group))
        return self._weights[key]

    def covers(self, plane: np.ndarray, width: float) -> bool:
        """Whether the rows that matter at this plane and width are here."""
        if self.plane is None:
            return True
        return bool(self._team.share(np.linalg.norm(plane - self.plane) <= self.reach - _NEEDED_WIDTHS * width))

    def logistic(self, part: Rows, start: np.ndarray) -> np.ndarray:
        """Logistic regression on `part`, with scikit-learn's default penalty on standardised columns."""
        weight, penalty = self._weight_of(part), self._penalty

        def objective(plane: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._operator.loss(LOGISTIC, plane, self._y, weight)
            pull = penalty * plane
            return value + pull @ plane / 2, gradient + pull

        curvature = 0.15 * part.class_weights.sum() + penalty
        return minimise(objective, start, 1 / curvature, self._tolerance(start), self._team)

    def localise(self, part: Rows, start: np.ndarray, width: float) -> np.ndarray:
        """The plane, near `start`, of least smoothed error on `part`.

        The penalty is minus the log density of the normal's direction, were the coefficients of the
        standardised columns Gaussian. It is bounded, so it steadies small tables and fades on large ones.
        """
        if not start[:-1].any() or abs(start[-1]) > _CONSTANT_BEYOND:
            return start
        weight, penalty = self._weight_of(part), self._penalty
        strength = (len(start) - 1) * min(_PRIOR_WIDTH / width, 1.0)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            normal = point[:-1]
            length = math.sqrt(normal @ normal) or 1.0
            plane = point / length
            value, gradient = self._operator.loss(GAUSSIAN, plane / width, self._y, weight)
            pull = penalty * plane
            spread = pull @ plane + 1e-300
            gradient = gradient / width + strength / spread * pull
            gradient[:-1] -= (gradient @ plane) * plane[:-1]  # the loss ignores the length of the point
            return value + strength / 2 * math.log(spread), gradient / length

        # On Gaussian rows with clean labels, the Hessian is this multiple of the identity.
        density = math.exp(-min(start[-1] ** 2, 6.0) / 2)
        curvature = 0.25 * density * part.class_weights.sum() / width + strength * penalty / (
            penalty @ start**2 + 1e-300
        )
        end = minimise(objective, start, 1 / curvature, self._tolerance(start), self._team, max_move=2 * width)
        end = unit_plane(end)
        # If a class is rare, a wide loss has no optimum here and slides off to the constant. A narrower one may.
        return start if self._team.share(abs(end[-1]) > max(_NO_ROWS_BEYOND, abs(start[-1]) + 1)) else end

    def scored(self, part: Rows, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The plane's score of each row of `part` on any rank, and that row's label times its weight."""
        signed = (self._weight_of(part) * self._y).ravel()[: len(self._weight)].astype(np.float64)
        scores, signed = self._team.concatenate(self._operator.margins(plane)[signed != 0], signed[signed != 0])
        return scores, signed

    def _tolerance(self, plane: np.ndarray) -> float:
        return _TOLERANCE * len(plane) * self._thinning


class Localiser:
    """Descents on any part of `rows`. It holds `whole`, a quick `sample`, and the rows near the last plane."""

    def __init__(self, rows: Rows, coordinates: Coordinates) -> None:
        self.rows, self.size, self.coordinates = rows, coordinates.size, coordinates
        self._enough = self.size * np.clip(0.95 * KEPT_VALUES / self.size**2, _FEWEST_ROWS, _ENOUGH_ROWS)
        self.whole = self.sample = self._band = Patch(rows, coordinates, self._enough)
        n_sample = _SAMPLE_ROWS + _SAMPLE_ROWS_PER_COORDINATE * self.size
        if min(rows.count, self._enough) > 2 * n_sample:
            self.sample = Patch(rows, coordinates, n_sample)

    def logistic(self, parts: list[Rows]) -> list[np.ndarray]:
        """Logistic regression on each part."""
        planes = []
        for part in parts:
            start = np.zeros(self.size)
            if self.sample is not self.whole:
                start = self.sample.logistic(part, start)
            planes.append(self.whole.logistic(part, start))
        return planes

    def localise(self, part: Rows, plane: np.ndarray, width: float) -> np.ndarray:
        """`Patch.localise` on all rows that matter, selected again as the plane moves or the width shrinks."""
        reach = _SELECTED_WIDTHS * width
        if reach > _BAND_REACH or self.rows.count * self.size < _SMALL_VALUES or not plane[:-1].any():
            return self.whole.localise(part, plane, width)
        for _ in range(_MAX_RESELECTIONS):
            if self._band.reach > 3 * reach or not self._band.covers(plane, width):
                self._band = self.whole  # frees the old band first
                self._band = Patch(self.rows, self.coordinates, self._enough, plane, reach)
            plane = self._band.localise(part, plane, width)
            if self._band.covers(plane, width):
                break
        return plane
