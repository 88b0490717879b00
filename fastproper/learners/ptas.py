"""Algorithm 2: a constant-factor halfspace, then Algorithm 1 on the rows near it."""

import math
from dataclasses import dataclass

import numpy as np

from ..data.rows import Rows
from ..data.whitening import Whitening
from ..stages.descents import Descents
from ..stages.localisation import localised_rows
from ..stages.patch import Step, unit_plane
from ..stages.validation import Candidate, Folds
from .algorithm1 import Settings, learn_halfspace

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
    best = folds.judge([unit_plane(descents.logistic(training, 1.0))])
    for width in _halvings(max(epsilon, descents.size / training.count)):
        candidate = folds.judge([descents.descend(training, best.planes[0], Step(width=width))])
        if candidate.error <= best.error:
            best = candidate
    return best


def learn_ptas(rows: Rows, whitening: Whitening, gamma: float, epsilon: float, delta: float) -> PTASFit:
    """Try every sigma that an unknown OPT could call for, and choose on held-out rows."""
    team = rows.team
    with team.stage("initial"):
        folds = Folds(rows, whitening, most=1)
        best = constant_factor(Descents(rows, whitening), folds, epsilon)
    initial, best_sigma = team.share(best.planes[0]), None
    sigmas = _halvings(epsilon)
    with team.stage("localisation"):
        for done, sigma in enumerate(sigmas):
            team.report(done / len(sigmas))
            localised = localised_rows(folds.training[0], whitening, initial, sigma)
            if localised is None:
                break
            near, stretch = localised
            least_rows = max(_NOISE / _COARSEST**2, _LEAST_ROWS_PER_COORDINATE * len(initial))
            if near.count < least_rows or not near.class_weights.all():
                break
            # An error of epsilon / sigma among the kept rows is one of epsilon among all.
            accuracy = max(gamma**2, epsilon / sigma, math.sqrt(_NOISE / near.count))
            settings = Settings(epsilon=min(max(accuracy, _FINEST), _COARSEST), delta=delta)
            plane = learn_halfspace(near, whitening.mapped(stretch), settings).planes[0]
            candidate = folds.judge([unit_plane(plane @ stretch)])
            if candidate.error < best.error:
                best, best_sigma = candidate, sigma
    return PTASFit(best.planes[0], initial, best_sigma)
