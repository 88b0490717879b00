"""Algorithm 2's localisation: keep the rows near a plane, so that they are Gaussian again, but thin."""

import numpy as np

from ..data.coordinates import Coordinates
from ..data.margins import block_margins
from ..data.rows import Rows
from ..runtime.team import block_rows


def distances(rows: Rows, coordinates: Coordinates, plane: np.ndarray) -> np.ndarray:
    """Each row's (w.z + b)^2 over twice an exponential draw. It is infinite for rows outside `rows`."""
    coef, intercept = coordinates.to_user(plane)
    out = np.empty(len(rows.codes))

    def work(block: slice) -> None:
        margins = np.clip(block_margins(rows.X[block], coef, intercept), -1e9, 1e9)
        draws = np.random.default_rng([rows.seed, block.start]).standard_exponential(len(margins))
        out[block] = np.where(rows.contains(rows.bucket[block]), margins**2 / (2 * draws), np.inf)

    rows.team.map(work, len(out), 2 * block_rows(len(coef)))
    return out


def localised_rows(rows: Rows, distance: np.ndarray, plane: np.ndarray, sigma: float) -> tuple[Rows, np.ndarray] | None:
    """Keep each row with probability exp(-(w.z + b)^2 (1 / sigma^2 - 1) / 2), or return None if none is kept.

    `distance` is from `distances`. Along w, kept Gaussian rows are N(-b (1 - sigma^2), sigma^2), and their share is
    sigma exp(-b^2 (1 - sigma^2) / 2). The matrix returned makes their (z, 1) white again.
    """
    is_kept = distance < (sigma**2 / (1 - sigma**2) if sigma < 1 else np.inf)
    weight = is_kept * rows.weights
    if not any(rows.team.gather(weight.any())):
        return None
    normal, stretch = plane[:-1], np.eye(len(plane))
    stretch[:-1, :-1] += (1 / sigma - 1) * np.outer(normal, normal)
    stretch[:-1, -1] = plane[-1] * (1 - sigma**2) / sigma * normal
    return rows.relabelled(rows.codes, weight), stretch
