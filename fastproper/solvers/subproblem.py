"""Smooth stand-ins for the count of mistakes, and descents on them over a sample of rows.

With p the softmax probability of a row's label, the tempered loss is (1 - p^q) / q plus a ridge. At q = 0 that is
logistic regression; as q nears 1 and the ridge shrinks, it is the count of mistakes with its step rounded off.

For two classes and |w| = 1, the loss of width s is Phi(-y (w.z + b) / s), which rounds the step off directly. Its
gradient weighs each row by exp(-(w.z + b)^2 / 2 s^2), which is Algorithm 2's localisation.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.operator import Loss, Operator, padded
from ..data.rows import Rows, Sample
from ..kernels.losses import GAUSSIAN, LOGISTIC
from .descent import Objective, descend, is_compiled
from .lbfgs import MAX_STEPS, Workspace

# A descent ends when a step would gain this share of what sampling noise costs.
_TOLERANCE = 2e-3
# Nearly collinear columns are penalised as if they had this much variance of their own.
_VARIANCE_FLOOR = 0.01
# The prior on directions has its full strength from this width down; wider losses are flatter.
_PRIOR_WIDTH = 0.1
# No row lies this many standard deviations out, so the loss is flat there.
_CONSTANT_BEYOND = 1e4
# A class with fewer rows keeps the power 0, or a descent would give it up. So do all, if most rows are in such.
_RARE_ROWS = 25
# A descent holds about 24 copies of its plane, so larger ones than this run one at a time.
_SMALL_PLANE = 1 << 19


class Surrogate(NamedTuple):
    """The loss of this `width` if there is one, or else the tempered loss. The defaults are scikit-learn's."""

    power: float = 0.0
    ridge: float = 1.0
    width: float | None = None


LOGISTIC_LOSS = Surrogate()


def unit_plane(plane: np.ndarray) -> np.ndarray:
    """The same classifier with a normal of unit length. A constant classifier is left as it is."""
    return plane / (math.sqrt(np.vdot(plane[:-1], plane[:-1])) or 1.0)


def _unit_planes(planes: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.vecdot(planes[:, :-1], planes[:, :-1]))
    return planes / (lengths + (lengths == 0))[:, None]


def zero_plane(size: int, n_classes: int) -> np.ndarray:
    """Two classes have one score, and more have one each."""
    return np.zeros(size if n_classes == 2 else (size, n_classes))


class Subproblem:
    """A sample of rows, ready for descents on any part of them. Each stands for `thinning` rows."""

    def __init__(
        self, sample: Sample, coordinates: Coordinates, thinning: float = 1.0, operator: Operator | None = None
    ) -> None:
        self.sample, self._team, self.thinning = sample, sample.team, thinning
        self.coordinates, self.operator = coordinates, operator or coordinates.operator(sample)
        self._target = padded(sample.y if sample.source.n_classes == 2 else sample.codes)
        self._bucket = sample.source.bucket[sample.index]
        self._penalty = np.append(1 / (coordinates.variances + _VARIANCE_FLOOR), 0.0)
        self._weights: dict[tuple[bytes, ...], np.ndarray] = {}

    def in_coordinates(self, coordinates: Coordinates) -> Subproblem:
        """The same stored rows, in coordinates that differ from theirs only by `in_units`."""
        return Subproblem(self.sample, coordinates, self.thinning, coordinates.reusing(self.operator, self.sample))

    def descend(self, part: Rows, start: np.ndarray, loss: Surrogate, max_steps: int = MAX_STEPS) -> np.ndarray:
        """The plane, near `start`, of least loss on `part`."""
        return self.descend_each([part], start[None], loss, max_steps)[0]

    def descend_each(
        self,
        parts: Sequence[Rows],
        starts: np.ndarray,
        loss: Surrogate,
        max_steps: int = MAX_STEPS,
        free: np.ndarray | None = None,
    ) -> np.ndarray:
        """`descend` for each part: in one compiled call if possible, or else side by side if the planes are small.

        Under a tempered loss, `free[part, coordinate]` may say which coordinates can move.
        """
        if len(parts) > 1 and not is_compiled(self.operator, self._team):

            def alone(k: int) -> np.ndarray:
                return self.descend_each([parts[k]], starts[[k]], loss, max_steps, None if free is None else free[[k]])

            each = self._team.each if starts[0].size <= _SMALL_PLANE else map
            return np.concatenate([*each(alone, range(len(parts)))])
        if loss.width is None:
            return self._tempered(parts, starts, loss, max_steps, free)
        return self._localised(parts, starts, loss, max_steps)

    def scored(self, part: Rows, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For two classes: the score of each row of `part` on any rank, and that row's sign times its weight."""
        signed = self.weight_of(part) * self.sample.y
        inside = np.flatnonzero(signed != 0)
        scores, signed = self._team.concatenate(self.operator.margins(plane)[inside], signed[inside].astype(float))
        return scores, signed

    def near(self, plane: np.ndarray, reach: float) -> Subproblem:
        """The rows whose score is within `reach` of zero."""
        source, index, weight = self.sample.source, self.sample.index, self.sample.weight
        is_near = np.abs(self.operator.scores(plane)) < reach
        return Subproblem(Sample(source, index[is_near], weight[is_near]), self.coordinates, self.thinning)

    def slopes(self, scores: np.ndarray, weight: np.ndarray, loss: Surrogate) -> tuple[float, np.ndarray]:
        """The tempered loss of this rank's rows at these scores, without its ridge; and its slope in each score."""
        return Loss(LOGISTIC, self._powers(loss)).slopes(scores, self._target.ravel()[: len(scores)], weight)

    def penalty(self, plane: np.ndarray, loss: Surrogate) -> float:
        """What the ridge adds to a tempered loss."""
        return loss.ridge * float(np.sum(self._penalty @ plane**2)) / 2

    def weight_of(self, part: Rows) -> np.ndarray:
        """The weights, with rows outside `part` at zero."""
        return self._padded_weights([part]).ravel()[: len(self.sample)]

    def _powers(self, loss: Surrogate) -> np.ndarray:
        counts = self.sample.source.class_counts
        is_tempered = (counts >= _RARE_ROWS) & (counts[counts >= _RARE_ROWS].sum() > counts.sum() / 2)
        return np.array([loss.power]) if len(counts) == 2 else loss.power * is_tempered

    def _padded_weights(self, parts: Sequence[Rows]) -> np.ndarray:
        key = tuple(part.buckets.tobytes() for part in parts)
        if key not in self._weights:
            self._weights[key] = np.array([padded(self.sample.weight * part.contains(self._bucket)) for part in parts])
        return self._weights[key]

    def _tolerances(self, parts: Sequence[Rows], size: int) -> np.ndarray:
        return np.array([_TOLERANCE * min(size, part.count) * self.thinning for part in parts])

    def _tempered(
        self, parts: Sequence[Rows], starts: np.ndarray, loss: Surrogate, max_steps: int, free: np.ndarray | None
    ) -> np.ndarray:
        powers, points = self._powers(loss), starts.reshape(len(parts), -1)
        penalty, normals = self._penalty.repeat(len(powers)), points[:, : -len(powers)]
        objective = Objective(Loss(LOGISTIC, powers), self._target, self._padded_weights(parts), penalty, loss.ridge)
        masses = np.array([[part.total_weight] if starts.ndim == 2 else part.class_weights + 1 for part in parts])
        # Only rows near a boundary bend the loss, and they are fewer the longer the plane.
        bending = 0.15 * masses / np.sqrt(np.maximum(np.vecdot(normals, normals) / len(powers), 1.0))[:, None]
        guesses, size = 1 / (bending[:, None] + loss.ridge * self._penalty[:, None]), points.shape[1]
        if free is not None:  # L-BFGS never moves along a coordinate whose inverse curvature is zero
            guesses, size = guesses * free[:, :, None], int(free[0].sum()) * len(powers)
        workspace = Workspace.of(
            points, guesses.reshape(points.shape), self._tolerances(parts, size), max_steps=max_steps
        )
        return descend(self.operator, objective, workspace, self._team).reshape(starts.shape)

    def _localised(self, parts: Sequence[Rows], starts: np.ndarray, loss: Surrogate, max_steps: int) -> np.ndarray:
        """The penalty is minus the log density of the normal's direction, were the coefficients in the ridge's
        units Gaussian. It is bounded, so it steadies small tables and fades on large ones."""
        starts, width = _unit_planes(starts), loss.width or 0.0
        spreads, offsets = starts**2 @ self._penalty, np.abs(starts[:, -1])
        if not spreads.all() or offsets.max() > _CONSTANT_BEYOND:
            each = (self.descend(*pair, loss, max_steps) for pair in zip(parts, starts))
            return starts if len(parts) == 1 else np.array(list(each))
        strength, weights = (starts.shape[1] - 1) * min(_PRIOR_WIDTH / width, 1.0), self._padded_weights(parts)
        objective = Objective(Loss(GAUSSIAN), self._target, weights, self._penalty, strength, width)
        # A third of the Hessian on Gaussian rows with clean labels: a guess too high ends a descent at once.
        bending = np.exp(np.minimum(offsets**2, 6.0) / -2) * [0.08 * part.total_weight / width for part in parts]
        guesses = 1 / (bending[:, None] + (strength / spreads)[:, None] * self._penalty)
        workspace = Workspace.of(starts, guesses, self._tolerances(parts, starts.shape[1]), 2 * width, max_steps)
        return _unit_planes(descend(self.operator, objective, workspace, self._team))
