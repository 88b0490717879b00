"""What verified rows teach about the others: how the true class follows from the features and the recorded label.

Errors that follow the features look like signal in the recorded labels. So on the verified rows we fit

    P(true class) = softmax(L + E + sum of a_t term_t + [Y, exp L, 1] B + z W + V c)

with Gaussian priors on a, B, W and c. L is the held-out log chance of each class, E the log likelihood of the recorded
label under each, Y that label one-hot, and z the row. The terms are L, E, Y, and other held-out scores. V holds each
annotator's vote, if there are several, and Y is then that of the majority.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from ..data.operator import Operator
from ..runtime.team import Team
from ..solvers.lbfgs import Workspace, minimise
from .annotators import Answers
from .linear import Features
from .posterior import Evidence
from .review import Review

# Prior standard deviations: of the factors of Y, of L and of the other terms; and of the logits that W adds.
_Y_SPREAD, _L_SPREAD, _TERM_SPREAD, _W_SPREAD = 3.0, 0.3, 0.5, 2.5
# That of what one annotator's vote adds.
_VOTE_SPREAD = 1.5
# No chance counts as smaller than this, so that a few rows can overrule a confident model.
_LEAST_CHANCE = 1e-3
# Folds of the verified rows choose a factor for those last two and B's, between these.
_FREEDOMS, _N_FOLDS = (0.35, 1.0), 4
# In nats: a clear lead; and the free fit's head start, as rows chosen for being in doubt flatter the cautious one.
_CLEAR_LEAD, _HEAD_START = 5.0, 2.5


class _Fit(NamedTuple):
    """The parameters, the log chances of the verified rows, and minus the log posterior."""

    a: np.ndarray
    B: np.ndarray
    W: np.ndarray
    c: np.ndarray
    log_chances: np.ndarray
    loss: float


def corrected_chances(evidence: Evidence, review: Review, answers: Answers | None, team: Team) -> np.ndarray:
    """P(true class) for every row. It is certain on the verified ones.

    The model is conditional on the row and its recorded label, so rows may be chosen by either. Rows that were chosen
    by their answer, such as a list of corrections, differ only in the factor of Y, so then they get one of their own.
    """
    known = review.known
    is_chosen = ~np.isin(known, review.random_rows)
    first, *others = (np.log(each + _LEAST_CHANCE) for each in (evidence.prior, *evidence.others))
    terms = [1.0 * (review.recorded[:, None] == np.arange(first.shape[1])), first, *(each - first for each in others)]
    if features := evidence.features:
        operator = features.operator(np.arange(len(first)))
        terms.append(_centroid_scores(features, operator, terms[0]))
    model, every = _Model(evidence, review, answers, terms, np.zeros(len(known), bool)), np.ones(len(known))
    if is_chosen.any():
        apart = _Model(evidence, review, answers, terms, is_chosen)
        lead = model.fit(1.0, every, team).loss - apart.fit(1.0, every, team).loss
        model = apart if lead > _CLEAR_LEAD or review.is_wrong[known[is_chosen]].mean() > 0.9 else model
    # Where flips already explain the errors, a free fit would only add the noise of a few rows.
    losses = np.array([model.held_out_loss(freedom, team) for freedom in _FREEDOMS]) + np.array([_HEAD_START, 0])
    fit = model.fit(np.exp(special.softmax(-losses) @ np.log(_FREEDOMS)), every, team)
    chances = special.softmax(model.logits(fit) + (operator.scores(fit.W) if features else 0.0), axis=1)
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


class _Model:
    """The model on the verified rows. Those that are `apart` have their own factor of Y. `terms` starts with Y and L.

    A point holds a, c, B and W, each in units of its prior spread. `freedom` scales those that could fit noise.
    """

    def __init__(
        self, evidence: Evidence, review: Review, answers: Answers | None, terms: list[np.ndarray], apart: np.ndarray
    ) -> None:
        known, (n_rows, n_classes), (recorded, prior, *others) = review.known, evidence.prior.shape, terms
        # E starts the flatter, the more of these labels are wrong beyond what the recorded ones led one to expect.
        joint = evidence.prior[known] * evidence.likelihood[known]
        surprise = review.is_wrong[known] - 1 + np.sum(joint * recorded[known], axis=1) / (joint.sum(axis=1) + 1e-300)
        surprise = surprise[~apart & (review.recorded[known] >= 0)]
        distrust = np.clip(2 * surprise.sum() / (len(surprise) + 10), _LEAST_CHANCE, 0.5)
        labels = np.log((1 - distrust) * evidence.likelihood + distrust / n_classes)
        self._start, self._terms = prior + labels, [recorded, prior, labels, *others]
        self._context = np.column_stack([recorded, evidence.prior, np.full(n_rows, 2.0)])
        self._known, self._true = known, review.true[known, None] == np.arange(n_classes)
        own_terms = [each[known] for each in self._terms] + [recorded[known] * apart[:, None]]
        self._own_terms, self._own_context = np.stack(own_terms, axis=-1), self._context[known]
        self._votes = sparse.csr_array((n_rows * n_classes, 0)) if answers is None else answers.votes_of(known)
        self._own_votes = self._votes[(known[:, None] * n_classes + np.arange(n_classes)).ravel()]
        self._operator = evidence.features and evidence.features.operator(known)
        self._w_spreads = _W_SPREAD * np.sqrt(evidence.features.shares) if evidence.features else np.zeros((0, 1))

    def fit(self, freedom: float, is_used: np.ndarray, team: Team) -> _Fit:
        """The mode of the posterior, given some of the verified rows."""
        terms, context, operator, true = self._own_terms, self._own_context, self._operator, self._true
        start, (n_rows, n_classes, n_terms) = self._start[self._known], terms.shape
        of_a = np.array([_Y_SPREAD, _L_SPREAD, *[freedom * _TERM_SPREAD] * (n_terms - 3), 4 * _Y_SPREAD])
        votes, by_voter, n_voters = self._own_votes, self._own_votes.T, self._own_votes.shape[1]
        of_a = np.append(of_a, np.full(n_voters, freedom * _VOTE_SPREAD))
        spreads = np.append(of_a, freedom * np.append(np.ones(context.shape[1]), self._w_spreads).repeat(n_classes))

        def evaluated(point: np.ndarray) -> _Fit:
            a, c, rest = np.split(spreads * point, [n_terms, n_terms + n_voters])
            B, W = np.split(rest.reshape(-1, n_classes), [context.shape[1]])
            logits = start + terms @ a + context @ B + (operator.scores(W) if operator else 0.0)
            logits = special.log_softmax(logits + (votes @ c).reshape(start.shape), axis=1)
            return _Fit(a, B, W, c, logits, point @ point / 2 - logits[true] @ is_used)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            fit = evaluated(point)
            residuals = (np.exp(fit.log_chances) - true) * is_used[:, None]
            slopes: Any = (
                np.tensordot(residuals, terms),
                by_voter @ residuals.ravel(),
                context.T @ residuals,
                operator.gradient(residuals) if operator else [],
            )
            return fit.loss, point + spreads * np.concatenate(slopes, axis=None)

        squares = np.append(np.sum(context**2, axis=0), np.full(len(self._w_spreads), n_rows)) / n_classes
        sizes = [terms.var(axis=1).sum(axis=0), votes.sum(axis=0) / n_classes, squares.repeat(n_classes)]
        curvature = 1 + spreads**2 * np.concatenate(sizes) / 2
        return evaluated(minimise(objective, Workspace.of(0 * spreads, 1 / curvature, 0.003, max_steps=200), team))

    def held_out_loss(self, freedom: float, team: Team) -> float:
        """Minus the log likelihood of the true labels, each from a fit that did not see it."""
        held = np.arange(len(self._true)) % _N_FOLDS == np.arange(_N_FOLDS)[:, None]
        return -sum(self.fit(freedom, ~rows, team).log_chances[self._true] @ rows for rows in held)

    def logits(self, fit: _Fit) -> np.ndarray:
        """Of every row, without z W."""
        voted = (self._votes @ fit.c).reshape(self._start.shape)
        return self._start + voted + self._context @ fit.B + sum(map(np.multiply, fit.a, self._terms))
