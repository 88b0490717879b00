"""Localisation from several starts, with held-out rows choosing the start and weighing the widths."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .localisation import Localiser, unit_plane
from .rows import Rows
from .validation import Candidate, Folds
from .whitening import Whitening

# Each width is 0.6 of the last: narrow enough to gain, wide enough to hold the last plane's error.
WIDTHS = 0.5 * 0.6 ** np.arange(13)
# Well-separated starts that each cover contributes.
N_STARTS = 3
# Starts race through this many widths on a sample; only the finalists go on, with all rows.
_RACE_WIDTHS = 5
# A wide width can blur a sharp optimum away, so starts enter again later: (width, how many of the best).
_ENTRIES = ((0, 3), (2, 7), (4, 4))
# Where the sample has more values than this, fewer enter.
_RACE_VALUES = 1.5e6
# Widths below this many times dimension / rows only fit noise.
_LEAST_WIDTH = 3.0
# In standard errors of held-out mistakes: a tie, and a candidate not worth more work.
_TIE, _HOPELESS = 2.0, 3.0
# A start that gains less than this share of what the leader does is dropped.
_OUTCLASSED = 0.5
# With fewer rows than this for each coordinate, a start that ties with the logistic fit does not replace it.
_PLENTY_ROWS_PER_COORDINATE = 300
# Where logistic regression validates as well as any width, it counts for this many of them.
_LOGISTIC_VOTES = 3.0
# Planes are averaged only within this distance of each other; farther apart, they are different optima.
_SAME_OPTIMUM = 1.0

# A start's candidate at each width that it has run, by index in WIDTHS.
Path = dict[int, Candidate]


@dataclass(frozen=True)
class Refinement:
    """The plane fitted to all rows, and the one that validation chose before that.

    `width` validated best; it is None where the logistic fit did.
    """

    plane: np.ndarray
    validated: np.ndarray
    width: float | None


def _average(planes: list[np.ndarray], votes: np.ndarray, anchor: np.ndarray) -> np.ndarray:
    """The weighted mean of the unit planes that share `anchor`'s optimum."""
    return unit_plane((votes * (np.linalg.norm(planes - anchor, axis=1) < _SAME_OPTIMUM)) @ planes)


def _consensus(folds_planes: np.ndarray) -> np.ndarray:
    """The mean of the folds' planes, without any that went to another optimum."""
    planes = [unit_plane(plane) for plane in folds_planes]
    central = min(planes, key=lambda plane: np.linalg.norm(planes - plane, axis=1).sum())
    return _average(planes, np.ones(len(planes)), central)


def _best(path: Mapping[Any, Candidate]) -> Candidate:
    return min(path.values(), key=lambda candidate: candidate.error)


def _is_outclassed(folds: Folds, candidate: Candidate, paths: list[Path]) -> bool:
    """Whether the leader is clearly better, and gains several times as much over the constant classifier."""
    leader = min(map(_best, paths), key=lambda each: each.error)
    gain, leaders_gain = folds.constant_error - candidate.error, folds.constant_error - leader.error
    return gain < _OUTCLASSED * leaders_gain and folds.deficit(candidate, leader) > _HOPELESS


def _race(localiser: Localiser, folds: Folds, entries: list[tuple[int, np.ndarray]]) -> list[Path]:
    """Run each entry, a first width and a plane for each fold, on a sample. Entries that meet merge."""
    paths: list[Path] = []
    for k, width in enumerate(WIDTHS[:_RACE_WIDTHS]):
        runners = [(path, path[k - 1].planes) for path in paths if k - 1 in path]
        runners += [({}, planes) for first, planes in entries if first == k]
        reached: list[np.ndarray] = []
        for path, starts in runners:
            if paths and _is_outclassed(folds, path.get(k - 1) or folds.score(list(starts)), paths):
                continue
            planes = [localiser.sample.localise(folds.training[0], unit_plane(starts[0]), width)]
            if folds.team.share(any(np.linalg.norm(planes[0] - other) < width for other in reached)):
                continue
            reached.append(planes[0])
            for part, start in zip(folds.training[1:], starts[1:]):
                planes.append(localiser.sample.localise(part, unit_plane(start), width))
            if not path:
                paths.append(path)
            path[k] = folds.score(planes)
    return paths


def _finish(localiser: Localiser, folds: Folds, raced: Path) -> Path:
    """A raced path on all rows, continued until narrower widths stop helping."""
    first = min(k for k in raced if folds.deficit(raced[k], _best(raced)) < _HOPELESS)
    n_widths = max(_RACE_WIDTHS, int((_LEAST_WIDTH * localiser.size / localiser.rows.count <= WIDTHS).sum()))
    path: Path = {}
    for k in range(first, n_widths):
        if k in raced and localiser.sample is localiser.whole:
            path[k] = raced[k]
            continue
        starts = zip(folds.training, raced[k].planes if k == first else path[k - 1].planes)
        path[k] = folds.score([localiser.localise(part, start, WIDTHS[k]) for part, start in starts])
        folds.team.report((k + 1) / (n_widths + 1))
        if k >= max(raced) and folds.deficit(path[k], _best(path)) > _HOPELESS:
            break
    return path


def _winner(localiser: Localiser, folds: Folds, paths: list[Path]) -> Path:
    """The best start's finished path. The first path is the logistic fit's."""
    ranked = sorted(paths, key=lambda path: _best(path).error)
    tied = [path for path in ranked if folds.deficit(_best(path), _best(ranked[0])) <= _TIE]
    if localiser.rows.count < _PLENTY_ROWS_PER_COORDINATE * localiser.size:
        # Few rows cannot tell a better optimum from a luckier one, and the cover saw the held-out rows.
        return _finish(localiser, folds, paths[0] if any(path is paths[0] for path in tied) else ranked[0])
    leader = _best(ranked[0]).planes[0]
    rivals = [path for path in tied if np.linalg.norm(_best(path).planes[0] - leader) > 2 * WIDTHS[_RACE_WIDTHS - 1]]
    finalists = [_finish(localiser, folds, path) for path in [ranked[0], *rivals[:1]]]
    if len(finalists) == 1:
        return finalists[0]
    # With this many rows both overfit alike and little, so training rows may break the tie too.
    return min(finalists, key=lambda path: localiser.whole.mistakes(folds.rows, _consensus(_best(path).planes)))


def refine(every: Rows, rows: Rows, whitening: Whitening, starts: np.ndarray) -> Refinement:
    """Choose a start and weigh the widths on `rows`, then fit to `every` row. `starts` are planes, best first."""
    team = rows.team
    with team.stage("localisation"):
        localiser, folds = Localiser(every, whitening), Folds(rows, whitening)
        logistic = folds.score(localiser.logistic(folds.training))
        each = [logistic.planes, *(np.tile(start, (len(folds.training), 1)) for start in starts)]
        share = min(1.0, _RACE_VALUES / localiser.sample.n_values)
        entries = [
            (first, planes) for first, count in _ENTRIES for planes in each[: max(round(share * count), 2 - first // 2)]
        ]
        path = _winner(localiser, folds, _race(localiser, folds, entries))

        # Validation seldom separates neighbouring widths, and their average beats any one of them.
        candidates: dict[int | None, Candidate] = {None: logistic}
        candidates.update(path.items())
        deficits = {k: folds.deficit(candidate, _best(candidates)) for k, candidate in candidates.items()}
        chosen = [k for k in sorted(candidates, key=lambda k: candidates[k].error) if deficits[k] < _TIE]
        votes = np.array([np.exp(-(deficits[k] ** 2) / 2) * (_LOGISTIC_VOTES if k is None else 1) for k in chosen])
        planes = [_consensus(candidates[k].planes) for k in chosen]

    def refit(k: int | None, plane: np.ndarray) -> np.ndarray:
        if k is None:
            return unit_plane(localiser.whole.logistic(every, logistic.planes.mean(axis=0)))
        return localiser.localise(every, plane, WIDTHS[k])

    with team.stage("refit"):
        refitted = [refit(k, plane) for k, plane in zip(chosen, planes)]
    width = None if chosen[0] is None else float(WIDTHS[chosen[0]])
    return team.share(Refinement(_average(refitted, votes, refitted[0]), _average(planes, votes, planes[0]), width))
