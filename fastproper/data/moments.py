"""Second moments of a tall matrix that is given a block of rows at a time."""

from collections.abc import Callable

import numpy as np

from ..kernels.sparse import add_outer_products
from ..runtime.team import Team, block_rows

Loader = Callable[[slice], np.ndarray]
# With fewer rows in a block, adding up the square results costs as much as computing them.
_LEAST_BLOCK_ROWS = 2048


def gram(load: Loader, shape: tuple[int, int], team: Team, least_rows: int = _LEAST_BLOCK_ROWS) -> np.ndarray:
    """A^T A in float64, for the matrix A of this shape whose rows `load` gives."""

    def work(rows: slice) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):  # the caller sees infinities in the result
            block = load(rows)
            return (block.T @ block).astype(np.float64, copy=False)

    with np.errstate(over="ignore", invalid="ignore"):
        return team.sum(work, shape[0], block_rows(shape[1], least_rows))


def sparse_gram(load: Loader, shape: tuple[int, int], team: Team) -> np.ndarray:
    """`gram` for float64 rows that are mostly zero, such as categories."""

    def work(rows: slice) -> np.ndarray:
        out, places = np.zeros((shape[1], shape[1])), np.empty(shape[1], np.uint64)
        for first in range(rows.start, rows.stop, step := block_rows(shape[1])):
            add_outer_products(np.ascontiguousarray(load(slice(first, min(first + step, rows.stop)))), places, out)
        return out

    return team.sum(work, shape[0], 4 * _LEAST_BLOCK_ROWS)


def qr_factor(load: Loader, shape: tuple[int, int], team: Team) -> np.ndarray:
    """R of A = QR. Slower than `gram` and `cholesky`, but it does not square the condition number."""

    def triangle(*blocks: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))

    return team.reduce(lambda rows: triangle(load(rows)), shape[0], block_rows(shape[1], _LEAST_BLOCK_ROWS), triangle)


def column_norms(factor: np.ndarray) -> np.ndarray:
    """The length of each column, without overflow."""
    return np.hypot.reduce(factor, axis=0, initial=0.0)
