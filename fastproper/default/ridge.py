"""The logistic fit that every other candidate starts from and is measured against."""

import numpy as np

from ..data.operator import Loss
from ..data.rows import Rows
from ..kernels.losses import LOGISTIC
from ..plan import Plan
from ..solvers.subproblem import Surrogate
from ..validation.folds import Candidate, CrossValidation, Folds
from .coordinates import CoordinateChoices

# Each ridge is this much below the last. Classes that can be parted would lower it for ever.
RIDGE_STEP, _LEAST_RIDGE = 3.0, 1e-4
# A ridge must lower the held-out loss by this share for the next one to be tried.
_LEAST_GAIN = 0.005


def fit_logistic(
    every: Rows, training: Rows, choices: CoordinateChoices, plan: Plan
) -> tuple[CrossValidation, Candidate]:
    """Logistic regression on folds of `training`, with the ridge and the coordinates that validate best."""

    def standardised() -> tuple[CrossValidation, Candidate]:
        validation = CrossValidation.of(every, training, choices.standardised, plan)
        return validation, best_ridge(validation)

    with every.team.stage("logistic"):
        if choices.in_common_unit is None:
            return standardised()
        first, coordinates = every.team.both(standardised, choices.in_common_unit)
        second = first[0].in_coordinates(coordinates)
        return min(first, (second, best_ridge(second)), key=lambda fit: held_out_loss(fit[0].folds, fit[1]))


def best_ridge(validation: CrossValidation) -> Candidate:
    """From the plan's first ridge downwards."""
    descents, folds = validation
    loss = Surrogate(ridge=descents.plan.first_ridge)
    first = folds.judge(descents.logistic(folds.training, loss.ridge), loss)
    return walk_ridge(validation, first, 1 / RIDGE_STEP)


def walk_ridge(validation: CrossValidation, best: Candidate, factor: float) -> Candidate:
    """Multiply the ridge by `factor` for as long as that lowers the held-out loss."""
    descents, folds = validation
    least, growth = held_out_loss(folds, best), 1.0
    while (loss := best.loss._replace(ridge=factor * best.loss.ridge)).ridge > _LEAST_RIDGE:
        share = folds.weight.sum() / folds.training[0].total_weight
        if factor < 1 and folds.team.share(
            share * descents.whole.penalty(best.planes[0], best.loss) < _LEAST_GAIN * least / 2
        ):
            break  # a ridge that costs so little cannot be holding the plane back
        # Where the classes can be parted, each ridge lengthens the plane as the last did. A descent does that slowly.
        candidate = validation.descend((growth if loss.ridge < 1 else 1.0) * best.planes, loss)
        value, last = held_out_loss(folds, candidate), least
        if value < last:
            growth = folds.team.share(float(np.linalg.norm(candidate.planes) / (np.linalg.norm(best.planes) or np.inf)))
            best, least = candidate, value
        if not value < (1 - _LEAST_GAIN) * last:
            break
    return best


def held_out_loss(folds: Folds, candidate: Candidate) -> float:
    """The candidate's own tempered loss, without its ridge, on the held-out rows."""
    scores, codes = folds.shrunk_scores(candidate.planes), folds.codes.astype(np.float32)
    loss = Loss(LOGISTIC, np.full(scores[0].size, candidate.loss.power))
    value, _ = loss.slopes(scores, 2 * codes - 1 if scores.ndim == 1 else codes, folds.weight.astype(np.float32))
    return folds.team.share(value)
