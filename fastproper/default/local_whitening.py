"""Boundaries finer than a column's spread: localise, then whiten again.

Widths are measured in standard deviations of all rows, which blurs away a boundary inside a dense clump, such as the
low end of a skewed column. Among the clump's own rows it is an ordinary boundary.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.margins import margins, predicted_codes
from ..data.rows import Rows
from ..data.spreads import crowding, full_spreads
from ..data.storage import dense
from ..data.whitening import Whitening, fit_whitening
from ..plan import probe_rows
from ..solvers.subproblem import LOGISTIC_LOSS, Subproblem, zero_plane
from ..validation.folds import TIE, Candidate, Folds, z_score
from .association import ranks

# Where rows are this many times as dense as a Gaussian's, there is a clump.
_CROWDED = 8.0
# Among more axes than this, rare columns make some look crowded, so they count only if some are very fine.
_FEW_AXES = 128
# Each window holds this share of the last one's rows, down to this many for each column.
_SHRINK, _LEAST_ROWS_PER_COLUMN = 0.72, 15


class LocalFit(NamedTuple):
    """Coordinates, a plane in them, and its scores of the sample."""

    whitening: Whitening
    plane: np.ndarray
    scores: np.ndarray

    def beats(self, best: Candidate, folds: Folds) -> bool:
        """Whether it does so on held-out rows."""
        mistakes = predicted_codes(folds.margins(*self.whitening.to_user(self.plane))) != folds.codes
        return z_score(folds.fair_weight, best.mistakes, mistakes, folds.groups) > TIE / 2


def has_clump(rows: Rows, coordinates: Coordinates, densities: np.ndarray) -> bool:
    """Whether rows that were whitened crowd together: in a column, as its `densities` show, or along an axis."""
    if not isinstance(coordinates, Whitening):
        return False
    X, rank = rows.pilot.X, coordinates.rank
    has_axes = rank <= _FEW_AXES or coordinates.dtype is np.float64
    return rows.team.share(
        densities.max(initial=0) > _CROWDED
        or (has_axes and crowding(np.sort(coordinates.projection(np.eye(rank))(X).T)).max() > _CROWDED)
    )


def whiten_locally(folds: Folds) -> LocalFit:
    """The best of the local fits to a sample."""
    sample = folds.training[0].sample(probe_rows(folds.rows.X.shape[1])).gathered()
    fit = min(_local_fits(sample), key=lambda fit: sample.weight @ (predicted_codes(fit.scores) != sample.codes))
    return folds.team.share(fit)


def _local_fits(sample: Rows) -> Iterator[LocalFit]:
    """With no value wild, and then for two classes on ever smaller windows of rows."""
    yield (fit := _local_fit(sample, sample))
    if sample.n_classes > 2:
        return
    size, signed = len(sample.codes), (2 * sample.codes - 1) * sample.weight
    # Heavy tails can hide the clump from a logistic fit, but not from the columns' ranks.
    ranked = np.array([ranks(column) for column in np.ascontiguousarray(dense(sample.X).T)]).T
    by_ranks = np.argsort(ranked @ ((signed - sample.weight * signed.sum() / sample.weight.sum()) @ ranked))
    while (size := int(_SHRINK * size)) >= _LEAST_ROWS_PER_COLUMN * (sample.X.shape[1] + 1):
        windows = (_most_mixed(order, signed, size) for order in (np.argsort(fit.scores), by_ranks))
        _, window = max(windows, key=lambda each: each[0])
        near = Rows.of(sample.X[window], sample.codes[window], sample.weight[window], 0, sample.team)
        yield (fit := _local_fit(sample, near))


def _local_fit(sample: Rows, near: Rows) -> LocalFit:
    """Logistic regression on the near rows, in their own coordinates."""
    whitening = fit_whitening(near, full_spreads(near)).with_even_ridge()
    plane = Subproblem(near.sample(), whitening).descend(
        near, zero_plane(whitening.size, near.n_classes), LOGISTIC_LOSS
    )
    return LocalFit(whitening, plane, margins(sample.X, *whitening.to_user(plane), sample.team))


def _most_mixed(order: np.ndarray, signed_weight: np.ndarray, size: int) -> tuple[float, np.ndarray]:
    """The most mistakes that a constant classifier makes on rows adjacent in this order, and those rows."""
    totals = np.zeros((2, len(order) + 1))
    np.cumsum(np.maximum(np.outer([1, -1], signed_weight[order]), 0), axis=1, out=totals[:, 1:])
    mistakes = (totals[:, size:] - totals[:, :-size]).min(axis=0)
    first = mistakes.argmax()
    return mistakes[first], order[first : first + size]
