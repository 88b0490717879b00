"""Labelled rows as unit vectors z, such that plane p gets a row right exactly when p.z > 0."""

from dataclasses import dataclass

import numpy as np
import scipy.optimize

from ...kernels.annealing import LEAST_MARGIN

# Bounds cover every halfspace that clears each row by this much, in standardised units.
MARGIN = 1e-9
# Whitening stretches no direction further than this, or it would magnify rounding into structure.
_MAX_STRETCH = 1e3
# Rows farther out than this many scales count less in the whitening.
_WILD = 12.0
_PILOT_ROWS = 1000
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
        rows = (plane @ self.Z > LEAST_MARGIN) | every_row
        # A much heavier row gets up to four times the room: its like costs more to get wrong.
        room = np.clip((self.weight[rows] / self.weight.max(initial=0.0)) ** 0.1, 0.25, 1.0)
        wide = self._separator(self.Z[:, rows] / room, plane)
        return plane if wide is None or self.mistakes(wide) > self.mistakes(plane) else wide

    @staticmethod
    def _separator(Z: np.ndarray, near: np.ndarray) -> np.ndarray | None:
        support = np.argsort(near @ Z)[: _SUPPORT_ROWS + 4 * len(Z)]
        target = np.append(np.zeros(len(Z)), 1.0)
        while len(support):
            # The widest margin points at the rows' convex hull's nearest point to the origin.
            try:
                mixture = scipy.optimize.nnls(np.vstack([Z[:, support], np.ones(len(support))]), target)[0]
            except RuntimeError:
                return None
            touching = support[mixture > 0]
            plane = np.linalg.lstsq(Z[:, touching].T, np.ones(len(touching)))[0]
            margins = plane @ Z
            if margins[support].min() < 0.5:
                return None
            closer = np.setdiff1d(np.flatnonzero(margins < 0.99), support)
            if len(closer) == 0:
                return plane / np.linalg.norm(plane)
            support = np.union1d(support, closer[np.argsort(margins[closer])[:_SUPPORT_ROWS]])
        return None


@dataclass(frozen=True)
class Table:
    """The arrangement of a user's distinct rows, and the way back.

    `unavoidable` is the weight lost to duplicates with opposite labels. `points` are the distinct rows in
    whitened coordinates (x - centre) @ projection, and `signed_weight` is their net label.
    """

    arrangement: Arrangement
    unavoidable: float
    points: np.ndarray
    signed_weight: np.ndarray
    centre: np.ndarray
    projection: np.ndarray

    def to_user(self, plane: np.ndarray) -> tuple[np.ndarray, float]:
        """A plane's coefficients and intercept in the user's units."""
        coef = self.projection @ plane[:-1]
        return coef, float(plane[-1] - coef @ self.centre)

    def from_user(self, coef: np.ndarray, intercept: float) -> np.ndarray:
        """The plane nearest to a halfspace in the user's units."""
        return np.append(np.linalg.lstsq(self.projection, coef)[0], intercept + coef @ self.centre)


def _standard_units(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A centre, and a scale no larger than the standard deviation, that a wild value does not inflate."""
    pilot = X[:: 1 + len(X) // _PILOT_ROWS]
    centre = np.sort(pilot, axis=0)[len(pilot) // 2]
    distances = np.sort(np.abs(pilot - centre), axis=0)
    middle = np.minimum(((distances == 0).sum(axis=0) + len(pilot) - 1) // 2 + 1, len(pilot) - 1)
    typical = distances[middle, np.arange(X.shape[1])]
    offsets = X - centre
    largest = np.maximum(np.abs(offsets).max(axis=0), 1e-300)
    offsets /= largest
    deviation = largest * offsets.std(axis=0)
    scale = np.where(typical > 0, np.minimum(deviation, 3 * typical), deviation)
    return centre, np.where(scale > 0, scale, np.inf)


def arrange(X: np.ndarray, signed_weight: np.ndarray) -> Table:
    """Merge duplicate rows, drop directions in which no row varies, and whiten."""
    centre, scale = _standard_units(X)
    standard = np.clip((X - centre) / scale, -1e100, 1e100)
    # Sorting by one generic projection brings equal rows together.
    order = np.argsort((standard * np.sin(np.arange(1, X.shape[1] + 1))).sum(axis=1))
    ranked = X[order]
    firsts = np.flatnonzero(np.concatenate(([True], (ranked[1:] != ranked[:-1]).any(axis=1))))
    positive = np.add.reduceat(np.maximum(signed_weight[order], 0), firsts)
    negative = np.add.reduceat(np.maximum(-signed_weight[order], 0), firsts)
    standard = standard[order[firsts]]

    tame = np.minimum(1.0, _WILD / np.maximum(np.abs(standard).max(axis=1), 1.0))
    shift = tame**2 @ standard / (tame @ tame)
    standard -= shift
    _, singular, axes = np.linalg.svd(np.linalg.qr(standard * tame[:, None], mode="r"), full_matrices=False)
    along = standard @ axes.T
    kept = np.abs(along).max(axis=0) > MARGIN / (4 * np.sqrt(len(axes)))
    spread = np.maximum(singular[kept] / np.sqrt(len(standard)), 1 / _MAX_STRETCH)
    net = positive - negative
    points, net = along[net != 0][:, kept] / spread, net[net != 0]

    Z = np.vstack([points.T, np.ones(len(points))])
    lengths = np.sqrt(np.einsum("ij,ij->j", Z, Z))
    # A standardised unit normal has length at most `stretch` here. Either the plane's offset is within twice
    # that times the row's length, or the margin is huge. Half of MARGIN is left for rounding and dropped axes.
    stretch = spread.max(initial=1e-3)
    clearance = np.minimum(MARGIN / 2 / (stretch * (1 + 2 * lengths)), 0.1) / lengths
    arrangement = Arrangement(
        np.ascontiguousarray(Z * (np.sign(net) / lengths)), np.abs(net), clearance, np.arange(len(net))
    )
    centre = centre + shift * np.where(np.isfinite(scale), scale, 0.0)
    projection = axes[kept].T / spread / scale[:, None]
    return Table(arrangement, float(np.minimum(positive, negative).sum()), points, net, centre, projection)
