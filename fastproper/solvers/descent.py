"""Descents on a penalised loss of linear scores."""

from functools import partial
from typing import Any, NamedTuple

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
    """The loss of the plane w, plus strength * (penalty . w^2) / 2. `target` is `padded`, and so is each of
    `weights`, which define one objective each.

    With a `width`, it is the loss of u / width plus strength * log(penalty . u^2) / 2, where u is w with a unit normal.
    """

    loss: Loss
    target: np.ndarray
    weights: np.ndarray
    penalty: np.ndarray
    strength: float = 0.0
    width: float = 0.0


def is_compiled(operator: Operator, team: Team) -> bool:
    """Whether descents on these rows run without returning to Python."""
    is_kept = isinstance(operator, Tiles) and operator.kept is not None and operator.rotation_tile is not None
    return is_kept and team.comm is None


def descend(operator: Operator, objective: Objective, workspace: Workspace, team: Team) -> np.ndarray:
    """A local minimum of each objective, as a flat plane."""
    if is_compiled(operator, team):
        return _compiled(operator, objective, workspace, team)
    (loss, target, weights, penalty, strength, width), (vectors, history, states) = objective, workspace
    shape = (-1, len(loss.powers)) if len(loss.powers) > 1 else -1

    def evaluate(weight: np.ndarray, point: np.ndarray) -> tuple[float, np.ndarray]:
        plane = point * plane_factor(point, width) if width else point
        value, gradient = operator.loss(loss, plane.reshape(shape), target, weight)
        flat = np.ascontiguousarray(gradient, np.float64).ravel()
        return value + penalise(point, width, penalty, strength, flat), flat

    each = zip(weights, vectors, states)
    return np.array([minimise(partial(evaluate, w), Workspace(own, history, state), team) for w, own, state in each])


def _compiled(tiles: Any, objective: Objective, workspace: Workspace, team: Team) -> np.ndarray:
    (loss, target, weights, penalty, strength, width), rotation = objective, tiles.rotation_tile
    n_scores, n_columns, (size, n_padded) = len(loss.powers), gradient_width(len(loss.powers)), rotation.shape
    cost = 1 + tiles.n_rows * tiles.row_cost(n_scores)
    n_blocks = tiles.block_count(cost // _BLOCK_COST)
    most = max(1, n_blocks // _BLOCKS_PER_THREAD)
    n_threads = min(most, team.threads)
    problem = tiles.kept, rotation, target, weights, *loss, width, penalty, strength
    scratch = (
        np.empty((n_scores, n_padded), np.float32),
        np.empty((n_blocks, n_padded, n_columns), np.float32),
        np.empty(n_blocks),
        np.empty((n_scores, size), np.float32),
        np.empty((size, n_columns), np.float32),
        np.empty((n_threads, n_scores + SPARE_ROWS, TILE_ROWS), np.float32),
        np.zeros((n_threads, TILE_ROWS, n_columns), np.float32),
    )
    progress, variant = np.zeros(2, np.int64), (n_scores > 1 or None, tiles.paired)
    while progress[0] < len(weights):
        progress[1] = 1 + n_threads * _LEG_COST // cost
        arguments = new_queue(), progress, *problem, *workspace, *scratch, *variant
        team.run_on_threads(descend_tiles, arguments, most, close)
    return workspace.point
