"""Repeated rows become one row of their total weight. Left apart, they make the LP large and degenerate."""

import numpy as np

from ...data.equal import first_equal_rows
from ...data.storage import row_keys
from ...runtime.team import Team

# Any heavy repetition shows among this many rows, so that data without it are never sorted.
_PILOT_ROWS = 512


def merge_repeats(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray | None, team: Team
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Rows, targets and weights with the same loss at every fit, and few repeats or none."""

    def load(rows: slice | np.ndarray) -> np.ndarray:
        return np.column_stack([X[rows], y[rows]])

    pilot = np.random.default_rng(0).choice(len(X), min(len(X), _PILOT_ROWS), replace=False)
    if np.diff(np.sort(row_keys(load(pilot)))).all():
        return X, y, weight
    total = np.bincount(first_equal_rows(load, X.shape, team), weight)
    kept = np.flatnonzero(total)
    return X[kept], y[kept], total[kept].astype(np.float64)
