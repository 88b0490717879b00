"""L-BFGS on an objective that Python evaluates."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels.lbfgs import DIAGONAL, N_VECTORS, POINT, TRIAL, TRIAL_GRADIENT, advance, new_state
from ..runtime.team import Team

MAX_STEPS = 100
# Steps that are remembered: fewer where they would hold more than this many values.
_MEMORY, _LEAST_MEMORY, _MEMORY_VALUES = 10, 3, 1 << 21


class Workspace(NamedTuple):
    """The arrays that `advance` works in. For a run of descents, `vectors` and `state` have a row for each."""

    vectors: np.ndarray
    history: np.ndarray
    state: np.ndarray

    @classmethod
    def of(
        cls,
        start: np.ndarray,
        inverse_curvature: np.ndarray,
        tolerance: float | np.ndarray,
        max_move: float = math.inf,
        max_steps: int = MAX_STEPS,
    ) -> Workspace:
        """`inverse_curvature` guesses the diagonal of the inverse Hessian.

        The descent ends when the next step promises to gain less than `tolerance`; no step is longer than `max_move`.
        """
        *count, size = start.shape
        memory, vectors = min(_MEMORY, max(_LEAST_MEMORY, _MEMORY_VALUES // size)), np.empty((*count, N_VECTORS, size))
        vectors[..., TRIAL, :], vectors[..., DIAGONAL, :] = start, inverse_curvature
        return cls(vectors, np.empty((memory, 2, size)), new_state(tolerance, max_move, max_steps, memory))

    @property
    def point(self) -> np.ndarray:
        """The best point so far."""
        return self.vectors[..., POINT, :].copy()


def minimise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]], workspace: Workspace, team: Team
) -> np.ndarray:
    """A local minimum of `objective`, which returns its value and gradient. Every rank follows rank 0's steps."""
    trial: np.ndarray | None = workspace.vectors[TRIAL]
    while trial is not None:
        value, workspace.vectors[TRIAL_GRADIENT] = objective(trial)
        trial = team.share(workspace.vectors[TRIAL] if team.rank == 0 and advance(*workspace, float(value)) else None)
    return team.share(workspace.point)
