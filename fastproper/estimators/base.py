"""What the classifiers share: two labels in, a decision function out."""

import os
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from ..runtime.team import Team
from ..stages.errors import margins
from ..stages.rows import Rows
from .inputs import (
    attach_checkpoint,
    class_weighted,
    draw_seed,
    prediction_matrix,
    target_column,
    training_matrix,
    two_classes,
)


class BinaryClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A subclass checks its own parameters, learns from `Rows`, and scores rows."""

    class_weight: Any
    random_state: Any
    n_jobs: int | None
    verbose: Any

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        comm: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Fit to X of shape (n, d) and any two labels. X may be memory-mapped, and is never modified.

        With an mpi4py communicator as `comm`, each rank passes its own rows and all get the same model.
        With `checkpoint`, a long search is saved to that file as it runs and on SIGTERM, and resumes from it.
        """
        with Team(self.n_jobs, comm, self.verbose) as team:
            with team.stage("input"):
                self._check_parameters()
                matrix = training_matrix(self, X, team)
                classes, signs = two_classes(target_column(self, y, len(matrix)), team)
                weight = class_weighted(sample_weight, self.class_weight, classes, signs, team)
                rows = Rows.of(matrix, signs, weight, draw_seed(self.random_state, team), team)
                attach_checkpoint(self, checkpoint, rows)
            self._learn(rows)
        self.classes_, self.timings_ = classes, team.timings
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """A score for each row; zero and above means `classes_[1]`."""
        matrix = prediction_matrix(self, X)
        with Team(self.n_jobs) as team:
            return self._scores(matrix, team)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row."""
        positive = self.decision_function(X) >= 0
        return self.classes_.take(positive.view(np.uint8))

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _learn(self, rows: Rows) -> None: ...

    @abstractmethod
    def _scores(self, X: np.ndarray, team: Team) -> np.ndarray: ...

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class LinearClassifier(BinaryClassifier):
    """sign(coef_ . x + intercept_), with scikit-learn's shapes (1, d) and (1,)."""

    def _set_halfspace(self, coef: np.ndarray, intercept: ArrayLike, team: Team) -> None:
        self.coef_, self.intercept_ = team.share((coef.reshape(1, -1), np.reshape(intercept, 1)))

    def _scores(self, X: np.ndarray, team: Team) -> np.ndarray:
        return margins(X, self.coef_[0], self.intercept_[0], team)
