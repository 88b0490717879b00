"""A table's columns by name or position, from a text file, a Parquet file or a data frame."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow import parquet

from ..checks import is_frame
from .cells import Column
from .layout import Dialect, NoRowsError, is_unnamed
from .text import read_text

_OTHER_FORMATS = {
    ".xlsx .xlsm .xlsb .xls .ods .numbers": "a workbook; save its sheet as CSV",
    ".zip .7z .rar .tar .tgz .xz": "an archive; unpack it, or compress the table as .gz, .bz2 or .zst",
    ".arff": "an ARFF file; save it as CSV",
    ".json .jsonl .ndjson": "JSON; save it as CSV or Parquet",
    ".feather .arrow .h5 .hdf5 .pkl .pickle .rds .rdata .sav .dta .sas7bdat .mat .db .sqlite": (
        "a {} file; save it as CSV or Parquet"
    ),
}


def _plain(name: str) -> str:
    """A column's name apart from case, Unicode form, spaces at its ends, and zeros that pad a position."""
    return re.sub(r"^column0+(?=\d)", "column", unicodedata.normalize("NFC", name).strip().casefold())


def _numbered(names: Iterable[str]) -> list[str]:
    """The names, with _1, _2 and so on after those that came before."""
    names = list(names)
    numbered, taken, repeats = [], set(names), Counter[str]()
    for name in names:
        unique = name
        while repeats[name] and unique in taken:
            unique = f"{name}_{repeats[name]}" if unique == name else f"{unique}_1"
        repeats[name] += 1
        taken.add(unique)
        numbered.append(unique)
    return numbered


def _as_arrow(cells: Any) -> pa.ChunkedArray:
    """A column as plain values. Where Arrow has no such type for one of pandas', it is text as in pandas' CSV."""
    if not isinstance(cells, pa.ChunkedArray):
        cells = cells.sparse.to_dense() if hasattr(cells, "sparse") else cells
        cells = pa.table({"cells": pa.array(cells if cells.dtype.kind in "biufmM" else cells.astype("string"))})[0]
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


class Table:
    """Columns with distinct names. `header` has the names as written, and `notes` says what was passed over.

    `cells` are Arrow's or pandas' columns. Those named in `categories` are declared to be such.
    """

    def __init__(
        self, path: str, cells: Sequence[Any], header: list[str] | None, dialect: Dialect, threads: int = 1
    ) -> None:
        self.path, self.header, self.dialect, self._threads = path, header, dialect, threads
        self.categories: set[str] = set()
        self.notes: list[str] = []
        written = [name or f"column{j}" for j, name in enumerate(header or [""] * len(cells))]
        self.names = _numbered(written)
        self._cells = dict(zip(self.names, cells))
        self._alike: dict[str, list[str]] = {}
        for name, plain, numbered in zip(self.names, map(_plain, written), _numbered(map(_plain, written))):
            for key in {plain, numbered}:
                self._alike.setdefault(key, []).append(name)
        if not cells or len(cells[0]) == 0:
            raise NoRowsError(f"{path} has no rows of data")
        self.n_rows = len(cells[0])

    def __getitem__(self, name: str) -> Column:
        return Column(name, _as_arrow(self._cells[name]), self.path, self.dialect.decimal, name in self.categories)

    def map[T](self, work: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
        """Like `map`, on the table's threads."""
        if self._threads == 1:
            return list(map(work, *arguments))
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(work, *arguments))

    def part(self, names: list[str], rows: np.ndarray, path: str) -> Table:
        """Some of the columns and rows, which messages call `path`."""
        part = Table(path, [self[name].cells.take(rows) for name in names], names, self.dialect, self._threads)
        part.categories, part.notes = self.categories, self.notes
        return part

    def new_store(self, n_columns: int) -> np.ndarray:
        """Room for this many columns of numbers. Those that are never written take no memory."""
        return np.empty((self.n_rows, n_columns), order="F")

    def find(self, name: str, taken: Collection[str] = ()) -> str | None:
        """The column of exactly this name; or else the one, apart from those `taken`, that differs only in case."""
        if name in self._cells:
            return name
        alike = [each for each in self._alike.get(_plain(name), []) if each not in taken]
        if len(alike) > 1:
            raise ValueError(
                f"{self.path}: {name!r} could be the column {alike[0]!r} or {alike[1]!r}; give its exact name"
            )
        return alike[0] if alike else None

    def named(self, name: str, option: str) -> str:
        """The column that the user means by a name, or by a position from 0 (-1 is the last)."""
        found = self.find(name)
        if found is None and re.fullmatch(r"-?\d+", name) and -len(self.names) <= int(name) < len(self.names):
            found = self.filled_names()[int(name)] if -len(self.names) < int(name) < 0 else self.names[int(name)]
        if found is None:
            raise ValueError(f"{self.path} has no column {name!r} for {option}. {self.describe()}")
        return found

    def filled_names(self) -> list[str]:
        """The names, without the last if it only stands for a separator at the end of each line."""
        is_void = is_unnamed(self.names[-1]) and self[self.names[-1]].cells.null_count == self.n_rows
        return self.names[:-1] if is_void else self.names

    def describe(self) -> str:
        """The columns, for an error message."""
        if len(self.names) == 1:
            return f"It was read as the one column {self.names[0][:80]!r}; pass --delimiter or --skip."
        shown = self.names if len(self.names) <= 16 else [*self.names[:8], "...", *self.names[-4:]]
        hint = "If a title stands above the header, pass --skip N."
        if self.header is None:
            hint = "It seems to have no header: give a position, such as -1 for the last, or pass --header."
        return f"Its columns are {', '.join(shown)}. {hint}"

    def empty_rows(self) -> np.ndarray:
        """Whether each row has nothing in any column."""
        is_empty = np.ones(self.n_rows, bool)
        for name in self.names:
            if is_empty.any():
                column = self[name]
                is_blank = column.cells.is_null()
                if column.is_text:
                    is_blank = pc.or_kleene(is_blank, pc.utf8_is_space(column.cells))
                is_empty &= is_blank.to_numpy()
        return is_empty


def _read_parquet(path: str, dialect: Dialect, threads: int) -> Table:
    cells = parquet.ParquetFile(path).read(use_threads=threads > 1)
    table = Table(path, cells.columns, cells.column_names, dialect, threads)
    table.categories = {field.name for field in cells.schema if pa.types.is_dictionary(field.type)}
    # Parquet gives categories of numbers back as numbers, but pandas leaves a record of them.
    from_pandas = (cells.schema.pandas_metadata or {}).get("columns", [])
    table.categories |= {each.get("field_name") for each in from_pandas if each["pandas_type"] == "categorical"}
    return table


def read_table(
    path: str, dialect: Dialect, threads: int, expected: Sequence[str] | None = None, as_written: bool = False
) -> Table:
    """A Parquet file, known by its suffix, or else text, whose header may hold the `expected` names.

    With `as_written`, numbers in text keep their spelling, which takes more memory.
    """
    suffixes = Path(path.lower().removesuffix(".gz")).suffixes[-1:]
    for known, advice in _OTHER_FORMATS.items():
        if set(suffixes) & set(known.split()):
            raise ValueError(f"{path} is {advice.format(*suffixes)}")
    pa.set_cpu_count(threads)
    pa.set_io_thread_count(1)
    try:
        if suffixes in ([".parquet"], [".pq"]):
            return _read_parquet(path, dialect, threads)
        cells, layout = read_text(path, dialect, expected, as_written)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    table = Table(path, cells.columns, layout.header, dialect, threads)
    if layout.n_skipped:
        table.notes.append(f"skipped {layout.n_skipped} leading line{'s' * (layout.n_skipped > 1)}")
    if layout.header is None:
        table.notes.append("no header line")
    return table


def frame_table(frame: Any, dialect: Dialect) -> Table:
    """A pandas frame. Columns that are only numbered from 0 have no header."""
    if not is_frame(frame):
        raise TypeError(f"This model was fitted on a table, and takes a pandas DataFrame, not {type(frame).__name__}")
    cells = [each for _, each in frame.items()]
    is_numbered = list(frame.columns) == list(range(len(cells)))
    return Table("The frame", cells, None if is_numbered else list(map(str, frame.columns)), dialect)
