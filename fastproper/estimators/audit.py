"""Finding the labels that are wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..audit.posterior import learn_true_classes
from ..limits import check_memory
from ..runtime.team import Team
from .halfspace import HalfspaceClassifier


@dataclass(frozen=True)
class LabelAudit:
    """What `audit_labels` found. Its arrays are read-only.

    Attributes
    ----------
    suspicion : array of shape (n,)
        The chance that each row's label is wrong. Its mean estimates the share of wrong labels.
    suggested : array of shape (n,)
        Each row's likeliest true label.
    suspects : array of row numbers
        The rows whose suspicion is over one half, worst first.
    flip_rates : array of shape (K, K)
        P(recorded = classes[j] | true = classes[i]) at [i, j].
    classes : array of shape (K,)
    """

    suspicion: np.ndarray
    suggested: np.ndarray
    suspects: np.ndarray
    flip_rates: np.ndarray
    classes: np.ndarray

    def __post_init__(self) -> None:
        for array in vars(self).values():
            array.flags.writeable = False


def audit_labels(
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: Any = 0,
) -> LabelAudit:
    """For each row, 1 - P(true class = recorded label | scores, recorded label).

    `HalfspaceClassifier`'s learner is fitted on five folds, and each row is scored by the fold that held it out.
    Then P(recorded | scores s) = softmax(a s + b) T is fitted by likelihood, with T the flip rates. X is dense or
    sparse. A row of zero weight is audited, but teaches nothing. Memory is that of a fit, and a few (n, K) arrays.

    A suspect may be a hard row rather than a wrong one, and errors that a linear model can itself explain are not
    found. The order of the suspects is more reliable than their number.

    >>> from fastproper.datasets import make_multiclass
    >>> problem = make_multiclass("far", 5000, 5, 3)
    >>> audit = audit_labels(problem.X, problem.y)
    >>> bool((problem.y != problem.y_planted)[audit.suspects[:400]].all())
    True
    """
    reader = HalfspaceClassifier(random_state=random_state)
    with Team(n_jobs, verbose=verbose) as team:
        with team.stage("input"):
            rows = reader._read(X, y, sample_weight, team)
            check_memory("The audit", 48 * len(rows.codes) * rows.n_classes, "Audit fewer rows at a time.")
        if not rows.is_mixed:
            raise ValueError("Only one class has any weight; an audit needs two classes")
        chances, flip_rates, _ = learn_true_classes(rows)
    suggested = reader.classes_[chances.argmax(axis=1)]
    # Adding up the other classes keeps the order of suspicions that are too small to take from 1.
    chances[np.arange(len(chances)), rows.codes] = 0.0
    suspicion = np.minimum(chances.sum(axis=1), 1.0)
    suspects = np.argsort(-suspicion, kind="stable")[: np.count_nonzero(suspicion > 0.5)]
    return LabelAudit(suspicion, suggested, suspects, flip_rates, reader.classes_)
