"""Repeated rows become one row of their total weight. Left apart, they make the LP large and degenerate."""

import numpy as np

from ...runtime.team import Team, block_rows

# Any heavy repetition shows among this many rows, so that data without it are never sorted.
_PILOT_ROWS = 512


def merge_repeats(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray | None, team: Team
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Rows, targets and weights with the same loss at every fit, and few repeats or none."""
    multipliers = np.random.default_rng(0).integers(2**63, size=X.shape[1] + 1, dtype=np.uint64) * 2 + 1

    def bits(rows: slice | np.ndarray) -> np.ndarray:
        return np.column_stack([X[rows], y[rows]]).astype(np.float64, order="C", copy=False).view(np.uint64)

    def digests(rows: slice | np.ndarray) -> np.ndarray:
        words = bits(rows)
        return np.asarray((words ^ (words >> 32)) @ multipliers)

    n_pilot = min(len(X), _PILOT_ROWS)
    pilot = np.sort(digests(np.random.default_rng(0).choice(len(X), n_pilot, replace=False)))
    if (pilot[1:] != pilot[:-1]).all():
        return X, y, weight
    block = block_rows(X.shape[1])
    _, first, group = np.unique(np.concatenate(team.map(digests, len(X), block)), True, True)
    twin = first[group]
    # Unlike rows may share a digest.
    same = np.concatenate(team.map(lambda rows: (bits(rows) == bits(twin[rows])).all(axis=1), len(X), block))
    total = np.bincount(np.where(same, twin, np.arange(len(X))), weight)
    kept = np.flatnonzero(total)
    return X[kept], y[kept], total[kept].astype(np.float64)
