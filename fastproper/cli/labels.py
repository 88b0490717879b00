"""Which classes a file's labels stand for: at a fit, and beside a saved model."""

import dataclasses
import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from ..checks import as_vector, refuse_nonfinite
from ..limits import MAX_CLASSES
from ..tables.cells import EXACT_INTEGERS, look
from ..tables.data import Data

_BLOCK_ROWS = 1 << 18
# More labels than this may be a quantity or an ID.
_FEW_CLASSES = 20
# A label on so few rows may be a typo. Beside two others, it is taken for one unless such rows pass this share.
_RARE_ROWS, _STRAY_SHARE = 2, 0.1
_NEURON = "to predict a number, pass --learner neuron"


def plain_labels(labels: np.ndarray) -> list[Any]:
    """Labels as the numbers, booleans or text that a table or JSON can hold."""
    if labels.dtype.kind == "S":
        return [label.decode(errors="backslashreplace") for label in labels]
    if labels.dtype.kind in "Mm":
        return [str(label) for label in labels]
    return [label if isinstance(label, int | float | str) else str(label) for label in labels.tolist()]


def spelt_labels(labels: np.ndarray, spellings: dict[float, str]) -> list[Any]:
    """`plain_labels`, with numbers as the training table wrote them."""
    return [spellings.get(label, label) for label in plain_labels(labels)]


def _some(labels: list[Any], most: int = 6) -> str:
    return ", ".join(map(repr, labels[:most])) + ", ..." * (len(labels) > most)


def _count(y: np.ndarray) -> tuple[Counter[Any], dict[Any, int]]:
    """Each label's number of rows, and its first row. Stops once there are too many labels to be classes."""
    counts: Counter[Any] = Counter()
    firsts: dict[Any, int] = {}
    for start in range(0, len(y), _BLOCK_ROWS):
        values, rows, sizes = np.unique(y[start : start + _BLOCK_ROWS], return_index=True, return_counts=True)
        labels = plain_labels(values)
        counts.update(dict(zip(labels, sizes.tolist())))
        firsts = dict(zip(labels, (start + rows).tolist())) | firsts
        if len(counts) > MAX_CLASSES:
            break
    return counts, firsts


def _refuse_quantity(labels: list[Any], n_rows: int, source: str) -> None:
    count = f"over {MAX_CLASSES:,}" if len(labels) > MAX_CLASSES else len(labels)
    found = f"{source} has {count} distinct values in {n_rows:,} rows ({_some(labels)})"
    if any(isinstance(label, float) and label % 1 for label in labels):
        raise ValueError(f"{found}, not all whole numbers, so it is a continuous quantity, not classes; {_NEURON}")
    if len(labels) > min(MAX_CLASSES, max(_FEW_CLASSES, n_rows / 2)):
        raise ValueError(f"{found}, so it looks like an ID or a continuous quantity, not classes; {_NEURON}")


def _doubts(labels: list[Any], source: str) -> list[str]:
    """Notes on many classes that may not be meant as they are written."""
    notes, spellings = [], Counter(map(look, labels))
    if twins := sorted((label for label in labels if spellings[look(label)] > 1), key=look):
        notes.append(f"labels that differ only in case or form are separate classes: {_some(twins)}")
    numbers = [label for label in labels if re.fullmatch(r"[-+]?\d+([.,]\d+)?", str(label))]
    are_codes = all(not isinstance(label, str) and 0 <= label <= len(labels) for label in numbers)
    if len(numbers) > _FEW_CLASSES and not are_codes:
        notes.append(f"{source} holds {len(numbers)} distinct numbers, read as unordered classes; {_NEURON}")
    return notes


def as_classes(model: Any, data: Data, keep_labels: bool) -> Data:
    """The data with labels that this classifier can learn. Adds notes on those that look unintended.

    Unless `keep_labels`, a plainly binary column stays binary: its case is ignored, and a stray label is refused.
    """
    y, source = data.y, data.label_source
    assert y is not None
    if y.dtype.kind in "cV" or (y.dtype.kind in "Mm" and np.isnat(y).any()):
        return data  # the estimator says why these are no labels
    refuse_nonfinite(y, source)
    counts, firsts = _count(y)
    labels = sorted(counts, key=firsts.__getitem__)

    def place(label: object) -> str:
        return f"{source}, row {data.row_numbers[firsts[label]]}"

    spelling = {str(label).casefold(): label for label in reversed(labels)}
    if len(spelling) <= 2 < len(labels) and not keep_labels:
        kept = sorted(spelling.values())
        data.notes.append(f"labels that differ only in case are read as {_some(kept)}, unless you pass --keep-labels")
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
    if len(labels) > 2:
        _refuse_quantity(labels, len(y), source)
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
        raise ValueError(f"{source} has {len(labels)} classes ({_some(labels)}); only --learner halfspace takes over 2")
    if rare:
        data.notes.append(f"{len(rare)} class(es) have only one or two rows, such as {rare[0]!r} ({place(rare[0])})")
    data.notes.extend(_doubts(labels, source) if len(labels) > 2 else [])
    return data


def _spellings(label: object) -> set[str]:
    text = look(label)
    return {text.removesuffix(".0"), {"true": "1", "false": "0"}.get(text, text)}


def class_costs(costs: list[tuple[str, float]], data: Data) -> dict[Any, float]:
    """--class-weight's costs by class. A label is matched as it is written, or else in any case."""
    assert data.y is not None
    classes = np.array(sorted(set(data.y)), data.y.dtype)
    written, weights = list(map(str, spelt_labels(classes, data.spellings))), {}
    for label, cost in costs:
        alike = [k for k, each in enumerate(classes) if _spellings(label) & (_spellings(each) | {look(written[k])})]
        found = [written.index(label)] if label in written else alike
        if len(found) != 1:
            raise ValueError(f"--class-weight has the label {label!r}, but the classes are {_some(written)}")
        weights[classes.tolist()[found[0]]] = cost
    return weights


def in_model_terms(model: Any, data: Data) -> np.ndarray | None:
    """The file's labels as the model spells them, or None if there are none to compare with."""
    if data.y is None or not is_classifier(model):
        return None if data.y is None else as_vector(data.y, data.X.shape[0], "y")
    known, distinct = plain_labels(model.classes_), np.unique(data.y)
    exact, alike = {label: code for code, label in enumerate(known)}, defaultdict(set)
    for label, code in exact.items():
        for spelling in _spellings(label):
            alike[spelling].add(code)
    codes, recased = [], []
    for label in plain_labels(distinct):
        matches = {exact[label]} if label in exact else set().union(*(alike[each] for each in _spellings(label)))
        if len(matches) != 1:
            data.notes.append(
                f"the label {label!r} is not one of the model's [{_some(known)}], so no error is reported"
            )
            return None
        codes.append(matches.pop())
        if isinstance(label, str) and label != str(known[codes[-1]]):
            recased.append(label)
    if recased:
        data.notes.append(f"matched to classes that the model spells another way: {_some(recased)}")
    translated = model.classes_[codes]
    is_same = translated.dtype.kind == distinct.dtype.kind and translated.tolist() == distinct.tolist()
    return data.y if is_same else translated[np.searchsorted(distinct, data.y)]
