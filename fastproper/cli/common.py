"""What `fit` and `predict` share: checking paths, scoring rows, and printing the summary."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..checks import refuse_nonfinite
from ..data.margins import predicted_codes
from ..files.data import is_array_file
from ..files.tables import Dialect
from ..runtime.atomic import check_writable, named_descriptor
from .arguments import UsageError

# Rows scored at a time, so that memory does not grow with the file.
_CHUNK_ROWS = 1 << 19


def check_paths(inputs: list[str | None], outputs: list[str | None]) -> None:
    """Inputs must be files; outputs must be writable, and apart from the inputs and each other."""
    taken = set()
    for path in filter(None, inputs):
        if not os.path.isfile(path):
            raise ValueError(f"{path}: {'not a regular file' if os.path.exists(path) else 'no such file'}")
        taken.add(Path(path).resolve())
    for path in (path for path in outputs if path is not None):
        if Path(path).resolve() in taken:
            raise ValueError(f"{path} is named twice: writing it would destroy the other file")
        taken.add(Path(path).resolve())
        check_writable(path)


def table_dialect(options: argparse.Namespace) -> Dialect | None:
    """How to read DATA as a table, or None if it is X.npy."""
    dialect = Dialect(options.decimal_comma, options.delimiter, options.skip, options.header, options.encoding)
    if not is_array_file(options.data):
        if options.labels:
            raise UsageError("--labels goes with X.npy; for a table, pass --target COLUMN")
        return dialect
    if dialect != Dialect() or options.target or options.drop_incomplete or getattr(options, "ignore", None):
        raise UsageError("X.npy takes --labels y.npy, and none of the options for tables")
    return None


def score_chunks(model: Any, X: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Rows, predictions (a classifier's are positions in `classes_`) and scores, a chunk at a time."""
    for first in range(0, len(X), _CHUNK_ROWS):
        rows = slice(first, first + _CHUNK_ROWS)
        try:
            scores = model.decision_function(X[rows]) if is_classifier(model) else model.predict(X[rows])
        except ValueError:
            refuse_nonfinite(X[rows], "X", first)  # with the row's number in the file
            raise
        yield rows, predicted_codes(scores) if is_classifier(model) else scores, scores


def plain_labels(labels: np.ndarray) -> list[Any]:
    """Labels as the numbers, booleans or text that a table or JSON can hold."""
    if labels.dtype.kind == "S":
        return [label.decode(errors="backslashreplace") for label in labels]
    if labels.dtype.kind in "Mm":
        return [str(label) for label in labels]
    return [label if isinstance(label, int | float | str) else str(label) for label in labels.tolist()]


def loss_sum(model: Any, predicted: np.ndarray, y: np.ndarray) -> float:
    """The number of mistakes, or the sum of squared residuals."""
    losses = model.classes_.take(predicted) != y if is_classifier(model) else np.square(predicted - y)
    return float(losses.sum())


def loss_entries(model: Any, total: float, n_rows: int) -> dict[str, Any]:
    """The summary's entries for a `loss_sum` over this many rows."""
    if is_classifier(model):
        return {"mistakes": round(total), "error": total / n_rows}
    return {"mean_squared_error": total / n_rows}


def _readable(name: str, value: Any) -> str:
    if name == "error_estimate":
        return "{error:.2%} ({low:.2%} to {high:.2%}), from {n_rows:,} held-out rows".format(**value)
    if name == "error":
        return f"{value:.2%}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}" if isinstance(value, float) else str(value)


def print_summary(summary: dict[str, Any], details: dict[str, Any], as_json: bool, outputs: list[str | None]) -> None:
    """One aligned line for each entry that has a value; or JSON, with `details` too.

    It goes to standard error if one of the command's `outputs` took standard output.
    """
    descriptors = [named_descriptor(path) for path in outputs if path]
    is_taken = any(each is not None and os.path.sameopenfile(each, 1) for each in descriptors)
    stream = sys.stderr if is_taken else sys.stdout
    if as_json:
        print(json.dumps(summary | details), file=stream)
        return
    for name, value in summary.items():
        if value is not None and value != []:
            print(f"{name.replace('_', ' '):<20}{_readable(name, value)}", file=stream)
