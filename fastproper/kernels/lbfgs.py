"""L-BFGS for objectives that are float32 sums over rows, one evaluation at a time.

The caller evaluates the objective, so the same steps serve a loop in Python and a compiled one. SciPy's wrapper costs
more for each step than a pass over a few thousand rows, and its line search fails on float32 noise.
"""

import math

import numpy as np

from ..runtime.jit import callee, pasted_kernel

# The rows of `vectors`. The caller evaluates the objective at TRIAL, and leaves its gradient in TRIAL_GRADIENT.
TRIAL, TRIAL_GRADIENT, DIAGONAL, POINT, _GRADIENT, _STEP = range(6)
N_VECTORS = 6
# The entries of `state`. It ends in two for each remembered step.
_TOLERANCE, _MAX_MOVE, _MAX_STEPS, _COUNT, _VALUE, _DESCENT, _LENGTH, _BACKTRACKS, _REMEMBERED = range(9)
_MAX_BACKTRACKS = 12
# Relative error of a sum of float32 tile sums; a smaller rise in the objective is not a real one.
_ROUNDING = 1e-7


def new_state(tolerance: float | np.ndarray, max_move: float, max_steps: int, memory: int) -> np.ndarray:
    """Before the first evaluation. It has a row for each of several tolerances."""
    state = np.zeros((*np.shape(tolerance), _REMEMBERED + 2 * memory))
    state[..., _TOLERANCE], state[..., _MAX_MOVE : _COUNT + 1] = tolerance, (max_move, max_steps, -1)
    return state


@callee
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """left . right"""
    product = 0.0
    for j in range(len(left)):
        product += left[j] * right[j]
    return product


@callee
def combine(left: np.ndarray, factor: float, right: np.ndarray, out: np.ndarray) -> None:
    """out = left + factor * right"""
    for j in range(len(out)):
        out[j] = left[j] + factor * right[j]


@callee
def add_multiple(factor: float, right: np.ndarray, out: np.ndarray) -> None:
    """out += factor * right"""
    for j in range(len(out)):
        out[j] += factor * right[j]


@pasted_kernel
def advance(vectors: np.ndarray, history: np.ndarray, state: np.ndarray, trial_value: float) -> bool:
    """Take in the objective at the trial point, and set the next. Returns False when POINT is the answer.

    `history` is a ring of the last (step, change in gradient). The inverse Hessian starts from DIAGONAL, rescaled to
    match the newest pair.
    """
    trial, point, gradient, step = vectors[TRIAL], vectors[POINT], vectors[_GRADIENT], vectors[_STEP]
    trial_gradient, diagonal, memory = vectors[TRIAL_GRADIENT], vectors[DIAGONAL], len(history)
    count, promised, scale = int(state[_COUNT]), state[_LENGTH] * state[_DESCENT], 1.0
    if count >= 0:
        shortfall = trial_value - state[_VALUE] + promised
        if not shortfall <= 0.999 * promised + _ROUNDING * abs(state[_VALUE]):
            state[_LENGTH] *= 0.5 * promised / shortfall if shortfall < 5 * promised else 0.1
            state[_BACKTRACKS] += 1
            combine(point, state[_LENGTH], step, trial)
            return state[_BACKTRACKS] < _MAX_BACKTRACKS
        move, change = history[count % memory, 0], history[count % memory, 1]
        combine(trial, -1.0, point, move)
        combine(trial_gradient, -1.0, gradient, change)
        # Where the loss is flat or concave, pretend to a little curvature: the next steps then grow.
        curvature = dot(change, move)
        if curvature < 0.2 * promised:
            add_multiple(curvature / promised - 0.2, gradient, change)
            curvature = 0.2 * promised
        square = 0.0
        for j in range(len(step)):
            square += change[j] * change[j] * diagonal[j]
        state[_REMEMBERED + 2 * (count % memory)], scale = curvature, curvature / square
    for j in range(len(step)):
        point[j], gradient[j], step[j] = trial[j], trial_gradient[j], -trial_gradient[j]
    count += 1
    oldest = max(count - memory, 0)
    for age in range(count - 1, oldest - 1, -1):
        k = age % memory
        state[_REMEMBERED + 2 * k + 1] = along = dot(history[k, 0], step) / state[_REMEMBERED + 2 * k]
        add_multiple(-along, history[k, 1], step)
    for j in range(len(step)):
        step[j] *= scale * diagonal[j]
    for age in range(oldest, count):
        k = age % memory
        back = dot(history[k, 1], step) / state[_REMEMBERED + 2 * k]
        add_multiple(state[_REMEMBERED + 2 * k + 1] - back, history[k, 0], step)
    state[_COUNT], state[_VALUE], state[_DESCENT], state[_BACKTRACKS] = count, trial_value, -dot(gradient, step), 0
    state[_LENGTH] = min(1.0, state[_MAX_MOVE] / math.sqrt(dot(step, step) + 1e-300))
    combine(point, state[_LENGTH], step, trial)
    if state[_DESCENT] <= 2 * state[_TOLERANCE] and count > 0:
        # So small a step is safe without a look at its end.
        combine(point, state[_LENGTH], step, point)
    return count < state[_MAX_STEPS] and state[_DESCENT] > (2 if count else 0.5) * state[_TOLERANCE]
