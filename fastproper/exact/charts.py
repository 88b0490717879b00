"""Coordinates for the search. A poor choice costs time or leaves the bound weak; it never makes the bound false."""

import itertools
from dataclasses import dataclass

import numpy as np

from ..data.axes import axes_of_rows
from ..data.moments import column_norms, qr_factor
from ..data.rounding import EPS, TIE_ROUNDINGS, conversion_error, rounding
from ..data.rows import Rows
from ..data.spreads import distinct_spreads, standardised
from ..runtime.team import Team, block_rows

_PILOT_ROWS = 2000
# Values are a cluster if the nearest other is this many times their range away.
_CLUSTER_GAP = 100
# A column may hold a few different fill values, and each adds a gap.
_MAX_GAPS = 4
# Each chart gets a share of the time, and this many cover three columns with clusters.
_MAX_CHARTS = 8
# A direction in which no row varies by more than this is lost in the factorisation's own error.
_UNRESOLVED = 1e-13
# A column is scaled so that its rounding stays below this, or whitening would take that for a direction.
_MAX_NOISE = 1e-3

# Each column's centre and spread.
Scales = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Chart:
    """Maps a row x to rotation @ ((x - centre) * factor, 1)."""

    centre: np.ndarray
    factor: np.ndarray
    rotation: np.ndarray
    # From a plane over standardised rows to the plane here that gives them the same margins.
    inverse: np.ndarray

    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, float]:
        """A plane's coefficients and intercept in the user's units."""
        standard = plane @ self.rotation
        coef = standard[:-1] * self.factor
        return coef, float(standard[-1] - coef @ self.centre)

    def from_user(self, coef: np.ndarray, intercept: float | np.ndarray) -> np.ndarray:
        """The plane of a halfspace in the user's units."""
        shrink = min(1.0, self.factor.min())  # against overflow
        standard = np.append(coef * (shrink / self.factor), shrink * (intercept + coef @ self.centre))
        return self.inverse @ (standard / (np.abs(standard).max() or 1.0))


def _half_range(columns: np.ndarray) -> np.ndarray:
    return np.asarray(columns.max(axis=0) / 2 - columns.min(axis=0) / 2)


def plain_scales(X: np.ndarray) -> Scales:
    """Scales under which no value is wild."""
    values = np.asarray(X, np.float64)
    return np.sort(values, axis=0)[len(X) // 2], _half_range(values)


def _cluster(values: np.ndarray) -> np.ndarray | None:
    """The greater part of these rising distinct values, if the rest lie very far from it."""
    cluster = None
    for _ in range(_MAX_GAPS):
        if len(values) < 3:
            break
        gaps = np.diff(values / 2)
        cut = gaps.argmax() + 1
        values = max(values[:cut], values[cut:], key=len)
        if gaps.max() / _CLUSTER_GAP > values[-1] / 2 - values[0] / 2:
            cluster = values
    return cluster


def choose_scales(X: np.ndarray, signs: np.ndarray, team: Team) -> list[Scales]:
    """The scales to search at: one set, unless a column has a cluster, as a fill value makes of the other values.

    No one scale serves such a column. A halfspace may tell the cluster from the rest, or cut through it.
    """
    centre, spread = distinct_spreads(Rows.of(X, signs > 0, None, 0, team))
    pilot = np.array(X[:: 1 + len(X) // _PILOT_ROWS], np.float64)
    spread[np.isinf(spread)] = _half_range(np.asarray(X[:, np.isinf(spread)], np.float64))
    fine = {}
    for column in range(X.shape[1]):
        cluster = _cluster(values := np.unique(pilot[:, column]))
        if cluster is not None:
            centre[column], spread[column] = cluster[len(cluster) // 2], _half_range(values)
            fine[column] = _half_range(cluster)
    some = itertools.chain.from_iterable(itertools.combinations(fine, count) for count in range(len(fine)))
    scales = []
    for columns in [*itertools.islice(some, _MAX_CHARTS - 1), tuple(fine)]:
        chosen = spread.copy()
        chosen[list(columns)] = [fine[column] for column in columns]
        scales.append((centre, chosen))
    return scales


def fit_chart(X: np.ndarray, centre: np.ndarray, spread: np.ndarray, team: Team) -> Chart:
    """Whiten, and drop the directions in which rows differ only by rounding. The last coordinate stays 1."""
    n_samples, n_features = X.shape
    factor = 1 / np.where(spread > 0, np.maximum(spread, 1e-300), np.maximum(np.abs(centre), 1.0))

    def load(rows: slice) -> np.ndarray:
        return standardised(X[rows], centre, factor, np.float64)

    triangle = qr_factor(load, (n_samples, n_features + 1), team) / np.sqrt(n_samples)
    precision = max(EPS, float(np.finfo(X.dtype).eps)) if X.dtype.kind == "f" else EPS
    noise = precision * (np.abs(centre) * factor + column_norms(triangle[:, :-1]))
    axes = axes_of_rows(triangle, noise / _MAX_NOISE)
    singular, rotation = np.sqrt(axes.variances[::-1]), axes.projection()[::-1]
    kept = singular > _UNRESOLVED + TIE_ROUNDINGS * np.abs(rotation[:, :-1]) @ noise

    def varies(rows: slice) -> np.ndarray:
        standard, doubtful = load(rows), rotation[~kept].T
        blur = (TIE_ROUNDINGS / 2 * rounding(X[rows]) + conversion_error(X[rows])) * standard[:, -1:] * factor
        return np.asarray(
            np.abs(standard @ doubtful).max(axis=0) > _UNRESOLVED + (blur @ np.abs(doubtful[:-1])).max(axis=0)
        )

    if not kept.all():
        kept[~kept] = np.any(team.map(varies, n_samples, block_rows(n_features)), axis=0)
    scale = np.maximum(singular[kept, None], EPS)
    deviation = np.append(axes.scale, 0)
    inverse = np.vstack([rotation[kept] * deviation * deviation * scale, np.append(axes.mean, 1)])
    return Chart(centre, factor, np.vstack([rotation[kept] / scale, np.eye(1, n_features + 1, n_features)]), inverse)
