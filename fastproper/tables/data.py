"""`Data`, which every reader returns, and which of a table's rows it holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..data.storage import Matrix
from .cells import Coded, Column
from .schema import Schema
from .tables import Table


@dataclass(frozen=True)
class Data:
    """X and y, which of the file's rows they hold (`complete` is None for all), and what was passed over.

    Messages name a row by its entry in `row_numbers`, and the labels by `label_source`. A training table also gives
    its `schema`, and as `ids` the column that identifies its rows, if it has one. Where a table for a model lacks
    some labels, `labelled` marks the rows whose y is their own. `table` is kept for outputs that show cells.
    With `answers`, y has an entry for each answer, and they hold its row of X as `task`, and its `worker`.
    """

    X: Matrix
    y: np.ndarray | None
    row_numbers: range | np.ndarray
    label_source: str = "y"
    weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    answers: dict[str, np.ndarray] | None = None
    schema: Schema | None = None
    ids: Column | None = None
    table: Table | None = None
    complete: np.ndarray | None = None
    labelled: np.ndarray | None = None
    index_base: int | None = None
    hashed_indices: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    # The text of each label that was read as a number.
    spellings: dict[float, str] = field(default_factory=dict)

    @property
    def first_row(self) -> int:
        """The number of the file's first row."""
        return 1 if self.schema else self.row_numbers[0]

    def label_row(self, entry: int) -> int:
        """The number of the row that this entry of y is from."""
        return self.row_numbers[entry if self.answers is None else self.answers["task"][entry]]

    @property
    def classes(self) -> np.ndarray:
        """The distinct labels, sorted."""
        assert self.y is not None
        return np.array(sorted(set(self.y)), object) if self.y.dtype == object else np.unique(self.y)

    @property
    def features(self) -> list[str] | None:
        """The names of X's columns."""
        return self.schema.outputs if self.schema else None

    @property
    def target(self) -> str | None:
        """The name of y's column."""
        return self.schema.target if self.schema else None


def gaps_of(values: np.ndarray | Coded) -> np.ndarray:
    """Whether each row's value is missing."""
    if isinstance(values, Coded):
        return np.array([not value for value in values.values])[values.codes]
    return values == "" if values.dtype == object else np.isnan(values).reshape(len(values), -1).any(axis=1)


def kept_rows(is_empty: np.ndarray, gaps: Iterable[np.ndarray], path: str, notes: list[str]) -> np.ndarray:
    """Whether each row is neither empty nor in any of the `gaps`. Adds notes on those that are."""
    is_kept = ~is_empty
    for each in gaps:
        is_kept &= ~each
    if not is_kept.any():
        raise ValueError(f"{path} has no complete row")
    if n_empty := np.count_nonzero(is_empty):
        notes.append(f"passed over {n_empty} empty row(s)")
    if n_incomplete := np.count_nonzero(~is_kept) - n_empty:
        notes.append(f"left out {n_incomplete} incomplete row(s)")
    return is_kept
