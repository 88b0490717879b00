"""Descents on a penalised loss of linear scores."""

from typing import NamedTuple

import numpy as np

from ..data.operator import Loss, Operator
from ..data.tiles import Tiles
from ..kernels.crew import dismiss, new_board
from ..kernels.descent import descend_tiles, penalise, plane_factor
from ..kernels.tiles import lane_count
from ..runtime.team import Team
from .lbfgs import Search, minimise

# Work, in the units of `Tiles.row_cost`, of a block that a thread claims: about 15 microseconds.
_BLOCK_COST = 1 << 17
# A thread repays its start if it gets this many blocks of each pass.
_BLOCKS_PER_THREAD = 3
# A thread's work between two looks for Ctrl-C: about a tenth of a second.
_LEG_COST = 1 << 30


class Objective(NamedTuple):
    """The loss of the plane w, plus strength * (penalty . w^2) / 2. `target` and `weight` are `padded`.

    With a `width`, it is the loss of u / width plus strength * log(penalty . u^2) / 2, where u is w with a unit normal.
    """

    loss: Loss
    target: np.ndarray
    weight: np.ndarray
    penalty: np.ndarray
    strength: float = 0.0
    width: float = 0.0


def descend(operator: Operator, objective: Objective, search: Search, team: Team) -> np.ndarray:
    """A local minimum, as a flat plane."""
    if isinstance(operator, Tiles) and operator.is_compact and team.comm is None:
        return _compiled(operator, objective, search, team)
    loss, target, weight, penalty, strength, width = objective
    shape = (-1, len(loss.powers)) if len(loss.powers) > 1 else -1

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        plane = point * plane_factor(point, width) if width else point
        value, gradient = operator.loss(loss, plane.reshape(shape), target, weight)
        flat = np.ascontiguousarray(gradient, np.float64).ravel()
        return value + penalise(point, width, penalty, strength, flat), flat

    return minimise(evaluate, search, team)


def _compiled(tiles: Tiles, objective: Objective, search: Search, team: Team) -> np.ndarray:
    loss, target, weight, penalty, strength, width = objective
    n_scores, rotation = len(loss.powers), tiles.rotation_tile
    cost = 1 + tiles.n_rows * tiles.row_cost(n_scores)
    n_blocks = tiles.block_count(cost // _BLOCK_COST)
    coef = np.empty((n_scores, rotation.shape[1]), np.float32)
    sums = np.empty((n_blocks, rotation.shape[1], lane_count(n_scores)), np.float32)
    work = (
        tiles.kept,
        rotation,
        target,
        weight,
        *loss,
        width,
        penalty,
        strength,
        *search,
        coef,
        sums,
        np.empty(n_blocks),
    )
    while True:
        board, passes_left = new_board(), np.array([1 + team.threads * _LEG_COST // cost])
        team.crew(descend_tiles, (board, passes_left, *work), n_blocks // _BLOCKS_PER_THREAD, dismiss)
        if passes_left[0] < 0:
            return search.point
