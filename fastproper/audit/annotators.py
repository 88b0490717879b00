"""Several answers for each row: how far to trust each annotator, by Dawid and Skene's EM.

An annotator's confusions are stored only for the labels that they gave. Each such pair of an annotator and a label is
a *reply*, so no array is larger than the answers times the classes.
"""

import functools
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse, special

from ..limits import check_memory

# An annotator's confusions are shrunk by this many rows of each class, and their liking and accuracy by this many.
_CONFUSION_ROWS, _TRAIT_ROWS = 15.0, 5.0
# This much of the plain vote stays in the chances that EM learns from, or it drifts where rows have few answers.
_ANCHOR = 0.04
# EM ends when the chances move less than this on average.
_MAX_STEPS, _TOLERANCE = 50, 1e-4
# What one rule's vote adds to its class, in nats.
_VOTE = 3.0
# With this many answers, always giving one label is no accident. Rules prevail once they give this share of answers.
_RULE_ROWS, _RULE_SHARE = 10, 1 / 3


@dataclass(frozen=True)
class Answers:
    """`given[row, reply]` is 1 where the reply's `annotator` gave the row its `code`. Repeats share that 1."""

    given: sparse.csr_array
    annotator: np.ndarray
    code: np.ndarray
    names: np.ndarray
    n_classes: int

    @classmethod
    def of(cls, row: np.ndarray, annotator: np.ndarray, code: np.ndarray, names: np.ndarray, shape: tuple) -> Answers:
        """From one entry for each answer. `shape` is that of the chances."""
        _, pair, repeats = np.unique(row * len(names) + annotator, return_inverse=True, return_counts=True)
        replies, reply = np.unique(annotator * shape[1] + code, return_inverse=True)
        given = sparse.csr_array((1 / repeats[pair], (row, reply)), (shape[0], len(replies)))
        return cls(given, *np.divmod(replies, shape[1]), names, shape[1])

    @functools.cached_property
    def by_annotator(self) -> sparse.csr_array:
        """Adds up the replies of each annotator."""
        return _indicator(self.annotator, len(self.names))

    @functools.cached_property
    def by_label(self) -> sparse.csr_array:
        """Adds up the replies of each label."""
        return _indicator(self.code, self.n_classes)

    @functools.cached_property
    def votes(self) -> np.ndarray:
        """How many annotators gave each row each label."""
        return (self.given @ self.by_label.T).toarray().round(9)

    def majority(self, chances: np.ndarray) -> np.ndarray:
        """Each row's label with the most votes, or -1 if it has none. These chances break ties."""
        most = self.votes.max(axis=1, keepdims=True)
        return np.where(most[:, 0] > 0, np.where(self.votes == most, chances, -1).argmax(axis=1), -1)

    def votes_of(self, rows: np.ndarray) -> sparse.csr_array:
        """A column for each annotator who answered any of these rows: their vote for every row and class, flattened."""
        given, shape = self.given.tocoo(), (self.given.shape[0] * self.n_classes, len(self.names))
        places = given.row.astype(np.int64) * self.n_classes + self.code[given.col], self.annotator[given.col]
        return sparse.csr_array((given.data, places), shape)[:, np.unique(self.annotator[self.given[rows].indices])]

    @functools.cached_property
    def overlaps(self) -> tuple[np.ndarray, np.ndarray]:
        """For each reply, how many other answers to the same rows agree with it, and how many there are."""
        beside, counts = self.given.T @ self.votes, self.given.sum(axis=0)
        return beside[np.arange(len(counts)), self.code] - counts, beside.sum(axis=1) - counts

    @functools.cached_property
    def are_rules(self) -> bool:
        """Whether many answers come from rules, which each name one class or abstain.

        A careless annotator may also give one label throughout, but agrees with the others only by chance.
        """
        counts, (agreeing, others) = self.given.sum(axis=0), self.overlaps
        by_chance = (0.1 + 0.9 * self.by_label @ counts / counts.sum())[self.code] * others
        is_rule = (np.bincount(self.annotator)[self.annotator] == 1) & (counts >= _RULE_ROWS) & (agreeing >= by_chance)
        return bool(counts @ is_rule > _RULE_SHARE * counts.sum())


def _indicator(codes: np.ndarray, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))), (size, len(codes)))


def weigh_answers(answers: Answers, weight: np.ndarray, prior: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The prior, which is the classes' shares if there is none; and the likelihood of each row's answers."""
    votes = answers.votes
    chances = voted = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-300)
    if answers.are_rules:
        return _weigh_rules(answers, _shares(voted, weight), prior)
    if prior is None:  # a lone answer then has nothing to be checked against
        weight = weight * (votes.sum(axis=1) > 1)
    for _ in range(_MAX_STEPS):
        taught = (1 - _ANCHOR) * chances + _ANCHOR * voted
        first = _shares(taught, weight) if prior is None else prior
        logits = answers.given @ np.log(_confusions(answers, taught * weight[:, None]))
        likelihood = special.softmax(logits, axis=1)
        last, chances = chances, (first + 1e-300) * likelihood
        chances /= chances.sum(axis=1, keepdims=True)
        if np.abs(chances - last).sum() < _TOLERANCE * len(chances):
            break
    return np.broadcast_to(first, votes.shape), likelihood


def _weigh_rules(answers: Answers, shares: np.ndarray, prior: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Rules cannot be judged against each other, as those that overlap share their mistakes. So their vote stands.

    The prior is flattened until it only breaks ties. Without one, the rules that agree more with others break them.
    """
    is_answered, (agreeing, others) = answers.votes.any(axis=1, keepdims=True), answers.overlaps
    nudges = (answers.given * ((agreeing + 1) / (others + 2))) @ answers.by_label.T
    prior = np.where(is_answered, 1.0, shares) if prior is None else prior
    prior = prior + is_answered * prior.max(axis=1, keepdims=True) * 1.1 / np.expm1(_VOTE)
    return prior / prior.sum(axis=1, keepdims=True), special.softmax(_VOTE * answers.votes + 1e-3 * nudges, axis=1)


def _shares(chances: np.ndarray, weight: np.ndarray) -> np.ndarray:
    totals = weight @ chances + 1
    return totals / totals.sum()


def _confusions(answers: Answers, chances: np.ndarray) -> np.ndarray:
    """P(reply | true class). It is shrunk towards the confusions of all annotators, once those are adjusted to this
    one's liking for each label, and then to their accuracy."""
    annotator, code, n_classes = answers.annotator, answers.code, answers.n_classes
    counts, own = answers.given.T @ chances, (np.arange(len(code)), code)
    totals = answers.by_annotator @ counts
    pooled = answers.by_label @ counts + _TRAIT_ROWS * np.eye(n_classes) + 1 / n_classes
    pooled /= pooled.sum(axis=0)

    liking = np.full(totals.shape, _TRAIT_ROWS)
    liking[annotator, code] += counts.sum(axis=1)
    liking /= totals @ pooled.T + _TRAIT_ROWS
    scale = liking @ pooled
    hits = liking * pooled.diagonal() / scale
    n_answers = totals.sum(axis=1)
    expected = np.sum((totals + 1e-9) * hits, axis=1) / (n_answers + 1e-9 * n_classes)
    accuracy = (answers.by_annotator @ counts[own] + _TRAIT_ROWS * expected) / (n_answers + _TRAIT_ROWS)
    odds = np.exp(special.logit(accuracy) - special.logit(expected))
    scale *= 1 + (odds[:, None] - 1) * hits

    target = pooled[code] * liking[annotator, code, None] / scale[annotator]
    target[own] *= odds[annotator]
    return (counts + _CONFUSION_ROWS * target) / (totals[annotator] + _CONFUSION_ROWS)


@dataclass(frozen=True)
class Annotators:
    """Each annotator's name, `count` of rows answered, and expected `accuracy` on those rows, if there are any."""

    names: np.ndarray
    count: np.ndarray
    accuracy: np.ndarray
    _answers: Answers = field(repr=False)
    _counts: np.ndarray = field(repr=False)

    @classmethod
    def of(cls, answers: Answers, chances: np.ndarray) -> Annotators:
        """Judged by these chances of the true classes."""
        counts = answers.given.T @ chances
        count = (answers.by_annotator @ counts.sum(axis=1)).round().astype(int)
        right = answers.by_annotator @ counts[np.arange(len(counts)), answers.code]
        return cls(answers.names, count, right / np.where(count, count, np.nan), answers, counts)

    @property
    def n_classes(self) -> int:
        """The side of each one's confusions."""
        return self._answers.n_classes

    @functools.cached_property
    def confusions(self) -> np.ndarray:
        """At [a, i, j], the chance that annotator a, if they answer, says classes[j] of a row of classes[i]."""
        answers, n_classes = self._answers, self.n_classes
        check_memory("The confusions", 8 * len(self.names) * n_classes**2, "Read `accuracy` instead.")
        counts = np.full((len(self.names), n_classes, n_classes), 1e-12)
        counts[answers.annotator, :, answers.code] += self._counts
        return np.divide(counts, counts.sum(axis=2, keepdims=True), out=counts)
