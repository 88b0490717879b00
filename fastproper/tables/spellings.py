"""Labels as a file spells them, and the classes of a model that they stand for."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ..estimators.labels import listed
from .cells import look, loosely


class UnknownLabelError(ValueError):
    """A label stands for none of a model's classes."""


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


def _variants(label: object) -> set[str]:
    text = look(label)
    return {loosely(text), {"true": "1", "false": "0"}.get(text, text)}


def class_finder(classes: np.ndarray, spellings: dict[float, str]) -> Callable[[object], int]:
    """Gives a label's position among the classes: its own, or that of the only one spelt alike; or else -1."""
    exact = {label: code for code, label in enumerate(spelt_labels(classes, spellings))}
    exact |= {label: code for code, label in enumerate(plain_labels(classes))}
    alike = defaultdict(set)
    for label, code in exact.items():
        for variant in _variants(label):
            alike[variant].add(code)

    def find(label: object) -> int:
        found = {exact[label]} if label in exact else set().union(*(alike[each] for each in _variants(label)))
        return found.pop() if len(found) == 1 else -1

    return find


def as_model_classes(model: Any, y: np.ndarray, notes: list[str]) -> np.ndarray:
    """y as the model spells it. Adds a note if text had to be matched loosely."""
    known, distinct = plain_labels(model.classes_), np.unique(y)
    labels = plain_labels(distinct)
    codes = list(map(class_finder(model.classes_, getattr(model, "spellings_", {})), labels))
    if -1 in codes:
        raise UnknownLabelError(f"the label {labels[codes.index(-1)]!r} is not one of the model's [{listed(known)}]")
    translated = model.classes_[codes]
    pairs = zip(labels, plain_labels(translated))
    if recased := [label for label, own in pairs if isinstance(label, str) and label != str(own)]:
        notes.append(f"matched to classes that the model spells another way: {listed(recased)}")
    is_same = translated.dtype.kind == distinct.dtype.kind and translated.tolist() == distinct.tolist()
    return y if is_same else translated[np.searchsorted(distinct, y)]
