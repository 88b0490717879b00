"""How strongly single columns go with the labels."""

import math

import numpy as np

from ..data.rows import Rows
from ..data.storage import dense

# The most columns, or pairs of them, that are examined; and the rows that they are examined on.
MAX_EXAMINED, _SAMPLE_ROWS = 200, 2000


def labelled_sample(rows: Rows, columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """These columns of a few rows from every rank, as a dense array; and the rows' classes."""
    sample = rows.sample(_SAMPLE_ROWS)
    return rows.team.concatenate(dense(sample.block(slice(None))[:, columns]), sample.codes)


def ranks(values: np.ndarray) -> np.ndarray:
    """Up to a shift. Ties share their mean rank. Many values may be the lowest, and those need no sorting."""
    above, out = np.flatnonzero(values > values.min()), np.zeros(len(values))
    _, which, counts = np.unique(values[above], return_inverse=True, return_counts=True)
    out[above] = ((len(values) - len(above) - counts) / 2 + np.cumsum(counts))[which]
    return out


def chi_square(columns: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each column, given as a row: its length times the share of its variance that lies between classes."""
    members, centred = codes[:, None] == np.unique(codes), columns - columns.mean(axis=1, keepdims=True)
    return ((centred @ members) ** 2 / members.sum(axis=0)).sum(axis=1) / (centred.var(axis=1) + 1e-300)


def rank_chi_square(columns: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Kruskal and Wallis's statistic, which no skew or wild value hides."""
    return chi_square(np.array([ranks(column) for column in columns]), codes)


def beyond_chance(n_classes: int) -> float:
    """A `chi_square` that fewer than one useless column in 10,000 reaches."""
    return n_classes + 4 * math.sqrt(2 * n_classes) + 7
