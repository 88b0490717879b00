"""Penalised losses of a plane, and whole descents on them over tiles, shared by several threads.

A point is a plane of shape (size, k), laid flat. `solvers.descent.Objective` defines the penalties.
"""

import math

import numpy as np

from ..runtime.jit import plain_kernel
from .lbfgs import TRIAL, TRIAL_GRADIENT, advance, dot
from .tiles import add_all, add_gradient, clear, loss_gradient, score_tile
from .work_queue import claim, close, finish, offer


@plain_kernel
def plane_factor(point: np.ndarray, width: float) -> float:
    """What a point is multiplied by before it scores rows: with a width, its normal gets length 1 / width."""
    length = math.sqrt(dot(point[:-1], point[:-1])) if width else 0.0
    return 1 / (length * width) if length else 1.0


@plain_kernel
def penalise(point: np.ndarray, width: float, penalty: np.ndarray, strength: float, gradient: np.ndarray) -> float:
    """The penalty at a point. The loss's gradient in the plane becomes the whole objective's, in the point."""
    factor, spread = plane_factor(point, width), 1e-300
    for j in range(len(point)):
        spread += penalty[j] * point[j] * point[j]
    pull = strength / spread if width else strength
    for j in range(len(point)):
        gradient[j] = factor * gradient[j] + pull * penalty[j] * point[j]
    if not width:
        return strength * spread / 2
    # The objective ignores the length of the point.
    unit = (factor * width) ** 2
    outward = dot(gradient, point) * unit
    for j in range(len(point) - 1):
        gradient[j] -= outward * point[j]
    return strength / 2 * math.log(spread * unit)


@plain_kernel
def descend_tiles(
    thread: int,
    queue: np.ndarray,
    progress: np.ndarray,
    tiles: np.ndarray,
    rotation: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    kind: int,
    powers: np.ndarray,
    width: float,
    penalty: np.ndarray,
    strength: float,
    vectors: np.ndarray,
    history: np.ndarray,
    state: np.ndarray,
    coef: np.ndarray,
    sums: np.ndarray,
    values: np.ndarray,
    plane: np.ndarray,
    rotated: np.ndarray,
    scores: np.ndarray,
    slopes: np.ndarray,
    many: bool | None,
    paired: bool | None,
) -> None:
    """One thread's part in a run of descents, which each have their own `weights`, `vectors` and `state`.

    `progress` holds how many of them are done, and the passes left before a pause.
    `rotation` is a tile of shape (size, padded coordinates). The threads share `coef`, and each block's `sums` and
    `values`. Whichever finishes a pass adds these up in order, and takes the step in `plane` and `rotated`.
    Each thread has its own `scores` and `slopes`.
    """
    n_scores, size, n_blocks = len(powers), len(rotation), len(sums)
    opens = thread == 0
    while True:
        if opens:
            trial = vectors[progress[0], TRIAL]
            factor = plane_factor(trial, width)
            for j in range(size):
                for k in range(n_scores):
                    plane[k, j] = factor * trial[j * n_scores + k]
            score_tile(rotation, plane, coef, np.int64(0), many)
            offer(queue, n_blocks)
        block = claim(queue, n_blocks)
        if block < 0:
            return
        a, b = block * len(tiles) // n_blocks, (block + 1) * len(tiles) // n_blocks
        done = progress[0]
        weight, out = weights[done, a:b], sums[block]
        values[block] = loss_gradient(
            tiles[a:b], target[a:b], weight, coef, kind, powers, scores[thread], slopes[thread], out, many, paired
        )
        opens = finish(queue, n_blocks)
        if opens:
            for block in range(1, n_blocks):
                values[0] += values[block]
                add_all(sums[block], sums[0])
            clear(rotated)
            add_gradient(rotation, sums[0], rotated, many)
            trial, gradient = vectors[done, TRIAL], vectors[done, TRIAL_GRADIENT]
            for j in range(size):
                for k in range(n_scores):
                    gradient[j * n_scores + k] = rotated[j, k]
            value = values[0] + penalise(trial, width, penalty, strength, gradient)
            progress[0] += not advance(vectors[done], history, state[done], value)
            progress[1] -= 1
            if progress[0] == len(weights) or progress[1] == 0:
                close(queue)
                return
