"""A table's column of labels, and how the file spelt them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ..estimators.labels import whole_if_possible
from ..limits import MAX_CLASSES
from .cells import EXACT_INTEGERS, MISSING, Column, coded
from .data import gaps_of

_TRUTHS = {"false": "0", "true": "1"}


@dataclass(frozen=True)
class Target:
    """Each row's label, where it is missing, and the text of each label that is a number."""

    y: np.ndarray
    gaps: np.ndarray
    spellings: dict[float, str] = field(default_factory=dict)


def read_quantity(column: Column, remedy: str) -> Target:
    """A column that must hold numbers or time spans."""
    numbers = column.in_seconds().numbers(remedy)
    return Target(numbers, np.isnan(numbers))


def read_groups(column: Column) -> Target:
    """Each row's position among the column's sorted values, as they are written. Only an empty cell is missing."""
    cells = coded(column.written)
    return Target(np.unique(np.array(cells.values, object), return_inverse=True)[1][cells.codes], gaps_of(cells))


def _as_numbers(values: list[str], column: Column) -> np.ndarray | None:
    """The labels as numbers, if each is one that is held exactly. Beside 0 and 1, false and true are those."""
    if {value.lower().removesuffix(".0") for value in values} - _TRUTHS.keys() in ({"0"}, {"1"}, {"0", "1"}):
        values = [_TRUTHS.get(value.lower(), value) for value in values]
    if all(re.fullmatch(r"[-+]?\d+", value, re.ASCII) for value in values):
        integers = list(map(int, values))
        return np.array(integers) if max(map(abs, integers), default=0) < 2**63 else None
    numbers, words = Column(column.name, pa.chunked_array([values]), column.path, column.decimal).parsed
    return None if len(words) or not (np.abs(numbers) < EXACT_INTEGERS).all() else whole_if_possible(numbers)


def read_labels(column: Column, as_written: bool, known: Collection[object] | None, notes: list[str]) -> Target:
    """Numbers if all labels are, and else text.

    A word for a missing value is a label with `as_written`, or if it is one of a model's `known` classes. At a fit,
    so is NA beside just one other word.
    """
    if pa.types.is_boolean(column.cells.type):
        return Target(column.cells.fill_null(False).to_numpy(), column.cells.is_null().to_numpy())
    cells = coded(column.written)
    others = [value for value in cells.values if value.lower() not in MISSING]
    if known is None:
        known = ["NA"] if len(others) == 1 and others[0].isalpha() else []
    is_label = np.array([v.lower() not in MISSING or v in known or (as_written and v != "") for v in cells.values])
    labels, gaps = np.array(cells.values, object), ~is_label[cells.codes]
    written = labels[is_label].tolist()
    numbers = _as_numbers(written, column) if written and not set(written) <= set(known) else None
    if numbers is None or (as_written and len(set(numbers)) < len(written)):
        return Target(labels[cells.codes], gaps)
    by_code = np.zeros(len(labels), numbers.dtype)
    by_code[is_label] = numbers
    if pa.types.is_floating(column.cells.type):
        written = [str(float(value)) for value in written]
    spellings = dict(zip(numbers[::-1].tolist(), written[::-1])) if len(written) <= MAX_CLASSES else {}
    if 0 < len(spellings) < len(written):
        twin = next(value for value, number in zip(written, numbers.tolist()) if spellings[number] != value)
        notes.append(f"labels that are the same number are read as one, such as {twin!r}")
    return Target(by_code[cells.codes], gaps, spellings)
