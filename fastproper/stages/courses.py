"""Courses: the ever sharper losses that lead from a start to the fewest mistakes, and where each start enters."""

from typing import NamedTuple

import numpy as np

from .descents import Descents
from .patch import Step, unit_plane
from .ridge import RIDGE_STEP, walk_ridge
from .validation import Candidate, Folds

# Each width is 0.6 of the last: narrow enough to gain, wide enough to hold the last plane's error.
WIDTHS = 0.5 * 0.6 ** np.arange(13)
_RACE_WIDTHS = 5
# A wide width can blur a sharp optimum away, so starts enter again later: (width, how many of the best).
_ENTRIES = ((0, 3), (2, 7), (4, 4))
# Where the sample has more values than this, fewer enter.
_RACE_VALUES = 1.5e6
# Widths below this many times dimension / rows only fit noise.
_LEAST_WIDTH = 3.0

# Tempered steps are (power, how many times the ridge has been lowered from the one that validated best).
# With few rows for each weight, the power rises under a high ridge, before wrong labels can be memorised.
_FEW_ROWS_PER_WEIGHT = 5
_SCARCE_STEPS = ((0.4, -2), (0.8, -1), (0.9, 0), (0.9, 1), (0.9, 2), (1.0, 3), (1.0, 4))
# With more, that would give up hard classes for good, so the ridge first falls under a mild power.
_MILD_POWER = 0.4
_AMPLE_STEPS = ((0.8, -1), (0.9, -1), (0.9, 0), (1.0, 1), (1.0, 2), (1.0, 3), (1.0, 4))
# Starts enter at the last of these steps, which is too sharp to lose their optimum.
_RACE_POWERS = 3


class Entry(NamedTuple):
    """A start, and the first step that it runs."""

    start: Candidate
    step: Step


class Course(NamedTuple):
    """Candidates that set the course, the steps that are raced and that follow, and the entries."""

    origins: list[Candidate]
    raced: list[Step]
    later: list[Step]
    # The first continues the logistic fit.
    entries: list[Entry]


def narrowing_course(descents: Descents, folds: Folds, logistic: Candidate, starts: list[np.ndarray]) -> Course:
    """Falling widths, for two classes in white coordinates. `starts` are planes, best first."""
    steps = [Step(width=width) for width in WIDTHS.tolist()]
    n_steps = int((_LEAST_WIDTH * descents.size / descents.rows.count <= WIDTHS).sum())
    share = min(1.0, _RACE_VALUES / (descents.n_sample * descents.size))
    counts = {first: max(round(share * count), 2 - first // 2) for first, count in _ENTRIES}
    each = [logistic, *(folds.judge(folds.everywhere(start)) for start in starts[: max(counts.values()) - 1])]
    entries = [Entry(start, steps[first]) for first, count in counts.items() for start in each[:count]]
    return Course([logistic], steps[:_RACE_WIDTHS], steps[_RACE_WIDTHS:n_steps], entries)


def tempering_course(descents: Descents, folds: Folds, logistic: Candidate, starts: list[np.ndarray]) -> Course:
    """Rising powers and falling ridges, for any classes and coordinates. Only the best start enters."""
    origins, plan = [logistic], _SCARCE_STEPS
    if folds.rows.count >= _FEW_ROWS_PER_WEIGHT * logistic.planes[0].size:
        mild = descents.candidate(folds, logistic.planes, logistic.step._replace(power=_MILD_POWER))
        origins, plan = [logistic, walk_ridge(descents, folds, mild, 1 / RIDGE_STEP)], _AMPLE_STEPS
    planes, ridge = origins[-1].planes, origins[-1].step.ridge
    steps = [Step(power, ridge / RIDGE_STEP**lowered) for power, lowered in plan]
    length = np.linalg.norm(planes[0][:-1])
    entries = [Entry(origins[-1], steps[0])]
    if starts:
        entries.append(Entry(folds.judge(folds.everywhere(length * unit_plane(starts[0]))), steps[_RACE_POWERS - 1]))
    return Course(origins, steps[:_RACE_POWERS], steps[_RACE_POWERS:], entries)
