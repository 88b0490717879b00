"""A table's columns by name or position."""

import contextlib
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Column
from .layout import Dialect, NoRowsError, is_unnamed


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


def _from_pandas(cells: Any) -> Any:
    """Where Arrow has no plain type for one of pandas', it is text as in pandas' CSV."""
    cells = cells.sparse.to_dense() if hasattr(cells, "sparse") else cells
    if (
        cells.dtype.name not in ("str", "string")
        and cells.dtype.kind == "O"
        and not isinstance(next(iter(cells.dropna()), None), list | tuple | np.ndarray | bytes)
    ):
        cells = cells.astype("string")
    try:
        return pa.array(cells, from_pandas=True)
    except pa.ArrowInvalid:  # Arrow does not join arrays of float32 and float64
        return pa.array(cells.map(lambda cell: np.asarray(cell).tolist(), na_action="ignore"), from_pandas=True)


def _as_arrow(cells: Any) -> pa.ChunkedArray:
    """A column as plain values. Bytes that are not text are written in hexadecimal."""
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.table({"cells": _from_pandas(cells)})[0]
    if isinstance(cells.type, pa.BaseExtensionType):
        cells = cells.cast(cells.type.storage_type)
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if "binary" in str(cells.type) and not pa.types.is_nested(cells.type):
        with contextlib.suppress(pa.ArrowInvalid):
            return cells.cast(pa.large_string())
        return pa.chunked_array([[cell and f"0x{cell.hex()}" for cell in cells.to_pylist()]], pa.string())
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


class Table:
    """Columns with distinct names. `header` has the names as written, and `notes` says what was passed over.

    `cells` are Arrow's or pandas' columns. Those named in `categories` are declared to be such. A table that
    `has_layout` was cut from text, which may have been misjudged.
    """

    def __init__(
        self, path: str, cells: Sequence[Any], header: list[str] | None, dialect: Dialect, threads: int = 1
    ) -> None:
        self.path, self.header, self.dialect, self._threads = path, header, dialect, threads
        self.categories: set[str] = set()
        self.notes: list[str] = []
        self.has_layout = False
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
        with self._reading(name):
            self._cells[name] = cells = _as_arrow(self._cells[name])
        return Column(name, cells, self.path, self.dialect.decimal, name in self.categories)

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException as error:
            problem = f"cannot be read ({error}). Correct it, or pass --ignore {shlex.quote(name)}"
            raise ValueError(f"{self.path}: column {name!r} {problem}") from None

    def map[T](self, work: Callable[..., T], names: list[str], *arguments: Iterable[Any]) -> list[T]:
        """`work(name, *arguments)` for each of these columns, on the table's threads."""

        def read(name: str, *rest: Any) -> T:
            with self._reading(name):
                return work(name, *rest)

        if self._threads == 1:
            return list(map(read, names, *arguments))
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(read, names, *arguments))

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
        if self.has_layout and len(self.names) == 1:
            return f"It was read as the one column {self.names[0][:80]!r}; pass --delimiter or --skip."
        shown = self.names if len(self.names) <= 16 else [*self.names[:8], "...", *self.names[-4:]]
        hint = "If a title stands above the header, pass --skip N."
        if self.header is None:
            hint = "It seems to have no header: give a position, such as -1 for the last, or pass --header."
        return f"Its columns are {', '.join(shown)}." + f" {hint}" * self.has_layout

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
