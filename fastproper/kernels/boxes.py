"""Depth-first branch and bound over boxes of planes.

Row z is right under plane p when p.z is above its doubt, and wrong when p.z is below minus its error.
A box is (centre, half-widths, weight of rows wrong throughout it).
Each box on the stack owns a span of the arena: its undecided rows, with their least and greatest margins.
"""

import numpy as np

from ..runtime.jit import inline, kernel
from .annealing import LEAST_MARGIN, orthonormalise

# Margins of unit rows carry less rounding error than this, at any depth.
ROUNDING = 2e-13
# A row's remainder below this makes it look dependent on others; the caller then checks soundly.
_DEPENDENT = 1e-9
# So does one below this many times the rows' doubt and error, which elimination magnifies.
_DEPENDENT_BLURS = 30
# Splitting decides no more once a box is this much narrower than its rows' doubt and error.
_FINEST_SPLIT = 16
# Visiting a box costs as much as this many rows.
_BOX_WORK = 12

# Columns of `spans`. A negative COUNT marks a box whose rows have not been listed.
START, COUNT, IDLE_SPLITS = range(3)
# Entries of `bounds`: prune at CUTOFF; BEST is the incumbent; LEAST is the lowest bound of any closed box.
CUTOFF, BEST, SLACK, LEAST = range(4)


@inline
def _is_degenerate(Z: np.ndarray, index: np.ndarray, start: int, count: int, least: float, basis: np.ndarray) -> bool:
    """Whether these rows are dependent and yet do not span: ties that no splitting can decide."""
    size, rank = len(Z), 0
    for p in range(start, start + count):
        for j in range(size):
            basis[rank, j] = Z[j, index[p]]
        rank += orthonormalise(basis, rank, least)
        if rank == size:
            return False
    return rank < count


@kernel
def explore(
    Z: np.ndarray,
    weight: np.ndarray,
    error: np.ndarray,
    doubt: np.ndarray,
    boxes: np.ndarray,
    spans: np.ndarray,
    top: int,
    index: np.ndarray,
    ends: np.ndarray,
    bounds: np.ndarray,
    plane: np.ndarray,
    work: int,
) -> tuple[int, int, bool]:
    """Split boxes until the stack is empty, `work` rows have been visited, or the top box is degenerate.

    Z holds one coordinate in each row. Returns the new top, the work left, and whether it is degenerate.
    """
    size, n_rows = Z.shape
    basis = np.empty((size, size))
    one = np.uint64(1)
    while top > 0 and work > 0:
        k = top - 1
        work -= _BOX_WORK
        if spans[k, COUNT] < 0 and boxes[k, 2 * size] < bounds[CUTOFF]:
            count, wrong = 0, 0.0
            for i in range(n_rows):
                margin, radius = 0.0, 0.0
                for j in range(size):
                    margin += boxes[k, j] * Z[j, i]
                    radius += boxes[k, size + j] * abs(Z[j, i])
                low, high = margin - radius - doubt[i], margin + radius + error[i]
                index[count], ends[count, 0], ends[count, 1] = i, low, high
                wrong += weight[i] * (high < -ROUNDING)
                count += (high >= -ROUNDING) & (low <= ROUNDING)
            spans[k, START], spans[k, COUNT], spans[k, IDLE_SPLITS], boxes[k, 2 * size] = 0, count, 0, wrong
            work -= n_rows * (1 + size // 3)
        start, count, wrong = spans[k, START], spans[k, COUNT], boxes[k, 2 * size]

        # The centre is worth a look only where few rows are left, or where near-best will do.
        if wrong < bounds[CUTOFF] and (count <= size or bounds[SLACK] >= weight[0]):
            mistakes = wrong
            for p in range(start, start + count):
                row = index[p]
                mistakes += weight[row] * (ends[p, 0] + ends[p, 1] <= 12 * LEAST_MARGIN + doubt[row] + error[row])
            if mistakes < bounds[BEST]:
                bounds[BEST], bounds[CUTOFF] = mistakes, min(bounds[CUTOFF], mistakes - bounds[SLACK])
                for j in range(size):
                    plane[j] = boxes[k, j]
        axis = 0
        for j in range(1, size):
            if boxes[k, size + j] > boxes[k, size + axis]:
                axis = j
        half = boxes[k, size + axis]
        if wrong >= bounds[CUTOFF] or count == 0 or half < ROUNDING:
            bounds[LEAST] = min(bounds[LEAST], wrong)
            top -= 1
            continue
        if spans[k, IDLE_SPLITS] >= 2:
            spans[k, IDLE_SPLITS] = 2 - size
            sharpest, bluntest = np.inf, 0.0
            for p in range(start, start + count):
                blur = doubt[index[p]] + error[index[p]]
                sharpest, bluntest = min(sharpest, blur), max(bluntest, blur)
            if _FINEST_SPLIT * half < sharpest:
                bounds[LEAST] = min(bounds[LEAST], wrong)
                top -= 1
                continue
            if _is_degenerate(Z, index, start, count, max(_DEPENDENT, _DEPENDENT_BLURS * bluntest), basis):
                return top, work, True
        if start + 2 * count >= len(index):  # the arena is full: every box lists its rows again when reached
            for b in range(top):
                spans[b, COUNT] = -1
            continue

        # The upper half goes first. Among few rows, "up" is where their margins grow, or the search would
        # follow a cell's wall into a corner.
        boxes[k, size + axis], gain = half / 2, 0.0
        for p in range(start, start + count if count <= 2 * size else start):
            gain += Z[axis, index[p]] if ends[p, 0] + ends[p, 1] < half else 0.0
        half = half if gain >= 0 else -half

        # The lower half overwrites its parent's span, and the upper half follows it.
        first, last = np.uint64(start), np.uint64(start + count)
        lower, upper, lower_wrong, upper_wrong = first, last, wrong, wrong
        for p in range(first, last):
            row, low, high = index[p], ends[p, 0], ends[p, 1]
            step, w = half * Z[axis, row], weight[row]
            rise = 0.5 * (step + abs(step))
            fall = rise - step
            index[lower], ends[lower, 0], ends[lower, 1] = row, low + fall, high - rise
            index[upper], ends[upper, 0], ends[upper, 1] = row, low + rise, high - fall
            lower_lost, upper_lost = high - rise < -ROUNDING, high - fall < -ROUNDING
            lower_wrong += w * lower_lost
            upper_wrong += w * upper_lost
            lower += one - np.uint64(lower_lost | (low + fall > ROUNDING))
            upper += one - np.uint64(upper_lost | (low + rise > ROUNDING))
        work -= count
        for j in range(2 * size):
            boxes[top, j] = boxes[k, j]
        boxes[k, axis] -= half / 2
        boxes[top, axis] += half / 2
        boxes[k, 2 * size], boxes[top, 2 * size] = lower_wrong, upper_wrong
        idle = spans[k, IDLE_SPLITS] + 1
        spans[k, COUNT], spans[top, START], spans[top, COUNT] = lower - first, last, upper - last
        spans[k, IDLE_SPLITS] = idle if spans[k, COUNT] == count else 0
        spans[top, IDLE_SPLITS] = idle if spans[top, COUNT] == count else 0
        top += 1
    return top, work, False
