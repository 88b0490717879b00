"""Equal rows, found by sorting their digests."""

from collections.abc import Callable

import numpy as np

from ..runtime.team import Team, block_rows
from .storage import row_keys


def first_equal_rows(
    load: Callable[[slice | np.ndarray], np.ndarray], shape: tuple[int, ...], team: Team
) -> np.ndarray:
    """For each row that `load` gives, the first that equals it. Unlike rows that share a digest may split a set."""
    n_rows, block = shape[0], block_rows(shape[1])
    keys = np.concatenate(team.map(lambda rows: row_keys(load(rows)), n_rows, block))
    first = np.arange(n_rows)
    if np.diff(np.sort(keys)).all():
        return first
    order = np.argsort(keys)
    differs = team.map(lambda some: (load(order[1:][some]) != load(order[some])).any(axis=1), n_rows - 1, block)
    starts = np.flatnonzero(np.concatenate([[True], *differs]))
    first[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=n_rows))
    return first
