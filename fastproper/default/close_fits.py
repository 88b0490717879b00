"""Halfspaces with few training mistakes, from which the exact search starts."""

from collections.abc import Iterator

import numpy as np

from ..data.rows import Rows
from ..paper.algorithm1 import FOR_STARTS
from ..plan import FEW_COLUMNS, plan_fit
from ..solvers.descents import Descents
from ..solvers.subproblem import Surrogate, zero_plane
from .coordinates import fit_coordinates
from .learner import learn_default

# Powers and ridges that give up the hardest rows, and then part the others by ever less.
_CLOSER_LOSSES = ((0.0, 10.0), (0.3, 1.0), (0.5, 0.1), (0.7, 0.01), (0.9, 1e-3))


def close_fits(rows: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The default's; then ever closer ones, as among many columns overfitting gains more than annealing has time to."""
    fit = learn_default(rows, FOR_STARTS)
    yield fit.coef, fit.intercept
    if rows.X.shape[1] > FEW_COLUMNS:
        plan = plan_fit(rows.shape, 2)
        coordinates = fit_coordinates(rows, plan).standardised
        descents, plane = Descents(rows, coordinates, plan), zero_plane(coordinates.size, 2)
        for power, ridge in _CLOSER_LOSSES:
            plane = descents.descend(rows, plane, Surrogate(power, ridge))
            yield coordinates.to_user(plane)
