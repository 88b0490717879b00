"""What the commands share: checking paths, saving a model, scoring rows, and printing the summary."""

import copy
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
from ..data.storage import Matrix
from ..runtime.atomic import check_writable, named_descriptor
from ..runtime.progress import report
from ..tables.data import Data
from ..tables.models import save
from ..tables.spellings import plain_labels
from .output import one_line
from .sheets import refuse_answered

# Scores computed at a time, so that memory grows with neither the file nor the classes.
_CHUNK_SCORES = 1 << 19
_SHOWN_CLASSES = _SHOWN_EFFECTS = 10
_NAME_WIDTH = 20
_NEXT_LINE = "\n" + " " * _NAME_WIDTH
_FORMS = {
    "error": "{:.2%}",
    "error_estimate": "{error:.2%} ({low:.2%} to {high:.2%}), from {n_rows:,} held-out rows",
    "accuracy": "{:.1%} of the recorded labels, on held-out rows",
    "commonest_share": "{:.1%}, which always naming the commonest class would score",
    "suspects": "{:,} unverified row(s) contradict the model",
    "verified": "{rows:,} row(s), of which {wrong:,} had a wrong label; {cannot_tell:,} more could not be told",
    "wrong_share": "{estimate:.1%} (95% interval {low:.1%} to {high:.1%}), from {n_rows:,} rows drawn at random",
    "wrong_left": "about {estimate:,.0f} wrong label(s) in the unverified rows ({low:,.0f} to {high:,.0f})",
}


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


def _worst_classes(classes: list[dict[str, Any]]) -> list[str]:
    ranked = sorted((each for each in classes if each["rows"]), key=lambda each: (-each["error"], -each["rows"]))
    lines = ["{error:7.2%}  {class!r}: {mistakes:,} of {rows:,}".format(**each) for each in ranked[:_SHOWN_CLASSES]]
    if len(ranked) > _SHOWN_CLASSES:
        lines.append(f"and {len(ranked) - _SHOWN_CLASSES:,} more, none worse; --json lists them all")
    return lines


def _effect_lines(effects: list[dict[str, Any]]) -> list[str]:
    line = "{coef:+10.3g}  {feature}" + ", for {class!r}" * (effects[0]["class"] is not None)
    lines = [line.format(**each) for each in effects[:_SHOWN_EFFECTS]]
    return [*lines, "--json lists more"] if len(effects) > _SHOWN_EFFECTS else lines


def _readable(name: str, value: Any) -> list[str]:
    if name == "effects":
        return _effect_lines(value)
    if name == "annotators":
        lines = ["{accuracy:7.1%}  {name}: {count:,} answer(s)".format(**each) for each in value[:_SHOWN_CLASSES]]
        return lines + [f"and {len(value) - len(lines):,} more, none worse; --json lists them all"] * (
            len(value) > len(lines)
        )
    if name == "error_estimate" and value["n_groups"]:
        return [f"{_figure(name, value)} in {value['n_groups']:,} groups"]
    if name == "class_errors":
        return _worst_classes(value)
    if name == "confused_pairs":
        line = "{suggested!r} recorded as {recorded!r}: {suspects:,} suspect(s), flip rate {flip_rate:.1%}"
        return [line.format(**pair) for pair in value]
    return list(map(str, value)) if isinstance(value, list) else [_figure(name, value)]


def _figure(name: str, value: Any) -> str:
    if name in _FORMS:
        return _FORMS[name].format(**value) if isinstance(value, dict) else _FORMS[name].format(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}" if isinstance(value, float) else str(value)


def print_summary(summary: dict[str, Any], details: dict[str, Any], as_json: bool, outputs: list[str | None]) -> None:
    """One aligned line for each entry that has a value; or JSON, with `details` too.

    It goes to standard error if one of the command's `outputs` took standard output.
    """
    descriptors = [named_descriptor(path) for path in outputs if path]
    is_taken = any(each is not None and os.path.sameopenfile(each, 1) for each in descriptors)
    show = report if is_taken else print
    if as_json:
        show(json.dumps(summary | details))
        return
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"  # it may lack a label's characters
    for name, value in summary.items():
        if value is not None and value != []:
            text = _NEXT_LINE.join(map(one_line, _readable(name, value))).encode(encoding, "backslashreplace")
            show(f"{name.replace('_', ' '):<{_NAME_WIDTH}}{text.decode(encoding)}")
