"""Rows stored by coordinate in float32 tiles, for many fast passes."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..kernels.losses import SPARE_ROWS
from ..kernels.simd import LONG
from ..kernels.tiles import add_gradients, gradient_width, loss_gradient, score_tiles, transpose_rows
from ..limits import KEPT_VALUES
from ..runtime.team import Team
from .operator import TILE_ROWS, Loss, Operator, Rotation
from .storage import Matrix, is_mapped

# Values that are kept between passes if X is itself in memory (2 GB). Loading them again is three times as slow.
_KEPT_BESIDE_X = 1 << 29
# Values that are loaded at a time.
_LOAD_VALUES = 1 << 18
# The cost of a block that Python hands to a thread: about 200 microseconds, so that the GIL is mostly free.
_SHARE_COST = 1 << 21
# Enough blocks to keep a node's cores busy, and few enough that adding up their sums is quick.
_MAX_BLOCKS = 64
# Evaluating a row's loss costs as much as this many more coordinates.
_LOSS_COST = 8


def aligned(*shape: int) -> np.ndarray:
    """An empty float32 array that starts on a cache line, so that vector loads do not straddle two."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


def room_beside(X: Matrix) -> int:
    """How many values the tiles of X's rows may keep. Sparse rows are never dense as a whole."""
    if sparse.issparse(X):
        return 0
    return KEPT_VALUES if is_mapped(X) else _KEPT_BESIDE_X


class Tiles(Operator):
    """The rows that `load(rows)` gives.

    Up to `room` values they are loaded once; otherwise again on every pass.
    """

    # The float32 words that hold one coordinate of a tile, and the kernel that scores them.
    _n_words, _score = TILE_ROWS, staticmethod(score_tiles)
    paired: bool | None = None

    def __init__(
        self,
        load: Callable[[slice], np.ndarray],
        shape: tuple[int, int],
        team: Team,
        rotation: Rotation | np.ndarray | None = None,
        room: float = KEPT_VALUES,
    ) -> None:
        super().__init__(shape, np.eye(shape[1], dtype=np.float32) if rotation is None else rotation)
        self._load, self._team = load, team
        self._n_tiles = -(-self.n_rows // TILE_ROWS)
        self._load_block = max(1, _LOAD_VALUES // (TILE_ROWS * self.n_coordinates))
        self.kept: np.ndarray | None = None
        if shape[0] * shape[1] * self._n_words / TILE_ROWS <= room:
            kept = aligned(self._n_tiles, self.n_coordinates, self._n_words)
            team.map(lambda tiles: self._fill(tiles, kept[tiles]), self._n_tiles, self._load_block)
            self.kept = kept

    def _set_rotation(self, rotation: Rotation | np.ndarray) -> None:
        # A rotation that is a matrix, padded with zeros so that the kernels can multiply by it.
        self.rotation_tile: np.ndarray | None = None
        if not isinstance(rotation, Rotation):
            self.rotation_tile = aligned(len(rotation), -(-self.n_coordinates // LONG) * LONG)
            matrix, padding = self.rotation_tile[:, : self.n_coordinates], self.rotation_tile[:, self.n_coordinates :]
            matrix[:], padding[:] = rotation, 0.0
            rotation = Rotation(
                len(matrix),
                lambda plane: (plane.T.astype(np.float32) @ matrix).T,
                lambda sums: (matrix @ sums.astype(np.float32)).astype(np.float64),
            )
        super()._set_rotation(rotation)

    def _fill(self, tiles: slice, out: np.ndarray) -> np.ndarray:
        block = self._load(slice(tiles.start * TILE_ROWS, min(tiles.stop * TILE_ROWS, self.n_rows)))
        if not block.flags.f_contiguous:
            transpose_rows(np.ascontiguousarray(block, np.float32), out)
            return out
        whole, rest = divmod(len(block), TILE_ROWS)
        out[:whole] = block[: whole * TILE_ROWS].T.reshape(self.n_coordinates, whole, TILE_ROWS).swapaxes(0, 1)
        if rest:
            out[whole, :, :rest], out[whole, :, rest:] = block[-rest:].T, 0.0
        return out

    def row_cost(self, n_scores: int) -> int:
        """The work of a pass for each row, in values read for one score."""
        return self.n_coordinates * (1 + gradient_width(n_scores) // 8) + _LOSS_COST * n_scores

    def block_count(self, wanted: int) -> int:
        """How many blocks a pass is cut into."""
        return max(1, min(wanted, self._n_tiles, _MAX_BLOCKS))

    def _blocks[T](self, work: Callable[[np.ndarray, slice], T], per_row: int) -> tuple[Callable[[slice], T], int, int]:
        """The arguments with which a team runs `work(tiles, which)` on every block of tiles."""
        kept = self.kept
        if kept is not None:
            block = -(-self._n_tiles // self.block_count(self.n_rows * per_row // _SHARE_COST))
            return lambda which: work(kept[which], which), self._n_tiles, block

        def reload(which: slice) -> T:
            return work(self._fill(which, aligned(which.stop - which.start, self.n_coordinates, self._n_words)), which)

        return reload, self._n_tiles, self._load_block

    def sum[T](self, work: Callable[[np.ndarray, slice], T], per_row: int) -> T:
        """The sum of `work(tiles, which)` over every rank's blocks of tiles. `per_row` is its `row_cost`."""
        return self._team.sum(*self._blocks(work, per_row))

    def _coef(self, plane: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.stored(plane).T, np.float32).reshape(-1, self.n_coordinates)

    def scores(self, plane: np.ndarray) -> np.ndarray:
        coef = self._coef(plane)
        out = np.empty((len(coef), self._n_tiles * TILE_ROWS), np.float32)

        def work(tiles: np.ndarray, which: slice) -> None:
            if len(coef) == 1 or self.paired:
                self._score(tiles, coef, out, which.start * TILE_ROWS)
            else:
                np.matmul(coef, tiles, out=out.reshape(len(coef), -1, TILE_ROWS)[:, which].swapaxes(0, 1))

        self._team.map(*self._blocks(work, self.row_cost(len(coef))))
        return out[0, : self.n_rows] if plane.ndim == 1 else out[:, : self.n_rows].T

    def gradient(self, residuals: np.ndarray) -> np.ndarray:
        sums = self._stored_gradient(residuals.reshape(-1, math.prod(residuals.shape[1:])))
        return self.rotated(sums).reshape(-1, *residuals.shape[1:])

    def _stored_gradient(self, residuals: np.ndarray) -> np.ndarray:
        n_scores = residuals.shape[1]
        slopes = np.zeros((self._n_tiles, TILE_ROWS, gradient_width(n_scores)), np.float32)
        slopes.reshape(-1, slopes.shape[2])[: self.n_rows, :n_scores] = residuals

        def work(tiles: np.ndarray, which: slice) -> np.ndarray:
            out = np.zeros((self.n_coordinates, slopes.shape[2]), np.float32)
            add_gradients(tiles, slopes[which], out, n_scores > 1 or None)
            return out[:, :n_scores].astype(np.float64)

        return self.sum(work, self.row_cost(n_scores))

    def loss(self, loss: Loss, plane: np.ndarray, target: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        coef, values = self._coef(plane), {}
        n_scores, n_columns = len(coef), gradient_width(len(coef))

        def work(tiles: np.ndarray, which: slice) -> np.ndarray:
            scores = np.empty((n_scores + SPARE_ROWS, TILE_ROWS), np.float32)
            slopes = np.zeros((TILE_ROWS, n_columns), np.float32)
            out = np.empty((self.n_coordinates, n_columns), np.float32)
            rest = scores, slopes, out, n_scores > 1 or None, self.paired
            values[which.start] = loss_gradient(tiles, target[which], weight[which], coef, *loss, *rest)
            return out[:, :n_scores].astype(np.float64)

        run, n_tiles, block = self._blocks(work, self.row_cost(n_scores))
        nothing = np.zeros((self.n_coordinates, n_scores))
        # Rows that are not kept are loaded only if they have weight.
        sums = self._team.sum(lambda which: run(which) if weight[which].any() else nothing, n_tiles, block)
        return self._team.total(math.fsum(values.values())), self.rotated(sums).reshape(plane.shape)
