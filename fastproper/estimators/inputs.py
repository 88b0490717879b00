"""Users' arrays, labels and weights, checked once and turned into `Rows`."""

import dataclasses
import numbers
import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..checks import as_numbers, as_vector, as_weights, check_columns, check_finite, is_frame
from ..data.rows import Rows
from ..data.storage import Matrix
from ..runtime.checkpoint import Checkpoint
from ..runtime.team import Team

_RESUME_MAY_CHANGE = ("n_jobs", "verbose", "time_limit")


def _validated(estimator: BaseEstimator, X: Any, **how: Any) -> Matrix:
    """X as a real ndarray, or as a canonical CSR array if it is sparse and the estimator takes that."""
    check_columns(X, "X")
    if sparse.issparse(X) and (not X.dtype.isnative or X.dtype in (np.float16, np.longdouble, object)):
        X = X.astype(np.float64)  # SciPy's routines and the kernels do not take these
    matrix = validate_data(estimator, X, accept_sparse="csr", ensure_all_finite=False, **how)
    if not sparse.issparse(matrix):
        return as_numbers(matrix, "X")
    if not get_tags(estimator).input_tags.sparse:
        raise TypeError(
            f"{type(estimator).__name__} does not support sparse input. HalfspaceClassifier does; or pass X.toarray()"
        )
    matrix = sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def training_matrix(estimator: BaseEstimator, X: ArrayLike, team: Team) -> Matrix:
    """This rank's finite X, not copied if it is numeric. A rank may have no rows."""
    matrix = _validated(estimator, X, ensure_min_samples=1 if team.comm is None else 0)
    if len(set(team.gather(sparse.issparse(matrix)))) > 1:
        raise ValueError("X is sparse on some ranks and dense on others")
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


def prediction_matrix(estimator: BaseEstimator, X: ArrayLike) -> Matrix:
    """X with the columns that the estimator was fitted on. Finiteness is checked as it is read."""
    check_is_fitted(estimator)
    is_plain = type(X) is np.ndarray and X.size and X.dtype.kind == "f" and X.shape[1:] == (estimator.n_features_in_,)
    if is_plain and not hasattr(estimator, "feature_names_in_"):
        return np.asarray(X)  # scikit-learn's validation would take longer than predicting a thousand rows
    return _validated(estimator, X, reset=False)


def target_column(estimator: BaseEstimator, y: ArrayLike | None, n_samples: int) -> np.ndarray:
    """y as a vector with one entry for each row."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    column = y if isinstance(y, np.ndarray) and y.ndim == 1 else column_or_1d(y, warn=True)
    if len(column) != n_samples:
        raise ValueError(f"X has {n_samples} rows, but y has {len(column)}")
    return np.asarray(column)


def rank_weights(sample_weight: ArrayLike | None, n_samples: int, team: Team) -> np.ndarray | None:
    """This rank's weights: ones if only other ranks have any, and None if none has."""
    weight = as_weights(sample_weight, n_samples)
    return np.ones(n_samples) if any(team.gather(weight is not None)) and weight is None else weight


def draw_seed(random_state: Any, team: Team) -> int:
    """One seed for every rank."""
    if isinstance(random_state, np.random.Generator):
        return team.share(int(random_state.integers(2**31)))
    return team.share(int(check_random_state(random_state).randint(2**31 - 1)))


def regression_rows(X: Matrix, y: np.ndarray, sample_weight: ArrayLike | None, random_state: Any, team: Team) -> Rows:
    """Rows whose target is y divided by their `unit`, so that it lies in [-1, 1]."""
    target, weight = as_vector(y, X.shape[0], "y"), rank_weights(sample_weight, X.shape[0], team)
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
