"""A cheap look in every dimension, to find the few in which a regression is worth running."""

from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.rows import Rows
from ..plan import plan_screen
from .moments import gradient_moments
from .passes import Passes, cubic_directions, extreme_directions, polish, standard_target

# Where a linear fit explains less of the labels' variance than this, a higher degree may hide a better halfspace.
_POOR_FIT = 0.2
# Krylov steps for a direction of degree 2 that stands out, and for one of degree 4 that barely does.
_FIRST_STEPS, _THOROUGH_STEPS = 4, 10


class Screened(NamedTuple):
    """Uncorrelated directions of unit variance, as columns, and the degree that a regression on them needs."""

    directions: np.ndarray
    degree: int


def screen(rows: Rows, coordinates: Coordinates, n_directions: int) -> Screened:
    """Up to `n_directions` directions, of most influence on y."""
    plan, team = plan_screen(rows.count, coordinates.rank), rows.team
    sample = rows.sample(plan.n_rows)
    if plan.has_tensor:
        parts = gradient_moments(sample, np.multiply(*standard_target(sample)), coordinates, plan.degree)
        linear, low = parts[0][:, 0], np.linalg.eigh(sum(part @ part.T for part in parts))[1][:, ::-1]
    else:
        passes = Passes(sample, coordinates)
        linear = passes.mean(passes.y[:, None])[:, 0]
        quadratic = [extreme_directions(passes, passes.y, n_directions - 1, _FIRST_STEPS)] if plan.degree > 1 else []
        low = np.column_stack([linear, *quadratic])
    low = team.share(low[:, :n_directions].astype(np.float64))
    # Noise alone gives a linear fit rank / rows.
    if team.share(plan.top_degree < 3 or linear @ linear - coordinates.rank / plan.n_rows > _POOR_FIT):
        return Screened(low if plan.has_tensor else team.share(passes.whitened(low)), 3)

    passes = Passes(rows.sample(plan.n_thorough_rows), coordinates)
    high, degree = _high_directions(passes, low[:, :2], plan.top_degree)
    directions = np.column_stack([high[:, :1], low[:, : max(n_directions - 2, 2)], high[:, 1:]])[:, :n_directions]
    return team.share(Screened(np.linalg.qr(directions)[0] if plan.has_tensor else passes.whitened(directions), degree))


def _high_directions(passes: Passes, low: np.ndarray, top_degree: int) -> Screened:
    """Partial traces of the tensors of degrees 3 and 4 give starts. The best after polishing comes first."""
    shortened, lengths = passes.shortened()
    starts = [low, cubic_directions(shortened, lengths)]
    if top_degree > 3:
        starts += [extreme_directions(shortened, each, 2, _THOROUGH_STEPS) for each in (passes.y, passes.y * lengths)]
    directions, coef = passes.team.share(polish(passes, np.column_stack(starts)))
    energy = coef[:, 1:] ** 2
    order = np.argsort(-energy.sum(axis=1))
    return Screened(directions[:, order], 3 + bool(energy[order[0], 3] > energy[order[0], :3].sum()))
