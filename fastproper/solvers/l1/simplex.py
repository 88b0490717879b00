"""Surrogate 3: HiGHS finds the exact vertex, on the few rows that may be in its basis."""

import numpy as np
import scipy.linalg
lazy import highspy

from ..highs import new_simplex, solve

# In typical residuals. Larger costs would put HiGHS's tolerances below rounding error.
_MAX_COST = 1e5
# The tightest that HiGHS allows.
_OPTIONS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "small_matrix_value": 1e-12}


def simplex_fit(
    A: np.ndarray, y: np.ndarray, pull: np.ndarray, preference: np.ndarray, rounding: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Maximise y . u subject to A^T u = -pull and |u| <= 1. Returns the coefficients and u.

    The LP goes to HiGHS in tableau form: a basis chosen by pivoted LU, favouring rows of high
    `preference`, becomes its slack basis, which spares it a dense factorisation and most pivots.
    Returns None if the rows do not span, or HiGHS reports anything but an optimum.
    """
    n_rows, n_columns = A.shape
    lu, pivots, singular = scipy.linalg.lapack.dgetrf(A * preference[:, None])
    order = np.arange(n_rows)
    for row, pivot in enumerate(pivots):
        order[row], order[pivot] = order[pivot], order[row]
    basic, other = order[:n_columns], order[n_columns:]
    square, scale = np.asfortranarray(lu[:n_columns]), preference[basic]
    if singular or (np.abs(square.diagonal()) < 1e-11 * scale * np.abs(A).max(axis=0)).any():
        return None

    basis = square, np.arange(n_columns, dtype=np.int32)  # its rows are already in pivoted order

    def balance(force: np.ndarray) -> np.ndarray:
        return -scale * scipy.linalg.lapack.dgetrs(*basis, force, trans=1)[0]

    # A[other] = tableau @ A[basic], so u[basic] = balance(pull) - u[other] @ tableau.
    tableau = scipy.linalg.blas.dtrsm(1.0, square, lu[n_columns:], side=1, lower=1, diag=1)
    tableau *= scale / preference[other, None]
    cost = y[other] - tableau @ y[basic]
    cost[np.abs(cost) <= rounding] = 0.0
    unit = float(np.median(np.abs(cost[cost != 0]))) if cost.any() else 1.0
    while True:
        solution = _solve(tableau, np.clip(cost / unit, -_MAX_COST, _MAX_COST), balance(pull))
        if solution is None:
            return None
        # Cutting a cost off changes nothing, unless the fit then moves about that far towards its row.
        cut = np.abs(cost) > _MAX_COST * unit
        if np.abs(tableau[cut] @ solution[1]).max(initial=0.0) < _MAX_COST / 2:
            break
        unit *= _MAX_COST / 100
    multipliers = np.empty(n_rows)
    multipliers[other] = np.clip(solution[0], -1, 1)
    multipliers[basic] = np.clip(balance(pull + multipliers[other] @ A[other]), -1, 1)
    return scipy.linalg.lapack.dgetrs(*basis, (y[basic] + unit * solution[1]) * scale)[0], multipliers


def _solve(tableau: np.ndarray, cost: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Maximise cost . u with |u| <= 1 and |u @ tableau - centre| <= 1. Returns u and the row duals."""
    n_variables, n_constraints = tableau.shape
    if n_variables == 0:
        return np.empty(0), np.zeros(n_constraints)
    highs, ones = new_simplex(**_OPTIONS), np.ones(n_variables)
    starts = np.arange(n_variables + 1, dtype=np.int32) * n_constraints
    indices = np.tile(np.arange(n_constraints, dtype=np.int32), n_variables)
    by_column, maximise = int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMaximize)
    status = highs.passModel(
        *(n_variables, n_constraints, tableau.size, by_column, maximise, 0.0),
        *(cost, -ones, ones, centre - 1, centre + 1),
        *(starts, indices, tableau.ravel(), np.zeros(n_variables, np.int32)),
    )
    # In one go: a degenerate solve that is stopped and resumed loses its progress.
    if status == highspy.HighsStatus.kError or not solve(highs):
        return None
    solution = highs.getSolution()
    return np.array(solution.col_value), np.array(solution.row_dual)
