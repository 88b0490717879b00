"""From candidates to one classifier. Validation seldom separates neighbouring losses, so they are averaged."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..solvers.descents import Descents
from ..solvers.subproblem import Surrogate, unit_plane
from ..validation.folds import TIE, Candidate, CrossValidation, Folds, best_of, lead_over_constant
from .ranking import Blend, best_blend
from .ridge import RIDGE_STEP, held_out_loss, walk_ridge

# In nats over all held-out rows: odds of twenty to one.
_LIKELIER = 3.0


class Choice(NamedTuple):
    """The chosen way to fit.

    `planes` and `logistic` hold each fold's plane and logistic fit, and `scores` those of the held-out rows.
    `validated` stands for the folds' planes, and `refit()` is the plane on every row. `to_weights` gives any of them
    as coefficients and an intercept. `width` is that of the loss which validated best, if it has one.
    """

    folds: Folds
    planes: list[np.ndarray]
    logistic: np.ndarray | None
    scores: np.ndarray
    validated: np.ndarray
    refit: Callable[[], np.ndarray]
    to_weights: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    width: float | None = None

    @classmethod
    def of_start(cls, coordinates: Coordinates, folds: Folds, plane: np.ndarray) -> Choice:
        """A plane as it is."""
        planes = list(folds.everywhere(plane := unit_plane(plane)))
        return cls(folds, planes, None, folds.scores(planes), plane, lambda: plane, coordinates.to_user)


class Average(NamedTuple):
    """Candidates, best first, and how much each counts."""

    candidates: list[Candidate]
    shares: np.ndarray

    @classmethod
    def of_ties(cls, folds: Folds, candidates: list[Candidate]) -> Average:
        """Those that tie with the best. Each counts by the likelihood that it is as good."""
        best = best_of(candidates)
        tied = sorted((each for each in candidates if folds.z_score(each, best) < TIE), key=lambda each: each.error)
        return cls(tied, np.exp(-np.square([folds.z_score(each, best) for each in tied]) / 2))

    def of(self, planes: Iterable[np.ndarray]) -> np.ndarray:
        """The weighted mean of one plane for each candidate."""
        return unit_plane(functools.reduce(np.add, map(np.multiply, self.shares, map(unit_plane, planes))))

    @property
    def planes(self) -> list[np.ndarray]:
        """Each fold's mean."""
        return [self.of(fold) for fold in zip(*(candidate.planes for candidate in self.candidates))]


def select(validation: CrossValidation, candidates: list[Candidate]) -> Choice:
    """The average of the candidates that tie, or the first, the logistic fit, if that does as well."""
    (descents, folds), logistic = validation, candidates[0]
    every, average = descents.rows, Average.of_ties(folds, candidates)
    averaged = folds.judge(average.planes)
    if _prefers_logistic(validation, averaged, logistic):
        if not descents.plan.tunes_ridge:
            logistic = walk_ridge(validation, logistic, RIDGE_STEP)
        average, averaged = Average([logistic], np.ones(1)), folds.judge(list(map(unit_plane, logistic.planes)))
    starts = [each.consensus for each in average.candidates]
    planes, validated, ranker = list(averaged.planes), average.of(starts), logistic.consensus
    blend = best_blend(validation, planes, validated, logistic) if every.n_classes == 2 else Blend()
    if blend.share:
        planes, validated = list(map(blend.of, planes, logistic.planes)), blend.of(validated, ranker)

    def refit() -> np.ndarray:
        with every.team.stage("refit"):
            plane = average.of(_refitted(descents, [each.loss for each in average.candidates], starts))
            return blend.of(plane, descents.descend(every, ranker, logistic.loss)) if blend.share else plane

    to_user, width = descents.coordinates.to_user, average.candidates[0].loss.width
    return Choice(folds, planes, logistic.planes, folds.scores(planes), validated, refit, to_user, width)


def _prefers_logistic(validation: CrossValidation, averaged: Candidate, logistic: Candidate) -> bool:
    """Whether it makes fewer mistakes, or ties and makes the labels likelier. Its slopes are then the better odds."""
    descents, folds = validation
    # Among many classes, a sharp loss that only matches a constant may have given up the order of the scores.
    is_constant = folds.rows.n_classes > 2 and lead_over_constant(folds.weight, folds.codes, averaged.mistakes) < TIE
    if averaged.error > logistic.error or is_constant:
        return True
    if not descents.plan.compares_likelihood or folds.z_score(logistic, averaged) > TIE / 2:
        return False
    lengthened = dataclasses.replace(averaged, planes=averaged.planes * np.linalg.norm(logistic.planes[0][:-1]))
    return held_out_loss(folds, logistic) < held_out_loss(folds, lengthened) - _LIKELIER


def _refitted(descents: Descents, losses: list[Surrogate], starts: list[np.ndarray]) -> list[np.ndarray]:
    """Each loss's plane on every row, bluntest first.

    A narrow width moves little, so it goes on from the next wider one's plane. Where rows are many, a power
    starts with the last one's move.
    """
    planes, last = list(starts), None
    for k in sorted(range(len(losses)), key=lambda k: (-(losses[k].width or 0), losses[k].power, -losses[k].ridge)):
        start = starts[k]
        if last is not None and losses[k].width:
            start = planes[last]
        elif last is not None and losses[last].power and descents.plan.schedule == "powers":
            start = start + (planes[last] - starts[last])
        planes[k], last = descents.descend(descents.rows, start, losses[k]), k
    return planes
