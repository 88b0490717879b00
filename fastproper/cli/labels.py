"""Which classes a file's labels stand for: at a fit, and beside a saved model."""

import dataclasses
import re
from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from ..checks import as_vector
from ..estimators.labels import FEW_CLASSES, LABEL_BLOCK, check_classes, check_labels, listed
from ..limits import MAX_CLASSES
from ..tables.cells import EXACT_INTEGERS, look
from ..tables.data import Data
from ..tables.spellings import UnknownLabelError, as_model_classes, class_finder, plain_labels, spelt_labels

# A label on so few rows may be a typo. Beside two others, it is taken for one unless such rows pass this share.
_RARE_ROWS, _STRAY_SHARE = 2, 0.1
_NEURON = "to predict a number, pass --learner neuron"


def _count(y: np.ndarray) -> tuple[Counter[Any], dict[Any, int]]:
    """Each label's number of rows, and its first row. Stops once there are too many labels to be classes."""
    counts: Counter[Any] = Counter()
    firsts: dict[Any, int] = {}
    for start in range(0, len(y), LABEL_BLOCK):
        values, rows, sizes = np.unique(y[start : start + LABEL_BLOCK], return_index=True, return_counts=True)
        labels = plain_labels(values)
        counts.update(dict(zip(labels, sizes.tolist())))
        firsts = dict(zip(labels, (start + rows).tolist())) | firsts
        if len(counts) > MAX_CLASSES:
            break
    return counts, firsts


def _doubts(labels: list[Any], source: str) -> list[str]:
    """Notes on many classes that may not be meant as they are written."""
    notes, spellings = [], Counter(map(look, labels))
    if twins := sorted((label for label in labels if spellings[look(label)] > 1), key=look):
        notes.append(f"labels that differ only in case or form are separate classes: {listed(twins)}")
    numbers = [label for label in labels if re.fullmatch(r"[-+]?\d+([.,]\d+)?", str(label))]
    are_codes = all(not isinstance(label, str) and 0 <= label <= len(labels) for label in numbers)
    if len(numbers) > FEW_CLASSES and not are_codes:
        notes.append(f"{source} holds {len(numbers)} distinct numbers, read as unordered classes; {_NEURON}")
    return notes


def as_classes(model: Any, data: Data, keep_labels: bool) -> Data:
    """The data with labels that this classifier can learn. Adds notes on those that look unintended.

    Unless `keep_labels`, a plainly binary column stays binary: its case is ignored, and a stray label is refused.
    """
    y, source = data.y, data.label_source
    assert y is not None
    check_labels(y, source)
    counts, firsts = _count(y)
    labels = sorted(counts, key=firsts.__getitem__)

    def place(label: object) -> str:
        return f"{source}, row {data.label_row(firsts[label])}"

    spelling = {str(label).casefold(): label for label in reversed(labels)}
    if len(spelling) <= 2 < len(labels) and not keep_labels:
        kept = sorted(spelling.values())
        data.notes.append(f"labels that differ only in case are read as {listed(kept)}, unless you pass --keep-labels")
        y = np.array([spelling[label.casefold()] for label in plain_labels(y)], object)
        return dataclasses.replace(data, y=y)

    rare = [label for label in labels if counts[label] <= _RARE_ROWS] if len(labels) > 2 else []
    is_stray = len(labels) - len(rare) <= 2 and sum(counts[label] for label in rare) <= _STRAY_SHARE * len(y)
    if rare and is_stray and not keep_labels and len(labels) <= MAX_CLASSES:
        (first, _), (second, _) = counts.most_common(2)
        third = next(label for label in rare if label not in (first, second))
        raise ValueError(
            f"{place(third)} holds a third label, {third!r}, among {first!r} and {second!r}. Correct it; "
            f"or if it is a class, pass --keep-labels with --learner halfspace; or {_NEURON}"
        )
    check_classes(labels, len(y), source, _NEURON)
    usual = {look(label): label for label in labels if counts[label] > _RARE_ROWS}
    for label in rare:
        if look(label) in usual and not keep_labels:
            raise ValueError(
                f"{place(label)} holds {label!r}, which looks like a slip for {usual[look(label)]!r}. "
                "Correct it, or if it is a class of its own, pass --keep-labels"
            )
    for label in labels:
        if isinstance(label, float) and abs(label) >= EXACT_INTEGERS:
            raise ValueError(f"{place(label)} holds a label of 2^53 or more, which may be rounded; use shorter labels")
    if len(labels) > 2 and not get_tags(model).classifier_tags.multi_class:
        raise ValueError(
            f"{source} has {len(labels)} classes ({listed(labels)}); only --learner halfspace takes over 2"
        )
    if rare:
        data.notes.append(f"{len(rare)} class(es) have only one or two rows, such as {rare[0]!r} ({place(rare[0])})")
    data.notes.extend(_doubts(labels, source) if len(labels) > 2 else [])
    return data


def class_costs(costs: list[tuple[str, float]], data: Data) -> dict[Any, float]:
    """--class-weight's costs by class. A label is matched as it is written, or else in any case."""
    classes = data.classes
    codes = list(map(class_finder(classes, data.spellings), (label for label, _ in costs)))
    if -1 in codes:
        written = listed(list(map(str, spelt_labels(classes, data.spellings))))
        raise ValueError(f"--class-weight has the label {costs[codes.index(-1)][0]!r}, but the classes are {written}")
    return {label: cost for label, (_, cost) in zip(classes[codes].tolist(), costs)}


def in_model_terms(model: Any, data: Data) -> np.ndarray | None:
    """The file's labels as the model spells them, or None if there are none to compare with."""
    if data.y is None or not is_classifier(model):
        return None if data.y is None else as_vector(data.y, data.X.shape[0], "y")
    try:
        return as_model_classes(model, data.y, data.notes)
    except UnknownLabelError as error:
        data.notes.append(f"{error}, so no error is reported")
        return None
