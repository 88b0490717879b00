"""Labelled rows as unit vectors z, such that plane p gets a row right exactly when p.z > 0."""

from dataclasses import dataclass

import numpy as np
import scipy.optimize

from ...kernels.annealing import LEAST_MARGIN
from ...runtime.team import Team, block_rows
from ..factors import column_norms, qr_factor
from ..rows import Rows
from ..whitening import centre_and_spread, standardised

# Bounds cover every halfspace that clears each row by this much, in standardised units.
MARGIN = 1e-9
# Whitening stretches no direction further than this, or it would magnify rounding into structure.
_MAX_STRETCH = 1e3
# The widest margin is sought among this many rows at a time.
_SUPPORT_ROWS = 500


@dataclass(frozen=True)
class Arrangement:
    """Z holds one coordinate in each row. A unit plane that the bounds cover has |p.z| >= `clearance`."""

    Z: np.ndarray
    weight: np.ndarray
    clearance: np.ndarray
    # Each row's number in the whole table.
    names: np.ndarray

    def mistakes(self, plane: np.ndarray) -> float:
        """The weight of rows that are wrong, or right only by a tie."""
        return float(self.weight @ (plane @ self.Z <= LEAST_MARGIN * np.linalg.norm(plane)))

    def restricted(self, rows: np.ndarray) -> "Arrangement | None":
        """These rows within their own span; None if they span everything."""
        Z, clearance = self.Z[:, rows], self.clearance[rows]
        axes, singular, _ = np.linalg.svd(Z, full_matrices=False)
        for rank in range(max(1, int((singular > 1e-6).sum())), min(len(Z), len(rows) + 1)):
            inside = axes[:, :rank].T @ Z
            # Flattening a row onto the span moves its margins by no more than its distance from it.
            moved = np.linalg.norm(Z - axes[:, :rank] @ inside, axis=0)
            if (moved < clearance / 2).all():
                return Arrangement(inside, self.weight[rows], clearance - moved, self.names[rows])
        return None

    def widened(self, plane: np.ndarray, every_row: bool = False) -> np.ndarray:
        """The plane of widest margin on the rows that `plane` gets right, or on every row.

        `plane` itself is returned if there is none, or if that one makes more mistakes.
        """
        margins = plane @ self.Z
        # A much heavier row gets up to four times the room: its like costs more to get wrong.
        room = np.clip((self.weight / self.weight.max(initial=0.0)) ** 0.1, 0.25, 1.0)
        wide = self._separator((margins > LEAST_MARGIN) | every_row, room, margins)
        return plane if wide is None or self.mistakes(wide) > self.mistakes(plane) else wide

    def _separator(self, wanted: np.ndarray, room: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
        """The plane that clears the wanted rows by the largest multiple of their room. `guess` ranks the rows."""
        target, support = np.append(np.zeros(len(self.Z)), 1.0), np.empty(0, np.intp)
        margins, closer, plane = guess, np.flatnonzero(wanted), None
        n_added = _SUPPORT_ROWS + 4 * len(self.Z)
        while len(closer):
            if len(closer) > n_added:
                closer = closer[np.argpartition(margins[closer], n_added)[:n_added]]
            support = np.union1d(support, closer)
            Z = self.Z[:, support] / room[support]
            # The widest margin points at the rows' convex hull's nearest point to the origin.
            try:
                mixture = scipy.optimize.nnls(np.vstack([Z, np.ones(len(support))]), target)[0]
            except RuntimeError:
                return None
            plane = np.linalg.lstsq(Z[:, mixture > 0].T, np.ones(np.count_nonzero(mixture)))[0]
            margins = plane @ self.Z / room
            if margins[support].min() < 0.5:
                return None
            closer = np.setdiff1d(np.flatnonzero(wanted & (margins < 0.99)), support, assume_unique=True)
        return None if plane is None else plane / np.linalg.norm(plane)


@dataclass(frozen=True)
class Table:
    """The arrangement of a user's distinct rows, in the coordinates (x - centre) @ projection.

    `unavoidable` is the weight lost to duplicates with opposite labels.
    """

    arrangement: Arrangement
    unavoidable: float
    centre: np.ndarray
    projection: np.ndarray
    inverse: np.ndarray

    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, float]:
        """A plane's coefficients and intercept in the user's units."""
        coef = self.projection @ plane[:-1]
        return coef, float(plane[-1] - coef @ self.centre)

    def from_user(self, coef: np.ndarray, intercept: float | np.ndarray) -> np.ndarray:
        """The plane of a halfspace in the user's units."""
        return np.append(self.inverse @ coef, intercept + coef @ self.centre)


def _merge_duplicates(X: np.ndarray, keys: np.ndarray, signed_weight: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's net signed weight, with duplicates' gathered in one of them, and the weight that cancelled.

    Equal rows must have equal keys.
    """
    order = np.argsort(keys)
    repeats = np.flatnonzero(np.diff(keys[order]) == 0) + 1
    repeats = repeats[(X[order[repeats]] == X[order[repeats - 1]]).all(axis=1)]
    if len(repeats) == 0:
        return signed_weight, 0.0
    firsts = np.delete(np.arange(len(X)), repeats)
    positive, negative = (np.add.reduceat(np.maximum(side * signed_weight[order], 0), firsts) for side in (1, -1))
    net = np.zeros(len(X))
    net[order[firsts]] = positive - negative
    return net, float(np.minimum(positive, negative).sum())


def arrange(X: np.ndarray, signed_weight: np.ndarray, team: Team) -> Table:
    """Merge duplicate rows, drop directions in which no row varies, and whiten. Every rank holds all the rows."""
    local, (n_samples, n_features) = team.alone(), X.shape
    centre, spread = centre_and_spread(Rows.of(X, signed_weight > 0, None, 0, local))
    block, generic = block_rows(n_features), np.sin(np.arange(1, n_features + 2))

    def load(rows: slice | np.ndarray) -> np.ndarray:
        return standardised(X[rows], centre, 1 / spread, np.float64)

    keys = np.concatenate(local.map(lambda rows: np.einsum("ij,j->i", load(rows), generic), n_samples, block))
    net, unavoidable = _merge_duplicates(X, keys, signed_weight)

    # Wild rows are shrunk, so these deviations are at most the standard ones, and margins here at least as large.
    factor = qr_factor(load, (n_samples, n_features + 1), local) / np.sqrt(n_samples)
    ones = factor[:, -1]
    shift = ones @ factor[:, :-1] / (ones @ ones)
    centred = factor[:, :-1] - np.outer(ones, shift)
    deviation = column_norms(centred)
    per_deviation = np.divide(1, deviation, out=np.zeros(n_features), where=deviation > 0)
    _, singular, axes = np.linalg.svd(centred * per_deviation, full_matrices=False)
    rotation = np.column_stack([axes * per_deviation, -(axes * per_deviation) @ shift])

    def reach(rows: slice) -> np.ndarray:
        standard = load(rows)
        return np.abs(standard @ rotation[~kept].T / standard[:, -1:]).max(axis=0)

    kept = singular > MARGIN
    if not kept.all():
        kept[~kept] = np.max(local.map(reach, n_samples, block), axis=0) > MARGIN / (4 * np.sqrt(len(axes)))
    scale = np.maximum(singular[kept], 1 / _MAX_STRETCH)
    rotation = np.vstack([rotation[kept] / scale[:, None], np.eye(n_features + 1)[-1:]])

    distinct = np.flatnonzero(net)
    Z, clearance = np.empty((len(rotation), len(distinct))), np.empty(len(distinct))

    def fill(some: slice) -> None:
        rows = rotation @ load(distinct[some]).T
        norms = np.sqrt(np.einsum("ij,ij->j", rows, rows))
        np.multiply(rows, np.sign(net[distinct[some]]) / norms, out=Z[:, some])
        # A standardised unit normal is no longer than `stretch` here. Either the plane's offset is within twice
        # that times the row's length, or the margin is huge. Half of MARGIN is left for rounding and dropped axes.
        lengths, stretch = np.minimum(norms / rows[-1], 1e100), scale.max(initial=1.0)
        clearance[some] = MARGIN / 2 / (stretch * (1 + 2 * lengths) * lengths)

    local.map(fill, len(distinct), block)
    arrangement = Arrangement(Z, np.abs(net[distinct]), clearance, np.arange(len(distinct)))
    unit = np.where(np.isfinite(spread), spread, 0.0)
    inverse = axes[kept] * scale[:, None] * (deviation * unit)
    return team.share(Table(arrangement, unavoidable, centre + shift * unit, (rotation[:-1, :-1] / spread).T, inverse))
