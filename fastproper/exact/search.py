"""The search in one chart: short rounds of annealing, proof and lower bounds, until they meet or time is up."""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime.checkpoint import Resumable, State
from ..runtime.team import Team
from .annealing import Chain
from .arrangement import Arrangement
from .boxes import Ties, box_frontier
from .branches import conflict_frontier
from .conflicts import MAX_CONFLICT_SIZE, ConflictRows
from .frontier import Frontier, Incumbent, Ladder, best_incumbent
from .packing import Packing
from .presolve import Presolved
from .rounding import rounding_slack
from .schedule import Progress, shares

# Rounds lengthen with the search, up to this; it bounds the delay after the time limit or a signal.
_ROUND_SECONDS = 0.05
_FIRST_WORK = 150_000
# A round that ends early says nothing of the next one's speed, so its work cannot grow without limit.
_MAX_WORK = 1 << 25
# Easy proofs end before this; a longer search is worth the heuristic's start.
_STRONG_START_SECONDS = 0.02
# A bound that may not be needed first runs when it has earned this much time.
_ENTRY_SECONDS = 0.001
# With more coordinates than this no box ever decides a row in practice.
_MAX_BOX_SIZE = 32
# Conflicts are branched on up to this many values and mistakes of average weight. A stack can hold their product.
_MAX_BRANCH_VALUES, _FEW_MISTAKES = 1_000_000, 32
# The most seconds for which an LP keeps the search from Ctrl-C and signals.
_LONGEST_SOLVE = 1.0
# A widest-margin problem cannot be interrupted, so it is skipped beyond this many multiply-adds.
_MAX_SEPARATOR_WORK = 3e8


@dataclass(frozen=True)
class ExactFit:
    """A halfspace in the user's units, the weight of its mistakes, and a lower bound on any halfspace's."""

    coef: np.ndarray
    intercept: float
    mistakes: float
    lower_bound: float = 0.0


def _can_widen(arrangement: Arrangement, seconds: float) -> bool:
    size, n_rows = arrangement.Z.shape
    return size**2 * min(n_rows, 500 + 4 * size) <= _MAX_SEPARATOR_WORK * min(1.0, seconds / 5)


class ChartSearch:
    """Each kind of round is a method. `prove` and `boxes` split boxes of planes, straight at the incumbent and by a
    ladder; `branch` is a ladder that splits on conflicts; `pack` adds up conflicts. `heuristic` takes its seconds."""

    def __init__(self, presolved: Presolved, heuristic: Callable[[float], ExactFit], seed: int, team: Team) -> None:
        self.team, self._heuristic = team, heuristic
        self.arrangement, self.unavoidable, self._is_sound, self.incumbent = presolved
        self.size, self.slack, self.lower_bound = len(self.arrangement.Z), rounding_slack(self.arrangement.weight), 0.0
        self._chains = [Chain(self.arrangement, [seed, team.rank, k]) for k in range(team.threads)]
        self._ties: Ties = {}
        self._proof = self._box_frontier(np.inf, self.incumbent) if self.size <= _MAX_BOX_SIZE else None
        self._ladders = {"boxes": Ladder(self._box_frontier), "branch": Ladder(self._conflict_frontier)}
        self._packing: Packing | None = None
        self.progress = {kind: Progress() for kind in ("boxes", "branch", "pack")}

    def _box_frontier(self, cutoff: float, incumbent: Incumbent) -> Frontier:
        return box_frontier(self.arrangement, 0.0, self.team.threads, self.team, cutoff, self._ties)

    def _conflict_frontier(self, cutoff: float, incumbent: Incumbent) -> Frontier:
        return conflict_frontier(self._conflict_rows, self.team, cutoff, incumbent)

    @functools.cached_property
    def _conflict_rows(self) -> ConflictRows:
        return ConflictRows(self.arrangement, slice(None), self._is_sound, self.team)

    @property
    def is_over(self) -> bool:
        """Proved; or the boxes have ended short of a proof, and so has the branching, if it can run."""
        proved = self.lower_bound >= self.incumbent.mistakes * (1 - self.slack)
        return proved or (self._proof is not None and self._proof.finished and "branch" not in self.bounds())

    def bounds(self) -> dict[str, Progress]:
        """Those that can still gain."""
        Z, weight, can_pack = self.arrangement.Z, self.arrangement.weight, self.size <= MAX_CONFLICT_SIZE
        is_shallow = Z.size <= _MAX_BRANCH_VALUES and self.incumbent.mistakes <= _FEW_MISTAKES * weight.mean()
        can_run = {
            "boxes": self._proof is not None and not self._proof.finished,
            "branch": can_pack and is_shallow and not self._ladders["branch"].finished,
            "pack": can_pack,
        }
        return {kind: progress for kind, progress in self.progress.items() if can_run[kind]}

    def state(self) -> State:
        parts = {kind: ladder.state() for kind, ladder in self._ladders.items()}
        parts["prove"] = {} if self._proof is None else self._proof.state()
        flat = {f"{kind}.{name}": value for kind, part in parts.items() for name, value in part.items()}
        best = self.incumbent
        return {"mistakes": best.mistakes, "plane": best.plane, "lower_bound": self.lower_bound, **flat}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        def part(kind: str) -> dict[str, np.ndarray]:
            return {name.removeprefix(f"{kind}."): value for name, value in state.items()}

        self.incumbent = Incumbent(float(state["mistakes"]), state["plane"])
        self.lower_bound = float(state["lower_bound"])
        for kind, ladder in self._ladders.items():
            ladder.restore(part(kind), self.incumbent)
        if self._proof is not None:
            self._proof.restore(part("prove"))

    def strong_start(self, seconds: float) -> None:
        """Try a separating plane, then the heuristic's, for at most about this long."""
        found = self.incumbent
        if _can_widen(self.arrangement, 2 * seconds):
            plane = self.arrangement.widened(found.plane, every_row=True)
            found = Incumbent(self.arrangement.mistakes(plane), plane)
        if found.mistakes > 0:
            fit = self._heuristic(seconds)
            plane = self.arrangement.chart.from_user(fit.coef, fit.intercept)
            found = best_incumbent(found, Incumbent(self.arrangement.mistakes(plane), plane))
        self.incumbent = best_incumbent(*self.team.gather(found))

    def run(self, kind: str, work: dict[str, float], seconds: float, left: float) -> None:
        """One round, of this kind's amount of work or else of about these seconds."""
        start, amount, bound = time.perf_counter(), int(work[kind]), 0.0
        if kind == "anneal":
            self._anneal(amount)
        elif kind == "pack":
            bound = self._pack(int(work["anneal"]), seconds, left)
        else:
            tree = self._proof if kind == "prove" else self._ladders[kind]
            assert tree is not None
            self.incumbent = tree.advance(amount, self.incumbent)
            bound = tree.lower_bound
        if self._is_sound or kind not in ("prove", "boxes"):
            self.lower_bound = max(self.lower_bound, bound)
        if kind == "prove" and self._proof is not None and self._proof.finished:
            # What the boxes could not resolve is left to branching, which need not climb to their bound again.
            self._ladders["branch"].lower_bound = self.lower_bound
        if kind in self.progress:
            self.progress[kind].record(time.perf_counter() - start, bound)

    def _anneal(self, work: int, first: Sequence[Callable[[], object]] = ()) -> None:
        """On each thread that the `first` tasks leave free."""
        walks = [functools.partial(chain.run, work, self.incumbent) for chain in self._chains[len(first) :]]
        found = self.team.alone().each(lambda task: task(), [*first, *walks])[len(first) :]
        self.incumbent = best_incumbent(*self.team.gather(best_incumbent(self.incumbent, *found)))

    def _pack(self, anneal_work: int, seconds: float, left: float) -> float:
        packing = self._packing = self._packing or Packing(self.arrangement, self._is_sound, self.incumbent, self.team)
        limits = self.incumbent.plane, seconds, min(left, _LONGEST_SOLVE)
        self._anneal(anneal_work, [functools.partial(packing.run, k, *limits) for k in range(packing.n_threads)])
        return packing.lower_bound()


def run_rounds(search: ChartSearch, deadline: float, run: Resumable) -> None:
    """Share the time among the kinds of round, until the search is over or the deadline passes."""
    team, start = search.team, time.perf_counter()
    # Each kind of round earns time at its share, and the one most owed runs next: at first, in this order.
    owed = {"anneal": 0.0, "prove": 0.0, "boxes": 0.0, "branch": -_ENTRY_SECONDS, "pack": -_ENTRY_SECONDS}
    work = dict.fromkeys(owed, float(_FIRST_WORK))
    started_strongly = False
    if run.saved:
        search.restore(run.saved)
    while not team.share(search.is_over):
        now = time.perf_counter()
        split = shares(search.bounds(), search.incumbent.mistakes, search.size, now - start, deadline - now)
        kind = max((kind for kind in owed if kind in split), key=owed.__getitem__)
        if not started_strongly and (now - start > _STRONG_START_SECONDS or "prove" not in split):
            kind = "start"
        # A kind with a small share gets short rounds, or it would run far ahead of that share.
        wanted = min(_ROUND_SECONDS, (now - start) * min(2 * split.get(kind, 0), 0.5), (deadline - now) / 4) + 1e-3
        kind, work, wanted, left = team.share((kind, work, wanted, deadline - now))
        if left <= 0:
            break
        if kind == "start":
            search.strong_start(left / 2)
            started_strongly = True
            continue
        search.run(kind, work, wanted, left)
        took = time.perf_counter() - now
        for other, share in split.items():
            owed[other] += share * took
        owed[kind] -= took
        work[kind] = min(max(work[kind] * min(wanted / took, 2.0), 1000.0), _MAX_WORK)
        team.report(max((now - start) / (deadline - start), 1e-3))
        run.offer(search.state)
    run.offer(search.state, last=True)


def widest_halfspace(search: ChartSearch, seconds: float) -> tuple[np.ndarray, float]:
    """The incumbent in the user's units, with as wide a margin as there is time to find."""
    arrangement, plane = search.arrangement, search.incumbent.plane
    # A box may be right by less than the margins that widening keeps.
    is_clear = arrangement.mistakes(plane) <= search.incumbent.mistakes * (1 + search.slack)
    plane = (arrangement.widened(plane) if is_clear and _can_widen(arrangement, seconds) else plane).copy()
    # Rows whose duplicates cancel are not in the arrangement. A slight shift keeps them off the plane too.
    plane[-1] += np.abs(plane @ arrangement.Z).min(initial=1.0) / 3e3
    return search.team.share(arrangement.chart.to_user(plane))
