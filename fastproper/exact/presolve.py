"""What a search starts from: the distinct rows in a chart, and a first plane."""

from typing import NamedTuple

import numpy as np

from ..data.equal import merge_signed_rows
from ..data.moments import gram
from ..runtime.team import Team
from .arrangement import Arrangement, arrange, covers_every_halfspace
from .charts import Scales, fit_chart
from .conflicts import MAX_CONFLICT_SIZE
from .frontier import Incumbent, best_incumbent

# A row whose constant coordinate is below this holds a fill value. Such rows would pin the least-squares start.
_FAR_ROW = 1e-3
# Multiply-adds a second, and their number for each cubed coordinate, in the factorisations that nothing can interrupt.
_SPEED, _CUBE_COST = 2e10, 7


class Presolved(NamedTuple):
    """`unavoidable` is the weight lost to duplicates with opposite labels. The chart's bounds count if `is_sound`."""

    arrangement: Arrangement
    unavoidable: float
    is_sound: bool
    start: Incumbent


def factoring_seconds(n_rows: int, n_columns: int) -> float:
    """About how long `presolve` would be deaf to a deadline."""
    side = min(n_rows, n_columns)
    return _CUBE_COST * side**2 * (side + n_columns) / _SPEED


def presolve(X: np.ndarray, signed_weight: np.ndarray, scales: Scales, team: Team) -> Presolved:
    """The start is the best of least squares and the two constants."""
    names, net, unavoidable = merge_signed_rows(X, signed_weight, team)
    arrangement = arrange(X, names, net, fit_chart(X, *scales, team), team)
    Z = arrangement.Z
    is_sound = len(Z) <= MAX_CONFLICT_SIZE and covers_every_halfspace(X, arrangement.chart)
    pull = arrangement.weight * (np.abs(Z[-1]) > _FAR_ROW)
    products = gram(lambda rows: (Z[:, rows] * np.sqrt(pull[rows])).T, Z.shape[::-1], team)
    constant = np.eye(len(Z))[-1]
    planes = np.linalg.lstsq(products, Z @ pull)[0], constant, -constant
    start = best_incumbent(*(Incumbent(arrangement.mistakes(plane), plane) for plane in planes if plane.any()))
    return Presolved(arrangement, unavoidable, is_sound, start)
