"""Products with tiles: float32 rows stored as (coordinate, row), with a multiple of LONG rows.

An argument `many` is True for several scores and None for one, and `paired` is True for bfloat16 tiles and otherwise
None. Numba drops the branches that a None rules out, so a fit compiles only the code that it runs.
"""

import numpy as np

from ..runtime.jit import callee, pasted_kernel, plain_kernel
from .bfloat16 import add_bfloat16_gradient, score_bfloat16_tile
from .losses import score_slopes, softmax_slopes
from .simd import LONG, NARROW, SIDE, WIDE, add_product, add_scaled, ask_for, load, store, total, transpose, zeros

# Coordinates that are scored together: their 16 KB stay in the first-level cache.
_DEPTH = 16


def gradient_width(n_scores: int) -> int:
    """The columns of a gradient, or of the slopes that give it, with several scores padded to whole registers."""
    return 1 if n_scores == 1 else -(-n_scores // NARROW) * NARROW


@callee
def clear(out: np.ndarray) -> None:
    """Zero a contiguous array."""
    flat = out.flat
    for i in range(out.size):
        flat[i] = 0.0


@callee
def add_all(values: np.ndarray, out: np.ndarray) -> None:
    """out += values, for contiguous arrays."""
    source, target = values.flat, out.flat
    for i in range(out.size):
        target[i] += source[i]


@plain_kernel
def transpose_rows(block: np.ndarray, tiles: np.ndarray) -> None:
    """Rows into tiles, with zeros after the last."""
    _, n_coordinates, n_rows = tiles.shape
    for first in range(0, len(tiles) * n_rows, 2 * SIDE):
        t, i = divmod(first, n_rows)
        if first + 2 * SIDE <= len(block) and n_coordinates >= SIDE:
            for column in range(0, n_coordinates, SIDE):
                j = min(column, n_coordinates - SIDE)
                start, place = first * n_coordinates + j, (t * n_coordinates + j) * n_rows + i
                # Two squares fill whole cache lines.
                transpose(block, start, n_coordinates, tiles, place, n_rows)
                transpose(block, start + SIDE * n_coordinates, n_coordinates, tiles, place + SIDE, n_rows)
        else:
            for row in range(2 * SIDE):
                for j in range(n_coordinates):
                    tiles[t, j, i + row] = block[first + row, j] if first + row < len(block) else 0.0


@callee
def score_tile(tile: np.ndarray, coef: np.ndarray, scores: np.ndarray, start: int, many: bool | None) -> None:
    """scores[:, start:][:, :rows] = coef[:, :coordinates] @ tile."""
    n_coordinates, n_rows = tile.shape
    last, step, stride = len(coef) - 1, coef.shape[1], scores.shape[1]
    for first in range(0, n_coordinates, _DEPTH):
        stop = min(first + _DEPTH, n_coordinates)
        # The loads leap about, so the next coordinates are asked for meanwhile, in the order of memory.
        coming = stop * n_rows
        if many is None:
            for i in range(0, n_rows, LONG):
                sums = load(scores, start + i, LONG) if first else zeros(LONG)
                for j in range(first, stop):
                    ask_for(tile, coming + i * _DEPTH + (j - first) * LONG, LONG)
                    sums = add_scaled(coef, j, load(tile, j * n_rows + i, LONG), sums)
                store(scores, start + i, sums)
            continue
        for k0 in range(0, last + 1, 5):
            # Past the last score, it is computed again.
            k1, k2, k3, k4 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last), min(k0 + 4, last)
            for i in range(0, n_rows, WIDE):
                s0 = s1 = s2 = s3 = s4 = zeros(WIDE)
                at = start + i
                if first:
                    s0, s1 = load(scores, k0 * stride + at, WIDE), load(scores, k1 * stride + at, WIDE)
                    s2, s3 = load(scores, k2 * stride + at, WIDE), load(scores, k3 * stride + at, WIDE)
                    s4 = load(scores, k4 * stride + at, WIDE)
                for j in range(first, stop):
                    ask_for(tile, coming + i * _DEPTH + (j - first) * WIDE, WIDE)
                    values = load(tile, j * n_rows + i, WIDE)
                    s0 = add_scaled(coef, k0 * step + j, values, s0)
                    s1 = add_scaled(coef, k1 * step + j, values, s1)
                    s2 = add_scaled(coef, k2 * step + j, values, s2)
                    s3 = add_scaled(coef, k3 * step + j, values, s3)
                    s4 = add_scaled(coef, k4 * step + j, values, s4)
                store(scores, k0 * stride + at, s0)
                store(scores, k1 * stride + at, s1)
                store(scores, k2 * stride + at, s2)
                store(scores, k3 * stride + at, s3)
                store(scores, k4 * stride + at, s4)


@callee
def add_gradient(tile: np.ndarray, slopes: np.ndarray, out: np.ndarray, many: bool | None) -> None:
    """out += tile @ slopes, where both have `gradient_width` columns."""
    n_coordinates, n_rows = tile.shape
    last, stride = n_coordinates - 1, out.shape[1]
    if many is None:
        for j in range(n_coordinates):
            sums = zeros(LONG)
            for i in range(0, n_rows, LONG):
                sums = add_product(load(tile, j * n_rows + i, LONG), load(slopes, i, LONG), sums)
            out[j, 0] += total(sums)
        return
    for j0 in range(0, n_coordinates, 8):
        j1, j2, j3, j4 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last), min(j0 + 4, last)
        j5, j6, j7 = min(j0 + 5, last), min(j0 + 6, last), min(j0 + 7, last)
        for k in range(0, stride, NARROW):
            g0, g1 = load(out, j0 * stride + k, NARROW), load(out, j1 * stride + k, NARROW)
            g2, g3 = load(out, j2 * stride + k, NARROW), load(out, j3 * stride + k, NARROW)
            g4, g5 = load(out, j4 * stride + k, NARROW), load(out, j5 * stride + k, NARROW)
            g6, g7 = load(out, j6 * stride + k, NARROW), load(out, j7 * stride + k, NARROW)
            for i in range(n_rows):
                # These products leave the memory idle, and the next tile lies past this one's end.
                ask_for(tile, tile.size + j0 * n_rows + 8 * i, 8)
                row = load(slopes, i * stride + k, NARROW)
                g0, g1 = add_scaled(tile, j0 * n_rows + i, row, g0), add_scaled(tile, j1 * n_rows + i, row, g1)
                g2, g3 = add_scaled(tile, j2 * n_rows + i, row, g2), add_scaled(tile, j3 * n_rows + i, row, g3)
                g4, g5 = add_scaled(tile, j4 * n_rows + i, row, g4), add_scaled(tile, j5 * n_rows + i, row, g5)
                g6, g7 = add_scaled(tile, j6 * n_rows + i, row, g6), add_scaled(tile, j7 * n_rows + i, row, g7)
            store(out, j0 * stride + k, g0)
            store(out, j1 * stride + k, g1)
            store(out, j2 * stride + k, g2)
            store(out, j3 * stride + k, g3)
            store(out, j4 * stride + k, g4)
            store(out, j5 * stride + k, g5)
            store(out, j6 * stride + k, g6)
            store(out, j7 * stride + k, g7)


@plain_kernel
def score_tiles(tiles: np.ndarray, coef: np.ndarray, scores: np.ndarray, start: int) -> None:
    """`score_tile` for a run of tiles, and one score."""
    for t in range(len(tiles)):
        score_tile(tiles[t], coef, scores, start + t * tiles.shape[2], None)


@plain_kernel
def add_gradients(tiles: np.ndarray, slopes: np.ndarray, out: np.ndarray, many: bool | None) -> None:
    """`add_gradient` for a run of tiles."""
    for t in range(len(tiles)):
        add_gradient(tiles[t], slopes[t], out, many)


@pasted_kernel
def loss_gradient(
    tiles: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    coef: np.ndarray,
    kind: int,
    powers: np.ndarray,
    scores: np.ndarray,
    slopes: np.ndarray,
    out: np.ndarray,
    many: bool | None,
    paired: bool | None,
) -> float:
    """The sum of `score_slopes`'s losses, or for several scores `softmax_slopes`'s; and out = its gradient.

    `target` and `weight` have shape (tile, row). `scores` and `slopes` are scratch. One score may have bfloat16 tiles.
    """
    n_scores, n_rows, value = len(coef), target.shape[1], 0.0
    clear(out)
    for t in range(len(tiles)):
        is_heeded = False
        for i in range(n_rows):
            is_heeded |= weight[t, i] != 0
        if not is_heeded:
            continue
        if paired is not None:
            score_bfloat16_tile(tiles[t], coef[0], scores[0])
            value += score_slopes(scores[0], target[t], weight[t], kind, powers[0])
            add_bfloat16_gradient(tiles[t], scores[0], out)
            continue
        score_tile(tiles[t], coef, scores, np.int64(0), many)
        if many is None:
            value += score_slopes(scores[0], target[t], weight[t], kind, powers[0])
            add_gradient(tiles[t], scores, out, many)
        else:
            value += softmax_slopes(scores, target[t], weight[t], powers)
            for k in range(n_scores):
                for i in range(n_rows):
                    slopes[i, k] = scores[k, i]
            add_gradient(tiles[t], slopes, out, many)
    return value


@plain_kernel
def add_moments(
    points: np.ndarray,
    first: int,
    target: np.ndarray,
    reach: float,
    n_firsts: int,
    tile: np.ndarray,
    products: np.ndarray,
    out: np.ndarray,
) -> None:
    """out gains the sums of target v_i v_j v_k, for i < n_firsts and i <= j <= k, as one column in that order.

    The columns of `points` from `first` on are multiples of (1, z), and v is that cut off at `reach`. `target` has
    shape (tile, row). `tile` and `products`, of shape (row, 1), are scratch.
    """
    size, n_rows = tile.shape
    for t in range(len(target)):
        start = np.uint64(first + t * n_rows)
        for j in range(size):
            for row in range(np.uint64(n_rows)):
                value = points[j, start + row] / max(points[0, start + row], np.float32(1e-37))
                tile[j, row] = max(min(value, np.float32(reach)), np.float32(-reach))
        position = 0
        for i in range(n_firsts):
            for j in range(i, size):
                for row in range(n_rows):
                    products[row, 0] = target[t, row] * tile[i, row] * tile[j, row]
                add_gradient(tile[j:], products, out[position : position + size - j], None)
                position += size - j
