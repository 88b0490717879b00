"""The search in one chart: short rounds of annealing, proof and lower bounds, until they meet or time is up."""

import contextlib
import time
from collections.abc import Callable

import numpy as np

from ...data.moments import gram
from ...runtime.checkpoint import Resumable, State
from ...runtime.team import DeadlineError, Team
from .annealing import Chain
from .arrangement import Arrangement, arrange, covers_every_halfspace, merge_duplicates
from .charts import Scales, fit_chart
from .frontier import Frontier, Incumbent, Ties, best_of
from .rounding import rounding_slack

# Rounds lengthen with the search, up to this; it bounds the delay after the time limit or a signal.
_ROUND_SECONDS = 0.05
_FIRST_WORK = 150_000
# A round that ends early says nothing of the next one's speed, so its work cannot grow without limit.
_MAX_WORK = 1 << 25
# Easy proofs end before this; a longer search is worth the learner's start.
_STRONG_START_SECONDS = 0.02
# Shares of time. Once the bound is past _WITHIN_REACH of the incumbent, a proof is likely to finish.
_WITHIN_REACH = 0.5
_SHARES_FAR = {"anneal": 0.75, "prove": 0.1, "bound": 0.15}
_SHARES_NEAR = {"anneal": 0.1, "prove": 0.8, "bound": 0.1}
_SHARES_FIRST = {"anneal": 0.2, "prove": 0.65, "bound": 0.15}
_FIRST_SECONDS = 0.5
# A row whose constant coordinate is below this holds a fill value. Such rows would pin the least-squares start.
_FAR_ROW = 1e-3
# With more coordinates than this no box ever decides a row in practice.
_MAX_BOX_SIZE = 32
# A widest-margin problem cannot be interrupted, so it is skipped beyond this many multiply-adds.
_MAX_SEPARATOR_WORK = 3e8

# Given a team, a good halfspace's coefficients and intercept.
Learner = Callable[[Team], tuple[np.ndarray, np.ndarray]]


def _can_widen(arrangement: Arrangement, seconds: float) -> bool:
    size, n_rows = arrangement.Z.shape
    return size**2 * min(n_rows, 500 + 4 * size) <= _MAX_SEPARATOR_WORK * min(1.0, seconds / 5)


class Search:
    """`proof` prunes at the incumbent, and bounds little until it ends. `ladder` prunes at a lower cutoff,
    and raises the bound to it each time it finishes."""

    def __init__(
        self, X: np.ndarray, signed_weight: np.ndarray, scales: Scales, learner: Learner, seed: int, team: Team
    ) -> None:
        self.team, self.learner, local = team, learner, team.alone()
        names, net, self.unavoidable = merge_duplicates(X, signed_weight, local)
        self.arrangement = team.share(arrange(X, names, net, fit_chart(X, *scales, local), local))
        Z, weight = self.arrangement.Z, self.arrangement.weight
        self.slack = rounding_slack(weight)
        self.is_sound = team.share(len(Z) <= _MAX_BOX_SIZE and covers_every_halfspace(X, self.arrangement.chart))
        pull = weight * (np.abs(Z[-1]) > _FAR_ROW)
        products = gram(lambda rows: (Z[:, rows] * np.sqrt(pull[rows])).T, Z.shape[::-1], local)
        constant = np.eye(len(Z))[-1]
        planes = np.linalg.lstsq(products, Z @ pull)[0], constant, -constant
        self.incumbent = team.share(
            best_of(*(Incumbent(self.arrangement.mistakes(plane), plane) for plane in planes if plane.any()))
        )
        self.chains = [Chain(self.arrangement, [seed, team.rank, k]) for k in range(team.threads)]
        self._ties: Ties = {}
        self.proof = self._frontier(np.inf) if len(Z) <= _MAX_BOX_SIZE else None
        self.ladder: Frontier | None = None
        self.lower_bound, self._rung, self._last_work = 0.0, 0.0, 0

    def _frontier(self, cutoff: float) -> Frontier:
        return Frontier(self.arrangement, 0.0, self.team.threads, self.team, cutoff, self._ties)

    @property
    def is_over(self) -> bool:
        proved = self.lower_bound >= self.incumbent.mistakes * (1 - self.slack)
        return proved or (self.proof is not None and self.proof.finished)

    def state(self) -> State:
        best = self.incumbent
        proof = {} if self.proof is None else self.proof.state()
        return {"mistakes": best.mistakes, "plane": best.plane, "lower_bound": self.lower_bound, **proof}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.incumbent = Incumbent(float(state["mistakes"]), state["plane"])
        self.lower_bound = float(state["lower_bound"])
        if self.proof is not None:
            self.proof.restore(state)

    def shares(self, elapsed: float) -> dict[str, float]:
        if self.proof is None:
            return {"anneal": 1.0}
        if self.lower_bound >= _WITHIN_REACH * self.incumbent.mistakes:
            return _SHARES_NEAR
        return _SHARES_FIRST if elapsed < _FIRST_SECONDS else _SHARES_FAR

    def strong_start(self, seconds: float) -> None:
        """Try a separating plane, then the learner's, for at most about this long."""
        found = self.incumbent
        if _can_widen(self.arrangement, 2 * seconds):
            plane = self.arrangement.widened(found.plane, every_row=True)
            found = Incumbent(self.arrangement.mistakes(plane), plane)
        if found.mistakes > 0:
            with contextlib.suppress(DeadlineError):
                plane = self.arrangement.chart.from_user(*self.learner(self.team.alone(seconds)))
                found = best_of(found, Incumbent(self.arrangement.mistakes(plane), plane))
        self.incumbent = best_of(*self.team.gather(found))

    def anneal(self, work: int) -> None:
        found = self.team.map(lambda k: self.chains[k.start].run(work, self.incumbent), len(self.chains), 1)
        self.incumbent = best_of(*self.team.gather(best_of(*found)))

    def prove(self, work: int) -> None:
        assert self.proof is not None
        self.incumbent = self.proof.advance(work, self.incumbent)
        self.lower_bound = max(self.lower_bound, self.proof.lower_bound)

    def bound(self, work: int) -> None:
        if self.ladder is None:
            self._rung = self._rung or self.incumbent.mistakes / 16
            self.ladder = self._frontier(self.lower_bound + self._rung)
        self.incumbent = self.ladder.advance(work, self.incumbent)
        self.lower_bound = max(self.lower_bound, self.ladder.lower_bound)
        if self.ladder.finished:
            # Each pass should cost a few times the last, so that the finished ones waste little.
            growth = self.ladder.work_done / max(self._last_work, 1)
            self._rung *= 2.0 if growth < 2 else 0.6 if growth > 6 and self._last_work else 1.0
            self._last_work, self.ladder = self.ladder.work_done, None


def run_rounds(search: Search, deadline: float, run: Resumable) -> None:
    """Share the time among the kinds of round, until the search is over or the deadline passes."""
    team, start = search.team, time.perf_counter()
    # Each kind of round earns time at its share, and the one most owed runs next.
    owed = dict.fromkeys(_SHARES_FAR, 0.0)
    work = dict.fromkeys(_SHARES_FAR, float(_FIRST_WORK))
    started_strongly = False
    if run.saved:
        search.restore(run.saved)
    while not search.is_over:
        now = time.perf_counter()
        shares = search.shares(now - start)
        kind = max(shares, key=owed.__getitem__)
        if not started_strongly and (now - start > _STRONG_START_SECONDS or search.proof is None):
            kind = "start"
        kind, amount, left = team.share((kind, int(work.get(kind, 0)), deadline - now))
        if left <= 0:
            break
        if kind == "start":
            search.strong_start(left / 2)
            started_strongly = True
            continue
        getattr(search, kind)(amount)
        took = time.perf_counter() - now
        for other, share in shares.items():
            owed[other] += share * took
        owed[kind] -= took
        wanted = min(_ROUND_SECONDS, (now + took - start) / 2, left / 4 + 1e-3)
        work[kind] = min(max(amount * min(wanted / took, 2.0), 1000.0), _MAX_WORK)
        team.report(max((now - start) / (deadline - start), 1e-3))
        run.offer(search.state)
    run.offer(search.state, last=True)


def widest_halfspace(search: Search, seconds: float) -> tuple[np.ndarray, float]:
    """The incumbent in the user's units, with as wide a margin as there is time to find."""
    arrangement, plane = search.arrangement, search.incumbent.plane
    # A box may be right by less than the margins that widening keeps.
    is_clear = arrangement.mistakes(plane) <= search.incumbent.mistakes * (1 + search.slack)
    plane = (arrangement.widened(plane) if is_clear and _can_widen(arrangement, seconds) else plane).copy()
    # Rows whose duplicates cancel are not in the arrangement. A slight shift keeps them off the plane too.
    plane[-1] += np.abs(plane @ arrangement.Z).min(initial=1.0) / 3e3
    return search.team.share(arrangement.chart.to_user(plane))
