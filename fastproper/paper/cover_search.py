"""Surrogate 4 of Algorithm 1: score every direction of a cover, with all its thresholds in one sweep."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..checks import as_matrix, as_signs, as_usable_weights, check_finite
from ..kernels.histograms import GROUP, fill_histograms
from ..limits import MAX_THRESHOLDS, check_limit
from ..runtime.checkpoint import resumable
from ..runtime.team import Team
from ..solvers.threshold import best_threshold
from .cover import SphereCover, sphere_cover

# From histograms (direction, channel, bin): the least loss of each direction and of its opposite, shaped
# (direction, 2), and which of the score's own settings (a threshold, say) attains it.
Score = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

# Rows and bins that one task visits: about a millisecond.
_TASK_WORK = 1 << 21
_MAX_TASK_DIRECTIONS = 512
# Progress is reported, and ranks meet, after this many tasks.
_ROUND_TASKS = 256
_SHORTLIST = 1024
# Starts closer than this cosine (about 30 degrees) would reach the same local optimum.
_DISTINCT = 0.87


@dataclass(frozen=True)
class Halfspace:
    """sign(coef . x + intercept), and the number (or weight) of its mistakes."""

    coef: np.ndarray
    intercept: float
    n_errors: float


def sweep_cover(
    points: np.ndarray, values: np.ndarray, cover: SphereCover, step: float, n_bins: int, score: Score, team: Team
) -> np.ndarray:
    """The best directions, as rows (loss, index in the cover, setting) by rising loss.

    Each direction's score sees the sums of `values` (channel, row) in `n_bins` bins of width `step`
    around zero. Every rank holds all the points; directions are dealt out.
    """
    # Padding to three dimensions lets one compiled kernel serve every default fit.
    scaled = np.zeros((max(cover.dim, 3), len(points)), np.float32)
    np.multiply(points.T, 1 / step, out=scaled[: cover.dim])
    values, half = np.ascontiguousarray(values, np.float64), cover.size // 2
    block = _TASK_WORK // (len(values) * (len(points) + 8 * n_bins))
    block = min(block + GROUP - block % GROUP, _MAX_TASK_DIRECTIONS)

    def shortlist(parts: list[np.ndarray]) -> np.ndarray:
        found = np.concatenate(parts)
        if len(found) > _SHORTLIST:
            found = found[found[:, 0] <= np.partition(found[:, 0], _SHORTLIST)[_SHORTLIST]]
        return found[np.lexsort((found[:, 1], found[:, 0]))[:_SHORTLIST]]

    def work(index: np.ndarray) -> np.ndarray:
        directions = np.zeros((len(index) + -len(index) % GROUP, len(scaled)), np.float32)
        directions[: len(index), : cover.dim] = cover[index]
        histograms = np.zeros((len(directions), len(values), n_bins))
        fill_histograms(scaled, (0,) * len(scaled), values, directions, histograms)
        losses, settings = score(histograms[: len(index)])
        return np.stack([losses, index[:, None] + np.array([0, half]), settings], axis=-1).reshape(-1, 3)

    with resumable(team, scaled, values, cover.size) as run:
        done, best = int(run.saved.get("done", 0)), run.saved.get("best", np.empty((0, 3)))
        while done < half:
            stop = min(done + block * _ROUND_TASKS * team.size, half)
            mine = np.arange(done + team.rank, stop, team.size)
            found = np.concatenate(team.map(lambda some: work(mine[some]), len(mine), block))  # noqa: B023
            done, best = (stop, shortlist([best, *team.gather(found if team.size == 1 else shortlist([found]))]))
            team.report(done / half)
            run.offer(lambda: {"done": done, "best": best}, last=done == half)  # noqa: B023
    return best


def distinct_directions(directions: np.ndarray, count: int) -> list[int]:
    """Up to `count` rows of a ranked list of unit vectors, each well apart from those before it."""
    chosen: list[int] = []
    available = np.ones(len(directions), bool)
    while len(chosen) < count and available.any():
        chosen.append(int(available.argmax()))
        available &= directions @ directions[chosen[-1]] < _DISTINCT
    return chosen


def threshold_bins(points: np.ndarray, epsilon: float) -> int:
    """Bins of width epsilon that hold the points along any direction."""
    with np.errstate(over="ignore"):
        radius = min(math.sqrt(np.einsum("ij,ij->i", points, points).max()), 1e150)
    what = f"Rows of length up to {radius:.3g} need {{}} thresholds of step {epsilon:g}"
    check_limit(what, 2 * radius / epsilon, MAX_THRESHOLDS, "Standardise X or raise epsilon.")
    return 2 * math.ceil(radius / epsilon) + 2


def best_halfspaces(
    points: np.ndarray, signed_weight: np.ndarray, epsilon: float, count: int, team: Team
) -> list[Halfspace]:
    """The best halfspace over the cover, then up to `count - 1` of the best that lie well apart."""
    cover = sphere_cover(points.shape[1], epsilon)
    negative, positive = -np.minimum(signed_weight, 0).sum(), np.maximum(signed_weight, 0).sum()

    def score(histograms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Calling the lower bins negative adds their signed weight to the mistakes of "all positive".
        # The last bin gives both constant classifiers.
        below = np.cumsum(histograms[:, 0], axis=1)
        losses = np.column_stack([negative + below.min(axis=1), positive - below.max(axis=1)])
        return losses, np.zeros_like(losses)

    ranked = sweep_cover(points, signed_weight[None], cover, epsilon, threshold_bins(points, epsilon), score, team)
    directions = cover[ranked[: 1 if count == 1 else None, 1].astype(np.int64)]
    return [exact_halfspace(points, signed_weight, directions[k]) for k in distinct_directions(directions, count)]


def exact_halfspace(points: np.ndarray, signed_weight: np.ndarray, direction: np.ndarray) -> Halfspace:
    """The best halfspace with this normal."""
    threshold, mistakes = best_threshold(points @ direction, signed_weight)
    return Halfspace(direction, -threshold, mistakes)


def search_cover(
    X: ArrayLike, y: ArrayLike, epsilon: float, *, sample_weight: ArrayLike | None = None, n_jobs: int | None = None
) -> Halfspace:
    """The halfspace with the fewest mistakes over `sphere_cover(d, epsilon)` and a grid of thresholds.

    The grid has every multiple of epsilon that can matter, zero and both constant classifiers included;
    the winning direction then gets its exact best threshold. X has shape (n, d) and should be roughly
    standardised; y holds -1 and +1. Time is O(n) for each pair of opposite directions, and memory O(n d).

    >>> search_cover([[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [-1, -1, 1], 0.1).n_errors
    0
    """
    X = as_matrix(X)
    signs, weight = as_signs(y, len(X)), as_usable_weights(sample_weight, len(X))
    sphere_cover(X.shape[1], epsilon)
    with Team(n_jobs) as team:
        check_finite(X, team)
        signed = signs if weight is None else signs * weight
        (best,) = best_halfspaces(np.asarray(X, np.float64), signed, epsilon, 1, team)
    return best if weight is not None else Halfspace(best.coef, best.intercept, round(best.n_errors))
