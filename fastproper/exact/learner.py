"""The anytime search for the fewest mistakes, in each chart that the columns call for."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..data.margins import margins
from ..data.rows import Rows
from ..runtime.checkpoint import resumable
from ..runtime.team import DeadlineError, Team
from .charts import Scales, choose_scales
from .presolve import Presolved, factoring_seconds, presolve
from .search import ChartSearch, ExactFit, run_rounds, widest_halfspace

# With more values than this, setting up the search may outlast the limit, so the learners answer first.
# Their answer is worth this many seconds past the limit.
_LARGE, _GRACE = 1_000_000, 0.5

# Gives halfspaces with few mistakes on these rows, as coefficients and an intercept.
Fits = Callable[[Rows], Iterator[tuple[np.ndarray, np.ndarray]]]


def _judged(X: np.ndarray, signed_weight: np.ndarray, coef: np.ndarray, intercept: Any, team: Team) -> ExactFit:
    is_wrong = (margins(X, coef, intercept, team) >= 0) != (signed_weight > 0)
    return ExactFit(coef, float(intercept), float(np.abs(signed_weight) @ is_wrong))


def _best_learned(
    fits: Fits, X: np.ndarray, signed_weight: np.ndarray, seed: int, team: Team, seconds: float
) -> ExactFit:
    """The best that this rank learns in this time, and at least the better constant."""
    lost = [float(np.maximum(side * signed_weight, 0).sum()) for side in (1, -1)]
    found = [ExactFit(np.zeros(X.shape[1]), 1.0 if lost[1] < lost[0] else -1.0, min(lost))]
    with contextlib.suppress(DeadlineError):
        rows = Rows.of(X, signed_weight > 0, np.abs(signed_weight), seed, team.alone(seconds))
        for halfspace in fits(rows):
            found.append(_judged(X, signed_weight, *halfspace, team.alone()))
    return min(found, key=lambda fit: fit.mistakes)


@functools.cache
def _compile(fits: Fits) -> None:
    """Run every kernel once, so that a time limit is not spent compiling."""
    rng = np.random.default_rng(0)
    with Team(1) as team:
        X, signs = rng.standard_normal((80, 4)), rng.choice([-1.0, 1.0], 80)
        presolved = presolve(X, signs, choose_scales(X, signs, team)[0], team)
        search = ChartSearch(presolved, functools.partial(_best_learned, fits, X, signs, 0, team), 0, team)
        search.strong_start(np.inf)
        _best_learned(fits, rng.standard_normal((80, 200)), signs, 0, team, np.inf)
        for kind in (work := dict.fromkeys(("anneal", "prove", "branch", "pack"), 1.0)):
            search.run(kind, work, 1e-3, 1.0)


def _timely_presolve(
    X: np.ndarray, signed_weight: np.ndarray, scales: Scales, seconds: float, team: Team
) -> Presolved | None:
    """Rank 0's `presolve`, or None if it would take longer than this."""
    presolved = None
    if team.rank == 0 and factoring_seconds(*X.shape) < seconds:
        with contextlib.suppress(DeadlineError):
            presolved = presolve(X, signed_weight, scales, team.alone(seconds))
    return team.share(presolved)


def search_exact(
    fits: Fits, X: np.ndarray, signed_weight: np.ndarray, time_limit: float, seed: int, team: Team
) -> ExactFit:
    """Minimise the weight of mistakes on rows that every rank holds. Ctrl-C keeps the best found."""
    with team.stage("compile"):
        _compile(fits)
        if is_large := X.size > _LARGE:  # X's type and order may call for other kernels
            _best_learned(fits, X[:60].copy("K"), np.resize([-1.0, 1.0], len(X[:60])), 0, team, np.inf)
    deadline, interrupted = time.perf_counter() + time_limit, False
    learn = functools.partial(_best_learned, fits, X, signed_weight, seed + team.rank, team)
    with team.stage("search"):
        known = team.share(_best_learned(fits, X, signed_weight, seed, team, time_limit + _GRACE)) if is_large else None
        best = known or ExactFit(np.zeros(X.shape[1]), 0.0, np.inf)
        waiting = team.share(choose_scales(X, signed_weight > 0, team.alone()))
        while waiting:
            start = time.perf_counter()
            seconds = (deadline - start) / len(waiting)
            presolved = _timely_presolve(X, signed_weight, waiting.pop(0), deadline - start if known else np.inf, team)
            if presolved is None:
                break
            search = ChartSearch(presolved, lambda seconds: known or learn(seconds), seed, team)
            search.lower_bound = max(best.lower_bound - search.unavoidable, 0.0)
            # Widening the margin and counting the mistakes take a fraction of the time that arranging the rows did.
            reserve = min((time.perf_counter() - start) / 3, time_limit / 20)
            try:
                with resumable(team, search.arrangement.Z) as run:
                    run_rounds(search, start + seconds - reserve, run)
            except KeyboardInterrupt:
                if team.comm is not None:  # ranks are interrupted at different points, and cannot agree on a result
                    raise
                interrupted = True
            found = _judged(X, signed_weight, *widest_halfspace(search, time_limit), team.alone())
            bound = max(search.unavoidable + min(search.lower_bound, search.incumbent.mistakes), best.lower_bound)
            # Among equals, the search's own plane has the wider margin.
            best = dataclasses.replace(min(found, best, key=lambda fit: fit.mistakes), lower_bound=bound)
            is_proved = best.lower_bound >= best.mistakes * (1 - search.slack)
            if team.share(is_proved or interrupted or time.perf_counter() > deadline):
                break
    return best
