"""The search direction of L-BFGS."""

import numpy as np

from ..runtime.jit import kernel


@kernel
def lbfgs_step(
    moves: np.ndarray, changes: np.ndarray, count: int, gradient: np.ndarray, diagonal: np.ndarray, step: np.ndarray
) -> float:
    """step = -H gradient by the two-loop recursion. Returns gradient . H gradient.

    `moves` and `changes` are rings of the last steps and gradient differences; `count` have been stored.
    H starts from `diagonal`, rescaled to match the newest pair.
    """
    memory, size = moves.shape
    used = min(count, memory)
    along, curvature = np.empty(memory), np.empty(memory)
    for j in range(size):
        step[j] = -gradient[j]
    scale = 1.0
    for age in range(used):
        k = (count - 1 - age) % memory
        product, projection, square = 0.0, 0.0, 0.0
        for j in range(size):
            product += moves[k, j] * changes[k, j]
            projection += moves[k, j] * step[j]
            square += changes[k, j] * changes[k, j] * diagonal[j]
        curvature[k], along[k] = product, projection / product
        if age == 0:
            scale = product / square
        for j in range(size):
            step[j] -= along[k] * changes[k, j]
    for j in range(size):
        step[j] *= scale * diagonal[j]
    for age in range(used - 1, -1, -1):
        k = (count - 1 - age) % memory
        projection = 0.0
        for j in range(size):
            projection += changes[k, j] * step[j]
        for j in range(size):
            step[j] += (along[k] - projection / curvature[k]) * moves[k, j]
    descent = 0.0
    for j in range(size):
        descent -= gradient[j] * step[j]
    return descent
