"""Scores that rank. Counting mistakes heeds one threshold, and leaves the order of distant rows to chance.

So where the logistic fit ranks better, the plane is blended with it for as long as that costs next to no mistakes.
"""

from typing import NamedTuple

import numpy as np

from ..data.margins import predicted_codes
from ..solvers.subproblem import unit_plane
from ..solvers.threshold import best_threshold
from ..validation.folds import CLEAR, TIE, Candidate, CrossValidation, Folds, lead_over_constant, z_score

# A plane whose area under the ROC curve is this near the logistic fit's ranks well enough.
_AREA_SLACK = 0.005
# The error that a unit of area is worth; twice this, where the rows leave the loss in doubt.
_PRICE = 0.1
# A logistic fit that errs this much more for each unit of area was bent by wrong labels, and ranks only those well.
_BENT = 0.7
# A plane that ties with the constant has a direction by chance, and may lack this much area unseen.
_HIDDEN_AREA = 0.02


class Blend(NamedTuple):
    """A share of the way from a plane to the logistic fit's, and the threshold to use there."""

    share: float = 0.0
    threshold: float = 0.0

    def of(self, plane: np.ndarray, logistic: np.ndarray) -> np.ndarray:
        """The blended plane."""
        mixed = (1 - self.share) * plane + self.share * unit_plane(logistic)
        mixed[-1] -= self.threshold
        return unit_plane(mixed)


def best_blend(validation: CrossValidation, planes: list[np.ndarray], plane: np.ndarray, logistic: Candidate) -> Blend:
    """The largest share whose gain in area is worth its training mistakes. `plane` stands for the folds' `planes`."""
    descents, folds = validation
    if not (gains := folds.team.share(_area_gains(folds, planes, logistic))):
        return Blend()
    scores, signed = descents.whole.scored(folds.rows, plane)
    logistic_scores, _ = descents.whole.scored(folds.rows, unit_plane(logistic.consensus))
    weight, before = np.abs(signed) / np.abs(signed).sum(), (scores >= 0) != (signed > 0)

    def is_worth(gain: float, new_scores: np.ndarray) -> bool:
        after = (new_scores >= 0) != (signed > 0)
        price = _PRICE if z_score(weight, after, before) > CLEAR else 2 * _PRICE
        return folds.team.share(bool(weight @ after - weight @ before <= price * gain))

    for share, gain in reversed(gains.items()):
        mixed = (1 - share) * scores + share * logistic_scores
        if is_worth(gain, mixed):
            return Blend(share)
        # A swept threshold fits noise, so it is only the second choice.
        threshold = best_threshold(mixed, signed)[0]
        if is_worth(gain, mixed - threshold):
            return Blend(share, threshold)
    return Blend()


def _area_gains(folds: Folds, planes: list[np.ndarray], logistic: Candidate) -> dict[float, float]:
    """The held-out area that each share of the way gains, until the planes rank well enough."""
    scores, logistic_scores = folds.scores(planes), folds.scores([unit_plane(plane) for plane in logistic.planes])
    signed, mistakes = (2 * folds.codes - 1) * folds.weight, predicted_codes(scores) != folds.codes
    area = first = area_under_curve(scores, signed)
    wanted, gains = area_under_curve(logistic_scores, signed), {}
    is_bent = (logistic.error - folds.weight @ mistakes) / folds.weight.sum() > _BENT * max(wanted - first, 0)
    for share in (0.25, 0.5, 0.75, 1.0):
        if not is_bent and area < wanted - _AREA_SLACK:
            area = area_under_curve((1 - share) * scores + share * logistic_scores, signed)
            gains[share] = area - first
    if lead_over_constant(folds.weight, folds.codes, mistakes) < TIE:
        gains[1.0] = max(wanted - first, _HIDDEN_AREA)
    return gains


def area_under_curve(scores: np.ndarray, signed_weight: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one."""
    ordered = signed_weight[np.argsort(scores)]
    positive, negative = np.maximum(ordered, 0), np.maximum(-ordered, 0)
    return float(positive @ np.cumsum(negative) / (positive.sum() * negative.sum() or 1.0))
