"""Validation seldom separates neighbouring widths, and their average beats any one of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .localisation import unit_plane
from .validation import Candidate, Folds, best_of

# In standard errors of held-out mistakes: a tie, and a candidate not worth more work.
TIE, HOPELESS = 2.0, 3.0
# Where logistic regression validates as well as any width, it counts for this many of them.
_LOGISTIC_VOTES = 3.0
# Planes are averaged only within this distance of each other; farther apart, they are different optima.
_SAME_OPTIMUM = 1.0


@dataclass(frozen=True)
class Vote:
    """The candidates that tie on held-out rows, best first, and how much each counts."""

    candidates: list[Candidate]
    shares: np.ndarray

    def average(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        """The weighted mean of one plane for each candidate."""
        units = np.array([unit_plane(plane) for plane in planes])
        return _mean_near(units[0], units, self.shares)

    @property
    def planes(self) -> list[np.ndarray]:
        """Each fold's average."""
        return [self.average(fold) for fold in zip(*(candidate.planes for candidate in self.candidates))]


def vote(folds: Folds, candidates: list[Candidate]) -> Vote:
    """A candidate counts by the likelihood that it is as good as the best."""
    best = best_of(candidates)
    tied = sorted((each for each in candidates if folds.deficit(each, best) < TIE), key=lambda each: each.error)
    deficits = np.array([folds.deficit(each, best) for each in tied])
    priors = [_LOGISTIC_VOTES if each.width is None else 1.0 for each in tied]
    return Vote(tied, priors * np.exp(-(deficits**2) / 2))


def consensus(planes: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """The mean of the folds' planes, without any that went to another optimum."""
    units = np.array([unit_plane(plane) for plane in planes])
    central = min(units, key=lambda plane: np.linalg.norm(units - plane, axis=1).sum())
    return _mean_near(central, units, np.ones(len(units)))


def _mean_near(anchor: np.ndarray, units: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return unit_plane((shares * (np.linalg.norm(units - anchor, axis=1) < _SAME_OPTIMUM)) @ units)
