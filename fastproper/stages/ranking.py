"""Scores that rank. Counting mistakes heeds one threshold, and leaves the order of distant rows to chance.

So where the logistic fit ranks better, the plane is turned towards it for as long as that costs next to no mistakes.
"""

from typing import NamedTuple

import numpy as np

from ..data.margins import predicted_codes
from ..data.rows import Rows
from ..solvers.threshold import best_threshold
from .patch import Patch, unit_plane
from .validation import Candidate, Folds, standard_errors
from .vote import HOPELESS, TIE

_SHARES = (0.25, 0.5, 0.75, 1.0)
# A plane whose area under the ROC curve is this near the logistic fit's ranks well enough.
_AREA_SLACK = 0.005
# The error that a unit of area is worth; twice this, where the rows leave the loss in doubt.
_PRICE = 0.1
# A logistic fit that errs this much more for each unit of area was bent by wrong labels, and ranks only those well.
_BENT = 0.7
# A plane that ties with the constant has a direction by chance, and may lack this much area unseen.
_HIDDEN_AREA = 0.02


def area_under_curve(scores: np.ndarray, signed_weight: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one."""
    ordered = signed_weight[np.argsort(scores)]
    positive, negative = np.maximum(ordered, 0), np.maximum(-ordered, 0)
    return float(positive @ np.cumsum(negative) / (positive.sum() * negative.sum() or 1.0))


def ranking_gains(folds: Folds, planes: list[np.ndarray], logistic: Candidate) -> dict[float, float]:
    """The held-out area that is gained by turning each share of the way, until the planes rank well enough."""
    scores, logistic_scores = folds.scores(planes), folds.scores([unit_plane(plane) for plane in logistic.planes])
    signed = (2 * folds.codes - 1) * folds.weight
    first, wanted, gains = area_under_curve(scores, signed), area_under_curve(logistic_scores, signed), {}
    mistakes = predicted_codes(scores) != folds.codes
    if (logistic.error - folds.weight @ mistakes) / folds.weight.sum() <= _BENT * max(wanted - first, 0):
        gains = _gains(scores, logistic_scores, signed, first, wanted - _AREA_SLACK)
    if folds.lead_over_constant(mistakes) < TIE:
        gains[1.0] = max(wanted - first, _HIDDEN_AREA)
    return gains


def _gains(
    scores: np.ndarray, logistic_scores: np.ndarray, signed: np.ndarray, first: float, wanted: float
) -> dict[float, float]:
    area, gains = first, {}
    for share in _SHARES:
        if area >= wanted:
            break
        area = area_under_curve((1 - share) * scores + share * logistic_scores, signed)
        gains[share] = area - first
    return gains


class Turn(NamedTuple):
    """A share of the way from a plane to the logistic fit's, and the threshold to use there."""

    share: float = 0.0
    threshold: float = 0.0

    def of(self, plane: np.ndarray, logistic: np.ndarray) -> np.ndarray:
        """The turned plane."""
        mixed = (1 - self.share) * plane + self.share * unit_plane(logistic)
        mixed[-1] -= self.threshold
        return unit_plane(mixed)


def best_turn(patch: Patch, part: Rows, plane: np.ndarray, logistic: np.ndarray, gains: dict[float, float]) -> Turn:
    """The largest share whose gain is worth its mistakes on `part`."""
    if not gains:
        return Turn()
    (scores, signed), (logistic_scores, _) = patch.scored(part, plane), patch.scored(part, unit_plane(logistic))
    weight = np.abs(signed) / np.abs(signed).sum()
    before = (scores >= 0) != (signed > 0)

    def is_worth(gain: float, new_scores: np.ndarray) -> bool:
        after = (new_scores >= 0) != (signed > 0)
        price = _PRICE if standard_errors(weight, after, before) > HOPELESS else 2 * _PRICE
        return bool(weight @ after - weight @ before <= price * gain)

    for share, gain in reversed(gains.items()):
        mixed = (1 - share) * scores + share * logistic_scores
        if is_worth(gain, mixed):
            return Turn(share)
        # A swept threshold fits noise, so it is only the second choice.
        threshold = best_threshold(mixed, signed)[0]
        if is_worth(gain, mixed - threshold):
            return Turn(share, threshold)
    return Turn()
