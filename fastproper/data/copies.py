"""Rows that are copies of one another, as after oversampling.

A copy in the held-out part is a row that the fit has seen, so each set of copies becomes one heavier row. Equal
rows that chance explains, as in a few 0/1 columns, are independent and are left alone.
"""

import math

import numpy as np
from scipy import sparse

from ..runtime.team import Team
from .equal import count_repeats, first_with_key
from .rows import Rows, Sample
from .storage import Matrix, row_keys, rows_per_block, take_rows

# Among this many times sqrt(n) rows, 200 pairs are expected if every row has one copy.
_PROBE = 20
# Fewer than this in the probe mean that about 1% of rows have a copy, which flatters no score.
_LEAST_COPIES = 3
# Real-valued rows differ in their first few columns already.
_GLANCE_COLUMNS = 4
# Were the columns independent, a row that is expected less often than this would hardly ever come twice.
_UNLIKELY = 0.05
# With fewer distinct rows than this, a table is a grid of categories whatever its columns suggest.
_LEAST_DISTINCT = 50


def merge_copies(rows: Rows) -> Rows:
    """The same rows, with the weight of each set of copies gathered in its first, whose bucket they share."""
    if rows.groups is not None:  # which say what belongs together
        return rows
    team = rows.team
    probe = rows.sample(_PROBE * math.sqrt(rows.count))
    if isinstance(rows.X, np.ndarray):
        (glance,) = team.concatenate(_keys(rows.X[:, :_GLANCE_COLUMNS], probe.index, team))
        if count_repeats(glance) < _LEAST_COPIES:
            return rows
    (probe_keys,) = team.concatenate(_keys(rows.X, probe.index, team))
    distinct, first, counts = np.unique(probe_keys, return_index=True, return_counts=True)
    if len(distinct) < _LEAST_DISTINCT or len(probe_keys) - len(distinct) < _LEAST_COPIES:
        return rows
    likely = _log_chances(probe)[first] + math.log(rows.count) > math.log(_UNLIKELY)
    if likely[counts > 1].mean() > 0.5:
        return rows

    mine = np.flatnonzero(rows.weights)
    mine = mine if rows.order is None else rows.order[np.isin(rows.order, mine)]
    keys, codes, weight = team.concatenate(_keys(rows.X, mine, team), rows.codes[mine], rows.weights[mine])
    first = first_with_key(keys)
    # Copies share their label, so rows that disagree only coincide.
    coincide = np.isin(keys, distinct[likely]) | (np.bincount(first, codes != codes[first]) > 0)[first]
    origin = np.where(coincide, np.arange(len(keys)), first)
    start = team.offset(len(mine))
    merged = np.zeros(len(rows.codes))
    merged[mine] = np.bincount(origin, weight, len(keys))[start : start + len(mine)]
    result = rows.relabelled(rows.codes, merged)
    result.bucket[mine] = team.concatenate(result.bucket[mine])[0][origin[start : start + len(mine)]]
    return result


def _keys(X: Matrix, index: np.ndarray, team: Team) -> np.ndarray:
    return np.concatenate(team.map(lambda some: row_keys(take_rows(X, index[some])), len(index), rows_per_block(X)))


def _log_chances(probe: Sample) -> np.ndarray:
    """The log probability of each row, were its values drawn independently from the probe's columns."""
    X = sparse.coo_array(probe.joined().astype(np.float64, copy=False))
    (weight,) = probe.team.concatenate(probe.weight.astype(np.float64))
    share = (weight / weight.sum())[X.row]
    _, which = np.unique(row_keys(np.column_stack([X.col, X.data])), return_inverse=True)
    of_value = np.log(np.bincount(which, share))[which]
    of_zero = np.log(np.maximum(1 - np.bincount(X.col, share), 1e-9))
    return of_zero.sum() + np.bincount(X.row, of_value - of_zero[X.col], X.shape[0])
