"""A random walk over planes, by exact line searches at a temperature."""

import math

import numpy as np

from ..runtime.jit import inline, simd_kernel

# A unit row is right only by at least this margin, so that ties never count.
LEAST_MARGIN = 1e-11
# Crossings that a line search aims to look at, and the most that it sorts.
_CROSSINGS, _MAX_CROSSINGS = 40, 128
_MAX_PINNED = 48
# No cell is chosen between crossings this close.
_TOGETHER = 1e3 * LEAST_MARGIN


@inline
def _project(Z: np.ndarray, direction: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    last = len(Z) - 1
    for j in range(0, len(Z), 4):
        # Past the last coordinate, it is read again with a zero coefficient.
        j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        c0, c1, c2, c3 = direction[j], direction[j1] * (j1 > j), direction[j2] * (j2 > j1), direction[j3] * (j3 > j2)
        for i in range(len(out)):
            out[i] += c0 * Z[j, i] + c1 * Z[j1, i] + c2 * Z[j2, i] + c3 * Z[j3, i]


@inline
def orthonormalise(basis: np.ndarray, row: int, least: float) -> bool:
    """Make this row a unit vector orthogonal to those above it, or zero if less than `least` of it is left."""
    size = basis.shape[1]
    for earlier in range(row):
        along = 0.0
        for j in range(size):
            along += basis[row, j] * basis[earlier, j]
        for j in range(size):
            basis[row, j] -= along * basis[earlier, j]
    square = 0.0
    for j in range(size):
        square += basis[row, j] * basis[row, j]
    scale = 1 / math.sqrt(square) if square > least * least else 0.0
    for j in range(size):
        basis[row, j] *= scale
    return scale > 0


@simd_kernel
def walk(
    Z: np.ndarray,
    weight: np.ndarray,
    tie: float,
    plane: np.ndarray,
    temperature: float,
    n_steps: int,
    seed: int,
    best: np.ndarray,
) -> None:
    """Move the unit `plane` by `n_steps` line searches, leaving in `best` the point of fewest mistakes.

    Z holds one coordinate in each row. Each line keeps the margins of a random number of the nearest rows
    fixed, so that it runs along the thin cells where the best planes lie. A cell on the line is chosen with
    probability proportional to exp(-mistakes / temperature). A margin below `tie` is a mistake.
    """
    np.random.seed(seed)  # noqa: NPY002  (Numba's generator for this thread)
    size, n_rows = Z.shape
    margins, slopes, times = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows)
    basis = np.empty((_MAX_PINNED + 2, size))
    nearest, distance = np.empty(_MAX_PINNED + 1, np.int64), np.empty(_MAX_PINNED + 1)
    crossing, change = np.empty(_MAX_CROSSINGS + 2), np.empty(_MAX_CROSSINGS + 2)
    _project(Z, plane, margins)
    window, least = _CROSSINGS / n_rows, np.inf
    for _ in range(n_steps):
        mistakes = 0.0
        for i in range(n_rows):
            mistakes += weight[i] if margins[i] < 2 * LEAST_MARGIN + tie else 0.0
        if mistakes < least:
            least = mistakes
            for j in range(size):
                best[j] = plane[j]

        n_pinned = int(math.sqrt(np.random.random()) * min(size - 1, _MAX_PINNED + 1, n_rows))  # noqa: NPY002
        for p in range(n_pinned):
            distance[p] = np.inf
        for i in range(n_rows if n_pinned else 0):
            away = abs(margins[i])
            if away < distance[n_pinned - 1]:
                p = n_pinned - 1
                while p > 0 and distance[p - 1] > away:
                    distance[p], nearest[p] = distance[p - 1], nearest[p - 1]
                    p -= 1
                distance[p], nearest[p] = away, i

        # Gram-Schmidt on the plane, the pinned rows, then a random vector, which becomes the direction.
        for b in range(n_pinned + 2):
            for j in range(size):
                if b > n_pinned:
                    basis[b, j] = np.random.random() - 0.5  # noqa: NPY002
                else:
                    basis[b, j] = Z[j, nearest[b - 1]] if b else plane[j]
            orthonormalise(basis, b, 1e-7)
        direction = basis[n_pinned + 1]
        _project(Z, direction, slopes)
        for i in range(n_rows):
            times[i] = -margins[i] / slopes[i]

        # Insertion sort of the crossings within the window, which then adapts to hold about _CROSSINGS.
        count, p, crossing[0] = 0, 0, -window
        for i in range(n_rows):
            if abs(times[i]) < window:
                step = -weight[i] if slopes[i] > 0 else weight[i]
                # Rows with a fill value cross together. Counted one by one, they would be a wall.
                if p > 0 and abs(times[i] - crossing[p]) < _TOGETHER:
                    change[p] += step
                    continue
                count += 1
                if count > _MAX_CROSSINGS:
                    break
                p = count
                while crossing[p - 1] > times[i]:
                    crossing[p], change[p] = crossing[p - 1], change[p - 1]
                    p -= 1
                crossing[p], change[p] = times[i], step
        if count > _MAX_CROSSINGS:
            window *= 0.6
            continue
        crossing[count + 1], change[0] = window, 0.0
        window = min(window * (1.1 if count < _CROSSINGS else 0.9), 4.0)

        level, lowest, move = 0.0, np.inf, 0.0
        for p in range(count + 1):
            level += change[p]
            gap = crossing[p + 1] - crossing[p]
            if gap > _TOGETHER + 4 * tie and level - 6 * temperature < lowest:
                noisy = level + temperature * math.log(-math.log(np.random.random()))  # noqa: NPY002
                if noisy < lowest:
                    lowest, move = noisy, crossing[p] + gap / 2
        scale = 1 / math.sqrt(1 + move * move)
        for j in range(size):
            plane[j] = (plane[j] + move * direction[j]) * scale
        for i in range(n_rows):
            margins[i] = (margins[i] + move * slopes[i]) * scale
