"""Chains of annealed line searches, which keep the incumbent strong."""

import numpy as np

from ..kernels.annealing import walk
from .arrangement import Arrangement
from .frontier import Incumbent, best_incumbent

# Temperatures are in rows. Barriers between optima grow as sqrt(rows), so a cooling starts at random up to this
# multiple of it.
_HOTTEST, _LEAST_HOT, _COLD = 0.1, 0.6, 0.25
_STAGES = 12
_FIRST_STEPS, _MAX_STEPS = 10, 3000
# Only this many rows, the nearest to the plane, take part in a walk.
_WALK_ROWS = 3000
_STEP_WORK = 1000
# A walk avoids cells as thin as a typical tie, but never those above this share of the usual gap between rows.
_MAX_TIE = 0.02


class Chain:
    """Cools again and again, ever more slowly, from the incumbent or from where it stands."""

    def __init__(self, arrangement: Arrangement, seed: list[int]) -> None:
        self._arrangement, self._rng = arrangement, np.random.default_rng(seed)
        self._temperatures: list[float] = []
        self._stage_steps, self._steps_left = _FIRST_STEPS, 0
        self._plane: np.ndarray | None = None
        self._tie = float(min(arrangement.doubt.sum(), _MAX_TIE)) / max(len(arrangement.doubt), 1)

    def run(self, work: int, incumbent: Incumbent) -> Incumbent:
        """Walk for about as long as branch and bound takes to visit `work` rows."""
        Z, weight, rng = self._arrangement.Z, self._arrangement.weight, self._rng
        size, n_rows = Z.shape
        n_near = min(n_rows, max(_WALK_ROWS, 8 * size))
        step_work = _STEP_WORK + n_near * (1 + size // 8) + size * min(size, 48) ** 2 // 16
        while work > 0:
            if self._steps_left == 0:
                self._next_stage(incumbent)
            assert self._plane is not None
            near_Z, near_weight = Z, weight
            if n_near < n_rows:
                near = np.argpartition(np.abs(self._plane @ Z), n_near)[:n_near]
                near_Z, near_weight = Z.take(near, axis=1), weight[near]
            n_steps = min(self._steps_left, work // step_work + 2)
            best, temperature = np.empty(size), self._temperatures[-1] * near_weight.mean()
            walk(near_Z, near_weight, self._tie, self._plane, temperature, n_steps, int(rng.integers(2**31)), best)
            incumbent = best_incumbent(incumbent, Incumbent(self._arrangement.mistakes(best), best))
            self._steps_left -= n_steps
            work -= (n_steps + 5) * step_work + n_rows * (3 + size // 2)
        return incumbent

    def _hot(self) -> float:
        hottest = max(_HOTTEST * np.sqrt(len(self._arrangement.weight)), 2 * _LEAST_HOT)
        return _LEAST_HOT * (hottest / _LEAST_HOT) ** self._rng.random()

    def _next_stage(self, incumbent: Incumbent) -> None:
        del self._temperatures[-1:]
        if not self._temperatures:
            self._temperatures = np.geomspace(_COLD, self._hot(), _STAGES).tolist()
            if self._plane is None or self._rng.random() < 0.5:
                self._plane = incumbent.plane / np.linalg.norm(incumbent.plane)
            self._stage_steps = min(2 * self._stage_steps, _MAX_STEPS)
        self._steps_left = self._stage_steps
