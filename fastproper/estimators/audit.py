"""Finding, counting and undoing the labels that are wrong."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.preprocessing import normalize

from ..audit.annotators import Annotators
from ..audit.correction import corrected_chances
from ..audit.posterior import Models, by_chances, weigh_annotators, weigh_labels
from ..audit.review import UNCHECKED, Interval, Review
from ..checks import check_choice, check_integer
from ..data.rows import Rows
from ..runtime.team import Team
from .answers import read_audit
from .halfspace import HalfspaceClassifier
from .labels import encode_groups


@dataclasses.dataclass(frozen=True)
class LabelAudit:
    """What `audit_labels` found. Its arrays are read-only.

    Attributes
    ----------
    chances : array of shape (n, K)
        The chance of each true class.
    suspicion : array of shape (n,)
        The chance that each row's label is wrong. Without verified rows it heeds only errors that the labels show.
    suggested, recorded : arrays of shape (n,)
        Each row's likeliest true label; and its own, which for several annotators is their vote, or None without one.
    ranking, suspects : arrays of row numbers
        The unverified rows, worst first; and those of them whose label is probably wrong.
    wrong_share, wrong_left : Interval or None
        `estimate`, and `low` and `high` at 95%: for the share of all recorded labels that are wrong, and for the number
        of wrong ones that are not yet known. None until 20 of the random rows from `to_check` are answered.
    flip_rates : array of shape (K, K)
        P(recorded = classes[j] | true = classes[i]) at [i, j].
    classes : array of shape (K,)
    accuracy, commonest_share : float
        How often the recorded label is the held-out prediction (None without a model), and the commonest label.
    opinions : tuple of str
        The models behind the held-out predictions: "linear", "forest" or "probabilities".
    annotators : Annotators or None
        Arrays of each annotator's `names`, `count`, `accuracy` and `confusions`.
    tasks : array of shape (n,)
        Each row's position, or its name where y is a list of answers that names the rows.
    """

    chances: np.ndarray
    suspicion: np.ndarray
    suggested: np.ndarray
    recorded: np.ndarray
    ranking: np.ndarray
    suspects: np.ndarray
    wrong_share: Interval | None
    wrong_left: Interval | None
    flip_rates: np.ndarray
    classes: np.ndarray
    accuracy: float | None
    commonest_share: float
    opinions: tuple[str, ...]
    annotators: Annotators | None
    tasks: np.ndarray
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
        """A `HalfspaceClassifier` for the true labels, inside a `TableModel` if X was a raw table.

        It is fitted now, so X must not have changed since the audit.
        It has no `error_estimate_`, as the true labels of held-out rows are not known.
        """
        return self._fit(self.chances)


def audit_labels(
    X: ArrayLike | None,
    y: ArrayLike | dict[str, Any],
    sample_weight: ArrayLike | None = None,
    *,
    verified: Mapping[int, Any] | None = None,
    probabilities: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    second_opinion: bool = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: Any = 0,
) -> LabelAudit:
    """For each row, P(true class | features, recorded label), and from that the labels to check.

    `HalfspaceClassifier`'s learner is fitted on five folds, and each row is scored by the fold that held it out.
    Then P(recorded | scores s) = softmax(a s + b) T is fitted by likelihood, with T the flip rates. X is dense,
    sparse, or a frame of a raw table, which is read as `TableModel` reads it.
    The label of a row of zero weight is audited, but teaches nothing. Memory is that of a fit, and about ten
    (n, K) arrays.

    y may hold several answers for each row: a column for each annotator, with None or NaN for no answer; or a frame
    with a line for each answer, in the columns `task`, `worker` and `label`. `probabilities` are another model's, out
    of fold, with a column for each sorted label. With either, X may be None. Without `probabilities`, a forest gives a
    `second_opinion` where classes are clearly not linear. Rows with the same entry in `groups` share a fold.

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
    check_choice(second_opinion, "second_opinion", (True, False))
    model = HalfspaceClassifier(random_state=random_state, n_jobs=n_jobs, verbose=verbose)
    with Team(n_jobs, verbose=verbose) as team:
        with team.stage("input"):
            rows, answers, tasks, true, P = read_audit(model, X, y, sample_weight, verified, probabilities, team)
            rows = rows.grouped(encode_groups(groups, len(true), team))
        is_verified = bool((true >= 0).any())
        if answers is not None and answers.are_rules:
            model.max_features = None  # or it would learn just the rules' own words, and nothing of the other rows
        models = Models(P, second_opinion, is_verified, model.max_features)
        if answers is None:
            evidence, codes = weigh_labels(rows, models), rows.codes
        else:
            evidence = weigh_annotators(rows, answers, models)
            codes = answers.majority(evidence.chances)
        review, chances, flip_rates = Review(codes, true, rows.seed), evidence.chances, evidence.flip_rates
        if is_verified:
            with team.stage("verified rows"):
                chances, flip_rates = corrected_chances(evidence, review, answers, team), None
    classes, likeliest, is_labelled = model.classes_, chances.argmax(axis=1), codes >= 0
    weight = rows.weights * is_labelled
    # Adding up the other classes keeps the order of suspicions that are too small to take from 1.
    suspicion = np.minimum(chances.sum(axis=1, where=codes[:, None] != np.arange(len(classes))), is_labelled)
    # Until verified rows have tested the chances, some other label must be the likelier one.
    is_suspect = (suspicion > 0.5) & ((likeliest != codes) | is_verified)
    ranking = np.lexsort((-suspicion, ~is_suspect))
    ranking = ranking[(true[ranking] == UNCHECKED) & is_labelled[ranking]]
    wrong = review.wrong_count(suspicion)
    return LabelAudit(
        chances=chances,
        suspicion=suspicion,
        suggested=classes[likeliest],
        recorded=classes[codes] if is_labelled.all() else np.where(is_labelled, classes[codes], np.array(None)),
        ranking=ranking,
        suspects=ranking[is_suspect[ranking]],
        wrong_share=wrong and wrong.mapped(lambda count: count / int(is_labelled.sum())),
        wrong_left=wrong and wrong.mapped(lambda count: round(count - review.is_wrong.sum())),
        flip_rates=_flip_rates(chances, codes, weight) if flip_rates is None else flip_rates,
        classes=classes,
        accuracy=None if evidence.predicted is None else float(weight @ (evidence.predicted == codes) / weight.sum()),
        commonest_share=float(np.bincount(codes.clip(0), weight).max() / weight.sum()),
        opinions=evidence.opinions,
        annotators=None if answers is None else Annotators.of(answers, chances),
        tasks=tasks,
        _review=review,
        _fit=functools.partial(
            _fit_to_chances, model, dataclasses.replace(rows, team=Team()), is_labelled | (true >= 0)
        ),
    )


def _flip_rates(chances: np.ndarray, codes: np.ndarray, weight: np.ndarray) -> np.ndarray:
    counts = np.array([np.bincount(codes.clip(0), each, len(chances.T)) for each in chances.T * weight])
    return normalize(counts + 1e-9 * np.eye(len(counts)), "l1")


def _fit_to_chances(model: HalfspaceClassifier, rows: Rows, is_used: np.ndarray, chances: np.ndarray) -> Any:
    """The likeliest classes are surer than the truth, so calibration uses labels that are drawn from the chances."""
    if not rows.X.shape[1]:
        raise ValueError("A classifier needs features, but this audit had none")
    draws = np.random.default_rng(rows.seed).random((len(chances), 1))
    model = copy.copy(model)
    with Team(model.n_jobs, verbose=model.verbose) as team:
        rows = dataclasses.replace(rows, team=team)
        if (likeliest := by_chances(rows, chances, is_used)).is_mixed:
            drawn = np.sum(draws > chances[:, :-1].cumsum(axis=1), axis=1)
            model._learn(likeliest, rows.relabelled(drawn, rows.given_weight))
        else:
            model._fit_rows(likeliest)
    model.timings_, model.error_estimate_ = team.timings, None
    return model
