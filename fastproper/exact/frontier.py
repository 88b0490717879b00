"""Branch and bound: open nodes, dealt to workers on every thread and rank."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..runtime.checkpoint import State
from ..runtime.team import Team


@dataclass(frozen=True)
class Incumbent:
    """A plane and the weight of its mistakes."""

    mistakes: float
    plane: np.ndarray


def best_incumbent(*incumbents: Incumbent) -> Incumbent:
    """The first with the fewest mistakes."""
    return min(incumbents, key=lambda incumbent: incumbent.mistakes)


class Worker(Protocol):
    """One depth-first stack. A node is a row of numbers, of which the last is its bound."""

    @property
    def open_nodes(self) -> np.ndarray:
        """The stack, from the bottom up."""

    @property
    def least_closed(self) -> float:
        """The lowest bound of any node that it has closed."""

    def assign(self, nodes: np.ndarray, /) -> None:
        """Replace the stack."""

    def sizes(self, nodes: np.ndarray) -> np.ndarray:
        """Higher for nodes that promise more work."""

    def run(self, work: int, incumbent: Incumbent, cutoff: float) -> tuple[Incumbent, int]:
        """Spend about `work`. Returns the best plane known, and the work spent."""


class Frontier:
    """One pass of branch and bound. A node closes once it must make `cutoff` mistakes, or as many as the best."""

    def __init__(self, workers: Sequence[Worker], roots: np.ndarray, team: Team, cutoff: float) -> None:
        self._workers, self._team, self.cutoff, self.work_done = workers, team, cutoff, 0
        self._deal(roots, np.inf)

    def _deal(self, nodes: np.ndarray, least_closed: float) -> None:
        """Deal out these nodes, largest at the bottom of each stack. Every rank passes the same."""
        team, ranked = self._team, nodes[np.argsort(-self._workers[0].sizes(nodes), kind="stable")]
        for k, worker in enumerate(self._workers):
            worker.assign(ranked[team.rank :: team.size][k :: len(self._workers)])
        self.least_closed, self.finished = least_closed, len(nodes) == 0
        self.lower_bound = nodes[:, -1].min(initial=least_closed)

    def state(self) -> State:
        """All that `restore` needs, on any number of workers and ranks."""
        return {"nodes": self._open_nodes(), "least_closed": self.least_closed, "work_done": self.work_done}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state`."""
        self._deal(state["nodes"], float(state["least_closed"]))
        self.work_done = int(state["work_done"])

    def _open_nodes(self) -> np.ndarray:
        return self._team.concatenate(np.concatenate([worker.open_nodes for worker in self._workers]))[0]

    def advance(self, work: int, incumbent: Incumbent) -> Incumbent:
        """Let each worker spend up to `work`, then share what they found."""

        def run(worker: Worker) -> tuple[Incumbent, int, float, float, bool]:
            found, spent = worker.run(work, incumbent, self.cutoff)
            bounds = worker.open_nodes[:, -1]
            return found, spent, worker.least_closed, bounds.min(initial=np.inf), len(bounds) == 0

        reports = self._team.alone().each(run, self._workers)
        found, spent, closed, opened, is_dry = zip(*(each for part in self._team.gather(reports) for each in part))
        self.work_done += sum(spent)
        self.least_closed = min(self.least_closed, *closed)
        self.lower_bound = min(self.least_closed, *opened)
        if any(is_dry):
            self._deal(self._open_nodes(), self.least_closed)
        return best_incumbent(incumbent, *found)


class Ladder:
    """A pass bounds little until it ends. So passes prune at rising cutoffs, and each raises the bound to its own."""

    def __init__(self, frontier: Callable[[float, Incumbent], Frontier]) -> None:
        self._new_frontier = frontier
        self._frontier: Frontier | None = None
        self.lower_bound, self._rung, self._last_work = 0.0, 0.0, 0
        # Whether a pass has ended at the incumbent, so that no other could raise the bound.
        self.finished = False

    def advance(self, work: int, incumbent: Incumbent) -> Incumbent:
        """As `Frontier.advance`."""
        if self._frontier is None:
            self._rung = self._rung or incumbent.mistakes / 16
            self._frontier = self._new_frontier(self.lower_bound + self._rung, incumbent)
        incumbent = self._frontier.advance(work, incumbent)
        self.lower_bound = max(self.lower_bound, self._frontier.lower_bound)
        if self._frontier.finished:
            # Each pass should cost a few times the last, so that the finished ones waste little.
            growth = self._frontier.work_done / max(self._last_work, 1)
            self._rung *= 2.0 if growth < 2 else 0.6 if growth > 6 and self._last_work else 1.0
            self.finished = self._frontier.cutoff >= incumbent.mistakes
            self._last_work, self._frontier = self._frontier.work_done, None
        return incumbent

    def state(self) -> State:
        """All that `restore` needs."""
        cutoff, rest = (0.0, {}) if self._frontier is None else (self._frontier.cutoff, self._frontier.state())
        return {"progress": [self.lower_bound, self._rung, self._last_work, cutoff], **rest}

    def restore(self, state: Mapping[str, Any], incumbent: Incumbent) -> None:
        """Go on from a `state`."""
        self.lower_bound, self._rung, self._last_work, cutoff = state["progress"].tolist()
        if cutoff:
            self._frontier = self._new_frontier(cutoff, incumbent)
            self._frontier.restore(state)
