"""Which start to follow: all race through the first widths on a sample, and the winner goes on with all rows."""

from typing import NamedTuple

import numpy as np

from .localisation import Localiser, unit_plane
from .validation import Candidate, Folds, best_of, score_deficit
from .vote import HOPELESS, TIE, consensus

# Each width is 0.6 of the last: narrow enough to gain, wide enough to hold the last plane's error.
WIDTHS = 0.5 * 0.6 ** np.arange(13)
_RACE_WIDTHS = 5
# A wide width can blur a sharp optimum away, so starts enter again later: (width, how many of the best).
_ENTRIES = ((0, 3), (2, 7), (4, 4))
# Where the sample has more values than this, fewer enter.
_RACE_VALUES = 1.5e6
# Widths below this many times dimension / rows only fit noise.
_LEAST_WIDTH = 3.0
_R = None
# A start that gains less than this share of what the leader does is dropped.
_OUTCLASSED = 0.5
# With fewer rows than this for each coordinate, a start that ties with the logistic fit does not replace it.
_PLENTY_ROWS_PER_COORDINATE = 300

# One start's candidates, by falling width.
Path = list[Candidate]


class Entry(NamedTuple):
    """A start, with a plane for each fold, and the first width that it runs."""

    planes: np.ndarray
    width: float


def entries(localiser: Localiser, logistic: Candidate, starts: np.ndarray) -> list[Entry]:
    """The logistic fit's entries, then those of `starts`, which are planes, best first."""
    each = [logistic.planes, *(np.tile(start, (len(logistic.planes), 1)) for start in starts)]
    share = min(1.0, _RACE_VALUES / localiser.sample.n_values)
    return [
        Entry(planes, WIDTHS[first])
        for first, count in _ENTRIES
        for planes in each[: max(round(share * count), 2 - first // 2)]
    ]


def race(localiser: Localiser, folds: Folds, entered: list[Entry]) -> list[Path]:
    """Run each entry through the first widths, on a sample. Entries that meet merge, and hopeless ones stop."""
    paths: list[Path] = []
    running: list[Path] = []
    for width in WIDTHS[:_RACE_WIDTHS]:
        runners = [(path, path[-1]) for path in running]
        runners += [([], folds.judge(entry.planes)) for entry in entered if entry.width == width]
        running = []
        for path, last in runners:
            if paths and _is_outclassed(folds, last, best_of(map(best_of, paths))):
                continue
            descents = (
                localiser.sample.localise(part, unit_plane(start), width)
                for part, start in zip(folds.training, last.planes)
            )
            first = next(descents)
            met = [other[-1] for other in running if np.linalg.norm(first - other[-1].planes[0]) < width]
            if folds.team.share(any(folds.deficit(other, last) < HOPELESS for other in met)):
                continue
            if not path:
                paths.append(path)
            path.append(folds.judge([first, *descents], float(width)))
            running.append(path)
    return paths


def _is_outclassed(folds: Folds, candidate: Candidate, leader: Candidate) -> bool:
    """Whether the leader is clearly better, and gains several times as much over the constant classifier."""
    gain, leaders_gain = folds.constant_error - candidate.error, folds.constant_error - leader.error
    return gain < _OUTCLASSED * leaders_gain and folds.deficit(candidate, leader) > HOPELESS


def finish(localiser: Localiser, folds: Folds, raced: Path) -> Path:
    """A raced path on all rows, continued until narrower widths stop helping."""
    first = next(each for each in raced if folds.deficit(each, best_of(raced)) < HOPELESS)
    narrowest = min(WIDTHS[_RACE_WIDTHS - 1], _LEAST_WIDTH * localiser.size / localiser.rows.count)
    done = {each.width: each for each in raced if localiser.sample is localiser.whole}
    widths = WIDTHS[(narrowest <= WIDTHS) & (first.width >= WIDTHS)]
    path: Path = []
    for width in widths:
        starts = zip(folds.training, (path or [first])[-1].planes)
        path.append(done.get(width) or folds.judge([localiser.localise(*each, width) for each in starts], float(width)))
        folds.team.report(len(path) / (len(widths) + 1))
        if width <= raced[-1].width and folds.deficit(path[-1], best_of(path)) > HOPELESS:
            break
    return path


def winner(localiser: Localiser, folds: Folds, paths: list[Path]) -> Path:
    """The best start's finished path. The first path is the logistic fit's."""
    ranked = sorted(paths, key=lambda path: best_of(path).error)
    leader = best_of(ranked[0])
    if localiser.rows.count < _PLENTY_ROWS_PER_COORDINATE * localiser.size:
        # Few rows cannot tell a better optimum from a luckier one, and the cover saw the held-out rows.
        return finish(localiser, folds, paths[0] if folds.deficit(best_of(paths[0]), leader) <= TIE else ranked[0])
    best = finish(localiser, folds, ranked[0])
    for path in ranked[1:_R]:
        is_apart = np.linalg.norm(best_of(path).planes[0] - leader.planes[0]) > 2 * WIDTHS[_RACE_WIDTHS - 1]
        if folds.team.share(is_apart) and folds.deficit(best_of(path), leader) <= TIE:
            rival = finish(localiser, folds, path)
            # With this many rows both overfit alike and little, so training rows may break the tie too.
            scores, signed = localiser.whole.scored(folds.rows, consensus(best_of(rival).planes))
            others, _ = localiser.whole.scored(folds.rows, consensus(best_of(best).planes))
            return rival if score_deficit(scores, others, signed) < 0 else best
    return best
