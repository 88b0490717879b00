"""The anytime search: short rounds of annealing, proof and lower bounds, until they meet or time is up."""

import contextlib
import dataclasses
import functools
import time
from dataclasses import dataclass

import numpy as np

from ..data.margins import margins
from ..data.moments import gram
from ..data.rows import Rows
from ..runtime.checkpoint import Resumable, State, resumable
from ..runtime.team import DeadlineError, Team
from ..solvers.exact.annealing import Chain
from ..solvers.exact.arrangement import Arrangement, arrange, covers_every_halfspace, merge_duplicates
from ..solvers.exact.charts import Scales, choose_scales, fit_chart
from ..solvers.exact.frontier import Frontier, Incumbent, Ties, best_of
from ..solvers.exact.rounding import rounding_slack
from .algorithm1 import Settings
from .default import learn_default

# Rounds lengthen with the search, up to this; it bounds the delay after the time limit or a signal.
_ROUND_SECONDS = 0.05
_FIRST_WORK = 150_000
# A round that ends early says nothing of the next one's speed, so its work cannot grow without limit.
_MAX_WORK = 1 << 25
# Easy proofs end before this; a longer search is worth the default learner's start.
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


@dataclass(frozen=True)
class ExactFit:
    """A halfspace in the user's units, the weight of its mistakes, and a lower bound on any halfspace's."""

    coef: np.ndarray
    intercept: float
    mistakes: float
    lower_bound: float


def _can_widen(arrangement: Arrangement, seconds: float) -> bool:
    size, n_rows = arrangement.Z.shape
    return size**2 * min(n_rows, 500 + 4 * size) <= _MAX_SEPARATOR_WORK * min(1.0, seconds / 5)


def _default_learner(X: np.ndarray, signed_weight: np.ndarray, seed: int, team: Team) -> tuple[np.ndarray, np.ndarray]:
    """`HalfspaceClassifier`'s coefficients and intercept."""
    fit = learn_default(Rows.of(X, signed_weight > 0, np.abs(signed_weight), seed, team), Settings())
    return fit.coef, fit.intercept


class _Search:
    """`proof` prunes at the incumbent, and bounds little until it ends. `ladder` prunes at a lower cutoff,
    and raises the bound to it each time it finishes."""

    def __init__(self, X: np.ndarray, signed_weight: np.ndarray, scales: Scales, seed: int, team: Team) -> None:
        self.team, local = team, team.alone()
        names, net, self.unavoidable = merge_duplicates(X, signed_weight, local)
        self.arrangement = team.share(arrange(X, names, net, fit_chart(X, *scales, local), local))
        self.default_learner = functools.partial(_default_learner, X, signed_weight, seed + team.rank)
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
        """Try a separating plane, then the default learner's, for at most about this long."""
        found = self.incumbent
        if _can_widen(self.arrangement, 2 * seconds):
            plane = self.arrangement.widened(found.plane, every_row=True)
            found = Incumbent(self.arrangement.mistakes(plane), plane)
        if found.mistakes > 0:
            with contextlib.suppress(DeadlineError):
                plane = self.arrangement.chart.from_user(*self.default_learner(self.team.alone(seconds)))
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


def _run(search: _Search, deadline: float, run: Resumable) -> None:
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


@functools.cache
def _compile() -> None:
    """Run every kernel once, so that a time limit is not spent compiling."""
    rng = np.random.default_rng(0)
    with Team(1) as team:
        X, signs = rng.standard_normal((80, 4)), rng.choice([-1.0, 1.0], 80)
        search = _Search(X, signs, choose_scales(X, signs, team)[0], 0, team)
        search.default_learner(team)
        search.anneal(1)
        search.prove(1)


def _halfspace(search: _Search, seconds: float) -> tuple[np.ndarray, float]:
    """The incumbent in the user's units, with as wide a margin as there is time to find."""
    arrangement, plane = search.arrangement, search.incumbent.plane
    # A box may be right by less than the margins that widening keeps.
    is_clear = arrangement.mistakes(plane) <= search.incumbent.mistakes * (1 + search.slack)
    plane = (arrangement.widened(plane) if is_clear and _can_widen(arrangement, seconds) else plane).copy()
    # Rows whose duplicates cancel are not in the arrangement. A slight shift keeps them off the plane too.
    plane[-1] += np.abs(plane @ arrangement.Z).min(initial=1.0) / 3e3
    return search.team.share(arrangement.chart.to_user(plane))


def search_exact(X: np.ndarray, signed_weight: np.ndarray, time_limit: float, seed: int, team: Team) -> ExactFit:
    """Minimise the weight of mistakes on rows that every rank holds. Ctrl-C keeps the best found."""
    with team.stage("compile"):
        _compile()
    deadline, local, weight = time.perf_counter() + time_limit, team.alone(), np.abs(signed_weight)
    best, interrupted = ExactFit(np.zeros(X.shape[1]), 0.0, np.inf, 0.0), False
    with team.stage("search"):
        waiting = team.share(choose_scales(X, signed_weight > 0, local))
        while waiting:
            start = time.perf_counter()
            seconds = (deadline - start) / len(waiting)
            search = _Search(X, signed_weight, waiting.pop(0), seed, team)
            search.lower_bound = max(best.lower_bound - search.unavoidable, 0.0)
            # Widening the margin and counting the mistakes take a fraction of the time that arranging the rows did.
            reserve = min((time.perf_counter() - start) / 3, time_limit / 20)
            try:
                with resumable(team, search.arrangement.Z) as run:
                    _run(search, start + seconds - reserve, run)
            except KeyboardInterrupt:
                if team.comm is not None:  # ranks are interrupted at different points, and cannot agree on a result
                    raise
                interrupted = True
            coef, intercept = _halfspace(search, time_limit)
            mistakes = float(weight @ ((margins(X, coef, intercept, local) >= 0) != (signed_weight > 0)))
            bound = search.unavoidable + search.is_sound * min(search.lower_bound, search.incumbent.mistakes)
            found = min(best, ExactFit(coef, intercept, mistakes, 0.0), key=lambda fit: fit.mistakes)
            best = dataclasses.replace(found, lower_bound=max(bound, best.lower_bound))
            is_proved = best.lower_bound >= best.mistakes * (1 - search.slack)
            if team.share(is_proved or interrupted or time.perf_counter() > deadline):
                break
    return best
