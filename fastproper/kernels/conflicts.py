"""Conflicts: sets of rows that no plane gets all right, as their hull holds the origin.

A conflict is a vertex of {u >= 0: sum u_i z_i = 0, sum u_i = 1}. A search needs thousands a second, each a few pivots
from the last, so a small dense simplex finds them. Its arithmetic is not trusted: each is proved before it counts.

`columns` holds (z_i, 1) for each row, and then the corners of a simplex around the origin, which make a first basis.
"""

import numpy as np

from ..runtime.jit import kernel, simd_kernel
from .proofs import invert, is_conflict, subtract

# What a row costs while it is in the basis but may not be used. Other costs are about 1.
_BANNED = 1e7
# The origin is moved this far, so that no pivot stalls on tied rows; shares below _LEAST_SHARE are then zeros.
_NUDGE, _LEAST_SHARE = 1e-11, 1e-8
_LEAST_PIVOT, _LEAST_GAIN = 1e-9, 1e-9
# Pivots between two factorisations, and the most for one conflict, for each coordinate.
_STALE_PIVOTS, _MAX_PIVOTS = 8, 40
# Columns that are priced at a time, for each coordinate.
_PRICED = 12

# Entries of `tally`: the weight that the conflicts force, their number, the pivots since the last factorisation and
# on this conflict, the last run of columns that was priced, and the work left.
FORCED, COUNT, _AGE, _PIVOTS, _RUN, WORK = range(6)


@simd_kernel
def _entering(columns: np.ndarray, cost: np.ndarray, duals: np.ndarray, reduced: np.ndarray, tally: np.ndarray) -> int:
    """The column that gains most in the next run of len(reduced) that has any; or -1."""
    size, n_columns = columns.shape
    entering, least, n_runs = -1, -_LEAST_GAIN, -(-n_columns // len(reduced))
    for j in range(size):
        least -= _LEAST_GAIN * abs(duals[j])
    tally[WORK] -= 4 * (size + 10) ** 2
    for _ in range(n_runs):
        tally[_RUN] = (tally[_RUN] + 1) % n_runs
        first = int(tally[_RUN]) * n_columns // n_runs
        count = (int(tally[_RUN]) + 1) * n_columns // n_runs - first
        for i in range(count):
            reduced[i] = cost[first + i]
        for j in range(size):
            subtract(duals[j], columns[j, first : first + count], reduced[:count])
        for i in range(count):
            if reduced[i] < least:
                entering, least = first + i, reduced[i]
        tally[WORK] -= (size + 4) * count
        if entering >= 0:
            break
    return entering


@simd_kernel
def _descend(
    columns: np.ndarray,
    cost: np.ndarray,
    basis: np.ndarray,
    inverse: np.ndarray,
    shares: np.ndarray,
    duals: np.ndarray,
    tally: np.ndarray,
) -> bool:
    """Pivot towards the vertex of least cost . u, where a banned row's cost is infinite. Returns False to pause."""
    size, n_columns = columns.shape
    reduced, column, direction, origin = np.empty(_PRICED * size), np.empty(size), np.empty(size), np.empty(size)
    for j in range(size):
        origin[j] = _NUDGE * (j * 0.618034 % 1 + 0.5) if j < size - 1 else 1.0
    while tally[WORK] > 0:
        if not 0 < tally[_AGE] < _STALE_PIVOTS * size:
            matrix = np.empty((size, size))
            for i in range(size):
                for j in range(size):
                    matrix[j, i] = columns[j, basis[i]]
            tally[_AGE], tally[WORK] = 1, tally[WORK] - size**3
            if not invert(matrix, inverse):
                for i in range(size):
                    basis[i] = n_columns - size + i
                tally[_AGE] = 0
                continue
        for j in range(size):
            duals[j] = 0.0
        for i in range(size):
            subtract(-min(cost[basis[i]], _BANNED), inverse[i], duals)
            share = 0.0
            for j in range(size):
                share += inverse[i, j] * origin[j]
            shares[i] = share
        entering = _entering(columns, cost, duals, reduced, tally)
        if entering < 0 or tally[_PIVOTS] > _MAX_PIVOTS * size:
            tally[_PIVOTS] = 0
            return True
        for j in range(size):
            column[j] = columns[j, entering]
        leaving, step = -1, np.inf
        for i in range(size):
            along = 0.0
            for j in range(size):
                along += inverse[i, j] * column[j]
            direction[i] = along
            if along > _LEAST_PIVOT and max(shares[i], 0.0) < step * along:
                leaving, step = i, max(shares[i], 0.0) / along
        tally[_AGE], tally[_PIVOTS] = tally[_AGE] + 1 if leaving >= 0 else 0, tally[_PIVOTS] + 1
        if leaving >= 0:
            basis[leaving] = entering
            for j in range(size):
                inverse[leaving, j] /= direction[leaving]
            for i in range(size):
                if i != leaving:
                    subtract(direction[i], inverse[leaving], inverse[i])
    return False


@kernel
def pack_conflicts(
    columns: np.ndarray,
    error: np.ndarray,
    values: np.ndarray,
    is_whole: np.ndarray,
    signs: np.ndarray,
    basis: np.ndarray,
    inverse: np.ndarray,
    duals: np.ndarray,
    cost: np.ndarray,
    room: np.ndarray,
    rise: float,
    enough: float,
    found: np.ndarray,
    tally: np.ndarray,
) -> bool:
    """Find cheap conflicts, and let each take what `room` its rows have left, which it adds to FORCED.

    With a `rise`, they take none, and their rows' costs rise instead.
    Ends when that is `enough`, `found` is full, or none is left; then -duals[:-1] may separate the remaining rows.
    Returns False if it only paused for lack of work. A row of `found` is a conflict, padded with -1. The row
    after the last may hold a set that could not be proved.
    """
    shares, rows = np.empty(len(basis)), np.empty(len(basis), np.int64)
    while tally[FORCED] < enough and tally[COUNT] < len(found):
        if not _descend(columns, cost, basis, inverse, shares, duals, tally):
            return False
        size, taken, tightest = 0, np.inf, -1
        for i in range(len(basis)):
            if shares[i] > _LEAST_SHARE:
                if cost[basis[i]] == np.inf:
                    return True
                rows[size] = basis[i]
                size += 1
                if room[basis[i]] < taken:
                    taken, tightest = room[basis[i]], basis[i]
        tally[WORK] -= 3 * size**3 + 2000
        for i in range(len(basis)):
            found[int(tally[COUNT]), i] = rows[i] if i < size else -1
        if size < 2 or not is_conflict(columns, error, values, is_whole, signs, rows[:size]):
            if tightest < 0:
                return True
            cost[tightest] = np.inf
            continue
        tally[FORCED], tally[COUNT] = tally[FORCED] + taken, tally[COUNT] + 1
        for i in range(size if tightest >= 0 else 0):
            room[rows[i]] -= 0.0 if rise else taken
            cost[rows[i]] = cost[rows[i]] + rise if room[rows[i]] > 0 else np.inf
    return True
