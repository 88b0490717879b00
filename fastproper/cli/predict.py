"""`fastproper predict`."""

import argparse
import csv
import io
import re
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..checks import as_vector
from ..files.data import Data, read_arrays, read_prediction_table
from ..files.models import load
from ..runtime.atomic import replacing
from .arguments import UsageError
from .common import check_paths, loss_entries, loss_sum, plain_labels, print_summary, score_chunks, table_dialect


def _as_text(label: object) -> object:
    """The label, behind an apostrophe if a spreadsheet would run it as a formula."""
    is_formula = isinstance(label, str) and re.match(r"[=+\-@\t\r]", label) and not re.fullmatch(r"[-+][\d.]*", label)
    return f"'{label}" if is_formula else label


def _read(model: Any, options: argparse.Namespace) -> Data:
    # Columns are matched here, so the model is then given a bare array.
    names = vars(model).pop("feature_names_in_", None)
    dialect = table_dialect(options)
    if dialect is None:
        return read_arrays(options.data, options.labels)
    return read_prediction_table(
        options.data,
        dialect,
        features=model.n_features_in_ if names is None else list(names),
        target=options.target or getattr(model, "target_name_", None),
        target_required=options.target is not None,
        real=not is_classifier(model),
        drop_incomplete=options.drop_incomplete,
    )


def _in_model_terms(model: Any, data: Data) -> np.ndarray | None:
    """The file's labels as the model spells them, or None if there are none to compare with."""
    if data.y is None or not is_classifier(model):
        return None if data.y is None else as_vector(data.y, len(data.X), "y")

    def spellings(label: object) -> set[str]:
        text = str(label).casefold()
        return {text.removesuffix(".0"), {"true": "1", "false": "0"}.get(text, text)}

    distinct = np.unique(data.y)
    found, known = plain_labels(distinct), plain_labels(model.classes_)
    matches = [
        [label for label in known if label == each] or [label for label in known if spellings(label) & spellings(each)]
        for each in found
    ]
    if not all(matches):
        strange = found[matches.index([])]
        data.notes.append(f"the label {strange!r} is not one of the model's {known}, so no error is reported")
        return None
    translated = model.classes_[[known.index(match[0]) for match in matches]]
    return data.y if translated.tolist() == distinct.tolist() else translated[np.searchsorted(distinct, data.y)]


def run(options: argparse.Namespace) -> None:
    """Write a header and one line for each row; a row that was left out gets an empty one."""
    check_paths([options.model, options.data, options.labels], [options.output])
    model = load(options.model).set_params(n_jobs=options.n_jobs)
    if not hasattr(model, "predict"):
        raise ValueError(f"{options.model} holds a {type(model).__name__}, which does not predict")
    if options.scores and not is_classifier(model):
        raise UsageError("--scores is for classifiers")
    data = _read(model, options)
    y, total, n_lines = _in_model_terms(model, data), 0.0, 0
    header = ["prediction", "score"][: 1 + options.scores]
    line_numbers = np.flatnonzero([] if data.complete is None else data.complete)
    with replacing(options.output) as stream:
        stream.write(",".join(header).encode() + b"\n")
        for rows, predicted, scores in score_chunks(model, data.X):
            total += 0.0 if y is None else loss_sum(model, predicted, y[rows])
            if is_classifier(model):
                labels = [_as_text(label) for label in plain_labels(model.classes_)]
                predicted = np.array(labels, object).take(predicted)
            cells = np.array([predicted, scores][: len(header)], object)
            if data.complete is not None:
                lines = line_numbers[rows]
                stop = lines[-1] + 1 if rows.stop < len(data.X) else len(data.complete)
                spread = np.full((len(header), stop - n_lines), "", object)
                spread[:, lines - n_lines] = cells
                cells = spread
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(zip(*cells.tolist()))
            stream.write(text.getvalue().encode())
            n_lines += cells.shape[1]
    losses = {} if y is None else loss_entries(model, total, len(data.X))
    summary = {"rows": n_lines, "notes": data.notes, **losses, "output": options.output}
    print_summary(summary, {}, options.json, [options.output])
