"""A column of equally long lists of numbers, such as embeddings."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Column, matches

# A list as pandas writes it to CSV.
_WRITTEN = r"^\[\s*([-+]?[\d.]+([eE][-+]?\d+)?[,\s]*)+\]$"


def holds_vectors(column: Column) -> bool:
    """Whether the cells are lists of numbers, or start as such lists written out."""
    if column.is_text:
        return bool(matches(column.cells[:100].drop_null()[:1], _WRITTEN).any())
    kind = getattr(column.cells.type, "value_type", pa.null())
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def read_vectors(column: Column, size: int | None = None) -> np.ndarray:
    """A row for each cell, with NaN where it is missing or empty. Narrow floats become float32, and no wider."""
    cells = column.cells
    if column.is_text:
        words = pc.ascii_split_whitespace(pc.utf8_trim(pc.replace_substring(column.text, ",", " "), "[] \n"))
        cells = words.cast(pa.large_list(pa.float64()))
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    size = size or int(lengths[(lengths > 0).argmax()])
    if (is_odd := (lengths > 0) & (lengths != size)).any():
        problem = f"holds {lengths[is_odd.argmax()]} numbers, not {size}"
        column.refuse(is_odd.argmax(), f"{problem}. Lists must be equally long; or pass --ignore {column.flag}")
    numbers = pc.list_flatten(cells).to_numpy()
    values = numbers.astype(np.result_type(numbers, np.float32), copy=False).reshape(np.count_nonzero(lengths), size)
    if not lengths.all():
        values, present = np.full((len(lengths), size), np.nan, values.dtype), values
        values[lengths > 0] = present
    if (is_infinite := np.isinf(values).any(axis=1)).any():
        column.refuse(is_infinite.argmax(), "holds infinity")
    return values


@dataclass(frozen=True)
class Vector:
    """A column for each entry. A gap takes that entry of `fill`, and is marked in one more column if `has_gaps`."""

    name: str
    fill: np.ndarray
    has_gaps: bool

    @classmethod
    def learn(cls, name: str, values: np.ndarray) -> Vector:
        """The fill is the mean of evenly spaced whole rows."""
        whole = np.flatnonzero(~np.isnan(values).any(axis=1))
        if not len(whole):
            raise ValueError(f"Column {name!r} has no whole list in any row with a label; pass --ignore {name}")
        return cls(name, values[whole[:: 1 + len(whole) // 10_000]].mean(axis=0, dtype=float), len(whole) < len(values))

    @property
    def outputs(self) -> list[str]:
        """The names of its columns in the matrix."""
        return [f"{self.name}[{k}]" for k in range(len(self.fill))] + [f"{self.name}=(missing)"] * self.has_gaps

    def read(self, column: Column, date_format: str | None, suspect_points: bool) -> np.ndarray:
        """The values of a column that should be like the one that was fitted."""
        if column.cells.null_count == len(column.cells):
            return np.full((len(column.cells), len(self.fill)), np.nan)
        if not holds_vectors(column):
            column.refuse(0, f"is no list of numbers, but the model takes lists of {len(self.fill)} there")
        return read_vectors(column, len(self.fill))

    def encode(self, values: np.ndarray, notes: list[str]) -> np.ndarray:
        """Its columns of the matrix."""
        gaps = np.isnan(values)
        if n_rows := np.count_nonzero(has_gap := gaps.any(axis=1)):
            notes.append(f"{self.name}: filled the gaps of {n_rows:,} row(s) with the training mean")
            values = np.where(gaps, self.fill.astype(values.dtype), values)
        return np.column_stack([values, has_gap]) if self.has_gaps else values
