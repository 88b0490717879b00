"""Finding, counting and undoing the labels that are wrong."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.preprocessing import normalize

from ..audit.correction import corrected_chances
from ..audit.posterior import weigh_labels
from ..audit.review import UNCHECKED, Interval, Review
from ..checks import check_integer
from ..data.rows import Rows
from ..data.storage import Matrix
from ..limits import check_memory
from ..runtime.team import Team
from .halfspace import HalfspaceClassifier
from .labels import encode_verified


@dataclasses.dataclass(frozen=True)
class LabelAudit:
    """What `audit_labels` found. Its arrays are read-only.

    Attributes
    ----------
    chances : array of shape (n, K)
        The chance of each true class.
    suspicion : array of shape (n,)
        The chance that each row's label is wrong. Without verified rows it heeds only errors that the labels show.
    suggested : array of shape (n,)
        Each row's likeliest true label.
    ranking, suspects : arrays of row numbers
        The unverified rows, worst first; and those of them whose label is probably wrong.
    wrong_share, wrong_left : Interval or None
        `estimate`, and `low` and `high` at 95%: for the share of all recorded labels that are wrong, and for the number
        of wrong ones that are not yet known. None until 20 of the random rows from `to_check` are answered.
    flip_rates : array of shape (K, K)
        P(recorded = classes[j] | true = classes[i]) at [i, j].
    classes : array of shape (K,)
    accuracy, commonest_share : float
        How often the recorded label is the held-out prediction, and how often it is the commonest one.
    """

    chances: np.ndarray
    suspicion: np.ndarray
    suggested: np.ndarray
    ranking: np.ndarray
    suspects: np.ndarray
    wrong_share: Interval | None
    wrong_left: Interval | None
    flip_rates: np.ndarray
    classes: np.ndarray
    accuracy: float
    commonest_share: float
    _review: Review = dataclasses.field(repr=False)
    _fit: Callable[[np.ndarray], Any] = dataclasses.field(repr=False)

    def __post_init__(self) -> None:
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    def to_check(self, n: int) -> np.ndarray:
        """The n unverified rows that are most worth checking next, or all that are left.

        The first are random, and measure the wrong share; one that is skipped is offered again. The rest are in doubt.
        """
        check_integer(n, "n", 0)
        return self._review.to_check(n, 1 - self.chances.max(axis=1))

    def classifier(self) -> Any:
        """A `HalfspaceClassifier` for the true labels. It is fitted now, so X must not have changed since the audit.

        It has no `error_estimate_`, as the true labels of held-out rows are not known.
        """
        return self._fit(self.chances)


def audit_labels(
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    verified: Mapping[int, Any] | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: Any = 0,
) -> LabelAudit:
    """For each row, P(true class | features, recorded label), and from that the labels to check.

    `HalfspaceClassifier`'s learner is fitted on five folds, and each row is scored by the fold that held it out.
    Then P(recorded | scores s) = softmax(a s + b) T is fitted by likelihood, with T the flip rates. X is dense or
    sparse. The label of a row of zero weight is audited, but teaches nothing. Memory is that of a fit, and about ten
    (n, K) arrays.

    Errors that follow the features do not show in the recorded labels, but a few true labels reveal them. `verified`
    maps a row's position to its true label, or to None if that cannot be told. Leave y as it was recorded, and keep
    `random_state` the same in every round.

    >>> from fastproper.datasets import make_multiclass
    >>> problem = make_multiclass("far", 5000, 5, 3)
    >>> audit = audit_labels(problem.X, problem.y)
    >>> bool((problem.y != problem.y_planted)[audit.suspects[:400]].all())
    True
    >>> verified = {row: problem.y_planted[row] for row in audit.to_check(100)}
    >>> share = audit_labels(problem.X, problem.y, verified=verified).wrong_share
    >>> bool(share.low < np.mean(problem.y != problem.y_planted) < share.high)
    True
    """
    model = HalfspaceClassifier(random_state=random_state, n_jobs=n_jobs, verbose=verbose)
    with Team(n_jobs, verbose=verbose) as team:
        with team.stage("input"):
            rows = model._read(X, y, sample_weight, team)
            model.classes_, codes, true = encode_verified(verified, model.classes_, rows.codes)
            if len(model.classes_) > rows.n_classes:
                rows = Rows.of(rows.X, codes, rows.given_weight, rows.seed, team, len(model.classes_))
            check_memory("The audit", 96 * len(codes) * rows.n_classes, "Audit fewer rows at a time.")
        if not rows.is_mixed:
            raise ValueError("Only one class has any weight; an audit needs two classes")
        review = Review(codes, true, rows.seed)
        evidence = weigh_labels(rows, len(review.known) > 0)
        chances, flip_rates = evidence.chances, evidence.flip_rates
        if len(review.known):
            with team.stage("verified rows"):
                chances = corrected_chances(evidence, review, team)
                flip_rates = _flip_rates(chances, rows)
    # Adding up the other classes keeps the order of suspicions that are too small to take from 1.
    suspicion = np.minimum(chances.sum(axis=1, where=codes[:, None] != np.arange(rows.n_classes)), 1.0)
    likeliest = chances.argmax(axis=1)
    # Until verified rows have tested the chances, some other label must be the likelier one.
    is_suspect = (suspicion > 0.5) & ((likeliest != codes) | (len(review.known) > 0))
    ranking = np.lexsort((-suspicion, ~is_suspect))
    ranking = ranking[true[ranking] == UNCHECKED]
    wrong = review.wrong_count(suspicion)
    return LabelAudit(
        chances,
        suspicion,
        model.classes_[likeliest],
        ranking,
        ranking[is_suspect[ranking]],
        wrong and wrong.mapped(lambda count: count / len(codes)),
        wrong and wrong.mapped(lambda count: round(count - review.is_wrong.sum())),
        flip_rates,
        model.classes_,
        float(evidence.accuracy),
        float(rows.class_weights.max() / rows.total_weight),
        review,
        functools.partial(_fit_to_chances, model, rows.X, rows.given_weight, rows.seed),
    )


def _flip_rates(chances: np.ndarray, rows: Rows) -> np.ndarray:
    counts = np.array([np.bincount(rows.codes, each, rows.n_classes) for each in chances.T * rows.weights])
    return normalize(counts + 1e-9 * np.eye(rows.n_classes), "l1")


def _fit_to_chances(
    model: HalfspaceClassifier, X: Matrix, weight: np.ndarray | None, seed: int, chances: np.ndarray
) -> HalfspaceClassifier:
    """Each row gets its likeliest class, weighted by its lead over the next: what a mistake there is expected to cost.

    Those labels are surer than the truth, so probabilities are calibrated on labels that are drawn from the chances.
    """
    lead, n_classes = np.diff(np.partition(chances, -2, axis=1)[:, -2:]).ravel() + 1e-9, chances.shape[1]
    drawn = np.sum(np.random.default_rng(seed).random((len(lead), 1)) > chances[:, :-1].cumsum(axis=1), axis=1)
    model = copy.copy(model)
    with Team(model.n_jobs, verbose=model.verbose) as team:
        rows = Rows.of(X, chances.argmax(axis=1), lead if weight is None else lead * weight, seed, team, n_classes)
        if rows.is_mixed:
            model._learn(rows, Rows.of(X, drawn, weight, seed, team, n_classes))
        else:
            model._fit_rows(rows)
    model.timings_, model.error_estimate_ = team.timings, None
    return model
