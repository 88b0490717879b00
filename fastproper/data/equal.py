"""Equal rows, found by sorting their digests, and merged into one row of their total weight."""

from collections.abc import Callable

import numpy as np

from ..runtime.team import Team, block_rows
from .storage import row_keys

# Any heavy repetition shows among this many rows, so that data without it are never sorted.
_PILOT_ROWS = 512


def count_repeats(keys: np.ndarray) -> int:
    """How many of these digests equal an earlier one."""
    return int(np.count_nonzero(np.diff(np.sort(keys)) == 0))


def first_with_key(keys: np.ndarray) -> np.ndarray:
    """For each digest, the position of the first that equals it. `np.unique` would need a slower, stable sort."""
    first = np.arange(len(keys))
    if count_repeats(keys):
        order = np.argsort(keys)
        starts = np.flatnonzero(np.append(True, np.diff(keys[order])))
        first[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(keys)))
    return first


def _first_equal_rows(
    load: Callable[[slice | np.ndarray], np.ndarray], shape: tuple[int, ...], team: Team
) -> np.ndarray:
    """For each row that `load` gives, the first with its digest; or itself, if their values differ after all."""
    block = block_rows(shape[1])
    first = first_with_key(np.concatenate(team.map(lambda rows: row_keys(load(rows)), shape[0], block)))
    later = np.flatnonzero(first < np.arange(len(first)))
    differs = team.map(lambda some: (load(later[some]) != load(first[later[some]])).any(axis=1), len(later), block)
    unlike = later[np.concatenate(differs)]
    first[unlike] = unlike
    return first


def merge_equal_rows(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray | None, team: Team
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Rows, targets and weights with the same loss at every fit. Left apart, repeats make an LP degenerate."""

    def load(rows: slice | np.ndarray) -> np.ndarray:
        return np.column_stack([X[rows], y[rows]])

    pilot = np.random.default_rng(0).choice(len(X), min(len(X), _PILOT_ROWS), replace=False)
    if not count_repeats(row_keys(load(pilot))):
        return X, y, weight
    total = np.bincount(_first_equal_rows(load, X.shape, team), weight)
    kept = np.flatnonzero(total)
    return X[kept], y[kept], total[kept].astype(np.float64)


def merge_signed_rows(X: np.ndarray, signed_weight: np.ndarray, team: Team) -> tuple[np.ndarray, np.ndarray, float]:
    """The distinct rows' numbers and net signed weights, and the weight lost to equal rows with opposite labels."""
    first = _first_equal_rows(X.__getitem__, X.shape, team)
    positive, negative = (np.bincount(first, np.maximum(side * signed_weight, 0)) for side in (1, -1))
    net = positive - negative
    return np.flatnonzero(net), net[net != 0], float(np.minimum(positive, negative).sum())
