"""Which start to follow: all race through the first losses on a sample, and the winner goes on with all rows."""

import numpy as np

from ..solvers.lbfgs import MAX_STEPS
from .courses import Course
from .descents import Descents
from .patch import unit_plane
from .validation import Candidate, Folds, best_of
from .vote import HOPELESS, TIE

# Tempered planes this near each other have met. For a loss with a width, the distance is that width.
_MEETING = 0.1
# With fewer rows than this for each coordinate, a start that ties with the logistic fit does not replace it.
_PLENTY_ROWS_PER_COORDINATE = 300
# With fewer than this, a start is flattered by the held-out rows that it has seen, even after a descent.
_LEAST_ROWS_PER_COORDINATE = 30

# A late entry that needs more steps than this has left the sharp optimum that it was entered for.
_LATE_STEPS = 10
# From this step of the race on, no loss blurs a good start so much that it falls hopelessly behind.
_FIRST_CULL = 2

# One start's candidates, by sharpening loss.
Path = list[Candidate]


def race(descents: Descents, folds: Folds, course: Course) -> list[Path]:
    """Run each entry through the raced steps, on a sample. Entries that meet merge, and hopeless ones stop."""
    paths: list[Path] = []
    running: list[Path] = []
    for step in course.raced:
        runners = [(path, path[-1]) for path in running]
        runners += [([], entry.start) for entry in course.entries if entry.step == step]
        running = []
        for path, last in runners:
            most = MAX_STEPS if path or step == course.raced[0] else _LATE_STEPS
            ends = (descents.sample.descend(*each, step, most) for each in zip(folds.training, last.planes))
            first = next(ends)
            met = [other[-1] for other in running if _have_met(first, other[-1])]
            # The other path may have lost its way on a later fold.
            if folds.team.share(any(folds.deficit(other, last) < HOPELESS for other in met)):
                continue
            if not path:
                paths.append(path)
            path.append(folds.judge([first, *ends], step))
            running.append(path)
        if step in course.raced[_FIRST_CULL:-1]:
            leader = best_of(map(best_of, paths))
            running = [path for path in running if folds.deficit(path[-1], leader) < HOPELESS]
    return paths


def _have_met(plane: np.ndarray, other: Candidate) -> bool:
    return bool(np.linalg.norm(unit_plane(plane) - unit_plane(other.planes[0])) < (other.step.width or _MEETING))


def winner(descents: Descents, folds: Folds, paths: list[Path]) -> Path:
    """The path that validates best. The first is the logistic fit's: few rows cannot tell a luckier one from it."""
    leading, per_coordinate = min(paths, key=lambda path: best_of(path).error), descents.rows.count / descents.size
    weight = folds.unseen_weight if per_coordinate < _LEAST_ROWS_PER_COORDINATE else folds.weight
    is_tied = folds.deficit(best_of(paths[0]), best_of(leading), weight) <= TIE
    return paths[0] if is_tied and per_coordinate < _PLENTY_ROWS_PER_COORDINATE else leading


def finish(descents: Descents, folds: Folds, course: Course, raced: Path) -> Path:
    """A raced path on all rows, continued until sharper losses stop helping."""
    first = next(each for each in raced if folds.deficit(each, best_of(raced)) < HOPELESS)
    done = {each.step: each for each in raced if descents.sample is descents.whole}
    steps = course.raced[course.raced.index(first.step) :] + course.later
    path: Path = []
    for step in steps:
        path.append(done.get(step) or descents.candidate(folds, (path or [first])[-1].planes, step))
        folds.team.report(len(path) / (len(steps) + 1))
        if step not in course.raced[:-1] and _has_peaked(folds, path, course.origins[0]):
            break
    return path


def _has_peaked(folds: Folds, path: Path, logistic: Candidate) -> bool:
    """Whether the last step did not help, and is clearly behind the best or is the second such step.

    Widths that have beaten the logistic fit go on regardless, as their last gains are too small to validate.
    """
    errors, best = [each.error for each in path], best_of(path)
    if len(path) < 2 or errors[-1] < errors[-2]:
        return False
    goes_on = best.step.width is not None and folds.deficit(logistic, best) > TIE
    is_stale = not goes_on and len(path) > 2 and errors[-2] >= errors[-3]
    return is_stale or folds.deficit(path[-1], best) > HOPELESS
