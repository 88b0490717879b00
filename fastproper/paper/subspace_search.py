"""Algorithm 1's search, by branch and bound wherever that beats enumerating the cover."""

from typing import Any

import numpy as np

from ..data.equal import merge_signed_rows
from ..exact.arrangement import Arrangement, arrange
from ..exact.boxes import box_frontier
from ..exact.charts import choose_scales, fit_chart
from ..exact.frontier import Incumbent
from ..runtime.checkpoint import resumable
from ..runtime.team import Team
from .cover import plan_cover
from .cover_search import Halfspace, best_halfspaces, exact_halfspace

# Enumerating this many pairs of a direction and a row takes about 40 ms; below it nothing is faster.
_CHEAP_PAIRS = 6e7
# Branch and bound takes as long for one row as enumeration does for this many pairs.
_PAIRS_PER_VISIT = 4
# It proves the answer within this share of epsilon of the best. The cover promises only epsilon itself.
_SLACK = 0.25
# Fixed, so that the answer does not depend on the number of threads.
_WORKERS = 8
_FIRST_WORK, _MAX_WORK = 1 << 18, 1 << 22
_ROUNDS_PER_LEG = 10


def _prune(arrangement: Arrangement, start: Incumbent, slack: float, budget: float, team: Team) -> Incumbent | None:
    """A plane within `slack` of the best, or None if proving that takes more work than `budget`."""
    with resumable(team, arrangement.Z, slack) as run:
        state: dict[str, Any] = {"mistakes": start.mistakes, "plane": start.plane, **run.saved}
        while True:
            # Each leg starts afresh from the last one's state, so that a resumed search takes the same steps.
            frontier = box_frontier(arrangement, slack, _WORKERS, team)
            incumbent = Incumbent(float(state["mistakes"]), state["plane"])
            if "nodes" in state:
                frontier.restore(state)
            for _ in range(_ROUNDS_PER_LEG):
                if not frontier.finished and frontier.work_done <= budget:
                    work = min(max(frontier.work_done // (_WORKERS * team.size), _FIRST_WORK), _MAX_WORK)
                    incumbent = frontier.advance(work, incumbent)
            state = {"mistakes": incumbent.mistakes, "plane": incumbent.plane, **frontier.state()}
            is_over = frontier.finished or frontier.work_done > budget
            team.report(frontier.work_done / budget)
            run.offer(state.copy, last=is_over)
            if is_over:
                return incumbent if frontier.finished else None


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
    starts = best_halfspaces(points, signed_weight, coarse, count, team)

    local = team.alone()
    names, net, _ = merge_signed_rows(points, signed_weight, local)
    chart = fit_chart(points, *choose_scales(points, signed_weight > 0, local)[0], local)
    arrangement = team.share(arrange(points, names, net, chart, local))
    plane = arrangement.chart.from_user(starts[0].coef, starts[0].intercept)
    start = team.share(Incumbent(arrangement.mistakes(plane), plane))
    slack = _SLACK * epsilon * np.abs(signed_weight).sum()
    incumbent = _prune(arrangement, start, slack, pairs(epsilon) / _PAIRS_PER_VISIT, team)
    if incumbent is None:
        return best_halfspaces(points, signed_weight, epsilon, count, team)
    coef = arrangement.chart.to_user(incumbent.plane)[0]
    if not coef.any():
        return starts
    return [exact_halfspace(points, signed_weight, coef / np.linalg.norm(coef)), *starts[1:]]
