"""Columns that matter, but whose long tail hides that from a linear fit."""

import numpy as np

from ..data.rows import Rows
from ..data.spreads import median_and_quartile
from ..kernels.rows import FENCE
from .association import MAX_EXAMINED, beyond_chance, chi_square, labelled_sample, rank_chi_square

# A column is skewed if its rows are somewhere this many times as dense as a Gaussian's.
_CROWDED = 3.0
# Its ranks must explain this share of the labels, and more than its values do.
_STRONG = 0.2


def find_skewed(every: Rows, training: Rows, densities: np.ndarray) -> np.ndarray:
    """Such columns, given the `crowding` of the pilot's. Only the labels of `training` are seen."""
    pilot = every.pilot
    middle = pilot.ordered.shape[1] // 2
    # Where most values are equal, the column's spread is already that of the rest.
    densities = densities * (2 * np.sum(pilot.ordered == pilot.ordered[:, [middle]], axis=1) < middle)
    columns = pilot.columns[np.argsort(-densities)[: min(np.count_nonzero(densities > _CROWDED), MAX_EXAMINED)]]
    if not len(columns):
        return columns
    values, codes = labelled_sample(training, columns)
    centre, spread, _ = median_and_quartile(np.sort(values.T.astype(np.float64)))
    values = np.clip((values - centre) / (spread + 1e-300), -FENCE, FENCE).T
    least = np.maximum(chi_square(values, codes), max(_STRONG * len(codes), beyond_chance(every.n_classes)))
    return every.team.share(columns[rank_chi_square(values, codes) > least])
