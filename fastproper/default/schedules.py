"""The ever sharper losses that lead from a start to the fewest mistakes, and where each start enters."""

from typing import NamedTuple

import numpy as np

from ..plan import WIDTHS
from ..solvers.subproblem import Surrogate, unit_plane
from ..validation.folds import Candidate, CrossValidation
from .ridge import RIDGE_STEP, walk_ridge

# Each loss is (power, how many times the ridge has been lowered from the one that validated best).
_POWERS = {
    # The power rises under a high ridge, before wrong labels can be memorised.
    "early powers": ((0.4, -2), (0.8, -1), (0.9, 0), (0.9, 1), (0.9, 2), (1.0, 3), (1.0, 4)),
    # With more rows that would give up hard classes for good, so these follow a ridge search at the mild power.
    "powers": ((0.8, -1), (0.9, -1), (0.9, 0), (1.0, 1), (1.0, 2), (1.0, 3), (1.0, 4)),
}
_MILD_POWER = 0.4


class Entry(NamedTuple):
    """A start, and the first loss that it descends."""

    start: Candidate
    loss: Surrogate


class Schedule(NamedTuple):
    """The candidates that set the schedule, the losses that all starts share and those that follow, and the entries.

    The first entry continues the logistic fit.
    """

    origins: list[Candidate]
    shared: list[Surrogate]
    later: list[Surrogate]
    entries: list[Entry]


def make_schedule(validation: CrossValidation, logistic: Candidate, starts: list[np.ndarray]) -> Schedule:
    """The plan's schedule. `starts` are planes, best first."""
    is_widths = validation.descents.plan.schedule == "widths"
    return (_falling_widths if is_widths else _rising_powers)(validation, logistic, starts)


def _falling_widths(validation: CrossValidation, logistic: Candidate, starts: list[np.ndarray]) -> Schedule:
    """A wide loss can blur a sharp optimum away, so starts enter again at the third and the fifth."""
    plan, folds, losses = validation.descents.plan, validation.folds, [Surrogate(width=width) for width in WIDTHS]
    each = [logistic, *(folds.judge(folds.everywhere(start)) for start in starts[: max(plan.n_starts) - 1])]
    entries = [Entry(start, loss) for loss, count in zip(losses[::2], plan.n_starts) for start in each[:count]]
    return Schedule([logistic], losses[:5], losses[5 : plan.n_widths], entries)


def _rising_powers(validation: CrossValidation, logistic: Candidate, starts: list[np.ndarray]) -> Schedule:
    """Only the best start enters, at the third loss, which is too sharp to lose its optimum."""
    name, folds, origins = validation.descents.plan.schedule, validation.folds, [logistic]
    if name == "powers":
        mild = validation.descend(logistic.planes, logistic.loss._replace(power=_MILD_POWER))
        origins.append(walk_ridge(validation, mild, 1 / RIDGE_STEP))
    losses = [Surrogate(power, origins[-1].loss.ridge / RIDGE_STEP**lowered) for power, lowered in _POWERS[name]]
    entries, length = [Entry(origins[-1], losses[0])], np.linalg.norm(origins[-1].planes[0][:-1])
    if starts:
        entries.append(Entry(folds.judge(folds.everywhere(length * unit_plane(starts[0]))), losses[2]))
    return Schedule(origins, losses[:3], losses[3:], entries)
