"""Proofs that rows are dependent to within their rounding, and the rounding of a sum of weights."""

import functools

import numpy as np
import scipy.linalg

from ..data.moments import column_norms
from ..data.rounding import EPS, TIE_ROUNDINGS, rounding

# Exact arithmetic cannot be interrupted, so no proof is tried beyond this many products.
_MAX_EXACT_WORK = 3e7
# A value is preferred to a less precise one by at most this factor, or float64's own noise would be chosen.
_MAX_PREFERENCE = 1e3
# Beyond this many rows, floating point clears most of them sooner than exact arithmetic.
_FEW_ROWS = 50
# Its rounding exceeds all that underflow can lose.
_TINY = 1e-300

_pivoted_qr = functools.partial(scipy.linalg.qr, mode="r", pivoting=True, check_finite=False)


def rounding_slack(weight: np.ndarray) -> float:
    """By what share of themselves two float64 sums of the same weights can differ. Whole numbers add up exactly."""
    is_exact = weight.sum() < 2**53 and not rounding(weight).any()
    return 0.0 if is_exact else 4 * EPS * len(weight) ** 0.5


def _whole_numbers(X: np.ndarray) -> tuple[np.ndarray, int]:
    """The rows (x, 1) times a power of two, as Python's integers, and that power."""
    if X.dtype.kind != "f":
        return np.column_stack([X.astype(object), np.ones(len(X), object)]), 1
    ratios = [value.as_integer_ratio() for value in X.ravel().tolist()]
    unit = max((denominator for _, denominator in ratios), default=1)
    whole = np.array([numerator * (unit // denominator) for numerator, denominator in ratios], object)
    return np.column_stack([whole.reshape(X.shape), np.full(len(X), unit, object)]), unit


def _null_vector(rows: np.ndarray) -> np.ndarray:
    """Whole v with rows @ v = 0, by fraction-free elimination. v[0] is zero unless the other columns have full rank."""
    rows, last = rows.copy(), 1
    for k in range(len(rows)):
        best = k + np.abs(rows[k:, k + 1]).argmax()
        pivot = rows[best].copy()
        if pivot[k + 1] == 0:
            return 0 * pivot
        rows[best] = rows[k]
        rows = (rows * pivot[k + 1] - np.outer(rows[:, k + 1], pivot)) // last
        rows[k], last = pivot, pivot[k + 1]
    return np.append(np.array([last], object), -rows[:, 0])


def _relations(standard: np.ndarray, noise: np.ndarray, rank: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each column beyond `rank`: it and the columns that it seems to depend on, and precise rows that show how."""
    scale = np.maximum(column_norms(standard), _MAX_PREFERENCE * column_norms(noise)) + 1e-300
    standard, noise = standard / scale, noise / scale
    column_noise = column_norms(noise) + 16 * EPS
    triangle, order = _pivoted_qr(np.column_stack([standard[:, :-1], 2 * standard[:, -1]]))  # the constant comes first
    inverse, kept, relations = np.linalg.pinv(triangle[:rank, :rank]), order[:rank], []
    for place, column in enumerate(order[rank:], rank):
        sizes = np.abs(inverse @ triangle[:rank, place])
        matters = sizes > (column_noise[column] + sizes @ column_noise[kept]) * np.linalg.norm(inverse, axis=1)
        matters[0] = False
        columns = np.append(column, kept[matters])
        row_noise = noise[:, column] + noise[:, kept[matters]] @ sizes[matters]
        row_noise += row_noise.max() / _MAX_PREFERENCE or 1.0
        rows = _pivoted_qr(standard[:, [*columns[1:], -1]].T * (row_noise.max() / row_noise))[1][: len(columns)]
        relations.append((columns, rows))
    return relations


def _is_small_whole_rank(X: np.ndarray, rank: int) -> bool:
    """A quick proof for small whole numbers: a minor that is less than 1 is 0."""
    if np.abs(X, dtype=np.float64).max() >= 2**31 or rounding(X).any():
        return False
    singular = np.linalg.svd(np.subtract(X, X[0], dtype=np.float64), compute_uv=False)
    return bool(np.log(singular[:rank] + EPS * X.size * (singular[0] + 1)).sum() < 0)


def _residual_bound(X: np.ndarray, origin: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """At least each row's |(x - origin) @ slopes|, whatever was lost in rounding the slopes and the sum."""
    share = EPS + (X.shape[1] + 4) * float(np.finfo(np.longdouble).eps)
    with np.errstate(over="ignore", invalid="ignore"):
        size = (np.abs(X, dtype=np.float64) + np.abs(origin, dtype=np.float64)) @ (np.abs(slopes) + _TINY) + _TINY
        return np.asarray(np.abs(np.subtract(X, origin, dtype=np.longdouble) @ slopes) + share * size)


def is_rank_at_most(rank: int, X: np.ndarray, standard: np.ndarray, noise: np.ndarray) -> bool:
    """Whether the rows (x, 1) provably have no more than this rank once each value is moved within a tie.

    `standard` holds those rows in well-scaled units, and `noise` their rounding in the same. Both only guide the
    choice of relations among the columns, whose residuals are then bounded, or computed exactly.
    """
    if len(X) <= rank or _is_small_whole_rank(X, rank):
        return True
    if X.size * rank > _MAX_EXACT_WORK:
        return False
    relations = _relations(standard, noise, rank)
    slopes, vectors = np.zeros((len(relations), X.shape[1])), []
    for k, (columns, rows) in enumerate(relations):
        vectors.append(vector := _null_vector(_whole_numbers(X[rows][:, columns])[0]))
        if vector[0] == 0:
            return False
        slopes[k, columns] = vector[:-1] / np.abs(vector[:-1]).max()

    # Most rows are mended by moving values that only one relation uses. The rest take the shortest move of all values.
    uses = np.bincount(np.concatenate([columns for columns, _ in relations]), minlength=X.shape[1])
    room = TIE_ROUNDINGS * rounding(X)
    allowed = room @ np.abs(slopes * (uses == 1)).T
    if len(X) > _FEW_ROWS:
        bounds = [_residual_bound(X, X[rows[0]], slope) for slope, (_, rows) in zip(slopes, relations)]
        unsure = ~(np.column_stack(bounds) < allowed).all(axis=1)
        X, room, allowed = X[unsure], room[unsure], allowed[unsure]
    residuals = np.empty(allowed.shape)
    for k, ((columns, _), vector) in enumerate(zip(relations, vectors)):
        whole, unit = _whole_numbers(X[:, columns])
        residuals[:, k] = whole @ vector / (np.abs(vector[:-1]).max() * unit)
    hard = (np.abs(residuals) > allowed).any(axis=1)
    if not hard.any():
        return True
    effects, wanted = room[hard, None] * slopes, residuals[hard, :, None]
    reach = np.abs(effects).sum(axis=2, keepdims=True)
    if (np.abs(wanted) > reach).any():
        return False
    reach[reach == 0] = 1.0
    effects, wanted = effects / reach, wanted / reach
    moves = np.linalg.pinv(effects) @ wanted
    return bool(np.abs(moves).max() <= 1 and np.allclose(effects @ moves, wanted, rtol=0, atol=1e-12))
