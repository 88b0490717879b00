"""Branch and bound on boxes of planes, which suits few columns."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ..kernels.annealing import LEAST_MARGIN
from ..kernels.boxes import BEST, COUNT, CUTOFF, LEAST, ROUNDING, SLACK, START, explore
from ..runtime.team import Team
from .arrangement import Arrangement, covers_every_halfspace
from .frontier import Frontier, Incumbent

# A coordinate is halved at most this often before its box is narrower than rounding error.
_MAX_HALVINGS = 44
_ARENA_ROWS_PER_ROW, _MAX_ARENA_ROWS = 48, 1 << 23
# In rows visited: what one return to Python costs, and the first allowance for a degenerate box.
_SETTLE_WORK, _FIRST_ALLOWANCE = 20_000, 1 << 20
# Rows that are close but not tied may be most of the table, so they get one long try.
_CLUSTER_ALLOWANCE = 1 << 24
# Clusters are followed into clusters this far. Rows that no chart resolves would be followed for ever.
_MAX_DEPTH = 4
_MAX_REMEMBERED_ROWS = 1 << 22
# Sums of the same weights in another order agree to this share.
_SUM_ROUNDING = 1e-12
# Margins of this size are far beyond any tie, even one of float32.
_PLAINLY_APART = 1e-3


def cube_faces(size: int) -> np.ndarray:
    """Boxes that hold a positive multiple of every plane."""
    centres = np.vstack([np.eye(size), -np.eye(size)])
    return np.column_stack([centres, 1 - np.abs(centres), np.zeros(2 * size)])


@dataclass(frozen=True)
class _Tie:
    """For a set of tied rows: a bound on their mistakes, unscaled margins that attain it, and the work last allowed.

    `is_final` says that more work would not raise the bound.
    """

    least: float
    sides: np.ndarray | None
    allowance: int
    is_final: bool


_UNSEEN = _Tie(0.0, None, _FIRST_ALLOWANCE // 2, False)
# Marks rows that are close but not tied. What they cost depends on the box, so each anchor has its own entry.
_CLUSTER = _Tie(0.0, None, 0, False)
Ties = dict[Hashable, _Tie]


class _Worker:
    """One depth-first stack. Its memory is the depth times the dimension, plus a fixed arena."""

    def __init__(
        self, arrangement: Arrangement, slack: float, boxes: np.ndarray, ties: Ties, team: Team, depth: int = 0
    ) -> None:
        self._arrangement, self._ties, self._team, self._depth = arrangement, ties, team, depth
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
    def open_nodes(self) -> np.ndarray:
        return self._boxes[: self._top]

    @property
    def least_closed(self) -> float:
        return float(self.bounds[LEAST])

    def sizes(self, nodes: np.ndarray) -> np.ndarray:
        return np.asarray(nodes[:, len(self._plane) : -1].sum(axis=1))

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
        rows = self._index[span[START] : span[START] + span[COUNT]]
        tie, work = self._tie(box, rows, bounds[CUTOFF] - box[-1], most_work)
        is_stuck = tie.least < bounds[CUTOFF] - box[-1] and tie.is_final and self._step_off(box, rows, tie)
        if is_stuck or tie.least >= bounds[CUTOFF] - box[-1]:
            bounds[LEAST] = min(bounds[LEAST], box[-1] + tie.least)
            self._top -= 1
        return _SETTLE_WORK + work

    def _tie(self, box: np.ndarray, rows: np.ndarray, needed: float, most_work: int) -> tuple[_Tie, int]:
        """What is known of these rows after trying to show that they make `needed` mistakes, and the work spent."""
        whole, anchor = self._arrangement, None
        key: Hashable = whole.names[rows].tobytes()
        if is_cluster := self._ties.get(key) is _CLUSTER:
            anchor = self._anchor(box)
            key = key, anchor and (whole.names[anchor[0]], anchor[1])
        tie = self._ties.get(key, _UNSEEN)
        if tie.least >= needed or tie.is_final:
            return tie, 0
        if len(self._ties) * len(rows) > _MAX_REMEMBERED_ROWS:
            self._ties.clear()
        allowance, tied = min(2 * tie.allowance, max(most_work, _FIRST_ALLOWANCE)), whole.Z[:, rows].T
        sides = tied @ np.linalg.lstsq(tied, np.ones(len(rows)), _PLAINLY_APART)[0]
        if sides.min() > _PLAINLY_APART:  # these cost nothing, which needs no proof
            tie, work = _Tie(0.0, sides * whole.length[rows], allowance, True), 0
        elif is_cluster:
            tie, work = self._search_cluster(rows, anchor, needed)
        elif (flat := whole.flattened(rows, self._team)) is not None:
            tie, work = _search(flat, needed, allowance, self._ties, self._team, self._depth)
        else:
            tie, work = _CLUSTER, 0
        self._ties[key] = tie
        return tie, 4 * _SETTLE_WORK + work

    def _anchor(self, box: np.ndarray) -> tuple[int, bool] | None:
        """The row farthest from the box's planes, and whether it is right, if it is on one side of them all."""
        Z, size = self._arrangement.Z, len(self._plane)
        margins = box[:size] @ Z
        # Coarsely, so that neighbouring boxes choose the same row.
        row = int(np.abs(margins).round(1).argmax())
        is_decided = abs(margins[row]) > box[size:-1] @ np.abs(Z[:, row]) + self._arrangement.error[row] + ROUNDING
        return (row, bool(margins[row] > 0)) if is_decided else None

    def _search_cluster(self, rows: np.ndarray, anchor: tuple[int, bool] | None, needed: float) -> tuple[_Tie, int]:
        """Search rows that are close but not tied, under magnification, among the planes that keep the anchor."""
        if self._depth == _MAX_DEPTH:
            return _Tie(0.0, None, 0, True), 0
        part = self._arrangement.magnified(rows, anchor, self._team)
        # The anchor has another weight there, and perhaps another label, so ties are remembered apart.
        tie, work = _search(part, needed, _CLUSTER_ALLOWANCE, {}, self._team, self._depth + 1)
        least = tie.least if covers_every_halfspace(part.X[part.names], part.chart) else 0.0
        return _Tie(least, None if tie.sides is None else tie.sides[: len(rows)], 0, least < needed), work

    def _step_off(self, box: np.ndarray, rows: np.ndarray, tie: _Tie) -> bool:
        """Try the plane that passes through the tied rows, tilted just enough to put them on their best sides.

        Returns whether it loses no more other rows than the box does. Then no split can raise the box's bound.
        """
        arrangement, centre = self._arrangement, box[: len(self._plane)]
        Z, tied = arrangement.Z, arrangement.Z[:, rows].T
        blur = min(max(10 * LEAST_MARGIN, (arrangement.doubt[rows] + arrangement.error[rows]).max()), 0.5)
        through = centre - np.linalg.lstsq(tied, tied @ centre, blur)[0]
        margins = through @ Z
        margins[rows] = np.inf
        lost, passes = arrangement.weight @ (margins <= LEAST_MARGIN), through @ through > 0.25
        if tie.sides is not None and (lost + tie.least < self.bounds[BEST] or not passes):
            sides = tie.sides / arrangement.length[rows]
            plane = np.linalg.lstsq(tied, sides / (np.abs(sides).max() or 1.0), LEAST_MARGIN)[0]
            self._offer(plane)  # rows that are close but not tied leave a thin cell between them, and this is in it
            plane /= np.linalg.norm(plane) or 1.0
            room = np.abs(margins) / np.maximum(np.abs(plane @ Z), 1e-300)
            self._offer(through + room.min(initial=1.0) / 2 * plane)
        return bool(passes and lost <= box[-1] * (1 + _SUM_ROUNDING))

    def _offer(self, plane: np.ndarray) -> None:
        bounds, mistakes = self.bounds, self._arrangement.mistakes(plane)
        if mistakes < bounds[BEST]:
            bounds[BEST], bounds[CUTOFF] = mistakes, min(bounds[CUTOFF], mistakes - bounds[SLACK])
            self._plane[:] = plane


def _search(part: Arrangement, needed: float, allowance: int, ties: Ties, team: Team, depth: int) -> tuple[_Tie, int]:
    """Bound these rows' mistakes, up to `needed`. Also returns the work spent."""
    worker = _Worker(part, 0.0, cube_faces(len(part.Z)), ties, team, depth)
    found, work = worker.run(allowance, Incumbent(needed, np.zeros(len(part.Z))), needed)
    least = worker.open_nodes[:, -1].min(initial=worker.least_closed)
    is_final = least < needed and len(worker.open_nodes) == 0
    sides = part.widened(found.plane) @ part.Z * part.length if is_final and found.plane.any() else None
    return _Tie(least, sides, allowance, is_final), work


def box_frontier(
    arrangement: Arrangement, slack: float, n_workers: int, team: Team, cutoff: float = np.inf, ties: Ties | None = None
) -> Frontier:
    """A box closes once it must make `cutoff` mistakes, or the best less `slack`.

    Given the same work, the pass depends on the numbers of workers and ranks, not on threads or timing,
    unless the workers share `ties`, which is faster.
    """
    faces = cube_faces(len(arrangement.Z))
    workers = [
        _Worker(arrangement, slack, faces[:0], {} if ties is None else ties, team.alone()) for _ in range(n_workers)
    ]
    return Frontier(workers, faces, team, cutoff)
