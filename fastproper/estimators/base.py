"""What the learners share: one `fit`, and for classifiers labels in and a decision function out."""

import contextlib
import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from ..data.coordinates import Projection
from ..data.margins import each_scored_block, margins, predicted_codes
from ..data.rows import Rows
from ..data.storage import Matrix
from ..paper.polynomial import HermitePolynomial
from ..runtime.team import Team
from .inputs import attach_checkpoint, draw_seed, prediction_matrix, target_column, training_matrix
from .labels import class_weighted, encode_groups, encode_labels


@contextlib.contextmanager
def drafting(estimator: BaseEstimator) -> Iterator[Any]:
    """A copy to fit. The estimator takes its attributes only if the block ends without error."""
    draft = copy.copy(estimator)
    yield draft
    estimator.__dict__ = dict(vars(draft))


class Estimator(BaseEstimator):
    """A model file holds those attributes in `_saved` that the estimator has."""

    _saved: tuple[str, ...] = (
        "n_features_in_",
        "feature_names_in_",
        "target_name_",
        "index_base_",
        "hashed_indices_",
        "spellings_",
    )


@dataclass(eq=False, repr=False, kw_only=True)
class Learner(Estimator, ABC):
    """A subclass checks its own parameters, turns the user's arrays into `Rows`, and learns from them.

    Parameters are dataclass fields, which gives the constructor that scikit-learn asks for: it only stores them.
    """

    _saved = (*Estimator._saved, "timings_")
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: Any = 0

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        comm: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Fit to X of shape (n, d), which may be memory-mapped and is never modified.

        Rows with the same entry in `groups` are held out together, so that validation speaks for new groups.
        With an mpi4py communicator as `comm`, each rank passes its own rows and all get the same model.
        With `checkpoint`, a long search is saved to that file as it runs and on SIGTERM, and resumes from it.
        A fit that fails or is interrupted leaves the estimator as it was.
        """
        with drafting(self) as draft, Team(self.n_jobs, comm, self.verbose) as team:
            with team.stage("input"):
                draft._check_parameters()
                rows = draft._read(X, y, sample_weight, team)
                rows = rows.grouped(encode_groups(groups, len(rows.codes), team))
                attach_checkpoint(draft, checkpoint, rows)
            draft._fit_rows(rows)
            draft.timings_ = team.timings
        return self

    @abstractmethod
    def _check_parameters(self) -> None: ...

    def _read(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, team: Team) -> Rows:
        matrix = self._matrix(X, team)
        return self._rows(matrix, target_column(self, y, matrix.shape[0]), sample_weight, team)

    def _matrix(self, X: ArrayLike, team: Team) -> Matrix:
        return training_matrix(self, X, team)

    @abstractmethod
    def _rows(self, X: Matrix, y: np.ndarray, sample_weight: ArrayLike | None, team: Team) -> Rows: ...

    @abstractmethod
    def _learn(self, rows: Rows) -> None: ...

    def _fit_rows(self, rows: Rows) -> None:
        self._learn(rows)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "timings_")


def constant_polynomial(value: float, n_features: int) -> HermitePolynomial:
    """The polynomial that is `value` at every row."""
    return HermitePolynomial(np.array([value]), 1, 0, Projection(np.zeros(n_features), np.zeros((n_features, 1))))


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Learner):
    """Takes any two labels, or more if its tags say so. A subclass also scores rows."""

    _saved = (*Learner._saved, "classes_")
    class_weight: Any = None

    def _rows(self, X: Matrix, y: np.ndarray, sample_weight: ArrayLike | None, team: Team) -> Rows:
        self.classes_, codes = encode_labels(y, team, self.__sklearn_tags__().classifier_tags.multi_class)
        weight = class_weighted(sample_weight, self.class_weight, self.classes_, codes, team)
        return Rows.of(X, codes, weight, draw_seed(self.random_state, team), team, len(self.classes_))

    def _fit_rows(self, rows: Rows) -> None:
        """If only one class has weight, as in a resample, predicting it everywhere makes no mistake."""
        if rows.is_mixed:
            self._learn(rows)
        else:
            signs = np.where(rows.class_counts > 0, 1.0, -1.0)
            self._set_constant(signs[1:] if len(signs) == 2 else signs, rows.X.shape[1])

    @abstractmethod
    def _set_constant(self, scores: np.ndarray, n_features: int) -> None:
        """Set every fitted attribute so that each row has these scores, with nothing searched."""

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """For two classes, one score a row: zero and above means `classes_[1]`. For more, one for each class."""
        matrix = prediction_matrix(self, X)
        with Team(self.n_jobs) as team:
            return self._scores(matrix, team)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row."""
        matrix = prediction_matrix(self, X)
        with Team(self.n_jobs) as team:
            codes = self._codes(matrix, team)
        return self.classes_.take(codes)

    def _codes(self, X: Matrix, team: Team) -> np.ndarray:
        return predicted_codes(self._scores(X, team))

    @abstractmethod
    def _scores(self, X: Matrix, team: Team) -> np.ndarray: ...

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class LinearClassifier(Classifier):
    """Scores X @ coef_.T + intercept_, with scikit-learn's shapes: one row of `coef_` for two classes, K for more."""

    _saved = (*Classifier._saved, "coef_", "intercept_")

    def _set_constant(self, scores: np.ndarray, n_features: int) -> None:
        self.coef_, self.intercept_ = np.zeros((len(scores), n_features)), scores

    def _set_weights(self, coef: np.ndarray, intercept: ArrayLike, team: Team) -> None:
        self.coef_, self.intercept_ = team.share((np.atleast_2d(coef.T), np.atleast_1d(intercept)))

    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        return self.coef_[0] if len(self.coef_) == 1 else self.coef_.T, self.intercept_

    def _scores(self, X: Matrix, team: Team) -> np.ndarray:
        return margins(X, *self._weights(), team)

    def _codes(self, X: Matrix, team: Team) -> np.ndarray:
        return np.concatenate(each_scored_block(X, *self._weights(), team, lambda _, scores: predicted_codes(scores)))
