"""`fastproper predict`."""

import argparse
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..runtime.atomic import replacing
from ..tables.models import load
from ..tables.spellings import spelt_labels
from ..tables.table_model import TableModel
from .arguments import UsageError
from .common import check_paths, has_many_classes, loss_entries, loss_sum, score_chunks
from .labels import in_model_terms
from .output import as_text, csv_lines
from .reading import read_for_model
from .summary import print_summary


def _check_model(model: Any, options: argparse.Namespace) -> None:
    holds = f"{options.model} holds a {type(model).__name__}"
    if not hasattr(model, "predict"):
        raise ValueError(f"{holds}, which does not predict")
    if options.scores and not is_classifier(model):
        raise UsageError("--scores is for classifiers")
    if options.probabilities and not hasattr(model, "predict_proba"):
        raise UsageError(f"{holds}, which has no probabilities; only --learner halfspace calibrates them")
    if options.probabilities and not hasattr(model, "calibration_"):
        raise ValueError(f"{options.model} was fitted for format version 1, which has no probabilities; fit it again")


def _header(model: Any, labels: list[Any], options: argparse.Namespace) -> list[str]:
    """The prefixes keep a label from being run as a formula, or taken for another column."""
    header = ["prediction"]
    if options.scores:
        header += [f"score_{label}" for label in labels] if has_many_classes(model) else ["score"]
    if options.probabilities:
        header += [f"probability_{label}" for label in labels]
    return header


def _spread(records: Iterable[Any], gaps: np.ndarray, blank: list[str]) -> Iterator[Any]:
    """Each record after as many blank ones as rows were left out before it."""
    for record, gap in zip(records, gaps.tolist()):
        yield from [blank] * gap
        yield record


def run(options: argparse.Namespace) -> None:
    """Write a header and one line for each row; a row that was left out gets an empty one."""
    check_paths([options.model, options.data, options.labels], [options.output], options.data)
    loaded = load(options.model)
    model = (loaded.estimator_ if isinstance(loaded, TableModel) else loaded).set_params(n_jobs=options.n_jobs)
    _check_model(model, options)
    if has_many_classes(model):
        model.coef_ = np.asfortranarray(model.coef_)  # or scoring would transpose it for every chunk
    data = read_for_model(model, options)
    y, total = in_model_terms(model, data), 0
    spelt = spelt_labels(model.classes_, getattr(model, "spellings_", {})) if is_classifier(model) else []
    header, labels = _header(model, spelt, options), list(map(as_text, spelt))
    blank, n_lines = [""] * len(header), data.X.shape[0] if data.complete is None else len(data.complete)
    gaps = np.diff(data.row_numbers, prepend=0, append=n_lines + 1) - 1 if n_lines > data.X.shape[0] else None
    label_lines = np.array([csv_lines([[label]]) for label in labels], object)
    with replacing(options.output) as stream:
        stream.write(csv_lines([map(as_text, header)]))
        for rows, predicted, scores in score_chunks(model, data.X):
            if y is not None:
                known = slice(None) if data.labelled is None else data.labelled[rows]
                total += loss_sum(model, predicted[known], y[rows][known])
            if labels and len(header) == 1 and gaps is None:
                stream.write(b"".join(label_lines.take(predicted).tolist()))
                continue
            first = np.array(labels, object).take(predicted) if labels else predicted
            columns = [first.tolist(), *(np.atleast_2d(scores.T).tolist() if options.scores else [])]
            if options.probabilities:
                columns += model.calibration_.recorded_chances(scores).T.tolist()
            records = zip(*columns)
            stream.write(csv_lines(records if gaps is None else _spread(records, gaps[rows], blank)))
        if gaps is not None:
            stream.write(csv_lines([blank] * gaps[-1]))
    n_labelled = data.X.shape[0] if data.labelled is None else int(data.labelled.sum())
    losses = {} if y is None else loss_entries(model, total, n_labelled)
    summary = {"rows": n_lines, "notes": data.notes, **losses, "output": options.output}
    print_summary(summary, {}, options.json, [options.output])
