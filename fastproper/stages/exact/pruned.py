"""Algorithm 1's search, by branch and bound wherever that beats enumerating the cover."""

import numpy as np

from ...runtime.team import Team
from ..cover import plan_cover
from ..search import Halfspace, best_halfspaces, exact_halfspace
from .arrangement import arrange
from .frontier import Frontier, Incumbent

# Enumerating this many pairs of a direction and a row takes about 40 ms; below it nothing is faster.
_CHEAP_PAIRS = 6e7
# Branch and bound takes as long for one row as enumeration does for this many pairs.
_PAIRS_PER_VISIT = 4
# It proves the answer within this share of epsilon of the best. The cover promises only epsilon itself.
_SLACK = 0.25
# Fixed, so that the answer does not depend on the number of threads.
_WORKERS = 8
_FIRST_WORK, _MAX_WORK = 1 << 18, 1 << 23


def search_subspace(
    points: np.ndarray, signed_weight: np.ndarray, epsilon: float, count: int, team: Team
) -> list[Halfspace]:
    """`best_halfspaces`, to the same accuracy. Boxes are given as long as the enumeration would take."""

    def pairs(radius: float) -> float:
        return plan_cover(points.shape[1], radius).size / 2 * len(points)

    if pairs(epsilon) <= _CHEAP_PAIRS:
        return best_halfspaces(points, signed_weight, epsilon, count, team)
    coarse = epsilon
    while pairs(coarse) > _CHEAP_PAIRS / 4 and coarse < 4:
        coarse *= 1.25
    rivals = best_halfspaces(points, signed_weight, coarse, count, team)

    table = team.share(arrange(points, signed_weight))
    plane = table.from_user(rivals[0].coef, rivals[0].intercept)
    incumbent = team.share(Incumbent(table.arrangement.mistakes(plane), plane))
    frontier = Frontier(table.arrangement, _SLACK * epsilon * np.abs(signed_weight).sum(), _WORKERS, team)
    budget, work = pairs(epsilon) / _PAIRS_PER_VISIT, _FIRST_WORK
    while not frontier.finished:
        if frontier.work_done > budget:
            return best_halfspaces(points, signed_weight, epsilon, count, team)
        incumbent = frontier.advance(work, incumbent)
        work = min(2 * work, _MAX_WORK)
        team.report(frontier.work_done / budget)
    coef = table.to_user(incumbent.plane)[0]
    if not coef.any():
        return rivals
    return [exact_halfspace(points, signed_weight, coef / np.linalg.norm(coef)), *rivals[1:]]
