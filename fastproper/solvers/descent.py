"""Descents on a penalised loss of linear scores."""

from typing import NamedTuple

import numpy as np

from ..data.operator import TILE_ROWS, Loss, Operator
from ..data.tiles import Tiles
from ..kernels.descent import descend_tiles, penalise, plane_factor
from ..kernels.losses import SPARE_ROWS
from ..kernels.tiles import gradient_width
from ..kernels.work_queue import close, new_queue
from ..runtime.team import Team
from .lbfgs import Workspace, minimise

# Work, in the units of `Tiles.row_cost`, of a block that a thread claims: about 5 microseconds.
_BLOCK_COST = 1 << 16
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


def descend(operator: Operator, objective: Objective, workspace: Workspace, team: Team) -> np.ndarray:
    """A local minimum, as a flat plane."""
    is_alone = team.comm is None
    if is_alone and isinstance(operator, Tiles) and operator.kept is not None and operator.rotation_tile is not None:
        return _compiled(operator, operator.rotation_tile, objective, workspace, team)
    loss, target, weight, penalty, strength, width = objective
    shape = (-1, len(loss.powers)) if len(loss.powers) > 1 else -1

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        plane = point * plane_factor(point, width) if width else point
        value, gradient = operator.loss(loss, plane.reshape(shape), target, weight)
        flat = np.ascontiguousarray(gradient, np.float64).ravel()
        return value + penalise(point, width, penalty, strength, flat), flat

    return minimise(evaluate, workspace, team)


def _compiled(tiles: Tiles, rotation: np.ndarray, objective: Objective, workspace: Workspace, team: Team) -> np.ndarray:
    loss, target, weight, penalty, strength, width = objective
    n_scores, n_columns, (size, n_padded) = len(loss.powers), gradient_width(len(loss.powers)), rotation.shape
    cost = 1 + tiles.n_rows * tiles.row_cost(n_scores)
    n_blocks = tiles.block_count(cost // _BLOCK_COST)
    most = max(1, n_blocks // _BLOCKS_PER_THREAD)
    n_threads = min(most, team.threads)
    problem = tiles.kept, rotation, target, weight, *loss, width, penalty, strength
    scratch = (
        np.empty((n_scores, n_padded), np.float32),
        np.empty((n_blocks, n_padded, n_columns), np.float32),
        np.empty(n_blocks),
        np.empty((n_scores, size), np.float32),
        np.empty((size, n_columns), np.float32),
        np.empty((n_threads, n_scores + SPARE_ROWS, TILE_ROWS), np.float32),
        np.zeros((n_threads, TILE_ROWS, n_columns), np.float32),
    )
    while True:
        queue, passes_left = new_queue(), np.array([1 + n_threads * _LEG_COST // cost])
        team.run_on_threads(descend_tiles, (queue, passes_left, *problem, *workspace, *scratch), most, close)
        if passes_left[0] < 0:
            return workspace.point
