"""Tiles of half the bytes, for passes that the memory's bandwidth limits.

Each float32 word holds the upper 16 bits of two values: those of row i, and then those of row i + PAIRS.
"""

import numpy as np

from ..runtime.jit import callee, plain_kernel
from .simd import LONG, add_product, add_scaled, ask_for, load, store, total, unpack_bfloat16, zeros

PAIRS = 2 * LONG
# Coordinates are asked for this far ahead: 4 KB.
_AHEAD = 8


@plain_kernel
def pack_bfloat16(tiles: np.ndarray, out: np.ndarray) -> None:
    """Round and pair the values of whole tiles. Both arrays are viewed as uint32."""
    for t in range(len(tiles)):
        for j in range(tiles.shape[1]):
            for i in range(PAIRS):
                first, second = tiles[t, j, i] + np.uint32(0x8000), tiles[t, j, i + PAIRS] + np.uint32(0x8000)
                out[t, j, i] = first & np.uint32(0xFFFF0000) | second >> np.uint32(16)


@callee
def score_bfloat16_tile(tile: np.ndarray, coef: np.ndarray, scores: np.ndarray) -> None:
    """scores[: 2 PAIRS] = coef @ tile, for one score."""
    s0 = s1 = s2 = s3 = zeros(LONG)
    for j in range(len(tile)):
        ask_for(tile, (j + _AHEAD) * PAIRS, PAIRS)
        left, right = load(tile, j * PAIRS, LONG), load(tile, j * PAIRS + LONG, LONG)
        s0, s1 = add_scaled(coef, j, unpack_bfloat16(left, 0), s0), add_scaled(coef, j, unpack_bfloat16(right, 0), s1)
        s2, s3 = add_scaled(coef, j, unpack_bfloat16(left, 16), s2), add_scaled(coef, j, unpack_bfloat16(right, 16), s3)
    store(scores, 0, s0)
    store(scores, LONG, s1)
    store(scores, PAIRS, s2)
    store(scores, PAIRS + LONG, s3)


@callee
def add_bfloat16_gradient(tile: np.ndarray, slopes: np.ndarray, out: np.ndarray) -> None:
    """out += tile @ slopes, for one score."""
    for j in range(len(tile)):
        sums = zeros(LONG)
        for i in range(0, PAIRS, LONG):
            pairs = load(tile, j * PAIRS + i, LONG)
            sums = add_product(unpack_bfloat16(pairs, 0), load(slopes, i, LONG), sums)
            sums = add_product(unpack_bfloat16(pairs, 16), load(slopes, i + PAIRS, LONG), sums)
        out[j, 0] += total(sums)


@plain_kernel
def score_bfloat16_tiles(tiles: np.ndarray, coef: np.ndarray, scores: np.ndarray, start: int) -> None:
    """scores[:, start:] = coef @ each of a run of tiles, one score after another."""
    for t in range(len(tiles)):
        for k in range(len(coef)):
            score_bfloat16_tile(tiles[t], coef[k], scores[k, start + t * 2 * PAIRS :])


@plain_kernel
def add_bfloat16_gradients(tiles: np.ndarray, slopes: np.ndarray, out: np.ndarray) -> None:
    """The adjoint, for `slopes` of shape (tile, score, row) and `out` of shape (score, coordinate, 1)."""
    for t in range(len(tiles)):
        for k in range(len(out)):
            add_bfloat16_gradient(tiles[t], slopes[t, k], out[k])
