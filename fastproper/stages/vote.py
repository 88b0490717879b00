"""Validation seldom separates neighbouring losses, and their average beats any one of them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .patch import Patch, unit_plane
from .validation import Candidate, Folds, best_of

# In standard errors of held-out mistakes: a tie, and a candidate not worth more work.
TIE, HOPELESS = 2.0, 3.0

# Minimising the count of mistakes gains about this many times (rows dimension^2)^(1/3) of them by chance.
_OVERFIT = 0.35
# Planes are averaged only within this distance of each other; farther apart, they are different optima.
_SAME_OPTIMUM = 1.0


@dataclass(frozen=True)
class Vote:
    """The candidates that tie on held-out rows, best first, and how much each counts."""

    candidates: list[Candidate]
    shares: np.ndarray

    def average(self, planes: Iterable[np.ndarray]) -> np.ndarray:
        """The weighted mean of one plane for each candidate."""
        units = map(unit_plane, planes)
        first = next(units)
        total = self.shares[0] * first
        for share, unit in zip(self.shares[1:], units):
            if np.linalg.norm(unit - first) < _SAME_OPTIMUM:
                total += share * unit
        return unit_plane(total)

    @property
    def planes(self) -> list[np.ndarray]:
        """Each fold's average."""
        return [self.average(fold) for fold in zip(*(candidate.planes for candidate in self.candidates))]


def plausible(patch: Patch, folds: Folds, candidates: list[Candidate]) -> list[Candidate]:
    """Without the widths that make more training mistakes, beyond the fewest, than overfitting could explain.

    A large table has four training rows for each held-out one, and they show a bias that held-out rows miss.
    There is none to show if the first candidate, the logistic fit, is as good as any.
    """
    part = folds.training[0]
    if not candidates[-1].step.width or folds.deficit(candidates[0], best_of(candidates)) < TIE:
        return candidates
    mistakes = patch.mistakes(part, np.column_stack([each.planes[0] for each in candidates]))
    allowance = _OVERFIT * (part.count * len(candidates[0].planes[0]) ** 2) ** (1 / 3)
    return [each for each, count in zip(candidates, mistakes) if count <= mistakes.min() + allowance]


def vote(folds: Folds, candidates: list[Candidate]) -> Vote:
    """A candidate counts by the likelihood that it is as good as the best."""
    best = best_of(candidates)
    tied = sorted((each for each in candidates if folds.deficit(each, best) < TIE), key=lambda each: each.error)
    deficits = np.array([folds.deficit(each, best) for each in tied])
    return Vote(tied, np.exp(-(deficits**2) / 2))


def consensus(planes: np.ndarray) -> np.ndarray:
    """The mean of the folds' planes, without any that went to another optimum."""
    if len(planes) == 1:
        return planes[0]
    units = np.array([unit_plane(plane).ravel() for plane in planes])
    products = units @ units.T
    distances = np.sqrt(np.maximum(products.diagonal() + products.diagonal()[:, None] - 2 * products, 0))
    return planes[distances[distances.sum(axis=1).argmin()] < _SAME_OPTIMUM].mean(axis=0)
