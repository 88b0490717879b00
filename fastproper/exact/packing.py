"""A lower bound from conflicts that share the rows' weight, in any dimension and for any number of mistakes.

Every plane errs on a row of each conflict. So if conflict S gets the share y_S, and no row's conflicts get more than
its weight in all, sum y_S is a bound. HiGHS finds the best shares, and its prices on the rows lead to more conflicts.
"""

import math
import time
from typing import Any

import numpy as np

from ..kernels.conflicts import COUNT, FORCED, WORK, pack_conflicts
from ..runtime.team import Team
from ..solvers.highs import new_simplex, solve
from .arrangement import Arrangement
from .conflicts import ConflictRows, Finder
from .frontier import Incumbent

# Bounds on disjoint groups of rows add up, and small LPs are much quicker. A group has about this many rows for each
# coordinate; or more, up to a limit, until it holds this many of the best plane's mistakes.
_ROWS_PER_COORDINATE, _MAX_ROWS, _LEAST_MISTAKES = 80, 50_000, 50
# The simplex's steps between two looks at the clock: a few milliseconds.
_LEG_STEPS = 1e7
# Conflicts that are sought between two LPs, and that an LP keeps, for each that the bound counts.
_SOUGHT, _KEPT = 10, 30
# Prices get this much noise, and rise this much with each use, so that the conflicts differ. A typical one is 1.
_NOISE, _RISE = 0.1, 0.5
_PRIMAL_SIMPLEX = 4
# Far more than the rounding of a sum of shares.
_SAFETY = 1 - 1e-10


def shared_bound(conflicts: np.ndarray, shares: np.ndarray, weight: np.ndarray) -> float:
    """The bound from any shares at all: each is cut until its most overloaded row has room."""
    members, shares = conflicts % (len(weight) + 1), np.maximum(shares, 0.0)
    loads = np.bincount(members.ravel(), shares.repeat(members.shape[1]), len(weight) + 1) / np.append(weight, np.inf)
    return _SAFETY * float((shares / np.maximum(loads[members].max(axis=1), 1.0)).sum())


class _Group:
    """First it packs conflicts greedily. Then it solves the LP and seeks conflicts that pay, alternately."""

    def __init__(self, rows: ConflictRows, plane: np.ndarray, seed: int) -> None:
        self._rows, self._finder, self._rng = rows, Finder(rows), np.random.default_rng(seed)
        self._unit, self._prices = float(np.median(rows.weight)), np.zeros(len(rows.weight))
        self._pool = np.empty((0, len(rows.columns)), np.int64)
        self._highs: Any = None
        self._patience, self.lower_bound = 0.0, 0.0
        self._seek(rows.prices(plane), 0.0, len(rows.weight))

    def _seek(self, cost: np.ndarray, rise: float, count: int) -> None:
        self._finder.cost[: len(cost)], self._finder.tally[[FORCED, COUNT]] = cost, 0
        self._room, self._rise = self._rows.weight.copy(), rise
        self._found: np.ndarray | None = np.empty((count, len(self._rows.columns)), np.int64)

    @property
    def is_packed(self) -> bool:
        """Whether the greedy packing has ended."""
        return self._found is None or self._rise > 0

    def step(self, seconds: float) -> None:
        """A few milliseconds of seeking; or a solve, which should take no longer than this."""
        tally = self._finder.tally
        if self._found is None:
            return self._solve(seconds)
        tally[WORK] = _LEG_STEPS
        has_ended = pack_conflicts(*self._finder.arguments, self._room, self._rise, np.inf, self._found, tally)
        if not self._rise:
            self.lower_bound = float(tally[FORCED])
        if has_ended:
            found = np.unique(np.sort(self._found[: int(tally[COUNT])], axis=1), axis=0)
            self._pool = np.vstack([self._pool, found[np.append(self._prices, 0.0)[found].sum(axis=1) < 1 - 1e-6]])
            self._found = None

    def _update_model(self) -> None:
        n_rows, nothing = len(self._prices), np.empty(0, np.int32)
        if self._highs is None:
            self._highs = new_simplex(simplex_strategy=_PRIMAL_SIMPLEX)
            room = np.minimum(self._rows.weight / self._unit, 1e9)
            self._highs.addRows(n_rows, np.full(n_rows, -np.inf), room, 0, np.zeros(n_rows, np.int32), nothing, nothing)
        new = self._pool[self._highs.getNumCol() :]
        sizes, members, ones = (new >= 0).sum(axis=1), new[new >= 0].astype(np.int32), np.ones(len(new))
        starts = (np.cumsum(sizes) - sizes).astype(np.int32)
        self._highs.addCols(len(new), -ones, 0 * ones, np.inf * ones, len(members), starts, members, 1.0 + 0 * members)

    def _solve(self, seconds: float) -> None:
        self._update_model()
        # A solve that is cut short may lose its progress, so each gets longer than the last.
        self._patience = min(max(2 * self._patience, 0.05), seconds)
        self._highs.setOptionValue("time_limit", self._highs.getRunTime() + self._patience)
        is_solved, solution = solve(self._highs), self._highs.getSolution()
        if len(solution.col_value) == len(self._pool):
            shares = self._unit * np.array(solution.col_value)
            self.lower_bound = max(self.lower_bound, shared_bound(self._pool, shares, self._rows.weight))
        if len(self._pool) and not is_solved:
            return
        count = 1 + min(math.ceil(self.lower_bound / self._unit), len(self._prices) // 4)
        if len(self._pool):
            self._prices, losses = np.maximum(-np.array(solution.row_dual), 0.0), np.array(solution.col_dual)
            dropped = np.argsort(losses)[_KEPT * count :]
            dropped = np.sort(dropped[losses[dropped] > 1e-6]).astype(np.int32)
            self._highs.deleteCols(len(dropped), dropped)
            self._pool = np.delete(self._pool, dropped, axis=0)
        self._patience /= 2
        cost = len(self._rows.columns) * self._prices + _NOISE * self._rng.random(len(self._prices))
        self._seek(np.sqrt(cost), _RISE, _SOUGHT * count)


class Packing:
    """The groups of this rank, dealt to its threads."""

    def __init__(self, arrangement: Arrangement, is_sound: bool, incumbent: Incumbent, team: Team) -> None:
        self._arrangement, self._is_sound, self._team = arrangement, is_sound, team
        size, n_rows = arrangement.Z.shape
        n_mistakes = incumbent.mistakes / arrangement.weight.mean()
        most = min(n_rows / (_ROWS_PER_COORDINATE * (size + 1)), n_mistakes / _LEAST_MISTAKES)
        self._n_groups = team.share(max(int(most), math.ceil(n_rows / _MAX_ROWS)))
        mine = range(team.rank, self._n_groups, team.size)
        self._waiting = [list(mine[k :: team.threads]) for k in range(min(team.threads, len(mine)))]
        self._groups: list[list[_Group]] = [[] for _ in self._waiting]
        self._is_whole = not (arrangement.weight % 1).any()

    @property
    def n_threads(self) -> int:
        """How many threads it can use."""
        return len(self._groups)

    def run(self, thread: int, plane: np.ndarray, seconds: float, most: float) -> None:
        """Work for about this long, and no longer than `most`. Every group is packed before any gets an LP."""
        groups, waiting, start = self._groups[thread], self._waiting[thread], time.perf_counter()
        spent = 0.0
        while spent < seconds:
            if waiting and (not groups or groups[-1].is_packed):
                rows = slice(number := waiting.pop(), None, self._n_groups)
                groups.append(_Group(ConflictRows(self._arrangement, rows, self._is_sound, self._team), plane, number))
            elif groups[-1].is_packed:
                groups.append(groups.pop(0))
            groups[-1].step(max(most - spent, 1e-3))
            spent = time.perf_counter() - start

    def lower_bound(self) -> float:
        """Of every rank's groups together."""
        bound = self._team.total(math.fsum(group.lower_bound for groups in self._groups for group in groups))
        return float(math.ceil(bound) if self._is_whole else bound)
