"""An estimator behind the encoding of a raw table, and an audit of such a table."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import Tags, column_or_1d, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..data.storage import Matrix
from ..estimators import audit as matrices
from ..estimators.answers import list_answers
from ..estimators.halfspace import HalfspaceClassifier
from ..estimators.labels import check_labels
from ..runtime.cores import thread_count
from .frames import errors_in_python, frame_table, in_python, is_raw
from .layout import Dialect
from .matching import match_columns, read_features
from .schema import Schema
from .spellings import UnknownLabelError, as_model_classes
from .training import Roles, read_training_table


def _has(method: str) -> Callable[[TableModel], bool]:
    return lambda model: hasattr(model._inner, method)


@dataclasses.dataclass(eq=False, repr=False)
class TableModel(MetaEstimatorMixin, BaseEstimator):
    """Takes a pandas or polars frame as the command takes a file: text, categories, dates, lists and gaps included.

    Columns are matched by name, and others are passed over. Every row gets a result: a missing value is filled, and
    an unseen category counts as a rare one. What the command would note of a new frame is a `UserWarning`.

    Parameters
    ----------
    estimator : estimator or None
        The model of the encoded columns. None is `HalfspaceClassifier()`.
    ignore, keep, categorical, text : lists of column names
        Columns to leave out; to use, though they look like IDs; and to read as categories or as words.
    decimal, date_format : str or None
        "." or ",", and a format for `strptime`, where the cells leave them in doubt.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model. Its own attributes, such as `classes_` and `coef_`, can be read here too.
    notes_ : list of str
        What the fit decided about the columns. It warns of those that it left out.
    """

    estimator: Any = None
    _: dataclasses.KW_ONLY
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    decimal: str | None = None
    date_format: str | None = None

    @property
    def _inner(self) -> Any:
        return vars(self).get("estimator_", HalfspaceClassifier() if self.estimator is None else self.estimator)

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(self._inner)
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = False
        return tags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not name.endswith("_") or "estimator_" not in vars(self):
            raise AttributeError(f"'TableModel' object has no attribute {name!r}")
        return getattr(self.estimator_, name)

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Self:
        """Learn how to encode the frame X, and fit a clone of `estimator` to the result."""
        estimator = clone(HalfspaceClassifier() if self.estimator is None else self.estimator)
        matrix, schema, notes = self._encoded(X, estimator)
        given = {"sample_weight": sample_weight, "groups": groups}
        estimator.fit(matrix, y, **{name: each for name, each in given.items() if each is not None})
        return self._holding(estimator, schema, notes)

    def _holding(self, estimator: Any, schema: Schema, notes: list[str]) -> Self:
        estimator.schema_, self.estimator_, self.notes_ = schema, estimator, notes
        return self

    def _columns(self) -> dict[str, Any]:
        """Each parameter that names columns, as a list."""
        given = {name: getattr(self, name) for name in ("ignore", "keep", "categorical", "text")}
        return {
            name: [] if each is None else list(map(str, [each] if np.isscalar(each) else each))
            for name, each in given.items()
        }

    def _encoded(self, X: Any, estimator: Any) -> tuple[Matrix, Schema, list[str]]:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.', ',' or None, not {self.decimal!r}")
        with errors_in_python():
            threads = thread_count(getattr(estimator, "n_jobs", None))
            table = frame_table(X, Dialect(self.decimal, date_format=self.date_format), threads)
            may_be_sparse = get_tags(estimator).input_tags.sparse
            data = read_training_table(table, Roles(**self._columns()), may_be_sparse=may_be_sparse, drop_empty=False)
        notes = list(map(in_python, data.notes))
        for note in (note for note in notes if note.startswith("left out")):
            warnings.warn(note, stacklevel=3)
        assert data.schema is not None
        return data.X, data.schema, notes

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The table's columns that the model uses."""
        return np.array(self.schema_.names, object)

    @property
    def n_features_in_(self) -> int:
        """How many of the table's columns the model uses."""
        return len(self.schema_.names)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The name of each column of `transform` and of `coef_`, such as `age`, `colour=red` or `review: good`."""
        check_is_fitted(self)
        return np.array(self.schema_.outputs, object)

    def transform(self, X: Any) -> Matrix:
        """The matrix that `estimator_` takes, which is sparse if there are words or many categories."""
        check_is_fitted(self)
        with errors_in_python():
            table = frame_table(X, Dialect(self.schema_.decimal, date_format=self.date_format))
            names, _ = match_columns(table, self.schema_)
            values, store = read_features(table, self.schema_, names)
        matrix = self.schema_.encode(values, table.notes, store)
        for note in table.notes:
            warnings.warn(note, stacklevel=3)
        return matrix

    def predict(self, X: Any) -> np.ndarray:
        """The label or value of each row."""
        return self._inner.predict(self.transform(X))

    @available_if(_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """A classifier's scores."""
        return self._inner.decision_function(self.transform(X))

    @available_if(_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance of each label."""
        return self._inner.predict_proba(self.transform(X))

    @available_if(_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return self._inner.predict_log_proba(self.transform(X))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """A classifier's accuracy, or a regression's R^2.

        Labels are matched to classes as the command matches them: pandas reads a file's text True as a boolean.
        """
        matrix = self.transform(X)
        if is_classifier(self.estimator_):
            labels, notes = column_or_1d(y), list[str]()
            check_labels(labels)
            with contextlib.suppress(UnknownLabelError):  # the estimator counts it as a mistake
                y = as_model_classes(self.estimator_, labels, notes)
            for note in notes:
                warnings.warn(note, stacklevel=2)
        return self.estimator_.score(matrix, y, sample_weight)


def _fitted(schema: Schema, notes: list[str], fit: Callable[[np.ndarray], Any], chances: np.ndarray) -> TableModel:
    return TableModel()._holding(fit(chances), schema, notes)


def _taking_frames[**P](audit: Callable[P, matrices.LabelAudit]) -> Callable[P, matrices.LabelAudit]:
    @functools.wraps(audit, assigned=("__name__", "__qualname__", "__doc__"))
    def audit_labels(X: Any, y: Any, *arguments: Any, **options: Any) -> matrices.LabelAudit:
        if not is_raw(X):
            return audit(X, y, *arguments, **options)
        matrix, schema, notes = TableModel()._encoded(X, HalfspaceClassifier(n_jobs=options.get("n_jobs")))
        listing = list_answers(y, len(X), getattr(X, "index", None), "X")
        if listing.names is not None and not np.array_equal(listing.tasks, range(len(X))):
            y = {"task": listing.row, "worker": listing.names[listing.annotator], "label": listing.labels}
        found = audit(matrix, y, *arguments, **options)
        return dataclasses.replace(
            found, tasks=listing.tasks, _fit=functools.partial(_fitted, schema, notes, found._fit)
        )

    return audit_labels  # type: ignore[return-value]


audit_labels = _taking_frames(matrices.audit_labels)
