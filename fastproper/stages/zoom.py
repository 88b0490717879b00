"""Boundaries finer than a column's spread: localise, then whiten again.

Widths are measured in standard deviations of all rows, which blurs away a boundary inside a dense clump: the low
end of a skewed column, or real values beside a fill value. Among the clump's own rows it is an ordinary boundary.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.stats

from ..data.coordinates import Coordinates
from ..data.margins import block_margins, predicted_codes
from ..data.rows import Rows
from ..data.spreads import Spreads, crowding, distinct_spreads, full_spreads, pilot
from ..data.whitening import Whitening, fit_whitening
from .patch import Patch, Step, zero_plane
from .validation import standard_errors

# Where rows are this many times as dense as a Gaussian's, there is a clump.
_CROWDED = 8.0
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


def has_clump(rows: Rows, coordinates: Coordinates) -> bool:
    """Whether rows crowd together, in a column or along a principal axis."""
    X = pilot(rows)
    return rows.team.share(
        crowding(X) > _CROWDED or crowding(coordinates.projection(np.eye(coordinates.rank))(X)) > _CROWDED
    )


def zoom(rows: Rows, coordinates: Coordinates, plane: np.ndarray) -> View | None:
    """The coordinates in which a logistic fit does best, if there is a clump and it beats this plane on a sample."""
    if not (coordinates.is_white and has_clump(rows, coordinates)):
        return None
    X, codes, weight = rows.sample(_SAMPLE_ROWS + _SAMPLE_ROWS_PER_COLUMN * rows.X.shape[1]).gathered()
    sample = Rows.of(X, codes, weight, 0, rows.team.alone(), rows.n_classes)
    best = min(_views(sample), key=lambda view: weight @ (predicted_codes(view.scores) != codes))
    scores = block_margins(X, *coordinates.to_user(plane)), best.scores
    lead = standard_errors(weight, *(predicted_codes(each) != codes for each in scores))
    return rows.team.share(best if lead > _PROMISING else None)


def _views(sample: Rows) -> Iterator[View]:
    """With fill values wild; with none wild; and for two classes, on ever smaller windows of rows."""
    yield _view(sample, sample, distinct_spreads(sample))
    yield (view := _view(sample, sample, full_spreads(sample)))
    if sample.n_classes > 2:
        return
    size, signed = len(sample.codes), (2 * sample.codes - 1) * sample.weight
    # Heavy tails can hide the clump from a logistic fit, but not from the columns' ranks.
    ranks = scipy.stats.rankdata(sample.X, axis=0)
    by_ranks = np.argsort(ranks @ ((signed - sample.weight * signed.sum() / sample.weight.sum()) @ ranks))
    while (size := int(_SHRINK * size)) >= _LEAST_ROWS_PER_COLUMN * (sample.X.shape[1] + 1):
        windows = (_most_mixed(order, signed, size) for order in (np.argsort(view.scores), by_ranks))
        _, window = max(windows, key=lambda each: each[0])
        near = Rows.of(sample.X[window], sample.codes[window], sample.weight[window], 0, sample.team)
        yield (view := _view(sample, near, full_spreads(near)))


def _view(sample: Rows, near: Rows, spreads: Spreads) -> View:
    """Logistic regression on the near rows, in their own coordinates."""
    whitening = fit_whitening(near, spreads).with_even_ridge()
    plane = Patch(near.sample(), whitening).descend(near, zero_plane(whitening.size, near.n_classes), Step())
    return View(whitening, plane, block_margins(sample.X, *whitening.to_user(plane)))


def _most_mixed(order: np.ndarray, signed_weight: np.ndarray, size: int) -> tuple[float, np.ndarray]:
    """The most mistakes that a constant classifier makes on rows adjacent in this order, and those rows."""
    totals = np.zeros((2, len(order) + 1))
    np.cumsum(np.maximum(np.outer([1, -1], signed_weight[order]), 0), axis=1, out=totals[:, 1:])
    mistakes = (totals[:, size:] - totals[:, :-size]).min(axis=0)
    first = mistakes.argmax()
    return mistakes[first], order[first : first + size]
