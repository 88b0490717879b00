"""Rows, ready for finding and proving conflicts among them."""

from fractions import Fraction

import numpy as np

from ..data.rounding import TIE_ROUNDINGS, conversion_error, rounding
from ..kernels.conflicts import WORK
from ..kernels.proofs import has_positive_solution
from ..runtime.team import Team
from .arrangement import Arrangement, arrange

# A column of fractions is tried as a grid if it has this few values, and their least gap is this few steps.
_MAX_LEVELS, _MAX_GAP_STEPS = 64, 10
_MAX_RANGE = 2.0**31
# Proving a conflict cannot be interrupted, and with this many coordinates takes about a fifth of a second.
MAX_CONFLICT_SIZE = 600
# Keeps prices clear of the simplex's tolerance.
_LEAST_PRICE = 1e-4
# The simplex takes this many steps in the time that a box takes to visit one row.
STEPS_PER_VISIT = 16


def _grid_steps(levels: np.ndarray) -> np.ndarray | None:
    """Whole numbers of which these rising values are, within a tie, a multiple plus a constant; if there are any."""
    room, offsets = TIE_ROUNDINGS * rounding(levels), levels.astype(np.float64) / 2 - levels[0] / 2
    # The line goes through the values that may move least: two whole numbers, or else one value and the farthest.
    first, second = np.argsort(room)[:2]
    second = second if room[second] == 0 else np.abs(offsets - offsets[first]).argmax()
    for n_steps in range(1, _MAX_GAP_STEPS + 1):
        with np.errstate(all="ignore"):
            steps = offsets / np.diff(offsets).min() * n_steps
        if steps[-1] < _MAX_RANGE and np.abs(steps - np.rint(steps)).max() < 0.01:
            exact, whole = [Fraction(float(each)) for each in levels], np.rint(steps).astype(int).tolist()
            slope = (exact[second] - exact[first]) / (whole[second] - whole[first])
            moves = (abs(exact[first] + slope * (k - whole[first]) - value) for k, value in zip(whole, exact))
            return np.rint(steps) if all(move <= most for move, most in zip(moves, room.tolist())) else None
    return None


def _as_whole(column: np.ndarray) -> np.ndarray | None:
    """The column as small whole numbers, after a change of unit and origin and a move within ties."""
    if len(np.unique(glance := column[: 2 * _MAX_LEVELS])) > _MAX_LEVELS and rounding(glance).any():
        return None
    levels, which = np.unique(column, return_inverse=True)
    if len(levels) <= 2:
        return which
    if not rounding(levels).any() and int(levels[-1]) - int(levels[0]) < _MAX_RANGE:
        return np.array([int(level) - int(levels[0]) for level in levels])[which]
    if len(levels) > _MAX_LEVELS or np.any(conversion_error(levels)) or (steps := _grid_steps(levels)) is None:
        return None
    return steps[which]


def exact_values(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Float64 columns that halfspaces part as they do X's; which are whole, of which the smallest come first; and X
    with its grids made even. A column that float64 would round is NaN, so that nothing is proved from it.
    """
    values, size, even = np.empty(X.shape), np.full(X.shape[1], np.inf), X.astype(np.float64)
    for j, column in enumerate(X.T):
        if (whole := _as_whole(column)) is not None:
            values[:, j], size[j] = whole, whole.max()
            share = whole / max(size[j], 1)
            even[:, j] = (1 - share) * even[:, j].min() + share * even[:, j].max()
        else:
            values[:, j] = np.nan if np.any(conversion_error(column)) else column
    order = np.argsort(size, kind="stable")
    return np.ascontiguousarray(values[:, order]), size[order] < np.inf, even


class ConflictRows:
    """Some rows of an arrangement. Unless its chart `is_sound`, conflicts are proved on X's own values alone."""

    def __init__(self, arrangement: Arrangement, rows: slice, is_sound: bool, team: Team) -> None:
        self.arrangement, self.weight, self._team = arrangement, arrangement.weight[rows].copy(), team.alone()
        self._numbers = np.arange(*rows.indices(len(arrangement.weight)))
        self._verdicts: dict[bytes, bool] = {}
        X, signs = arrangement.X[arrangement.names[rows]], np.sign(arrangement.length[rows])
        values, is_whole, even = exact_values(X)
        Z, error = arrangement.Z[:, rows], arrangement.error[rows] + (0.0 if is_sound else np.inf)
        if X.dtype.kind == "f" and X.dtype.itemsize < 8 and is_whole.any():
            # Float32's rounding would hide ties from the simplex.
            given, Z = Z, arrange(even, np.arange(len(X)), signs, arrangement.chart, self._team).Z
            error += 2 * np.abs(Z - given).sum(axis=0)
        self.columns = np.ones((len(Z) + 1, len(X) + len(Z) + 1))
        self.columns[:-1] = np.column_stack([Z, np.eye(len(Z)), np.full(len(Z), -(len(Z) ** -0.5))])
        self.proof = error, values, is_whole, signs

    def is_tied_conflict(self, members: np.ndarray) -> bool:
        """The slow proof, for rows whose tie is not one of small whole numbers."""
        rows = np.sort(self._numbers[members])
        if (key := rows.tobytes()) not in self._verdicts:
            flat = self.arrangement.flattened(rows, self._team)
            self._verdicts[key] = (
                flat is not None
                and len(flat.Z) + 1 == len(rows)
                and has_positive_solution(np.vstack([flat.Z, np.ones(len(rows))]), flat.error)
            )
        return self._verdicts[key]

    def prices(self, plane: np.ndarray) -> np.ndarray:
        """Costs that make conflicts go sparingly with the rows that a good plane gets wrong, or nearly so."""
        margins = plane @ self.columns[:-1, : len(self.weight)]
        ranks = np.argsort(np.argsort(margins))
        return np.asarray((1 + ranks / (2 * np.count_nonzero(margins <= 0) + 1)) ** -2.0 + _LEAST_PRICE)


class Finder:
    """One thread's simplex on some rows. Each search starts from the last one's basis."""

    def __init__(self, rows: ConflictRows) -> None:
        size, n_columns = rows.columns.shape
        self.duals, self.tally, self.cost = np.zeros(size), np.zeros(WORK + 1), np.full(n_columns, np.inf)
        basis, inverse = np.arange(n_columns - size, n_columns), np.empty((size, size))
        self.arguments = rows.columns, *rows.proof, basis, inverse, self.duals, self.cost
