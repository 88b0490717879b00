"""The anytime search for the fewest mistakes, in each chart that the columns call for."""

import dataclasses
import functools
import time
from dataclasses import dataclass

import numpy as np

from ..data.margins import margins
from ..data.rows import Rows
from ..runtime.checkpoint import resumable
from ..runtime.team import Team
from ..solvers.exact.charts import choose_scales
from ..solvers.exact.search import Search, run_rounds, widest_halfspace
from .algorithm1 import FOR_STARTS
from .default import learn_default


@dataclass(frozen=True)
class ExactFit:
    """A halfspace in the user's units, the weight of its mistakes, and a lower bound on any halfspace's."""

    coef: np.ndarray
    intercept: float
    mistakes: float
    lower_bound: float


def _default_learner(X: np.ndarray, signed_weight: np.ndarray, seed: int, team: Team) -> tuple[np.ndarray, np.ndarray]:
    """`HalfspaceClassifier`'s coefficients and intercept."""
    fit = learn_default(Rows.of(X, signed_weight > 0, np.abs(signed_weight), seed, team), FOR_STARTS)
    return fit.coef, fit.intercept


@functools.cache
def _compile() -> None:
    """Run every kernel once, so that a time limit is not spent compiling."""
    rng = np.random.default_rng(0)
    with Team(1) as team:
        X, signs = rng.standard_normal((80, 4)), rng.choice([-1.0, 1.0], 80)
        learner = functools.partial(_default_learner, X, signs, 0)
        search = Search(X, signs, choose_scales(X, signs, team)[0], learner, 0, team)
        learner(team)
        search.anneal(1)
        search.prove(1)


def search_exact(X: np.ndarray, signed_weight: np.ndarray, time_limit: float, seed: int, team: Team) -> ExactFit:
    """Minimise the weight of mistakes on rows that every rank holds. Ctrl-C keeps the best found."""
    with team.stage("compile"):
        _compile()
    deadline, local, weight = time.perf_counter() + time_limit, team.alone(), np.abs(signed_weight)
    best, interrupted = ExactFit(np.zeros(X.shape[1]), 0.0, np.inf, 0.0), False
    learner = functools.partial(_default_learner, X, signed_weight, seed + team.rank)
    with team.stage("search"):
        waiting = team.share(choose_scales(X, signed_weight > 0, local))
        while waiting:
            start = time.perf_counter()
            seconds = (deadline - start) / len(waiting)
            search = Search(X, signed_weight, waiting.pop(0), learner, seed, team)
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
            coef, intercept = widest_halfspace(search, time_limit)
            mistakes = float(weight @ ((margins(X, coef, intercept, local) >= 0) != (signed_weight > 0)))
            bound = search.unavoidable + search.is_sound * min(search.lower_bound, search.incumbent.mistakes)
            found = min(best, ExactFit(coef, intercept, mistakes, 0.0), key=lambda fit: fit.mistakes)
            best = dataclasses.replace(found, lower_bound=max(bound, best.lower_bound))
            is_proved = best.lower_bound >= best.mistakes * (1 - search.slack)
            if team.share(is_proved or interrupted or time.perf_counter() > deadline):
                break
    return best
