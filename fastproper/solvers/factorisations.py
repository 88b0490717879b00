"""Conditioning the columns of a regression."""

import numpy as np
import scipy.linalg

from ..data.moments import Loader, column_norms, qr_factor
from ..runtime.team import Team, block_rows

_SKETCH_COLUMNS = 8
# A column whose own part is smaller than this share of it is checked a second time.
_DOUBTFUL = 1e-9


def cholesky(matrix: np.ndarray, max_condition: float) -> np.ndarray | None:
    """Upper R with R^T R = matrix, or None if, scaled to a unit diagonal, it is worse conditioned."""
    scale = np.sqrt(matrix.diagonal())
    if not (np.isfinite(scale).all() and scale.min() > 0):
        return None
    unit = matrix / scale / scale[:, None]
    factor, failed = scipy.linalg.lapack.dpotrf(unit)
    if failed or scipy.linalg.lapack.dpocon(factor, np.abs(unit).sum(axis=0).max())[0] * max_condition < 1:
        return None
    return factor * scale


def _independent(factor: np.ndarray, least: float) -> tuple[np.ndarray, float]:
    """T that orthonormalises the columns with a part of their own above `least`, and the smallest such part."""
    triangle, order = scipy.linalg.qr(factor, mode="r", pivoting=True)
    parts = np.abs(triangle.diagonal())
    rank = int((parts > least).sum())
    transform = np.zeros((factor.shape[1], rank))
    if rank:
        transform[order[:rank]] = scipy.linalg.solve_triangular(triangle[:rank, :rank], np.eye(rank))
    return transform, parts[:rank].min(initial=1.0)


def orthonormaliser(factor: np.ndarray, load: Loader, n_rows: int, team: Team) -> np.ndarray:
    """T for which A T is an orthonormal basis of A's columns, given R of A = QR and A's rows.

    A column that is a combination of others to within rounding is left out.
    """
    norms = column_norms(factor)
    norms[norms == 0] = 1.0
    rounding = 16 * np.sqrt(len(norms)) * np.finfo(np.float64).eps
    transform, smallest = team.interruptible(len(norms), _independent, factor / norms, rounding)
    transform /= norms[:, None]
    if smallest < _DOUBTFUL:
        # Over many repeated rows R's own errors add up and can pass for a column. A real one is now of length 1.
        again = qr_factor(lambda rows: load(rows) @ transform, (n_rows, transform.shape[1]), team)
        return transform @ team.interruptible(len(norms), _independent, again, 0.25)[0]
    return transform


def row_lengths(A: np.ndarray, transform: np.ndarray, team: Team) -> np.ndarray:
    """The length of each row of A @ transform, to within a quarter or so, from a fixed random sketch."""
    if transform.shape[1] > _SKETCH_COLUMNS:
        sketch = np.random.default_rng(0).standard_normal((transform.shape[1], _SKETCH_COLUMNS))
        transform = transform @ sketch / np.sqrt(_SKETCH_COLUMNS)

    def work(rows: slice) -> np.ndarray:
        projected = A[rows] @ transform
        return np.sqrt(np.einsum("ij,ij->i", projected, projected))

    return np.concatenate(team.map(work, len(A), block_rows(A.shape[1])))


def residuals(A: np.ndarray, y: np.ndarray, coef: np.ndarray, team: Team) -> np.ndarray:
    """y - A @ coef."""
    out = np.empty(len(A))
    block = 4 * block_rows(A.shape[1])
    team.map(lambda rows: np.subtract(y[rows], A[rows] @ coef, out=out[rows]), len(A), block)
    return out
