"""Boundaries finer than a column's spread: localise, then whiten again.

Widths are measured in standard deviations of all rows, which blurs away a boundary inside a dense clump: the low
end of a skewed column, or real values beside a fill value. Among the clump's own rows it is an ordinary boundary.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.stats

from ..data.margins import block_margins
from ..data.rows import Rows
from ..data.spreads import Spreads, crowding, distinct_spreads, full_spreads, pilot
from ..data.whitening import Whitening, fit_whitening
from .localisation import Patch, unit_plane
from .validation import score_deficit

# Times the density of a Gaussian: where any direction, or the logistic score, is this crowded, there is a clump.
_CROWDED, _CROWDED_SCORE = 8.0, 2.0
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN = 4000, 100
# Each window holds this share of the last one's rows, down to this many for each column.
_SHRINK, _LEAST_ROWS_PER_COLUMN = 0.72, 15
# In standard errors on the sample: a lead that is worth validating.
_PROMISING = 1.0


class View(NamedTuple):
    """Coordinates, a plane in them, and its scores of the sample."""

    whitening: Whitening
    plane: np.ndarray
    scores: np.ndarray


def has_clump(rows: Rows, whitening: Whitening, logistic: np.ndarray) -> bool:
    """Whether rows crowd together: in a column, along a principal axis, or along the logistic fit."""
    X = pilot(rows)
    points = whitening.projection(np.eye(whitening.rank))(X)
    most = max(crowding(X), crowding(points))
    return rows.team.share(most > _CROWDED or crowding(points @ logistic[:-1, None]) > _CROWDED_SCORE)


def zoom(rows: Rows, whitening: Whitening, plane: np.ndarray) -> View | None:
    """The coordinates in which a logistic fit does best, if it beats this plane on a sample."""
    X, codes, weight = rows.sample(_SAMPLE_ROWS + _SAMPLE_ROWS_PER_COLUMN * rows.X.shape[1]).gathered()
    sample = Rows.of(X, codes, weight, 0, rows.team.alone())
    best = min(_views(sample), key=lambda view: weight @ ((view.scores >= 0) != codes))
    lead = score_deficit(block_margins(X, *whitening.to_user(plane)), best.scores, (2 * codes - 1) * weight)
    return rows.team.share(best if lead > _PROMISING else None)


def _views(sample: Rows) -> Iterator[View]:
    """With fill values wild; then with none wild, on all rows and on ever smaller windows of them."""
    yield _view(sample, sample, distinct_spreads(sample))
    near, size, signed = sample, len(sample.codes), (2 * sample.codes - 1) * sample.weight
    # Heavy tails can hide the clump from a logistic fit, but not from the columns' ranks.
    ranks = scipy.stats.rankdata(sample.X, axis=0)
    by_ranks = np.argsort(ranks @ ((signed - sample.weight * signed.sum() / sample.weight.sum()) @ ranks))
    while True:
        yield (view := _view(sample, near, full_spreads(near)))
        size = int(_SHRINK * size)
        if size < _LEAST_ROWS_PER_COLUMN * (sample.X.shape[1] + 1):
            return
        windows = (_most_mixed(order, signed, size) for order in (np.argsort(view.scores), by_ranks))
        _, window = max(windows, key=lambda each: each[0])
        near = Rows.of(sample.X[window], sample.codes[window], sample.weight[window], 0, sample.team)


def _view(sample: Rows, near: Rows, spreads: Spreads) -> View:
    """Logistic regression on the near rows, in their own coordinates."""
    whitening = fit_whitening(near, spreads).with_even_ridge()
    plane = unit_plane(Patch(near, whitening, np.inf).logistic(near, np.zeros(whitening.size)))
    return View(whitening, plane, block_margins(sample.X, *whitening.to_user(plane)))


def _most_mixed(order: np.ndarray, signed_weight: np.ndarray, size: int) -> tuple[float, np.ndarray]:
    """The most mistakes that a constant classifier makes on rows adjacent in this order, and those rows."""
    totals = np.zeros((2, len(order) + 1))
    np.cumsum(np.maximum(np.outer([1, -1], signed_weight[order]), 0), axis=1, out=totals[:, 1:])
    mistakes = (totals[:, size:] - totals[:, :-size]).min(axis=0)
    first = mistakes.argmax()
    return mistakes[first], order[first : first + size]
