"""What verified rows teach about the others: how the true class follows from the features and the recorded label.

Errors that follow the features look like signal in the recorded labels. So on the verified rows we fit

    P(true class) = softmax(L + E + sum of a_t term_t + [Y, exp L, 1] B + z W)

with Gaussian priors on a, B and W. L is the held-out log chance of each class, E the log likelihood of the recorded
label under each, Y that label one-hot, and z the row. The terms are L, E, Y, and other held-out scores.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..data.rows import Sample
from ..runtime.team import Team
from ..solvers.lbfgs import Workspace, minimise
from .posterior import Evidence, Features
from .review import Review

# Prior standard deviations: of the factors of L, E and Y; of another model's; and of the logits that W adds.
_L_SPREAD, _E_SPREAD, _Y_SPREAD, _OTHER_SPREAD, _W_SPREAD = 0.3, 0.5, 3.0, 0.5, 2.5
# No chance counts as smaller than this, so that a few rows can overrule a confident model.
_LEAST_CHANCE = 1e-3
# The largest share of labels that E starts by taking as drawn at random.
_MOST_DISTRUST = 0.5
# In nats: a lead by which rows seem chosen for their answer.
_CHOSEN_BY_ANSWER = 5.0


class _Fit(NamedTuple):
    """Every row's logits, and minus the log posterior."""

    logits: np.ndarray
    loss: float


def corrected_chances(evidence: Evidence, review: Review, team: Team) -> np.ndarray:
    """P(true class) for every row. It is certain on the verified ones.

    The model is conditional on the row and its recorded label, so rows may be chosen by either. Rows that were chosen
    by their answer, such as a list of corrections, differ only in the factor of Y, so then they get one of their own.
    """
    known = review.known
    is_chosen = ~np.isin(known, review.random_rows)
    terms = _terms(evidence)
    fit = _fit(evidence, review, terms, np.zeros(len(known), bool), team)
    if is_chosen.any():
        other = _fit(evidence, review, terms, is_chosen, team)
        if other.loss < fit.loss - _CHOSEN_BY_ANSWER or review.is_wrong[known[is_chosen]].mean() > 0.9:
            fit = other
    chances = special.softmax(fit.logits, axis=1)
    chances[known] = 0.0
    chances[known, review.true[known]] = 1.0
    return chances


def _terms(evidence: Evidence) -> list[np.ndarray]:
    """Y and the scores, each times the prior spread of its factor."""
    first, *others = (np.log(each + _LEAST_CHANCE) for each in (evidence.prior, *evidence.others))
    recorded = 1.0 * (evidence.codes[:, None] == np.arange(first.shape[1]))
    terms = [_Y_SPREAD * recorded, _L_SPREAD * first, *(_OTHER_SPREAD * (each - first) for each in others)]
    return terms if evidence.features is None else [*terms, _centroid_scores(evidence.features, recorded)]


def _centroid_scores(features: Features, recorded: np.ndarray) -> np.ndarray:
    """Each row's likeness to each recorded class's mean row. A sharp fit finds a rule's own words, and this one also
    those that go with them."""
    rows, coordinates = features
    operator = coordinates.operator(Sample(rows, np.arange(len(recorded)), np.ones(len(recorded))))
    weight = rows.weights
    means = operator.gradient(weight[:, None] * (recorded - weight @ recorded / weight.sum()))
    plane = np.append(coordinates.variances, 0.0)[:, None] * means
    scores = operator.scores(plane / (np.sqrt(np.sum(plane * means, axis=0)) + 1e-30))
    return scores / (scores.std() or 1.0)


def _fit(evidence: Evidence, review: Review, terms: list[np.ndarray], is_chosen: np.ndarray, team: Team) -> _Fit:
    """The mode of the posterior. Parameters are in units of their prior spread."""
    known, n_classes = review.known, evidence.prior.shape[1]
    true, recorded = review.true[known], terms[0] / _Y_SPREAD
    # E starts the flatter, the more of the verified labels are wrong beyond what was expected.
    surprise = (review.is_wrong[known] - 1 + np.sum(evidence.chances[known] * recorded[known], axis=1))[~is_chosen]
    distrust = np.clip(2 * surprise.sum() / (len(surprise) + 10), _LEAST_CHANCE, _MOST_DISTRUST)
    labels = np.log((1 - distrust) * evidence.likelihood + distrust / n_classes)
    start, terms = terms[1] / _L_SPREAD + labels, [*terms, _E_SPREAD * labels]
    context = np.column_stack([recorded, evidence.prior, np.full(len(start), 2.0)])
    own_terms = np.stack([*(each[known] for each in terms), 4 * terms[0][known] * is_chosen[:, None]], axis=-1)
    own_start, own_context, spreads = start[known], context[known], np.zeros((0, 1))
    if evidence.features is not None:
        rows, coordinates = evidence.features
        operator = coordinates.operator(Sample(rows, known, np.ones(len(known))))
        spreads = _W_SPREAD * np.sqrt(np.append(coordinates.variances, 0.0) / coordinates.variances.sum())[:, None]

    def parts(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        a, B, W = np.split(point, np.cumsum([own_terms.shape[2], context.shape[1] * n_classes]))
        return a, B.reshape(-1, n_classes), spreads * W.reshape(-1, n_classes)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        a, B, W = parts(point)
        logits = own_start + own_terms @ a + own_context @ B + (operator.scores(W) if len(W) else 0.0)
        logits = special.log_softmax(logits, axis=1)
        residuals = np.exp(logits) - (true[:, None] == np.arange(n_classes))
        slopes = np.tensordot(residuals, own_terms), own_context.T @ residuals
        slopes += (spreads * operator.gradient(residuals),) if len(W) else ()
        return point @ point / 2 - logits[np.arange(len(true)), true].sum(), point + np.concatenate(slopes, axis=None)

    squares = np.append(np.sum(own_context**2, axis=0), len(known) * spreads**2).repeat(n_classes) / n_classes
    squares = np.append(own_terms.var(axis=1).sum(axis=0), squares)
    point = minimise(objective, Workspace.of(np.zeros(len(squares)), 1 / (1 + squares / 2), 1e-3, max_steps=300), team)
    a, B, W = parts(point)
    logits = start + context @ B + sum(map(np.multiply, a, terms))
    if len(W):
        logits += coordinates.operator(Sample(rows, np.arange(len(start)), np.ones(len(start)))).scores(W)
    return _Fit(logits, objective(point)[0])
