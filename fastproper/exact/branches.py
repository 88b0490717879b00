"""Branch and bound on conflicts, which suits few mistakes in any dimension: some row of a conflict must be wrong."""

import numpy as np

from ..kernels.branches import FREE, FULL, LEAF, PAUSED, branch, split_node
from ..kernels.conflicts import FORCED, WORK
from ..runtime.team import Team
from .conflicts import STEPS_PER_VISIT, ConflictRows, Finder
from .frontier import Frontier, Incumbent, best_incumbent

# A node's bound counts this many conflicts at most.
_MAX_CONFLICTS = 512
# What a return to Python costs, in the simplex's steps.
_SETTLE_STEPS = 1e6


class _Worker:
    def __init__(self, rows: ConflictRows, prices: np.ndarray) -> None:
        self._rows, self._prices, self._finder = rows, prices, Finder(rows)
        self._room, self._found = np.empty(len(prices)), np.empty((_MAX_CONFLICTS, len(rows.columns)), np.int64)
        self._nodes, self._top, self._is_paused = np.empty((0, len(prices) + 1)), 0, False
        self.least_closed = np.inf

    @property
    def open_nodes(self) -> np.ndarray:
        return self._nodes[: self._top]

    def assign(self, nodes: np.ndarray) -> None:
        """A node that takes several rounds is dealt again and again, and must not start afresh each time."""
        self._is_paused &= np.array_equal(nodes[-1:], self.open_nodes[-1:])
        self._nodes, self._top = np.empty((2 * (len(nodes) + len(self._rows.columns)), nodes.shape[1])), len(nodes)
        self._nodes[: len(nodes)] = nodes

    def sizes(self, nodes: np.ndarray) -> np.ndarray:
        """No two are equal, so the same nodes go to the same workers."""
        return np.asarray((nodes[:, :-1] == FREE).sum(axis=1) + np.cos(nodes[:, :-1] @ self._prices) / 3)

    def run(self, work: int, incumbent: Incumbent, cutoff: float) -> tuple[Incumbent, int]:
        finder, rows = self._finder, self._rows
        finder.tally[WORK] = STEPS_PER_VISIT * work
        while self._top and finder.tally[WORK] > 0:
            stack = self._nodes, self._top, self._is_paused
            limits = min(cutoff, incumbent.mistakes), self.least_closed
            self._top, self.least_closed, reason = branch(
                finder.arguments, rows.weight, self._prices, *stack, *limits, self._room, self._found, finder.tally
            )
            self._is_paused = reason == PAUSED
            if reason == FULL:
                self.assign(self.open_nodes)
            elif reason == LEAF:
                incumbent = self._settle(incumbent)
        return incumbent, work - int(finder.tally[WORK] / STEPS_PER_VISIT)

    def _settle(self, incumbent: Incumbent) -> Incumbent:
        """Split the top node on a set that only exact arithmetic can prove; or else close it, and try its plane."""
        finder, doubted = self._finder, self._found[0]
        finder.tally[WORK] -= _SETTLE_STEPS
        if doubted[0] >= 0 and self._rows.is_tied_conflict(doubted[doubted >= 0]):
            arguments = self._found[:1], finder.tally[FORCED], self._room, self._prices
            self._top = split_node(self._nodes, self._top, *arguments)
            return incumbent
        self._top -= 1
        self.least_closed = min(self.least_closed, self._nodes[self._top, -1])
        plane = -finder.duals[:-1] / (np.linalg.norm(finder.duals[:-1]) or 1.0)
        return best_incumbent(incumbent, Incumbent(self._rows.arrangement.mistakes(plane), plane))


def conflict_frontier(rows: ConflictRows, team: Team, cutoff: float, incumbent: Incumbent) -> Frontier:
    """One pass over all of an arrangement's rows."""
    prices = team.share(rows.prices(incumbent.plane))
    workers = [_Worker(rows, prices) for _ in range(team.threads)]
    return Frontier(workers, np.zeros((1, len(prices) + 1)), team, cutoff)
