"""Rows that are copies of one another, as after oversampling.

A copy in the held-out part is a row that the fit has seen, so each set of copies becomes one heavier row. Equal
rows that chance explains, as in a few 0/1 columns, are independent and are left alone.
"""

import math

import numpy as np

from ..runtime.team import Team, block_rows
from .rows import Rows, row_keys

# Among this many times sqrt(n) rows, 200 pairs are expected if every row has one copy.
_PROBE = 20
# Were the columns independent, a row that is expected less often than this would hardly ever come twice.
_UNLIKELY = 0.05
# With fewer distinct rows than this, a table is a grid of categories whatever its columns suggest.
_LEAST_DISTINCT = 50


def merge_copies(rows: Rows) -> Rows:
    """The same rows, with the weight of each set of copies gathered in its first."""
    team = rows.team
    probe = rows.sample(_PROBE * math.sqrt(rows.count))
    (probe_keys,) = team.concatenate(_keys(rows.X, probe.index, team))
    distinct, first, counts = np.unique(probe_keys, return_index=True, return_counts=True)
    if len(distinct) < _LEAST_DISTINCT or counts.max() == 1:
        return rows
    X, _, weight = probe.gathered()
    likely = _log_chances(X, weight, first) + math.log(rows.count) > math.log(_UNLIKELY)
    if likely[counts > 1].mean() > 0.5:
        return rows

    mine = np.flatnonzero(rows.weight) if len(rows.weight) else np.arange(len(rows.codes))
    weight = rows.weight[mine] if len(rows.weight) else np.ones(len(mine))
    keys, codes, weight = team.concatenate(_keys(rows.X, mine, team), rows.codes[mine], weight)
    every, first, which = np.unique(keys, return_index=True, return_inverse=True)
    # Copies share their label, so rows that disagree only coincide.
    coincide = np.isin(every, distinct[likely]) | (np.bincount(which, codes != codes[first][which]) > 0)
    origin = np.where(coincide[which], np.arange(len(keys)), first[which])
    start = sum(team.gather(len(mine))[: team.rank])
    merged = np.zeros(len(rows.codes))
    merged[mine] = np.bincount(origin, weight, len(keys))[start : start + len(mine)]
    return rows.reweighted(merged)


def _keys(X: np.ndarray, index: np.ndarray, team: Team) -> np.ndarray:
    return np.concatenate(team.map(lambda some: row_keys(X[index[some]]), len(index), block_rows(X.shape[1])))


def _log_chances(X: np.ndarray, weight: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The log probability of each chosen row, were its values drawn independently from X's columns."""
    total = np.zeros(len(chosen))
    for column in X.T:
        _, which = np.unique(column, return_inverse=True)
        total += np.log(np.bincount(which, weight) / weight.sum())[which[chosen]]
    return total
