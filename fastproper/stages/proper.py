"""Algorithm 1: regression, influence, subspace, cover."""

import math
from dataclasses import dataclass

import numpy as np

from .cover import plan_cover, sphere_cover
from .exact.pruned import search_subspace
from .polynomial import LOSSES
from .reduction import Reduction, reduce_dimension
from .rows import Rows
from .whitening import Whitening

# Cover points times rows grows twentyfold with each further dimension.
AUTO_COMPONENTS = 3
# A halfspace this far out holds no Gaussian rows, so farther coordinates are cut off.
COVER_REACH = 6.0


@dataclass(frozen=True)
class Settings:
    """Algorithm 1's parameters, as `HalfspaceClassifier` documents them."""

    degree: int | str = "auto"
    loss: str = "auto"
    n_components: int | str = "auto"
    epsilon: float = 0.05
    delta: float = 0.05


@dataclass(frozen=True)
class ProperFit:
    """Whitened planes (w, b) by rising held-out error, and the reduction that gave the first."""

    planes: np.ndarray
    reduction: Reduction
    cover_size: int


def selection_rows(dim: int, epsilon: float, delta: float) -> int:
    """Rows for which, by Hoeffding's bound, every candidate's error is within epsilon with odds 1 - delta."""
    n_candidates = plan_cover(dim, epsilon).size * math.ceil(2 * COVER_REACH * math.sqrt(dim) / epsilon)
    return math.ceil((math.log(2 * n_candidates) - math.log(delta)) / (2 * epsilon**2))


def learn_halfspace(rows: Rows, whitening: Whitening, settings: Settings, n_planes: int = 1) -> ProperFit:
    """The best halfspace in the polynomial's subspace, then up to `n_planes - 1` rivals for each loss."""
    team, epsilon = rows.team, settings.epsilon
    max_dim = AUTO_COMPONENTS if isinstance(settings.n_components, str) else settings.n_components
    max_dim = max(1, min(max_dim, whitening.rank))
    sphere_cover(max_dim, epsilon)  # an impossible cover is refused before any regression
    n_held = selection_rows(max_dim, epsilon, settings.delta)
    held, fitting = rows.split(0, min(0.5, n_held / rows.count))
    if not (held.class_weights.all() and fitting.class_weights.all()):
        held = fitting = rows  # too few rows of one class to share out

    losses = LOSSES if settings.loss == "auto" else (settings.loss,)
    reductions = reduce_dimension(
        fitting, whitening, settings.degree, losses, threshold=epsilon**2 / 64, max_dim=max_dim, balance=True
    )

    found, cover_size = [], 0
    with team.stage("cover"):
        sample = held.sample(n_held)
        for reduction in reductions:
            basis = reduction.basis
            if basis.shape[1] == 0:  # no direction has influence: only the constants are left
                basis = np.zeros((whitening.rank, 1))
            points, y, weight = whitening.onto(basis).gather(sample, COVER_REACH)
            cover_size += plan_cover(basis.shape[1], epsilon).size
            for best in search_subspace(points, y * weight, epsilon, n_planes, team):
                found.append((best.n_errors, np.append(basis @ best.coef, best.intercept), reduction))
    found.sort(key=lambda candidate: candidate[0])
    return team.share(ProperFit(np.array([plane for _, plane, _ in found]), found[0][2], cover_size))
