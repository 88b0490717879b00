"""Triangular factors of a tall matrix that is given a block of rows at a time."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from ..runtime.team import Team, block_rows

Loader = Callable[[slice], np.ndarray]

# With fewer rows in a block, adding up the square results costs as much as computing them.
_LEAST_BLOCK_ROWS = 2048
_SKETCH_COLUMNS = 8
# A column whose own part is smaller than this share of it is checked a second time.
_DOUBTFUL = 1e-9


def gram(load: Loader, shape: tuple[int, int], team: Team, least_rows: int = _LEAST_BLOCK_ROWS) -> np.ndarray:
    """A^T A in float64, for the matrix A of this shape whose rows `load` gives."""

    def work(rows: slice) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):  # the caller sees infinities in the result
            block = load(rows)
            return (block.T @ block).astype(np.float64, copy=False)

    with np.errstate(over="ignore", invalid="ignore"):
        return team.sum(work, shape[0], block_rows(shape[1], least_rows))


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


def qr_factor(load: Loader, shape: tuple[int, int], team: Team) -> np.ndarray:
    """R of A = QR. Slower than `gram` and `cholesky`, but it does not square the condition number."""

    def triangle(*blocks: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))

    return team.reduce(lambda rows: triangle(load(rows)), shape[0], block_rows(shape[1], _LEAST_BLOCK_ROWS), triangle)


def column_norms(factor: np.ndarray) -> np.ndarray:
    """The length of each column, without overflow."""
    return np.hypot.reduce(factor, axis=0, initial=0.0)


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
