"""Algorithm 1: regression, influence, subspace, cover."""

import math
from dataclasses import dataclass

import numpy as np

from ..checks import check_between, check_choice, check_integer
from ..data.coordinates import Coordinates
from ..data.rows import Rows
from .cover import plan_cover, sphere_cover
from .polynomial import LOSSES
from .reduction import FULL, ROUGH, Effort, Reduction, reduce_dimension
from .subspace_search import search_subspace

# Cover points times rows grows twentyfold with each further dimension.
_AUTO_COMPONENTS = 3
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
    effort: Effort = FULL

    def __post_init__(self) -> None:
        check_integer(self.degree, "degree", 1, "auto")
        check_choice(self.loss, "loss", ("auto", *LOSSES))
        check_integer(self.n_components, "n_components", 1, "auto")
        check_between(self.epsilon, "epsilon", 0, 1)
        check_between(self.delta, "delta", 0, 1)

    @property
    def least_influence(self) -> float:
        """The paper's eta: directions of less influence are not searched."""
        return self.epsilon**2 / 64

    def cover_dim(self, rank: int) -> int:
        """The most dimensions that the cover may need. An impossible cover is refused here, before any regression."""
        dim = min(_AUTO_COMPONENTS if isinstance(self.n_components, str) else self.n_components, rank)
        return sphere_cover(dim, self.epsilon).dim


# A start need only lie in the right basin, and a cover of twice the radius has a sixteenth of the work.
FOR_STARTS = Settings(epsilon=0.1, effort=ROUGH)


@dataclass(frozen=True)
class Algorithm1Fit:
    """Planes by rising held-out error, and the reduction that gave the first."""

    planes: np.ndarray
    reduction: Reduction
    cover_size: int


def selection_rows(dim: int, epsilon: float, delta: float) -> int:
    """Rows for which, by Hoeffding's bound, every candidate's error is within epsilon with odds 1 - delta."""
    n_candidates = plan_cover(dim, epsilon).size * math.ceil(2 * COVER_REACH * math.sqrt(dim) / epsilon)
    return math.ceil((math.log(2 * n_candidates) - math.log(delta)) / (2 * epsilon**2))


def learn_halfspace(rows: Rows, coordinates: Coordinates, settings: Settings, n_planes: int = 1) -> Algorithm1Fit:
    """The best halfspace in the polynomial's subspace, then up to `n_planes - 1` runners-up for each loss."""
    team, epsilon = rows.team, settings.epsilon
    max_dim = settings.cover_dim(coordinates.rank)
    n_held = selection_rows(max_dim, epsilon, settings.delta)
    held, fitting = rows.split(0, min(0.5, n_held / rows.count))
    if not (held.is_mixed and fitting.is_mixed):
        held = fitting = rows  # too few rows of one class to share out

    losses = LOSSES if settings.loss == "auto" else (settings.loss,)
    reductions = reduce_dimension(
        fitting,
        coordinates,
        settings.degree,
        losses,
        threshold=settings.least_influence,
        max_dim=max_dim,
        labels=True,
        effort=settings.effort,
    )

    found, cover_size = [], 0
    with team.stage("cover"):
        sample = held.sample(n_held)
        for reduction in reductions:
            basis = reduction.search_basis
            points, y, weight = coordinates.points(sample, basis, COVER_REACH)
            cover_size += plan_cover(basis.shape[1], epsilon).size
            for best in search_subspace(points, y * weight, epsilon, n_planes, team):
                found.append((best.n_errors, np.append(basis @ best.coef, best.intercept), reduction))
    found.sort(key=lambda candidate: candidate[0])
    return team.share(Algorithm1Fit(np.array([plane for _, plane, _ in found]), found[0][2], cover_size))
