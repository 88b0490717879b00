"""A fitted estimator behind the encoding of its table."""

import contextlib
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d

from ..data.storage import Matrix
from ..estimators.labels import check_labels
from .layout import Dialect
from .matching import match_columns, read_features
from .spellings import UnknownLabelError, as_model_classes
from .tables import frame_table


class TableModel:
    """What `load` gives for a table that was more than numbers. It takes a pandas frame of the raw table.

    Columns are matched by name, and others are passed over. Every row gets a result: a missing value is filled, and
    an unseen category counts as a rare one. Whatever the command would note is a `UserWarning`.
    `estimator` is the model of the encoded columns, and its fitted attributes, such as `classes_` and `coef_`, can be
    read here too.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __repr__(self) -> str:
        return f"TableModel({self.estimator!r})"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not name.endswith("_"):
            raise AttributeError(f"'TableModel' object has no attribute {name!r}")
        return getattr(self.estimator, name)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The table's columns that the model uses."""
        return np.array(self.schema_.names, object)

    @property
    def n_features_in_(self) -> int:
        """How many of the table's columns the model uses."""
        return len(self.schema_.names)

    def get_feature_names_out(self) -> np.ndarray:
        """The name of each column of `transform` and of `coef_`, such as `age` or `colour=red`."""
        return np.array(self.schema_.outputs, object)

    def transform(self, frame: Any) -> Matrix:
        """The matrix that `estimator` takes, which is sparse if there are many categories."""
        table = frame_table(frame, Dialect(decimal=self.schema_.decimal))
        names, _ = match_columns(table, self.schema_)
        values, store = read_features(table, self.schema_, names)
        X = self.schema_.encode(values, table.notes, store)
        for note in table.notes:
            warnings.warn(note, stacklevel=3)
        return X

    def predict(self, frame: Any) -> np.ndarray:
        """The label or value of each row."""
        return self.estimator.predict(self.transform(frame))

    def decision_function(self, frame: Any) -> np.ndarray:
        """A classifier's scores."""
        return self.estimator.decision_function(self.transform(frame))

    def predict_proba(self, frame: Any) -> np.ndarray:
        """A `HalfspaceClassifier`'s chance of each label."""
        return self.estimator.predict_proba(self.transform(frame))

    def predict_log_proba(self, frame: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return self.estimator.predict_log_proba(self.transform(frame))

    def score(self, frame: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """A classifier's accuracy, or a regression's R^2.

        Labels are matched to classes as the command matches them: pandas reads a file's text True as a boolean.
        """
        if is_classifier(self.estimator):
            labels, notes = column_or_1d(y), list[str]()
            check_labels(labels)
            with contextlib.suppress(UnknownLabelError):  # the estimator counts it as a mistake
                y = as_model_classes(self.estimator, labels, notes)
            for note in notes:
                warnings.warn(note, stacklevel=2)
        return self.estimator.score(self.transform(frame), y, sample_weight)
