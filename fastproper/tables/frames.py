"""A pandas or polars frame in place of a file, and Python's parameters in place of the command's options."""

import contextlib
import re
import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ..checks import as_numbers, is_frame
from .formats import typed_table
from .layout import Dialect
from .tables import Table

_COLUMN_OPTION = r"--(ignore|keep|categorical|text)(?: ('[^']*'|(?!or\b|for\b)[\w@%+=:/-]+(?:\.\w+)*))?"


def in_python(message: str) -> str:
    """The command's options as `TableModel`'s parameters."""
    text = re.sub(_COLUMN_OPTION, lambda found: f"{found[1]}={shlex.split(found[2]) if found[2] else '[...]'}", message)
    text = re.sub(r"--date-format ('[^']*'|FORMAT)", r"date_format=\1", text)
    return text.replace("--decimal-comma", "decimal=','").replace("--decimal-point", "decimal='.'")


@contextlib.contextmanager
def errors_in_python() -> Iterator[None]:
    """Rewords each ValueError by `in_python`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(in_python(str(error))) from None


def is_raw(X: Any) -> bool:
    """Whether this is a frame with anything but finite numbers. Text and categories are not, even if digits."""
    if is_frame(X) and not any(re.match("(?i)str|cat|enum", str(kind)) for kind in X.dtypes):
        with contextlib.suppress(ValueError):
            return not np.isfinite(as_numbers(X, "X")).all()
    return is_frame(X)


def _fields(name: str, cells: Any) -> list[tuple[str, Any]]:
    """A pandas column; or if it holds records, a column for each field, as a file gives."""
    if cells.dtype == object and isinstance(next(iter(cells.dropna()), None), dict):
        with contextlib.suppress(pa.ArrowException, ValueError):
            table = typed_table("", pa.table({name: pa.array(cells, from_pandas=True)}), Dialect(), 1)
            return [(field, table[field].cells) for field in table.names]
    return [(name, cells)]


def frame_table(frame: Any, dialect: Dialect, threads: int = 1) -> Table:
    """Columns that are only numbered from 0 have no header."""
    if not is_frame(frame):
        raise TypeError(f"A TableModel takes a pandas or polars DataFrame, not {type(frame).__name__}")
    if not hasattr(frame, "items"):
        return typed_table("The frame", frame.to_arrow(), dialect, threads)
    fields = [field for name, cells in frame.items() for field in _fields(str(name), cells)]
    names, columns = [name for name, _ in fields], [cells for _, cells in fields]
    table = Table("The frame", columns, None if list(frame) == list(range(len(names))) else names, dialect, threads)
    table.categories = {name for name, each in zip(table.names, columns) if getattr(each, "dtype", "") == "category"}
    return table
