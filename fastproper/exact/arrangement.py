"""Labelled rows as unit vectors z, such that plane p gets a row right exactly when p.z > 0."""

import dataclasses
from dataclasses import dataclass

import numpy as np
lazy from scipy import optimize

from ..data.rounding import EPS, TIE_ROUNDINGS, conversion_error, rounding
from ..data.spreads import standardised
from ..kernels.annealing import LEAST_MARGIN
from ..runtime.team import Team, block_rows
from .charts import Chart, fit_chart, plain_scales
from .rounding import is_rank_at_most

# The widest margin is sought among this many rows at a time.
_SUPPORT_ROWS = 500
# `standardised` cuts off values that would overflow, and so bends the rows that it shrinks this much.
_LEAST_SHRINK = 1e-290


@dataclass(frozen=True)
class Arrangement:
    """Rows `names` of X in a chart. Z holds one coordinate in each row.

    For a plane p with no entry beyond 1, a row is wrong if p.z < -`error`, and clear of any tie if p.z > `doubt`.
    """

    X: np.ndarray
    names: np.ndarray
    chart: Chart
    Z: np.ndarray
    weight: np.ndarray
    # What each row was divided by, with its label's sign.
    length: np.ndarray
    error: np.ndarray
    doubt: np.ndarray

    def right(self, plane: np.ndarray) -> np.ndarray:
        """Which rows are on their own side by more than a tie."""
        margins, norm = plane @ self.Z, np.linalg.norm(plane)
        right = margins > LEAST_MARGIN * norm
        near = np.flatnonzero(right & (margins <= self.doubt * norm))
        if len(near):
            standard, noise, arithmetic = _blurred(self.X[self.names[near]], self.chart)
            widths = (noise + arithmetic) @ np.abs(plane @ self.chart.rotation)
            right[near] = margins[near] * np.abs(self.length[near] * standard[:, -1]) > widths
        return np.asarray(right)

    def mistakes(self, plane: np.ndarray) -> float:
        """The weight of rows that are wrong, or right only by a tie."""
        return float(self.weight @ ~self.right(plane))

    def flattened(self, rows: np.ndarray, team: Team) -> Arrangement | None:
        """These rows within their own span; None unless they provably lie in a smaller one."""
        axes, singular, _ = np.linalg.svd(self.Z[:, rows], full_matrices=False)
        axes = axes.T[singular > LEAST_MARGIN + np.linalg.norm(self.doubt[rows] + self.error[rows])]
        chart = dataclasses.replace(self.chart, rotation=axes @ self.chart.rotation, inverse=axes @ self.chart.inverse)
        if not 0 < len(axes) < len(self.Z) or not covers_every_halfspace(self.X[self.names[rows]], chart):
            return None
        return arrange(self.X, self.names[rows], np.copysign(self.weight[rows], self.length[rows]), chart, team)

    def magnified(self, rows: np.ndarray, anchor: tuple[int, bool] | None, team: Team) -> Arrangement:
        """These rows in a chart fitted to them alone.

        An `anchor` is another row, and whether it must be right or wrong. It comes last, and outweighs the rest.
        """
        names, signed_weight = self.names[rows], np.copysign(self.weight[rows], self.length[rows])
        chart = fit_chart(self.X[names], *plain_scales(self.X[names]), team)
        if anchor is not None and len(chart.rotation) == len(self.Z):
            row, is_right = anchor
            heavy = np.copysign(self.weight[rows].sum(), self.length[row] if is_right else -self.length[row])
            names, signed_weight = np.append(names, self.names[row]), np.append(signed_weight, heavy)
        return arrange(self.X, names, signed_weight, chart, team)

    def widened(self, plane: np.ndarray, every_row: bool = False) -> np.ndarray:
        """The plane of widest margin on the rows that `plane` gets right, or on every row.

        `plane` itself is returned if there is none, or if that one makes more mistakes.
        """
        margins = plane @ self.Z
        # A much heavier row gets up to four times the room: its like costs more to get wrong.
        room = np.clip((self.weight / self.weight.max(initial=0.0)) ** 0.1, 0.25, 1.0)
        wide = self._separator(self.right(plane) | every_row, room, margins)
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
                mixture = optimize.nnls(np.vstack([Z, np.ones(len(support))]), target)[0]
            except RuntimeError:
                return None
            plane = np.linalg.lstsq(Z[:, mixture > 0].T, np.ones(np.count_nonzero(mixture)))[0]
            margins = plane @ self.Z / room
            if margins[support].min() < 0.5:
                return None
            closer = np.setdiff1d(np.flatnonzero(wanted & (margins < 0.99)), support, assume_unique=True)
        return None if plane is None else plane / np.linalg.norm(plane)


def _blurred(X: np.ndarray, chart: Chart) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Standardised rows, each entry's share of the input's rounding, and a bound on its error through the rotation."""
    standard = standardised(X, chart.centre, chart.factor, np.float64)
    noise, arithmetic = np.zeros(standard.shape), (X.shape[1] + 5) * EPS / 2 * np.abs(standard)
    scale = standard[:, -1:] * chart.factor
    noise[:, :-1] = rounding(X) * scale
    arithmetic[:, :-1] += conversion_error(X) * scale
    return standard, noise, arithmetic


def arrange(X: np.ndarray, names: np.ndarray, signed_weight: np.ndarray, chart: Chart, team: Team) -> Arrangement:
    """Rows `names` of X in any chart at all. With `covers_every_halfspace`, this is what makes a bound sound.

    The chart's numbers are taken as exact, so each row is a positive multiple of its exact image, within `error`.
    """
    size, width = chart.rotation.shape
    Z, (length, error, doubt) = np.empty((size, len(names))), np.empty((3, len(names)))
    stretch = np.abs(chart.rotation).sum(axis=0)
    # Where the chart drops a direction, the bound is for rows that were moved within a tie to lose it.
    moves = TIE_ROUNDINGS if size < width else 0

    def fill(some: slice) -> None:
        standard, noise, arithmetic = _blurred(X[names[some]], chart)
        rows = chart.rotation @ standard.T
        norms = np.hypot(np.sqrt(np.einsum("ij,ij->j", rows[:-1], rows[:-1])), rows[-1])
        signed = np.copysign(norms, signed_weight[some])
        np.divide(rows, signed, out=Z[:, some])
        tie, slip = noise @ stretch / norms, arithmetic @ stretch / norms
        length[some] = signed / np.maximum(standard[:, -1], _LEAST_SHRINK)
        error[some], doubt[some] = slip + moves * tie + (standard[:, -1] < _LEAST_SHRINK) * 2 * size, slip + tie

    team.map(fill, len(names), block_rows(width))
    return Arrangement(X, names, chart, Z, np.abs(signed_weight), length, error, doubt)


def covers_every_halfspace(X: np.ndarray, chart: Chart) -> bool:
    """Whether each halfspace that is clear of ties parts these rows as some plane of the chart does.

    It does if the chart is invertible, or if its images have as high a rank as the rows themselves.
    """
    size, width = chart.rotation.shape
    if size == width:
        rotation = chart.rotation / np.abs(chart.rotation).max(axis=0)
        return bool(np.linalg.matrix_rank(rotation / np.abs(rotation).max(axis=1, keepdims=True)) == size)
    standard, noise, arithmetic = _blurred(X, chart)
    singular = np.linalg.svd(standard @ chart.rotation.T, compute_uv=False)
    slip = np.linalg.norm((TIE_ROUNDINGS * noise + arithmetic) @ np.abs(chart.rotation).T)
    return len(X) >= size and singular[-1] > 2 * slip and is_rank_at_most(size, X, standard, noise)
