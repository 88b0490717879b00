"""The logistic fit that every other candidate starts from and is measured against."""

import numpy as np

from ..data.operator import Loss
from ..data.rows import Rows
from ..kernels.losses import LOGISTIC
from .descents import Descents
from .patch import Step
from .validation import Candidate, Folds

# With this many rows for each weight the ridge hardly matters to a logistic fit, and is not searched.
_AMPLE_ROWS = 300
# Nor is it for two classes and this few columns: wrong labels raise it, which spoils the start for the widths.
_TABLE_COLUMNS = 100
# The first ridge, for each coordinate: it expects scores of variance 1/3.
_FIRST_RIDGE = 3.0
_LEAST_RIDGE = 1e-4
# Each ridge is this much below the last.
RIDGE_STEP = 3.0
# A ridge must lower the held-out loss by this share for the next one to be tried.
_LEAST_GAIN = 0.005


def held_out_loss(folds: Folds, candidate: Candidate) -> float:
    """The candidate's own tempered loss, without its ridge, on the held-out rows."""
    scores, codes = folds.tamed_scores(candidate.planes), folds.codes.astype(np.float32)
    loss = Loss(LOGISTIC, np.full(scores[0].size, candidate.step.power))
    value, _ = loss.slopes(scores, 2 * codes - 1 if scores.ndim == 1 else codes, folds.weight.astype(np.float32))
    return folds.team.share(value)


def is_ridge_fixed(rows: Rows) -> bool:
    """Whether scikit-learn's default ridge on standardised columns serves, so that no other is tried."""
    n_features = rows.X.shape[1]
    is_binary_table = rows.n_classes == 2 and n_features <= _TABLE_COLUMNS
    return is_binary_table or rows.count > _AMPLE_ROWS * (n_features + 1) * (rows.n_classes - 1)


def best_logistic(descents: Descents, folds: Folds) -> Candidate:
    """Logistic regression with the ridge that validates best."""
    is_fixed = is_ridge_fixed(folds.rows)
    step = Step(ridge=1.0 if is_fixed else _FIRST_RIDGE * descents.size)
    first = folds.judge([descents.logistic(part, step.ridge) for part in folds.training], step)
    lowered = walk_ridge(descents, folds, first, 1 / RIDGE_STEP)
    return walk_ridge(descents, folds, first, RIDGE_STEP) if lowered is first and not is_fixed else lowered


def walk_ridge(descents: Descents, folds: Folds, best: Candidate, factor: float) -> Candidate:
    """Multiply the ridge by `factor` for as long as that lowers the held-out loss."""
    least, growth = held_out_loss(folds, best), 1.0
    while (step := best.step._replace(ridge=factor * best.step.ridge)).ridge > _LEAST_RIDGE:
        # Where the classes can be parted, each ridge lengthens the plane as the last did, which a descent does slowly.
        candidate = descents.candidate(folds, growth * best.planes, step)
        loss, last = held_out_loss(folds, candidate), least
        if loss < last:
            growth = folds.team.share(float(np.linalg.norm(candidate.planes) / (np.linalg.norm(best.planes) or np.inf)))
            best, least = candidate, loss
        if not loss < (1 - _LEAST_GAIN) * last:
            break
    return best
