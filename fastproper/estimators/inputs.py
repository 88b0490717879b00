"""Users' arrays, labels and weights, checked once and turned into `Rows`."""

import dataclasses
import numbers
import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..checks import (
    as_numbers,
    as_vector,
    as_weights,
    check_columns,
    check_finite,
    is_frame,
    refuse_nonfinite,
    refuse_zero_weight,
)
from ..data.rows import Rows
from ..runtime.checkpoint import Checkpoint
from ..runtime.team import Team

_LABEL_BLOCK = 1 << 18
_RESUME_MAY_CHANGE = ("n_jobs", "verbose", "time_limit")


def training_matrix(estimator: BaseEstimator, X: ArrayLike, team: Team) -> np.ndarray:
    """This rank's finite X, not copied if it is numeric. A rank may have no rows."""
    least = 1 if team.comm is None else 0
    check_columns(X, "X")
    matrix = as_numbers(validate_data(estimator, X, ensure_all_finite=False, ensure_min_samples=least), "X")
    lengths, widths = zip(*team.gather(matrix.shape))
    if not any(lengths):
        raise ValueError("X has no rows on any rank")
    if len(set(widths)) > 1:
        raise ValueError(f"The ranks' X have different numbers of columns: {widths}")
    _agree_on_columns(estimator, X, team)
    check_finite(matrix, team)
    return matrix


def _agree_on_columns(estimator: BaseEstimator, X: Any, team: Team) -> None:
    """Refuse ranks that name their columns differently. A rank without names takes the others'."""
    if team.comm is None:
        return
    names = getattr(estimator, "feature_names_in_", X.columns if is_frame(X) else [])
    named = {rank: each for rank, each in enumerate(team.gather(list(names))) if each}
    first = min(named, default=0)
    for rank, each in named.items():
        for position, (expected, found) in enumerate(zip(named[first], each)):
            if found != expected:
                raise ValueError(
                    f"Column {position} of X is {expected!r} on rank {first}, but {found!r} on rank {rank}. "
                    "Every rank must pass the same columns in the same order"
                )
    if named and all(isinstance(name, str) for name in named[first]):
        estimator.feature_names_in_ = np.array(named[first], object)


def prediction_matrix(estimator: BaseEstimator, X: ArrayLike) -> np.ndarray:
    """X with the columns that the estimator was fitted on. Finiteness is checked as it is read."""
    check_is_fitted(estimator)
    is_plain = type(X) is np.ndarray and X.size and X.dtype.kind == "f" and X.shape[1:] == (estimator.n_features_in_,)
    if is_plain and not hasattr(estimator, "feature_names_in_"):
        return np.asarray(X)  # scikit-learn's validation would take longer than predicting a thousand rows
    check_columns(X, "X")
    return as_numbers(validate_data(estimator, X, reset=False, ensure_all_finite=False), "X")


def target_column(estimator: BaseEstimator, y: ArrayLike | None, n_samples: int) -> np.ndarray:
    """y as a vector with one entry for each row."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    column = y if isinstance(y, np.ndarray) and y.ndim == 1 else column_or_1d(y, warn=True)
    if len(column) != n_samples:
        raise ValueError(f"X has {n_samples} rows, but y has {len(column)}")
    return np.asarray(column)


def two_classes(y: np.ndarray, team: Team) -> tuple[np.ndarray, np.ndarray]:
    """The two labels over all ranks, sorted, and this rank's y as codes 0 and 1."""
    if y.dtype.kind in "cV":
        raise ValueError(f"y holds {y.dtype}; labels must be real numbers, booleans, text, bytes, dates or time spans")

    def labels(rows: slice) -> np.ndarray:
        block = y[rows]
        refuse_nonfinite(block, "y", rows.start)
        if block.dtype.kind in "MmT" and np.isnan(block).any():
            raise ValueError(f"y has a missing label in row {rows.start + np.isnan(block).argmax()}")
        if block.dtype == object:
            found = list(dict.fromkeys(block))
            if not all(isinstance(label, str | numbers.Real | np.bool_) and label == label for label in found):
                raise ValueError("y has a missing label, or one that is neither text nor a number")
            return np.array(found, object)
        if len(block) == 0:
            return block
        # Two labels need no sort.
        differs = block != block[0]
        pair = block[[0, differs.argmax()]]
        return np.unique(block) if (differs & (block != pair[1])).any() else pair

    seen = team.gather(np.concatenate(team.map(labels, len(y), _LABEL_BLOCK)))
    try:
        classes = np.unique(np.concatenate([part for part in seen if len(part)]))
    except TypeError:
        raise ValueError("y mixes text with numbers; use labels of one type") from None
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; a classifier needs two classes")
    if len(classes) > 2:
        check_classification_targets(np.tile(classes, 2))
        raise ValueError(
            f"Only binary classification is supported. y has {len(classes)} classes: {classes[:8].tolist()}. "
            "scikit-learn's OneVsOneClassifier handles more."
        )
    return classes, np.concatenate(team.map(lambda rows: y[rows] == classes[1], len(y), _LABEL_BLOCK))


def _weights(sample_weight: ArrayLike | None, n_samples: int, team: Team) -> np.ndarray | None:
    """This rank's weights: ones if only other ranks have any, and None if none has."""
    weight = as_weights(sample_weight, n_samples)
    return np.ones(n_samples) if any(team.gather(weight is not None)) and weight is None else weight


def class_weighted(
    sample_weight: ArrayLike | None, class_weight: Any, classes: np.ndarray, signs: np.ndarray, team: Team
) -> np.ndarray | None:
    """Each row's sample weight times its class's weight, or None if all are one."""
    weight = _weights(sample_weight, len(signs), team)
    if class_weight is None and weight is None:
        return None
    weight = np.ones(len(signs)) if weight is None else weight
    positive = signs > 0
    totals = team.total(np.array([weight.sum(where=~positive), weight.sum(where=positive)]))
    refuse_zero_weight(totals.sum())
    if class_weight is None:
        factors = np.ones(2)
    elif isinstance(class_weight, dict):
        unknown = [label for label in class_weight if label not in classes.tolist()]
        if unknown:
            raise ValueError(f"class_weight has the label {unknown[0]!r}, but the classes are {classes.tolist()}")
        factors = np.array([class_weight.get(label, 1.0) for label in classes.tolist()], np.float64)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError(f"class_weight must be finite and non-negative, not {class_weight}")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        factors = np.divide(totals.mean(), totals, out=np.zeros(2), where=totals > 0)
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    if not (totals * factors).any():
        raise ValueError(f"class_weight {class_weight} leaves no row with any weight")
    return weight if class_weight is None else weight * factors[positive.view(np.uint8)]


def draw_seed(random_state: Any, team: Team) -> int:
    """One seed for every rank."""
    if isinstance(random_state, np.random.Generator):
        return team.share(int(random_state.integers(2**31)))
    return team.share(int(check_random_state(random_state).randint(2**31 - 1)))


def regression_rows(
    X: np.ndarray, y: np.ndarray, sample_weight: ArrayLike | None, random_state: Any, team: Team
) -> Rows:
    """Rows whose target is y divided by their `unit`, so that it lies in [-1, 1]."""
    target, weight = as_vector(y, len(X), "y"), _weights(sample_weight, len(X), team)
    if weight is not None:
        target = np.where(weight > 0, target, 0.0)
    unit = float(max(team.gather(np.abs(target).max(initial=0.0)))) or 1.0
    rows = Rows.of(X, target > 0, weight, draw_seed(random_state, team), team)
    return dataclasses.replace(rows, target=(target / unit).astype(np.float32), unit=unit)


def attach_checkpoint(estimator: BaseEstimator, path: str | os.PathLike[str] | None, rows: Rows) -> None:
    """Give the team a checkpoint for this estimator and these rows, refusing another job's file."""
    if path is not None:
        if not isinstance(estimator.random_state, numbers.Integral):
            raise ValueError("A checkpoint needs an integer random_state, so that the job can be repeated")
        options = {name: value for name, value in estimator.get_params().items() if name not in _RESUME_MAY_CHANGE}
        job = f"{type(estimator).__name__} {options} {rows.fingerprint()}"
        rows.team.checkpoint = Checkpoint(path, job, rows.team)
