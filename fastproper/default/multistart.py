"""Which start to follow: all descend the first losses on a sample, and the best goes on with all rows."""

import functools

import numpy as np

from ..solvers.lbfgs import MAX_STEPS
from ..solvers.subproblem import unit_plane
from ..validation.folds import CLEAR, TIE, Candidate, CrossValidation, Folds, best_of
from .schedules import Schedule, make_schedule

# Tempered planes this near each other have met. For a loss with a width, the distance is that width.
_MEETING = 0.1
# A late entry that needs more steps than this has left the sharp optimum that it was entered for.
_LATE_STEPS = 10

# One start's candidates, by sharpening loss.
Path = list[Candidate]


def multistart(validation: CrossValidation, logistic: Candidate, starts: list[np.ndarray]) -> list[Candidate]:
    """The logistic fit first, and then each candidate on the way from the best start."""
    schedule = make_schedule(validation, logistic, starts)
    path = best_path(validation.folds, follow_entries(validation, schedule))
    return schedule.origins + finish_path(validation, schedule, path)


def follow_entries(validation: CrossValidation, schedule: Schedule) -> list[Path]:
    """Take each entry through the shared losses, on the sample. Paths that meet merge."""
    descents, folds = validation
    paths: list[Path] = []
    going: list[Path] = []
    for loss in schedule.shared:
        waiting = [(path, path[-1]) for path in going]
        waiting += [([], entry.start) for entry in schedule.entries if entry.loss == loss]
        going = []
        for path, last in waiting:
            most = MAX_STEPS if path or loss == schedule.shared[0] else _LATE_STEPS
            descend = functools.partial(descents.sample.descend_each, loss=loss, max_steps=most)
            # The first fold alone shows whether a later path meets an earlier one.
            n_first = 1 if going else len(folds.training)
            ends = list(descend(folds.training[:n_first], last.planes[:n_first]))
            met = [other[-1] for other in going if _have_met(ends[0], other[-1])]
            # The other path may have lost its way on a later fold.
            if folds.team.share(any(folds.z_score(other, last) < CLEAR for other in met)):
                continue
            if not path:
                paths.append(path)
            if rest := folds.training[n_first:]:
                ends += list(descend(rest, last.planes[n_first:]))
            path.append(folds.judge(ends, loss))
            going.append(path)
        if loss in schedule.shared[2:]:  # no longer so blunt that a good start could seem bad
            leader = best_of(map(best_of, paths))
            going = [path for path in going if folds.z_score(path[-1], leader) < CLEAR]
    return paths


def _have_met(plane: np.ndarray, other: Candidate) -> bool:
    return bool(np.linalg.norm(unit_plane(plane) - unit_plane(other.planes[0])) < (other.loss.width or _MEETING))


def best_path(folds: Folds, paths: list[Path]) -> Path:
    """The path that validates best; or in a tie the first, the logistic fit's."""
    first, leading = paths[0], min(paths, key=lambda path: best_of(path).error)
    return leading if folds.z_score(best_of(first), best_of(leading), of_start=True) > TIE else first


def finish_path(validation: CrossValidation, schedule: Schedule, sampled: Path) -> Path:
    """A path again on all rows, continued until sharper losses stop helping."""
    descents, folds = validation
    first = next(each for each in sampled if folds.z_score(each, best_of(sampled)) < CLEAR)
    done = {each.loss: each for each in sampled if descents.sample is descents.whole}
    losses = schedule.shared[schedule.shared.index(first.loss) :] + schedule.later
    path: Path = []
    for loss in losses:
        path.append(done.get(loss) or validation.descend((path or [first])[-1].planes, loss))
        folds.team.report(len(path) / (len(losses) + 1))
        if loss not in schedule.shared[:-1] and _has_peaked(folds, path, schedule.origins[0]):
            break
    return path


def _has_peaked(folds: Folds, path: Path, logistic: Candidate) -> bool:
    """Whether the last loss did not help, and is clearly behind the best or is the second such loss.

    Widths that have beaten the logistic fit go on regardless, as their last gains are too small to validate.
    """
    errors, best = [each.error for each in path], best_of(path)
    if len(path) < 2 or errors[-1] < errors[-2]:
        return False
    goes_on = best.loss.width is not None and folds.z_score(logistic, best) > TIE
    is_stale = not goes_on and len(path) > 2 and errors[-2] >= errors[-3]
    return is_stale or folds.z_score(path[-1], best) > CLEAR
