"""Conflicts: sets of rows that no plane gets all right, as their hull holds the origin.

A conflict is a vertex of {u >= 0: sum u_i z_i = 0, sum u_i = 1}. A search needs thousands a second, each a few pivots
from the last, so a small dense simplex finds them. Its arithmetic is not trusted: each is proved before it counts.

`columns` holds (z_i, 1) for each row, and then the corners of a simplex around the origin, which make a first basis.
"""

import numpy as np

from ..runtime.jit import kernel, simd_kernel

_EPS = 2.0**-52
# What a row costs while it is in the basis but may not be used. Other costs are about 1.
_BANNED = 1e7
# The origin is moved this far, so that no pivot stalls on tied rows; shares below _LEAST_SHARE are then zeros.
_NUDGE, _LEAST_SHARE = 1e-11, 1e-8
_LEAST_PIVOT, _LEAST_GAIN = 1e-9, 1e-9
# Products of two whole numbers below this, and their differences, fit in 64 bits.
_MAX_WHOLE = 2**31 - 1
# Pivots between two factorisations, and the most for one conflict, for each coordinate.
_STALE_PIVOTS, _MAX_PIVOTS = 8, 40
# Columns that are priced at a time, for each coordinate.
_PRICED = 12

# Entries of `tally`: the weight that the conflicts force, their number, the pivots since the last factorisation and
# on this conflict, the last run of columns that was priced, and the work left.
FORCED, COUNT, _AGE, _PIVOTS, _RUN, WORK = range(6)


@simd_kernel
def _invert(matrix: np.ndarray, out: np.ndarray) -> bool:
    """By Gauss and Jordan's elimination, which overwrites the matrix. Returns False if it is singular."""
    size = len(matrix)
    for i in range(size):
        for j in range(size):
            out[i, j] = i == j
    for k in range(size):
        best = k
        for i in range(k, size):
            best = i if abs(matrix[i, k]) > abs(matrix[best, k]) else best
        pivot = matrix[best, k]
        if not abs(pivot) > 1e-14:
            return False
        for j in range(size):
            matrix[best, j], matrix[k, j] = matrix[k, j], matrix[best, j] / pivot
            out[best, j], out[k, j] = out[k, j], out[best, j] / pivot
        for i in range(size):
            factor = matrix[i, k]
            if i != k:
                _subtract(factor, matrix[k], matrix[i])
                _subtract(factor, out[k], out[i])
    return True


@simd_kernel
def _subtract(factor: float, values: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] -= factor * values[j]


@simd_kernel
def has_positive_solution(matrix: np.ndarray, error: np.ndarray) -> bool:
    """Whether matrix @ u = (0, ..., 0, 1) provably has a solution with every u_i > 0.

    That holds even if each entry is off by a few roundings, and column i by error[i] more in all. With R near the
    inverse, u = R[:, -1] + (I - R matrix) u, and the last term is bounded.
    """
    size = len(matrix)
    inverse, scratch = np.empty((size, size)), np.empty((size, size))
    row, lengths, slip = np.empty(size), np.empty(size), 1e-300
    for i in range(size):
        lengths[i] = 0.0
        slip += error[i]
        for j in range(size):
            scratch[i, j] = matrix[i, j]
            lengths[i] += abs(matrix[i, j])
    if not _invert(scratch, inverse):
        return False
    largest = 0.0
    for i in range(size):
        largest = max(largest, abs(inverse[i, size - 1]))
    for i in range(size):
        for j in range(size):
            row[j] = i == j
        doubt = 0.0
        for k in range(size):
            _subtract(inverse[i, k], matrix[k], row)
            doubt += abs(inverse[i, k]) * ((size + 8) * _EPS * lengths[k] + slip)
        for j in range(size):
            doubt += abs(row[j])
        if not (doubt < 0.4 and inverse[i, size - 1] > 2 * doubt * largest):
            return False
    return True


@kernel
def _spanning_columns(values: np.ndarray, is_whole: np.ndarray, rows: np.ndarray, kept: np.ndarray) -> int:
    """List columns that, with a constant, provably span all others on these rows. Returns their count.

    Whole numbers are eliminated exactly, by Bareiss's method, for as long as they stay small. So is any column that
    takes only two values here.
    """
    n_rows, n_columns = len(rows), values.shape[1]
    whole, is_exact = np.empty((n_columns, n_rows), np.int64), np.empty(n_columns, np.bool_)
    for j in range(n_columns):
        first = other = values[rows[0], j]
        is_exact[j] = True
        for i in range(n_rows):
            value = values[rows[i], j]
            other = value if other == first else other
            is_exact[j] &= is_whole[j] | (value == first) | (value == other)
            whole[j, i] = np.int64(value - first) if is_whole[j] else np.int64(value != first)
    count, last = 0, 1
    for j in range(n_columns):
        place, largest = -1, 0
        for i in range(n_rows):
            place, largest = i if whole[j, i] else place, max(largest, abs(whole[j, i]))
        if place < 0 and is_exact[j]:
            continue
        kept[count] = j
        count += 1
        if not is_exact[j] or largest > _MAX_WHOLE:
            continue
        pivot = whole[j, place]
        for later in range(j + 1, n_columns):
            for i in range(n_rows):
                is_exact[later] &= abs(whole[later, i]) <= _MAX_WHOLE
            factor = whole[later, place]
            for i in range(n_rows if is_exact[later] else 0):
                whole[later, i] = (pivot * whole[later, i] - factor * whole[j, i]) // last
        last = pivot
    return count


@kernel
def is_conflict(
    columns: np.ndarray,
    error: np.ndarray,
    values: np.ndarray,
    is_whole: np.ndarray,
    signs: np.ndarray,
    rows: np.ndarray,
) -> bool:
    """Whether these rows are provably a conflict.

    A full set is proved in the chart, within each row's `error`. Tied rows lie in a smaller span, which any error
    would break, so they are proved on their own `values`.
    """
    size = len(rows)
    matrix, slip = np.empty((size, size)), np.empty(size)
    if size == len(columns):
        for i in range(size):
            slip[i] = error[rows[i]]
            for j in range(size):
                matrix[j, i] = columns[j, rows[i]]
        if has_positive_solution(matrix, slip):
            return True
    kept = np.empty(values.shape[1], np.int64)
    if _spanning_columns(values, is_whole, rows, kept) != size - 2:
        return False
    for j in range(size - 2):
        largest = 0.0
        for i in range(size):
            matrix[j, i] = signs[rows[i]] * (values[rows[i], kept[j]] - values[rows[0], kept[j]])
            largest = max(largest, abs(matrix[j, i]))
        for i in range(size):
            matrix[j, i] /= largest
    for i in range(size):
        matrix[size - 2, i], matrix[size - 1, i], slip[i] = signs[rows[i]], 1.0, 0.0
    return has_positive_solution(matrix, slip)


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
            _subtract(duals[j], columns[j, first : first + count], reduced[:count])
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
            if not _invert(matrix, inverse):
                for i in range(size):
                    basis[i] = n_columns - size + i
                tally[_AGE] = 0
                continue
        for j in range(size):
            duals[j] = 0.0
        for i in range(size):
            _subtract(-min(cost[basis[i]], _BANNED), inverse[i], duals)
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
                    _subtract(direction[i], inverse[leaving], inverse[i])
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


# A row's state at a node of `branch`.
FREE, RIGHT, GIVEN_UP = 0.0, 1.0, 2.0
# Why `branch` returned: no node or no work is left, a node is half done, the stack is full, or no conflict was proved
# at the top node.
RESTED, PAUSED, FULL, LEAF = range(4)


@kernel
def split_node(
    nodes: np.ndarray, top: int, conflicts: np.ndarray, forced: float, room: np.ndarray, prices: np.ndarray
) -> int:
    """Replace the top node by a child for each free row of the conflict that has fewest. Returns the new top.

    Each child gives up its row, and keeps the dearer ones right.
    """
    node, chosen, fewest = nodes[top - 1].copy(), 0, np.inf
    for k in range(len(conflicts)):
        n_free = 0
        for row in conflicts[k]:
            n_free += row >= 0 and node[row] == FREE
        if n_free < fewest:
            chosen, fewest = k, n_free
    for child in range(top - 1, top - 1 + int(fewest)):
        dearest = -1
        for row in conflicts[chosen]:
            if row >= 0 and node[row] == FREE and (dearest < 0 or prices[row] > prices[dearest]):
                dearest = row
        for i in range(len(node)):
            nodes[child, i] = node[i]
        nodes[child, dearest], nodes[child, -1] = GIVEN_UP, max(node[-1], forced + room[dearest])
        node[dearest] = RIGHT
    return top - 1 + int(fewest)


@kernel
def branch(
    finder: tuple[np.ndarray, ...],
    weight: np.ndarray,
    prices: np.ndarray,
    nodes: np.ndarray,
    top: int,
    is_resumed: bool,
    cutoff: float,
    least: float,
    room: np.ndarray,
    found: np.ndarray,
    tally: np.ndarray,
) -> tuple[int, float, int]:
    """Depth-first branch and bound on conflicts. Returns the new top, the least bound of any closed node, and why.

    A node holds each row's state, and then its bound: the weight given up, plus what conflicts force among the rest.
    `finder` is the first arguments of `pack_conflicts`, up to the costs.
    """
    cost = finder[-1]
    while top > 0 and tally[WORK] > 0:
        node = nodes[top - 1]
        if top + found.shape[1] > len(nodes) and not is_resumed:
            return top, least, FULL
        if not is_resumed:
            tally[FORCED], tally[COUNT], tally[WORK] = 0.0, 0, tally[WORK] - 20 * len(weight)
            found[0, 0] = -1
            for i in range(len(weight)):
                room[i] = weight[i] if node[i] == FREE else np.inf
                cost[i] = prices[i] if node[i] == FREE else 0.0 if node[i] == RIGHT else np.inf
                tally[FORCED] += weight[i] if node[i] == GIVEN_UP else 0.0
        if node[-1] < cutoff and not pack_conflicts(*finder, room, 0.0, cutoff, found, tally):
            return top, least, PAUSED
        is_resumed, forced, is_narrowed = False, tally[FORCED], False
        node[-1] = max(node[-1], forced)
        if node[-1] >= cutoff:
            top, least = top - 1, min(least, node[-1])
            continue
        if tally[COUNT] == 0:
            return top, least, LEAF
        # A row that would cost too much to give up must be right. Conflicts that use it up then come cheaper.
        for i in range(len(weight)):
            if node[i] == FREE and forced + room[i] >= cutoff:
                node[i], least, is_narrowed = RIGHT, min(least, forced + room[i]), True
        if not is_narrowed:
            top = split_node(nodes, top, found[: int(tally[COUNT])], forced, room, prices)
    return top, least, RESTED
