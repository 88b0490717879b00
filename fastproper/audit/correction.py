"""What verified rows teach about the others: how the true class follows from the features and the recorded label.

Errors that follow the features look like signal in the recorded labels. So on the verified rows we fit

    P(true class) = softmax(L + E + sum of a_t term_t + [Y, exp L, 1] B + z W)

with Gaussian priors on a, B and W. L is the held-out log chance of each class, E the log likelihood of the recorded
label under each, Y that label one-hot, and z the row. The terms are L, E, Y, and other held-out scores.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..data.operator import Operator
from ..runtime.team import Team
from ..solvers.lbfgs import Workspace, minimise
from .posterior import Evidence, Features
from .review import Review

# Prior standard deviations: of the factors of Y, of L and of the other terms; and of the logits that W adds.
_Y_SPREAD, _L_SPREAD, _TERM_SPREAD, _W_SPREAD = 3.0, 0.3, 0.5, 2.5
# No chance counts as smaller than this, so that a few rows can overrule a confident model.
_LEAST_CHANCE = 1e-3
# Those last two and B's shrink to this share where no verified label surprises, and are whole once this share do.
_LEAST_FREEDOM, _FULL_SURPRISE = 0.4, 0.2
# In nats: a lead by which rows seem chosen for their answer.
_CHOSEN_BY_ANSWER = 5.0


class _Fit(NamedTuple):
    """Every row's logits without z W; W; and minus the log posterior."""

    logits: np.ndarray
    plane: np.ndarray
    loss: float


def corrected_chances(evidence: Evidence, review: Review, team: Team) -> np.ndarray:
    """P(true class) for every row. It is certain on the verified ones.

    The model is conditional on the row and its recorded label, so rows may be chosen by either. Rows that were chosen
    by their answer, such as a list of corrections, differ only in the factor of Y, so then they get one of their own.
    """
    known = review.known
    is_chosen = ~np.isin(known, review.random_rows)
    first, *others = (np.log(each + _LEAST_CHANCE) for each in (evidence.prior, *evidence.others))
    terms = [1.0 * (evidence.codes[:, None] == np.arange(first.shape[1])), first, *(each - first for each in others)]
    if features := evidence.features:
        operator = features.operator(np.arange(len(first)))
        terms.append(_centroid_scores(features, operator, terms[0]))
    fit = _fit(evidence, review, terms, np.zeros(len(known), bool), team)
    if is_chosen.any():
        other = _fit(evidence, review, terms, is_chosen, team)
        if other.loss < fit.loss - _CHOSEN_BY_ANSWER or review.is_wrong[known[is_chosen]].mean() > 0.9:
            fit = other
    chances = special.softmax(fit.logits + (operator.scores(fit.plane) if features else 0.0), axis=1)
    chances[known] = 0.0
    chances[known, review.true[known]] = 1.0
    return chances


def _centroid_scores(features: Features, operator: Operator, recorded: np.ndarray) -> np.ndarray:
    """Each row's likeness to each recorded class's mean row. A sharp fit finds a rule's own words, and this one also
    those that go with them."""
    weight = features.rows.weights
    means = operator.gradient(weight[:, None] * (recorded - weight @ recorded / weight.sum()))
    plane = features.shares * means
    scores = operator.scores(plane / (np.sqrt(np.sum(plane * means, axis=0)) + 1e-30))
    return scores / (scores.std() or 1.0) / _TERM_SPREAD


def _distrust(evidence: Evidence, review: Review, rows: np.ndarray) -> float:
    """From 0 to 1: how far more of these verified labels are wrong than the recorded labels led one to expect."""
    joint = evidence.prior[rows] * evidence.likelihood[rows]
    expected = 1 - joint[np.arange(len(rows)), evidence.codes[rows]] / joint.sum(axis=1)
    return float(np.clip(np.sum(review.is_wrong[rows] - expected) / (_FULL_SURPRISE * (len(rows) + 10)), 0, 1))


def _fit(evidence: Evidence, review: Review, terms: list[np.ndarray], is_chosen: np.ndarray, team: Team) -> _Fit:
    """The mode of the posterior, with each parameter in units of its prior spread. `terms` starts with Y and L.

    Distrust flattens E, and widens the priors. Without it, the flips already explain the errors, and the fit would
    mostly add the noise of a few rows.
    """
    known, (n_rows, n_classes), (recorded, prior, *others) = review.known, evidence.prior.shape, terms
    true, distrust = review.true[known, None] == np.arange(n_classes), _distrust(evidence, review, known[~is_chosen])
    freedom = _LEAST_FREEDOM + (1 - _LEAST_FREEDOM) * distrust
    labels = np.log((1 - distrust / 2) * evidence.likelihood + (distrust / 2 + _LEAST_CHANCE) / n_classes)
    start, terms = prior + labels, [recorded, prior, labels, *others]
    a_spreads = np.array([_Y_SPREAD, _L_SPREAD, *[freedom * _TERM_SPREAD] * (1 + len(others)), 4 * _Y_SPREAD])
    own_terms = np.stack([*(each[known] for each in terms), recorded[known] * is_chosen[:, None]], axis=-1) * a_spreads
    context = freedom * np.column_stack([recorded, evidence.prior, np.full(n_rows, 2.0)])
    own_start, own_context, w_spreads = start[known], context[known], np.zeros((0, 1))
    if features := evidence.features:
        operator, w_spreads = features.operator(known), freedom * _W_SPREAD * np.sqrt(features.shares)

    def parts(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        a, B, W = np.split(point, np.cumsum([len(a_spreads), context.shape[1] * n_classes]))
        return a, B.reshape(-1, n_classes), w_spreads * W.reshape(-1, n_classes)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        a, B, W = parts(point)
        logits = own_start + own_terms @ a + own_context @ B + (operator.scores(W) if features else 0.0)
        logits = special.log_softmax(logits, axis=1)
        residuals = np.exp(logits) - true
        slopes = [np.tensordot(residuals, own_terms), own_context.T @ residuals]
        slopes += [w_spreads * operator.gradient(residuals)] if features else []
        return point @ point / 2 - logits[true].sum(), point + np.concatenate(slopes, axis=None)

    squares = np.append(np.sum(own_context**2, axis=0), len(known) * w_spreads**2).repeat(n_classes) / n_classes
    curvature = 1 + np.append(own_terms.var(axis=1).sum(axis=0), squares) / 2
    point = minimise(objective, Workspace.of(np.zeros(len(curvature)), 1 / curvature, 1e-3, max_steps=300), team)
    a, B, W = parts(point)
    return _Fit(start + context @ B + sum(map(np.multiply, a * a_spreads, terms)), W, objective(point)[0])
