"""L-BFGS for objectives that are float32 sums over rows.

SciPy's wrapper costs more for each step than a pass over a few thousand rows, and its line search
fails on float32 noise.
"""

import math
from collections.abc import Callable

import numpy as np

from ..kernels.lbfgs import lbfgs_step
from ..runtime.team import Team

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

# Steps that are remembered: fewer where they would hold more than this many values.
_MEMORY, _LEAST_MEMORY, _MEMORY_VALUES = 10, 3, 1 << 21
_MAX_BACKTRACKS = 12
# Relative error of a sum of float32 tile sums; a smaller rise in the objective is not a real one.
_ROUNDING = 1e-7


def minimise(
    objective: Objective,
    start: np.ndarray,
    inverse_curvature: np.ndarray,
    tolerance: float,
    team: Team,
    *,
    max_steps: int = 100,
    max_move: float = math.inf,
) -> np.ndarray:
    """A local minimum of `objective`, which returns its value and gradient.

    `inverse_curvature` guesses the diagonal of the inverse Hessian. The descent ends when the next
    step promises to gain less than `tolerance`; no step is longer than `max_move`.
    """
    point = start
    memory = min(_MEMORY, max(_LEAST_MEMORY, _MEMORY_VALUES // len(start)))
    moves, changes = np.empty((2, memory, len(start)))
    value, gradient = objective(point)
    for count in range(max_steps):
        step = np.empty(len(start))
        descent = lbfgs_step(moves, changes, count, gradient, inverse_curvature, step)
        if team.share(not descent > 2 * tolerance):
            break
        length = min(1.0, max_move / math.sqrt(step @ step))
        for _ in range(_MAX_BACKTRACKS):
            move = step if length == 1.0 else length * step
            new_value, new_gradient = objective(point + move)
            shortfall = new_value - value + length * descent
            if team.share(shortfall <= 0.999 * length * descent + _ROUNDING * abs(value)):
                break
            length *= max(0.1, 0.5 * length * descent / shortfall)
        else:
            break
        change = new_gradient - gradient
        # Where the loss is flat or concave, pretend to a little curvature: the next steps then grow.
        lacking = 0.2 * length * descent - change @ move
        if lacking > 0:
            change -= lacking / (length * descent) * gradient
        moves[count % memory], changes[count % memory] = move, change
        point, value, gradient = point + move, new_value, new_gradient
    return point
