"""Surrogate 1: approach the L1 fit through Huber losses of shrinking width, in float32."""

import numpy as np

from ...data.operator import Loss, padded
from ...data.tiles import Tiles
from ...kernels.losses import HUBER
from ...runtime.team import Team
from ..descent import Objective, descend
from ..factorisations import residuals
from ..lbfgs import Workspace

# Beyond this many widths only a residual's sign matters, and its size would drown float32 sums.
_CLIP_WIDTHS = 64.0
# Widths shrink by this factor, or by its square while the same rows stay inside: those fit exactly.
_SHRINK = 0.25
# A width this far below the mean residual is as good as zero.
_LEAST_WIDTH = 1e-7
_MAX_STAGES = 40
# Untied rows are done by this stage; later ones only polish rows that fit exactly.
_ROUGH_STAGES = 4
# A residual beyond this many typical targets must not loosen the tolerances for the other rows.
WILD = 1e3
# A stage ends when residuals are off by about the square root of this, in widths.
_TOLERANCE = 1e-3


def huber_fit(
    A: np.ndarray, y: np.ndarray, lengths: np.ndarray, transform: np.ndarray, n_inside: int, team: Team, exact: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """Coefficients, residuals and width of a Huber fit with at most `n_inside` rows within the width.

    More remain if they fit exactly, or if the fit need not be `exact`. Row i's own width is `lengths[i]` times
    the common one, and `A @ transform` must have nearly orthonormal columns.
    """
    n_samples, n_columns = A.shape
    tiles = Tiles(lambda rows: A[rows], A.shape, team, transform.T, room=np.inf)
    weight = padded(lengths)[None]
    coef, residual = np.zeros(n_columns), y
    size = np.abs(y) / lengths
    width, inside = float(np.median(size[size > 0])), n_samples
    wild = WILD * width
    # A row of high leverage, such as many repeats in one, can draw the fit to it from farther off.
    reach = _CLIP_WIDTHS * lengths * np.maximum(lengths, 1.0) ** 2
    for _ in range(_MAX_STAGES if exact else _ROUGH_STAGES):
        # Each stage fits the last one's float64 residuals, so float32 never limits the accuracy.
        target = padded(np.clip(residual / width, -reach, reach))
        objective = Objective(Loss(HUBER), target, weight, np.zeros(n_columns))
        guess = np.full(n_columns, n_samples / max(np.count_nonzero(size < width), n_inside, 1))
        workspace = Workspace.of(np.zeros((1, n_columns)), guess, np.array([_TOLERANCE * n_inside]))
        step = width * (transform @ descend(tiles, objective, workspace, team)[0])
        coef = coef + step
        residual = residuals(A, y, coef, team)
        size = np.abs(residual) / lengths
        before, inside = inside, np.count_nonzero(size < width)
        least = max(_LEAST_WIDTH * np.minimum(size, wild).mean(), 1e-14 * np.abs(y - residual).mean())
        if inside <= n_inside or width < least:
            break
        if inside > 0.8 * before:
            width *= _SHRINK**2
        else:
            width = max(_SHRINK * width, float(np.partition(size, n_inside * 2 // 3)[n_inside * 2 // 3]))
    return coef, residual, width
