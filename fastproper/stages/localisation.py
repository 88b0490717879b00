"""Algorithm 2's localisation: keep the rows near a plane, so that they are Gaussian again, but thin."""

import numpy as np

from ..data.coordinates import Coordinates
from ..data.margins import block_margins
from ..data.rows import Rows
from ..runtime.team import block_rows


def localised_rows(
    rows: Rows, coordinates: Coordinates, plane: np.ndarray, sigma: float
) -> tuple[Rows, np.ndarray] | None:
    """Keep each row with probability exp(-(w.z + b)^2 (1 / sigma^2 - 1) / 2), or return None if none is kept.

    Along w, kept Gaussian rows are N(-b (1 - sigma^2), sigma^2), and their share is
    sigma exp(-b^2 (1 - sigma^2) / 2). The matrix returned makes their (z, 1) white again.
    """
    coef, intercept = coordinates.to_user(plane)
    weight = np.zeros(len(rows.codes))

    def keep(block: slice) -> int:
        margins = np.clip(block_margins(rows.X[block], coef, intercept), -1e9, 1e9)
        chance = np.exp(-(margins**2) * (1 / sigma**2 - 1) / 2) * rows.contains(rows.group[block])
        kept = np.random.default_rng([rows.seed, block.start]).random(len(chance)) < chance
        weight[block] = kept * rows.weight[block] if len(rows.weight) else kept
        return int(np.count_nonzero(weight[block]))

    if rows.team.sum(keep, len(weight), block_rows(len(coef))) == 0:
        return None
    normal, stretch = plane[:-1], np.eye(len(plane))
    stretch[:-1, :-1] += (1 / sigma - 1) * np.outer(normal, normal)
    stretch[:-1, -1] = plane[-1] * (1 - sigma**2) / sigma * normal
    return rows.reweighted(weight), stretch
