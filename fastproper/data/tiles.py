"""Rows stored by coordinate in float32 tiles, for many fast passes."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..kernels.losses import loss_gradient, softmax_gradient
from ..runtime.team import Team, block_rows
from .operator import TILE_ROWS, Loss, Operator, padded

T = TypeVar("T")

# Up to this many values, rows are kept between passes (256 MB).
KEPT_VALUES = 1 << 26
# Values in one thread's share of a pass: about 100 microseconds, twice the cost of handing it over.
_PASS_VALUES = 1 << 19
# Evaluating a row's loss costs as much as this many more coordinates.
_LOSS_COST = 8


class Tiles(Operator):
    """The rows that `load(rows)` gives as (coordinate, row) blocks.

    Up to KEPT_VALUES, or with `keep`, they are loaded once; otherwise again on every pass, in constant memory.
    """

    def __init__(
        self,
        load: Callable[[slice], np.ndarray],
        shape: tuple[int, int],
        team: Team,
        rotation: Any = None,
        keep: bool = False,
    ) -> None:
        super().__init__(shape, rotation)
        self._load, self._team = load, team
        self._n_tiles = -(-self.n_rows // TILE_ROWS)
        self._pass_block = max(1, _PASS_VALUES // (TILE_ROWS * (self.n_coordinates + _LOSS_COST)))
        self._load_block = max(1, block_rows(self.n_coordinates) // TILE_ROWS)
        self._kept: np.ndarray | None = None
        if keep or shape[0] * shape[1] <= KEPT_VALUES:
            kept = self._empty(self._n_tiles)
            team.map(lambda tiles: self._fill(tiles, kept[tiles]), self._n_tiles, self._load_block)
            self._kept = kept

    def _empty(self, n_tiles: int) -> np.ndarray:
        return np.empty((n_tiles, self.n_coordinates, TILE_ROWS), np.float32)

    def _fill(self, tiles: slice, out: np.ndarray) -> np.ndarray:
        block = self._load(slice(tiles.start * TILE_ROWS, min(tiles.stop * TILE_ROWS, self.n_rows)))
        whole, rest = divmod(block.shape[1], TILE_ROWS)
        out[:whole] = block[:, : whole * TILE_ROWS].reshape(len(block), whole, TILE_ROWS).swapaxes(0, 1)
        if rest:
            out[whole, :, :rest], out[whole, :, rest:] = block[:, -rest:], 0.0
        return out

    def _blocks(self, work: Callable[[np.ndarray, slice], T]) -> tuple[Callable[[slice], T], int, int]:
        """The arguments with which a team runs `work(tiles, which)` on every block of tiles."""
        kept = self._kept
        if kept is not None:
            return lambda which: work(kept[which], which), self._n_tiles, self._pass_block

        def reload(which: slice) -> T:
            return work(self._fill(which, self._empty(which.stop - which.start)), which)

        return reload, self._n_tiles, self._load_block

    def sum(self, work: Callable[[np.ndarray, slice], T]) -> T:
        """The sum of `work(tiles, which)` over every rank's blocks of tiles."""
        return self._team.sum(*self._blocks(work))

    def scores(self, plane: np.ndarray) -> np.ndarray:
        single = self.stored(plane).astype(np.float32)
        blocks = self._team.map(*self._blocks(lambda tiles, _: tiles.swapaxes(1, 2) @ single))
        return np.concatenate(blocks).reshape(-1, *plane.shape[1:])[: self.n_rows]

    def gradient(self, residuals: np.ndarray) -> np.ndarray:
        columns = padded(residuals if residuals.ndim == 2 else residuals[:, None])
        total = self.sum(lambda tiles, which: (tiles @ columns[which]).sum(axis=0, dtype=np.float64))
        return self.rotated(total).reshape(-1, *residuals.shape[1:])

    def loss(self, loss: Loss, plane: np.ndarray, target: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        coef = np.ascontiguousarray(self.stored(plane).T, np.float64 if plane.ndim == 1 else np.float32)

        def work(tiles: np.ndarray, which: slice) -> np.ndarray:
            out = np.empty(coef.size + 1)
            if coef.ndim == 1:
                loss_gradient(tiles, target[which], weight[which], coef, *loss, out)
            else:
                softmax_gradient(tiles, target[which], weight[which], coef, loss.power, out)
            return out

        total = self.sum(work)
        return float(total[-1]), self.rotated(total[:-1].reshape(coef.shape).T)
