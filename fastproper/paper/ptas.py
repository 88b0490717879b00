"""Algorithm 2: a constant-factor halfspace, then Algorithm 1 on the rows near it."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from ..data.rows import Rows
from ..data.whitening import Whitening
from ..plan import plan_fit
from ..solvers.descents import Descents
from ..solvers.subproblem import Surrogate, unit_plane
from ..validation.folds import Candidate, CrossValidation, Folds
from .algorithm1 import FOR_STARTS, Settings, learn_halfspace
from .localisation import distances, localised_rows
from .reduction import FULL, Effort

# Algorithm 1 learns nothing from fewer rows than this for each coordinate.
_LEAST_ROWS_PER_COORDINATE = 10
# No accuracy finer than sqrt(_NOISE / rows) can be seen on that many rows.
_NOISE = 10.0
_COARSEST, _FINEST = 0.2, 0.005


@dataclass(frozen=True)
class PTASFit:
    """The chosen plane, the constant-factor one, and the sigma that won (None if that one did)."""

    plane: np.ndarray
    initial: np.ndarray
    sigma: float | None


def _halvings(least: float) -> list[float]:
    return [0.5**k for k in range(1 + max(0, math.floor(-math.log2(least))))]


def constant_factor(descents: Descents, folds: Folds, epsilon: float) -> Candidate:
    """The best on held-out rows of the minimisers of a sigmoid loss of width 1, 1/2, ..., epsilon."""
    (training,) = folds.training
    best = folds.judge([unit_plane(descents.logistic([training], 1.0)[0])])
    for width in _halvings(max(epsilon, descents.coordinates.size / training.count)):
        candidate = folds.judge([descents.descend(training, best.planes[0], Surrogate(width=width))])
        if candidate.error <= best.error:
            best = candidate
    return best


def learn_ptas(rows: Rows, whitening: Whitening, gamma: float, epsilon: float, delta: float) -> PTASFit:
    """Try roughly each sigma that an unknown OPT could call for, then the best in full. Held-out rows choose.

    Rows are kept near the best plane so far, which is within a constant factor if the first was.
    """
    team = rows.team
    with team.stage("initial"):
        plan = dataclasses.replace(plan_fit(rows.shape, 2, whiten=True), n_folds=1)
        descents, folds = CrossValidation.of(rows, rows, whitening, plan)
        best = first = constant_factor(descents, folds, epsilon)
    (training,), best_sigma, distance = folds.training, None, None

    def attempt(sigma: float, least_accuracy: float, effort: Effort) -> float:
        """The held-out error of Algorithm 1 on the near rows; infinite if they are too few."""
        nonlocal best, best_sigma, distance
        centre = team.share(best.planes[0])
        distance = distances(training, whitening, centre) if distance is None else distance
        if (localised := localised_rows(training, distance, centre, sigma)) is None:
            return math.inf
        near, stretch = localised
        least_rows = max(_NOISE / _COARSEST**2, _LEAST_ROWS_PER_COORDINATE * len(centre))
        if near.count < least_rows or not near.class_weights.all():
            return math.inf
        # An error of epsilon / sigma among the kept rows is one of epsilon among all.
        accuracy = max(gamma**2, epsilon / sigma, math.sqrt(_NOISE / near.count), least_accuracy)
        settings = Settings(epsilon=min(accuracy, _COARSEST), delta=delta, effort=effort)
        plane = learn_halfspace(near, whitening.mapped(stretch), settings).planes[0]
        candidate = folds.judge([unit_plane(plane @ stretch)])
        if candidate.error < best.error:
            best, best_sigma, distance = candidate, sigma, None
        return candidate.error

    sigmas, errors = _halvings(epsilon), {}
    with team.stage("localisation"):
        for sigma in sigmas:
            if (error := attempt(sigma, FOR_STARTS.epsilon, FOR_STARTS.effort)) == math.inf:
                break
            errors[sigma] = error
            team.report(len(errors) / (len(sigmas) + 1))
        if errors:
            attempt(min(errors, key=errors.__getitem__), _FINEST, FULL)
    return PTASFit(best.planes[0], team.share(first.planes[0]), best_sigma)
