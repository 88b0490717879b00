"""What the commands share: checking paths, saving a model, and scoring rows."""

import copy
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..checks import refuse_nonfinite
from ..data.margins import predicted_codes
from ..data.storage import Matrix
from ..runtime.atomic import check_writable
from ..tables.data import Data
from ..tables.models import save
from ..tables.spellings import plain_labels
from .sheets import refuse_answered

# Scores computed at a time, so that memory grows with neither the file nor the classes.
_CHUNK_SCORES = 1 << 19


def check_paths(inputs: list[str | None], outputs: list[str | None], folder: str | None = None) -> None:
    """Inputs must be files, though one may be a `folder`. Outputs must be writable, apart from the inputs and each
    other, and hold no answers."""
    taken = set()
    for path in filter(None, inputs):
        if not os.path.isfile(path) and not (path == folder and os.path.isdir(path)):
            raise ValueError(f"{path}: {'not a regular file' if os.path.exists(path) else 'no such file'}")
        taken.add(Path(path).resolve())
    for path in (path for path in outputs if path is not None):
        if Path(path).resolve() in taken:
            raise ValueError(f"{path} is named twice: writing it would destroy the other file")
        if taken & set(Path(path).resolve().parents):
            raise ValueError(f"{path} is inside the folder of data, where it would be read as one of the parts")
        taken.add(Path(path).resolve())
        check_writable(path)
        refuse_answered(path)


def save_model(fitted: Any, data: Data, path: str) -> None:
    """Save it with what `predict` needs to read such data. Threads and progress belong to this run alone."""
    model = copy.copy(fitted).set_params(n_jobs=None, verbose=0)
    if data.schema is not None:
        model.schema_, model.target_name_ = data.schema, data.target
        if data.schema.is_plain:
            model.feature_names_in_ = np.array(data.features, object)
    if data.index_base is not None:
        model.index_base_ = data.index_base
    if data.hashed_indices is not None:
        model.hashed_indices_ = data.hashed_indices
    if data.spellings and is_classifier(model):
        model.spellings_ = data.spellings
    save(model, path)


def has_many_classes(model: Any) -> bool:
    """Whether this fitted model gives one score for each class."""
    return is_classifier(model) and len(model.classes_) > 2


def score_chunks(model: Any, X: Matrix) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Rows, predictions (a classifier's are positions in `classes_`) and scores, a chunk at a time."""
    n_rows = _CHUNK_SCORES // (len(model.classes_) if has_many_classes(model) else 1)
    for first in range(0, X.shape[0], n_rows):
        rows = slice(first, first + n_rows)
        try:
            scores = model.decision_function(X[rows]) if is_classifier(model) else model.predict(X[rows])
        except ValueError:
            refuse_nonfinite(X[rows], "X", first)  # with the row's number in the file
            raise
        yield rows, predicted_codes(scores) if is_classifier(model) else scores, scores


def loss_sum(model: Any, predicted: np.ndarray, y: np.ndarray) -> Any:
    """Each class's rows and mistakes, of shape (2, K); or the sum of squared residuals."""
    if not is_classifier(model):
        return float(np.square(predicted - y).sum())
    codes = np.searchsorted(model.classes_, y)
    return np.array([np.bincount(each, minlength=len(model.classes_)) for each in (codes, codes[codes != predicted])])


def loss_entries(model: Any, total: Any, n_rows: int) -> dict[str, Any]:
    """The summary's entries for a `loss_sum` over this many rows. A class without rows has no error rate."""
    if not is_classifier(model):
        return {"mean_squared_error": total / n_rows}
    classes = [
        {"class": label, "rows": rows, "mistakes": wrong, "error": wrong / rows if rows else None}
        for label, rows, wrong in zip(plain_labels(model.classes_), *total.tolist())
    ]
    mistakes = int(total[1].sum())
    return {"mistakes": mistakes, "error": mistakes / n_rows, "class_errors": classes}
