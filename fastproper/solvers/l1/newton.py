"""Surrogate 2: primal-dual Newton on the rows nearest zero residual."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ...data.moments import gram
from ...runtime.team import Team
from ..factorisations import row_lengths

_MAX_STEPS = 60
# The smoothing falls by this factor after each full step.
_SHRINK = 0.3
# From here on HiGHS needs only a few pivots, which cost less than Newton steps.
_FINAL_SMOOTHING = 3e-4
# Rows whose curvature is below this share of the typical basic row's hardly change the Hessian.
_NEGLIGIBLE = 1e-3
# They are left out unless that makes a Cholesky pivot as small as this.
_LEAST_PIVOT = 1e-6
_LEAST_CURVATURE = 1e-8


@dataclass(frozen=True)
class Interior:
    """A nearly optimal primal-dual point. Rows of large `leverage` in the Hessian are the likely basis."""

    step: np.ndarray
    multipliers: np.ndarray
    curvature: np.ndarray
    leverage: np.ndarray


def newton_fit(A: np.ndarray, y: np.ndarray, pull: np.ndarray, smoothing: np.ndarray, team: Team) -> Interior | None:
    """Minimise sum sqrt((y - A step)^2 + h^2) - pull . step, as each row's h falls from `smoothing` to 0.

    Returns None if these rows leave a direction free, or cannot balance the pull of the others.
    """
    n_columns = A.shape[1]
    step, residual = np.zeros(n_columns), y
    h, shrunk = smoothing, 1.0
    multipliers = residual / np.sqrt(residual**2 + h**2)
    for _ in range(_MAX_STEPS):
        radius = np.sqrt(residual**2 + h**2)
        slope = residual / radius
        curvature = np.maximum(1 - multipliers * slope, 1e-12) / radius
        typical = np.partition(curvature, -n_columns)[-n_columns]
        # Where the optimum is not unique, some directions have next to no curvature.
        np.maximum(curvature, _LEAST_CURVATURE * typical, out=curvature)
        for floor in (_NEGLIGIBLE * typical, 0.0):
            if (found := _hessian_factor(A, curvature, floor, team)) is not None:
                factor = found
                break
        else:
            return None
        gradient = slope @ A + pull
        direction = scipy.linalg.lapack.dpotrs(factor, gradient)[0]
        fall = A @ direction
        gain, length = direction @ gradient, 1.0
        value, pulled = radius.sum(), pull @ direction
        while length and not np.sqrt((residual - length * fall) ** 2 + h**2).sum() - length * pulled <= value:
            length = length / 2 if length > 1e-6 else 0.0
        step, residual = step + length * direction, residual - length * fall
        # Each multiplier stops short of its own bound, so that no single row holds back the step.
        wanted = slope - curvature * length * fall
        multipliers = np.clip(wanted, -0.99 + 0.01 * multipliers, 0.99 + 0.01 * multipliers)
        if np.abs(residual).sum() < pull @ step - np.abs(y).sum() - 2 * smoothing.sum():
            return None  # the objective falls without bound along this step
        if gain < 4 * n_columns * h.mean() or length == 0:
            if shrunk <= _FINAL_SMOOTHING:
                break
            shrunk *= _SHRINK
            h = shrunk * smoothing
    inverse = scipy.linalg.lapack.dtrtri(np.triu(factor))[0]
    return Interior(step, multipliers, curvature, curvature * row_lengths(A, inverse, team) ** 2)


def _hessian_factor(A: np.ndarray, curvature: np.ndarray, floor: float, team: Team) -> np.ndarray | None:
    """The Cholesky factor from rows of curvature above `floor`, or None if it is nearly singular."""
    kept = np.flatnonzero(curvature >= floor)
    root = np.sqrt(curvature[kept])[:, None]
    hessian = gram(lambda rows: A[kept[rows]] * root[rows], (len(kept), A.shape[1]), team, 512)
    least = (_LEAST_PIVOT if floor else 1e-14) * hessian.diagonal()
    factor, failed = scipy.linalg.lapack.dpotrf(hessian.T, overwrite_a=True, clean=False)
    return None if failed or (factor.diagonal() ** 2 < least).any() else factor
