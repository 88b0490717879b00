"""Several answers for each row, from a column for each annotator or a line for each answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .cells import Column, coded
from .data import Data, gaps_of
from .tables import Table
from .targets import Target, read_labels
from .training import Roles

# A column describes the item if at most this share of an item's further lines differ from its first.
_STRAY_SHARE = 0.02
# That share is judged on about this many lines.
_JUDGED_LINES = 500


class TableAnswers(NamedTuple):
    """Each answer's label, which may be a gap; its row of the table; and its annotator's name."""

    labels: Target
    row: np.ndarray
    annotator: np.ndarray
    source: str
    item: Column | None = None

    def added_to(self, data: Data) -> Data:
        """The data with the answers to its own rows."""
        is_kept = ~self.labels.gaps & np.isin(self.row + 1, data.row_numbers)
        if not is_kept.any():
            raise ValueError(f"{self.source} holds no answer")
        answers = {"task": np.searchsorted(data.row_numbers, self.row[is_kept] + 1), "worker": self.annotator[is_kept]}
        data = replace(data, y=self.labels.y[is_kept], answers=answers, spellings=self.labels.spellings)
        return replace(data, label_source=self.source, ids=self.item or data.ids)


def by_annotator(table: Table, names: Sequence[str], keep_labels: bool) -> TableAnswers:
    """The columns are read as one, so that each label is read alike in all."""
    if len(set(names)) < len(names):
        raise ValueError(f"--target names the column {max(names, key=names.count)!r} twice")
    columns = [table[name].written.cast(pa.large_string()) for name in names]
    rows = [np.flatnonzero(column.is_valid()) for column in columns]
    if not any(map(len, rows)):
        raise ValueError(f"{table.path}: the columns {', '.join(names)} hold no answer")
    stacked = pa.chunked_array([column.drop_null().combine_chunks() for column in columns])
    labels = read_labels(replace(table[names[0]], cells=stacked), keep_labels, None, table.notes)
    annotator = np.repeat(np.array(names, object), list(map(len, rows)))
    return TableAnswers(labels, np.concatenate(rows), annotator, f"{table.path}: the annotators' columns")


def by_item(
    table: Table, roles: Roles, item: str, annotator: str, keep_labels: bool
) -> tuple[Table, Roles, TableAnswers]:
    """A table with one row for each item, in order of appearance; its roles; and the answers.

    It keeps the columns that are the same on all of an item's lines. The others describe an answer, not an item.
    """
    roles, item, annotator = roles.in_table(table), table.named(item, "--item"), table.named(annotator, "--annotator")
    if len({item, annotator, roles.target}) < 3:
        raise ValueError("--item, --annotator and --target must be three different columns")
    labels = read_labels(table[roles.target or ""], keep_labels, None, table.notes)
    items, annotators = coded(table[item].written), coded(table[annotator].written)
    for name, cells in (item, items), (annotator, annotators):
        if (is_lacking := gaps_of(cells) & ~labels.gaps).any():
            table[name].refuse(is_lacking.argmax(), "is empty, though the row has an answer")
    lines = np.flatnonzero(~gaps_of(items))
    _, firsts, row = np.unique(items.codes[lines], return_index=True, return_inverse=True)
    further = np.random.default_rng(0).permutation(np.delete(np.arange(len(lines)), firsts))[:_JUDGED_LINES]

    def is_constant(name: str) -> bool:
        own, first = (table[name].shown(lines[each]) for each in (further, firsts[row[further]]))
        return sum(map(str.__ne__, own, first)) <= _STRAY_SHARE * len(further)

    others = [name for name in table.filled_names() if name not in (item, annotator, roles.target)]
    names = [name for name in others if is_constant(name)]
    differing = [name for name in others if name not in names]
    wanted = {roles.weights, roles.groups, *roles.keep, *roles.text, *roles.categorical}
    for name in filter(wanted.__contains__, differing):
        raise ValueError(f"{table.path}: column {name!r} differs among the lines of one {item}, so it cannot be used")
    if differing:
        table.notes.append(f"left out {', '.join(differing)}, which differ within an item")
    source = f"{table.path}, by {item}"
    part = table.part([item, *names], lines[firsts], source)
    given = replace(labels, y=labels.y[lines], gaps=labels.gaps[lines])
    answers = TableAnswers(given, row, np.array(annotators.values, object)[annotators.codes[lines]], source, part[item])
    ignored = [name for name in roles.ignore if name in names]
    return part, replace(roles, target=None, answers=[item], ignore=ignored), answers
