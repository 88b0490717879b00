"""Branch and bound: the open boxes of planes, dealt to workers on every thread and rank."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...kernels.annealing import LEAST_MARGIN
from ...kernels.boxes import BEST, COUNT, CUTOFF, LEAST, SLACK, START, explore
from ...runtime.checkpoint import State
from ...runtime.team import Team
from .arrangement import Arrangement, covers_every_halfspace

# A coordinate is halved at most this often before its box is narrower than rounding error.
_MAX_HALVINGS = 44
_ARENA_ROWS_PER_ROW, _MAX_ARENA_ROWS = 48, 1 << 23
# In rows visited: what one return to Python costs, and the first allowance for a degenerate box.
_SETTLE_WORK, _FIRST_ALLOWANCE = 20_000, 1 << 20
# Rows that are close but not tied may be most of the table, so they get one long try.
_CLUSTER_ALLOWANCE = 1 << 24
_MAX_REMEMBERED_ROWS = 1 << 22


@dataclass(frozen=True)
class Incumbent:
    """A plane and the weight of its mistakes."""

    mistakes: float
    plane: np.ndarray


def best_of(*incumbents: Incumbent) -> Incumbent:
    """The first with the fewest mistakes."""
    return min(incumbents, key=lambda incumbent: incumbent.mistakes)


def cube_faces(size: int) -> np.ndarray:
    """Boxes that hold a positive multiple of every plane."""
    centres = np.vstack([np.eye(size), -np.eye(size)])
    return np.column_stack([centres, 1 - np.abs(centres), np.zeros(2 * size)])


@dataclass(frozen=True)
class _Tie:
    """For a set of tied rows: a bound on their mistakes, margins that attain it, and the work last allowed.

    `is_final` says that more work would not raise the bound.
    """

    least: float
    sides: np.ndarray | None
    allowance: int
    is_final: bool


_UNSEEN = _Tie(0.0, None, _FIRST_ALLOWANCE // 2, False)
Ties = dict[bytes, _Tie]


class _Worker:
    """One depth-first stack. Its memory is the depth times the dimension, plus a fixed arena."""

    def __init__(self, arrangement: Arrangement, slack: float, boxes: np.ndarray, ties: Ties, team: Team) -> None:
        self._arrangement, self._ties, self._team = arrangement, ties, team
        size, n_rows = arrangement.Z.shape
        arena = max(2 * n_rows + 1, min(_ARENA_ROWS_PER_ROW * n_rows, _MAX_ARENA_ROWS))
        self._index, self._ends = np.empty(arena, np.uint32), np.empty((arena, 2))
        self.bounds, self._plane = np.full(4, np.inf), np.zeros(size)
        self.bounds[SLACK] = slack
        self.assign(boxes)

    def assign(self, boxes: np.ndarray) -> None:
        capacity = len(boxes) + _MAX_HALVINGS * len(self._plane) + 1
        self._boxes, self._spans = np.empty((capacity, boxes.shape[1])), np.full((capacity, 3), -1)
        self._boxes[: len(boxes)], self._top = boxes, len(boxes)

    @property
    def open_boxes(self) -> np.ndarray:
        return self._boxes[: self._top]

    @property
    def least_open(self) -> float:
        return float(self.open_boxes[:, -1].min(initial=np.inf))

    def run(self, work: int, incumbent: Incumbent, cutoff: float) -> tuple[Incumbent, int]:
        """Spend up to `work`. Returns the best plane known, and the work spent."""
        bounds, left = self.bounds, work
        bounds[BEST], bounds[CUTOFF] = incumbent.mistakes, min(cutoff, incumbent.mistakes - bounds[SLACK])
        self._plane[:] = incumbent.plane
        rows = self._arrangement.Z, self._arrangement.weight, self._arrangement.error, self._arrangement.doubt
        while self._top and left > 0:
            self._top, left, degenerate = explore(
                *rows, self._boxes, self._spans, self._top, self._index, self._ends, bounds, self._plane, left
            )
            if degenerate:
                left -= self._settle(work)
        return Incumbent(float(bounds[BEST]), self._plane.copy()), work - left

    def _settle(self, most_work: int) -> int:
        """Close the top box if its tied rows must add enough mistakes, or if no split would tell more about them."""
        box, span, bounds = self._boxes[self._top - 1], self._spans[self._top - 1], self.bounds
        rows, size = self._index[span[START] : span[START] + span[COUNT]], len(self._plane)
        key, needed, spent = self._arrangement.names[rows].tobytes(), bounds[CUTOFF] - box[-1], _SETTLE_WORK
        tie = self._ties.get(key, _UNSEEN)
        if tie.least < needed and not tie.is_final:
            tie, work = self._search_tie(rows, needed, min(2 * tie.allowance, max(most_work, _FIRST_ALLOWANCE)))
            spent += 4 * _SETTLE_WORK + work
            if len(self._ties) * len(rows) > _MAX_REMEMBERED_ROWS:
                self._ties.clear()
            self._ties[key] = tie
        is_stuck = False
        if tie.least < needed and tie.is_final:
            through = self._through(box[:size], rows)
            wrong = ~self._arrangement.right(through)
            wrong[rows] = False
            # Such a plane is as good as the box's bound, which no split can then raise.
            is_stuck = np.abs(through).max() > 0.5 and self._arrangement.weight @ wrong <= box[-1] * (1 + 1e-12)
            if tie.sides is not None:
                self._step_off(through, rows, tie.sides)
        if is_stuck or tie.least >= bounds[CUTOFF] - box[-1]:
            bounds[LEAST] = min(bounds[LEAST], box[-1] + tie.least)
            self._top -= 1
        return spent

    def _search_tie(self, rows: np.ndarray, needed: float, allowance: int) -> tuple[_Tie, int]:
        """Search these rows alone, up to `needed` mistakes. Also returns the work spent."""
        whole = self._arrangement
        if len(rows) == len(whole.weight):
            return _Tie(0.0, None, allowance, True), 0
        part = whole.restricted(rows, self._team)
        size = len(part.Z)
        is_cluster = size == len(whole.Z)
        worker = _Worker(part, 0.0, cube_faces(size), self._ties, self._team)
        found, work = worker.run(
            _CLUSTER_ALLOWANCE if is_cluster else allowance, Incumbent(needed, np.zeros(size)), needed
        )
        least = min(worker.bounds[LEAST], worker.least_open)
        if least > 0 and not covers_every_halfspace(part.X[part.names], part.chart):
            least = 0.0
        is_final = least < needed and (is_cluster or len(worker.open_boxes) == 0)
        sides = None
        if is_final and found.plane.any():
            sides = part.widened(found.plane) @ part.Z * (part.length / whole.length[rows])
        return _Tie(least, sides, allowance, is_final), work

    def _through(self, centre: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The nearest plane that passes through these rows, as far as this chart can tell."""
        tied = self._arrangement.Z[:, rows].T
        blur = max(10 * LEAST_MARGIN, (self._arrangement.doubt[rows] + self._arrangement.error[rows]).max())
        return np.asarray(centre - np.linalg.lstsq(tied, tied @ centre, min(blur, 0.5))[0])

    def _step_off(self, through: np.ndarray, rows: np.ndarray, sides: np.ndarray) -> None:
        """Try the plane `through` the tied rows, tilted just enough to put them on these sides."""
        Z, bounds = self._arrangement.Z, self.bounds
        direction = np.linalg.lstsq(Z[:, rows].T, sides / (np.abs(sides).max() or 1.0), LEAST_MARGIN)[0]
        room = np.abs(through @ Z) / np.maximum(np.abs(direction @ Z), 1e-300)
        room[rows] = 1.0
        # Where the rows are close but not tied, `direction` itself lies in the thin cell between them.
        for plane in (through + room.min() / 2 * direction, direction):
            mistakes = self._arrangement.mistakes(plane)
            if mistakes < bounds[BEST]:
                bounds[BEST], bounds[CUTOFF] = mistakes, min(bounds[CUTOFF], mistakes - bounds[SLACK])
                self._plane[:] = plane


class Frontier:
    """One pass of branch and bound. A box closes once it must make `cutoff` mistakes, or the best less `slack`.

    Given the same work, the pass depends on the numbers of workers and ranks, not on threads or timing,
    unless the workers share `ties`, which is faster.
    """

    def __init__(
        self,
        arrangement: Arrangement,
        slack: float,
        n_workers: int,
        team: Team,
        cutoff: float = np.inf,
        ties: Ties | None = None,
    ) -> None:
        self.cutoff, self.work_done, self._team = cutoff, 0, team
        faces = cube_faces(len(arrangement.Z))
        self._workers = [
            _Worker(arrangement, slack, faces[:0], {} if ties is None else ties, team.alone()) for _ in range(n_workers)
        ]
        self._deal(faces, np.inf)

    def _deal(self, boxes: np.ndarray, least_closed: float) -> None:
        """Deal out these boxes, largest at the bottom of each stack. Every rank passes the same."""
        size, team = boxes.shape[1] // 2, self._team
        ranked = boxes[np.argsort(-boxes[:, size:-1].sum(axis=1), kind="stable")]
        for k, worker in enumerate(self._workers):
            worker.assign(ranked[team.rank :: team.size][k :: len(self._workers)])
        self.least_closed, self.finished = least_closed, len(boxes) == 0
        self.lower_bound = min(least_closed, boxes[:, -1].min(initial=np.inf))

    def state(self) -> State:
        """All that `restore` needs, on any number of workers and ranks."""
        return {"boxes": self._open_boxes(), "least_closed": self.least_closed, "work_done": self.work_done}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state`."""
        self._deal(state["boxes"], float(state["least_closed"]))
        self.work_done = int(state["work_done"])

    def _open_boxes(self) -> np.ndarray:
        return self._team.concatenate(np.concatenate([worker.open_boxes for worker in self._workers]))[0]

    def advance(self, work: int, incumbent: Incumbent) -> Incumbent:
        """Let each worker visit up to `work` rows, then share what they found."""
        workers = self._workers
        runs = self._team.map(lambda k: workers[k.start].run(work, incumbent, self.cutoff), len(workers), 1)
        reports = [
            (found, spent, worker.bounds[LEAST], worker.least_open) for (found, spent), worker in zip(runs, workers)
        ]
        found, spent, closed, opened = zip(*(report for part in self._team.gather(reports) for report in part))
        self.work_done += sum(spent)
        self.least_closed = min(self.least_closed, *closed)
        self.lower_bound = min(self.least_closed, *opened)
        if max(opened) == np.inf:  # a worker has run dry
            self._deal(self._open_boxes(), self.least_closed)
        return best_of(incumbent, *found)
