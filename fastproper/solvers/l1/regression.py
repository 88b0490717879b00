"""Exact L1 regression: condition the columns, find the vertex, and check it on all rows."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from ...checks import as_matrix, as_usable_weights, as_vector, check_finite
from ...data.equal import merge_equal_rows
from ...data.moments import column_norms, gram, qr_factor
from ...limits import MAX_MATRIX_SIDE, check_limit
from ...runtime.team import Team, block_rows
from ..factorisations import cholesky, orthonormaliser, residuals, row_lengths
from .huber import WILD, huber_fit
from .newton import Interior, newton_fit
from .simplex import simplex_fit

_EPS = np.finfo(np.float64).eps
# A float32 Gram matrix is trusted up to this condition number; past it, columns are orthonormalised.
_MAX_CONDITION = 1e5
# The relative duality gap at which a fit counts as optimal.
_GAP = 1e-10
_MAX_REFINEMENTS = 2
# Rows this much shorter than the average, such as rows of zeros, cannot move the fit.
_NO_LENGTH = 1e-12
# This many times the weight of other rows usually holds a row to an exact fit, and more only costs digits.
_OVERWHELMING = 1e4
# A residual this far below the terms of the fit is rounding error.
_EXACT_FIT = 1e-12
# A fit that need not be exact widens its choice of rows no more often than this. Untied rows rarely need more.
_ROUGH_ATTEMPTS = 2


@dataclass(frozen=True)
class L1Fit:
    """`loss` is the weighted sum of absolute residuals at `coef`. No fit's is below `loss - gap`."""

    coef: np.ndarray
    loss: float
    gap: float


def l1_regression(
    A: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None, n_jobs: int | None = None
) -> L1Fit:
    """Minimise sum_i sample_weight_i |y_i - A_i . coef| exactly. There is no implicit intercept.

    A has shape (n, m). HiGHS solves the dual LP on the rows near zero residual, and the duality gap
    is checked in float64 on all rows. `gap` includes the rounding error of the residuals, so it grows
    when columns are nearly collinear. Columns that are dependent to within rounding are treated as
    dependent. Memory is about half of A again, and a copy more for each of weights, repeated rows
    and collinear columns.

    >>> fit = l1_regression([[1.0], [1.0], [1.0]], [1.0, 2.0, 30.0])
    >>> fit.coef.round(9).tolist(), round(fit.loss, 9)
    ([2.0], 29.0)
    """
    A = as_matrix(A, "A")
    target = as_vector(y, len(A), "y", "A")
    weight = as_usable_weights(sample_weight, len(A), "A")
    check_limit("A has {} columns", A.shape[1], MAX_MATRIX_SIDE, "Use fewer columns.")
    with Team(n_jobs) as team:
        unit = 1.0
        if weight is not None:
            unit = float(weight.max())
            weight = weight / unit
        rows, target, weight = merge_equal_rows(A, target, weight, team)
        if weight is None:
            return _solve(np.asarray(A, np.float64), target, team, True)
        check_finite(A, team, "A")
        kept = slice(None) if weight.all() else np.flatnonzero(weight)
        fit = solve_l1(lambda scale: rows[kept] * scale[:, None], target[kept], weight[kept], team)
        return L1Fit(fit.coef, unit * fit.loss, unit * fit.gap)


def solve_l1(
    scaled: Callable[[np.ndarray], np.ndarray], y: np.ndarray, weight: np.ndarray, team: Team, exact: bool = True
) -> L1Fit:
    """`l1_regression` for positive weights, where `scaled(s)` gives A with each row i multiplied by s[i].

    Unless `exact`, the work is bounded, and among tied rows the fit may stop just short of the optimum.

    The rounding error of a very heavy row can hide all the light ones, so such weights are capped. That only
    lowers the loss, so the bound still holds; and while the capped rows fit exactly, the optimum is the same.
    """
    heaviest = float(weight.max())
    is_extreme = exact and heaviest > _OVERWHELMING**2 * weight.min()
    cap = _OVERWHELMING * _deciding_weight(scaled(np.ones(len(y))), y, weight, team) if is_extreme else heaviest
    while cap < heaviest:
        scale = np.minimum(weight, cap) / cap
        fit = _solve(scaled(scale), y * scale, team, exact)
        size, missed = _misses(scaled(np.ones(len(y))), y, fit.coef, team)
        if not (weight[missed] > cap).any():
            loss = float(weight @ size)
            return L1Fit(fit.coef, loss, min(loss, abs(loss - cap * fit.loss) + cap * fit.gap + 4 * _EPS * loss))
        cap *= _OVERWHELMING
    scale = weight / heaviest
    fit = _solve(scaled(scale), y * scale, team, exact)
    return L1Fit(fit.coef, heaviest * fit.loss, heaviest * fit.gap)


def _misses(A: np.ndarray, y: np.ndarray, coef: np.ndarray, team: Team) -> tuple[np.ndarray, np.ndarray]:
    """Absolute residuals, and which of them are more than rounding error."""
    size = np.abs(residuals(A, y, coef, team))
    terms = np.maximum(A.max(axis=0), -A.min(axis=0)) @ np.abs(coef)
    return size, size > _EXACT_FIT * max(terms, np.median(np.abs(y[y != 0])) if y.any() else 0.0)


def _deciding_weight(A: np.ndarray, y: np.ndarray, weight: np.ndarray, team: Team) -> float:
    """A weight so low that the rows at or above it cannot all fit exactly; failing that, the least."""
    order, count = np.argsort(-weight, kind="stable"), A.shape[1] + 1
    while count < len(y):
        top = A[order[:count]], y[order[:count]]
        if _misses(*top, _solve(*top, team, True).coef, team)[1].any():
            break
        count *= 2
    return float(weight[order[:count]].min())


def _solve(A: np.ndarray, y: np.ndarray, team: Team, exact: bool) -> L1Fit:
    """The fit for float64 arrays whose rows are already multiplied by their weights."""
    shape = len(A), A.shape[1]
    products = gram(lambda rows: A[rows].astype(np.float32), shape, team)
    in_range = products.diagonal().min() > 1e-20 and products.diagonal().max() < 1e30
    factor = cholesky(products, _MAX_CONDITION) if in_range else None
    if factor is not None:
        coef, bound = _optimise(A, y, scipy.linalg.lapack.dtrtri(factor)[0], team, exact)
    else:
        check_finite(A, team, "A")
        factor = qr_factor(lambda rows: A[rows], shape, team)
        transform = orthonormaliser(factor, lambda rows: A[rows], len(A), team)
        Q = np.empty((len(A), transform.shape[1]))
        team.map(lambda rows: np.matmul(A[rows], transform, out=Q[rows]), len(A), block_rows(shape[1], 256))
        coef, bound = _optimise(Q, y, np.eye(Q.shape[1]), team, exact)
        coef = transform @ coef
    loss = float(np.abs(residuals(A, y, coef, team)).sum())
    rounding = _EPS * (np.abs(y).sum() + np.sqrt(len(A)) * column_norms(factor) @ np.abs(coef))
    return L1Fit(coef, loss, min(loss, max(loss - bound, 0.0) + float(rounding)))


def _attempts(exact: bool) -> Iterable[int]:
    return itertools.count() if exact else range(_ROUGH_ATTEMPTS)


def _force(A: np.ndarray, multipliers: np.ndarray, team: Team) -> np.ndarray:
    return team.sum(lambda rows: multipliers[rows] @ A[rows], len(A), 4 * block_rows(A.shape[1]))


def _optimise(A: np.ndarray, y: np.ndarray, transform: np.ndarray, team: Team, exact: bool) -> tuple[np.ndarray, float]:
    """Optimal coefficients and a lower bound on the loss, where `A @ transform` is nearly orthonormal."""
    n_samples, n_columns = A.shape
    if n_columns == 0 or not y.any():
        return np.zeros(n_columns), float(np.abs(y).sum())
    unit = 2.0 ** np.frexp(np.abs(y).max())[1]
    y = y / unit
    # About this many rows lie within the error of the Huber fit.
    n_near = min(n_samples, int(2 * (n_samples * n_columns**2) ** (1 / 3)) + 50)
    # A step in the coefficients moves each residual in proportion to its row's length.
    lengths = row_lengths(A, transform, team)
    lengths = np.maximum(lengths / lengths.mean(), _NO_LENGTH)
    coef, residual, width = huber_fit(A, y, lengths, transform, n_near * 7 // 10, team, exact)
    # Rows that are not near keep their Huber multiplier: a sign, or a fraction where rows fit exactly.
    frozen = np.clip(residual / (width * lengths), -1, 1)
    distance = np.where(lengths > _NO_LENGTH, np.abs(residual) / lengths, np.inf)
    rounding, wild = 8 * _EPS * np.abs(y - residual).mean(), WILD * np.median(np.abs(y[y != 0]))
    refinements = 0
    for _ in _attempts(exact):
        near = np.sort(np.argpartition(distance, n_near - 1)[:n_near])
        multipliers = frozen.copy()
        multipliers[near] = 0.0
        pull = _force(A, multipliers, team)
        vertex = _vertex(A[near], residual[near], pull, width * lengths[near], rounding, team, exact)
        n_more = n_near
        if vertex is not None:
            step, multipliers[near] = vertex
            final = residuals(A, y, coef + step, team)
            loss, slack = np.abs(final).sum(), np.abs(final) - multipliers * final
            # Weak duality, less what an imbalance A^T u could hide: a better fit moves A coef by at most 2 loss.
            imbalance = np.linalg.norm((pull + multipliers[near] @ A[near]) @ transform)
            gap = slack.sum() + 2.5 * loss * imbalance
            allowed = _GAP * np.minimum(np.abs(final), wild).mean() + 4 * rounding
            if (slack.mean() <= allowed and imbalance <= _GAP) or refinements == _MAX_REFINEMENTS:
                return unit * (coef + step), unit * max(float(loss - gap), 0.0)
            if n_near == n_samples:  # only rounding can be left, and starting from here reduces it
                coef, residual, refinements = coef + step, final, refinements + 1
            violated = np.flatnonzero(slack > allowed)
            if 0 < len(violated) < n_near // 4:
                distance[violated] = 0.0
                n_more = len(violated) + n_near // 4
        elif exact and n_near == n_samples:
            raise RuntimeError("HiGHS found no optimum for the L1 regression; rescale or drop extreme rows")
        else:
            # Favour rows in the directions that the near ones leave free, such as a rare category's.
            covered = A[near] @ transform
            spread, axes = np.linalg.eigh(gram(lambda rows: covered[rows], covered.shape, team))  # noqa: B023
            reach = row_lengths(A, transform @ axes / np.sqrt(np.maximum(spread, 1e-12)), team)
            distance = np.where(reach > 0, np.abs(residual) / np.maximum(reach, 1e-300), np.inf)
            distance[near] = 0.0
        n_near = min(n_samples, n_near + n_more)
    return unit * coef, 0.0


def _vertex(
    A: np.ndarray, y: np.ndarray, pull: np.ndarray, widths: np.ndarray, rounding: float, team: Team, exact: bool
) -> tuple[np.ndarray, np.ndarray] | None:
    """The step and multipliers that minimise sum |y - A step| - pull . step, or None if none do."""
    n_rows, n_columns = A.shape
    interior = newton_fit(A, y, pull, widths, team)
    if interior is None:
        if pull.any():
            return None
        # With no row frozen an optimum exists, and HiGHS can reach it unaided.
        interior = Interior(np.zeros(n_columns), np.sign(y), np.ones(n_rows), np.ones(n_rows))
    residual = y - A @ interior.step
    priority = interior.leverage.copy()
    preference = np.sqrt(interior.curvature / interior.curvature.max()).clip(1e-4)
    frozen = np.where(np.abs(interior.multipliers) > 0.9, np.sign(interior.multipliers), interior.multipliers)
    n_free = int(1.3 * n_columns) + 20
    for _ in _attempts(exact):
        free = np.argsort(-priority)[:n_free]
        multipliers = frozen.copy()
        multipliers[free] = 0.0
        vertex = simplex_fit(A[free], residual[free], pull + multipliers @ A, preference[free], rounding)
        if vertex is not None:
            step, multipliers[free] = vertex
            final = residual - A @ step
            slack = np.abs(final) - multipliers * final
            slack[free] = 0.0
            n_violated = int((slack > 16 * rounding).sum())
            if n_violated == 0:
                return interior.step + step, multipliers
            # One loose direction can upset thousands of rows that fit exactly, and a few of them pin it down.
            n_added = min(n_violated, n_free // 2)
            priority[free] = priority[np.argsort(-slack)[:n_added]] = np.inf
            n_free = max(n_free + n_added, int(1.2 * n_free))
        elif n_free >= n_rows:
            return None
        else:
            n_free *= 2
    return None
