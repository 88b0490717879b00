"""Rows rounded to 16 bits, which take half the memory and about half the time of a pass."""

import numpy as np

from ..kernels.bfloat16 import PAIRS, add_bfloat16_gradients, pack_bfloat16, score_bfloat16_tiles
from .operator import TILE_ROWS, padded
from .tiles import Tiles, aligned


class BFloat16Tiles(Tiles):
    """They suit products with a few scores. A loss must have only one."""

    _n_words, _score, paired = PAIRS, staticmethod(score_bfloat16_tiles), True

    def _fill(self, tiles: slice, out: np.ndarray) -> np.ndarray:
        whole = super()._fill(tiles, aligned(len(out), self.n_coordinates, TILE_ROWS))
        pack_bfloat16(whole.view(np.uint32), out.view(np.uint32))
        return out

    def _stored_gradient(self, residuals: np.ndarray) -> np.ndarray:
        n_scores, slopes = residuals.shape[1], np.ascontiguousarray(padded(residuals).swapaxes(1, 2))

        def work(tiles: np.ndarray, which: slice) -> np.ndarray:
            out = np.zeros((n_scores, self.n_coordinates, 1), np.float32)
            add_bfloat16_gradients(tiles, slopes[which], out)
            return out[:, :, 0].T.astype(np.float64)

        return self.sum(work, self.row_cost(n_scores))
