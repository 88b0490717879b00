"""A `Table` from a file of any format."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow import json as arrow_json
lazy from pyarrow import parquet

from .delimited import Source, read_text
from .layout import Dialect
from .tables import Table
from .workbooks import is_workbook, read_workbook

_OTHER_FORMATS = {
    ".zip .7z .rar .tar .tgz .xz": "an archive; unpack it, or compress the table as .gz, .bz2 or .zst",
    ".arff": "an ARFF file; save it as CSV",
    ".numbers .feather .arrow .h5 .hdf5 .pkl .pickle .rds .rdata .sav .dta .sas7bdat .mat .db .sqlite": (
        "a {} file; save it as CSV or Parquet"
    ),
}
# A line of JSON must fit in this many bytes.
_JSON_BLOCK = 1 << 24


def typed_table(path: str, cells: pa.Table, dialect: Dialect, threads: int) -> Table:
    """A record inside a row gives a column for each of its fields, such as `user.age`."""
    from_pandas = (cells.schema.pandas_metadata or {}).get("columns", [])
    while any(pa.types.is_struct(kind) and kind.num_fields for kind in cells.schema.types):
        cells = cells.flatten()
    table = Table(path, cells.columns, cells.column_names, dialect, threads)
    table.categories = {field.name for field in cells.schema if pa.types.is_dictionary(field.type)}
    # Parquet gives categories of numbers back as numbers, but pandas leaves a record of them.
    table.categories |= {each.get("field_name") for each in from_pandas if each["pandas_type"] == "categorical"}
    return table


def _exact_type(cells: pa.Array) -> pa.DataType | None:
    """For a column that Arrow's guess would alter. It rewrites dates, and rounds IDs of 64 bits."""
    if pa.types.is_floating(cells.type) and 2**63 <= (pc.max(cells).as_py() or 0) <= 2**64:
        return pa.uint64()
    return pa.string() if pa.types.is_timestamp(cells.type) else None


def _read_json(source: Source) -> pa.Table:
    options = arrow_json.ReadOptions(block_size=_JSON_BLOCK)
    with contextlib.suppress(pa.ArrowInvalid, StopIteration), arrow_json.open_json(source.open(), options) as reader:
        head = reader.read_next_batch()
        if exact := [(name, kind) for name in head.column_names if (kind := _exact_type(head[name])) is not None]:
            cells = arrow_json.read_json(source.open(), options, arrow_json.ParseOptions(pa.schema(exact)))
            return cells.select(list(dict.fromkeys(head.column_names + cells.column_names)))
    try:
        return arrow_json.read_json(source.open(), options)
    except pa.ArrowInvalid as error:
        if found := re.search(r"Column\(/(.+)\) changed from (\w+) to (\w+)", str(error)):
            problem = "the field {!r} holds both {}s and {}s. Write it one way throughout".format(*found.groups())
        else:
            problem = f"it is not JSON Lines, with one object on each line ({error})"
        raise ValueError(f"Cannot read {source.path}: {problem}") from None


def read_table(
    path: str, dialect: Dialect, threads: int, expected: Sequence[str] | None = None, as_written: bool = False
) -> Table:
    """The format is known by the suffix, and is otherwise text, whose header may hold the `expected` names.

    With `as_written`, numbers in text keep their spelling, which takes more memory.
    """
    source, notes = Source(path), []
    suffix = Path(Path(path).stem if source.compression else path).suffix.lower()
    for known, advice in _OTHER_FORMATS.items():
        if suffix in known.split():
            raise ValueError(f"{path} is {advice.format(suffix)}")
    if is_workbook(path):
        dialect = replace(dialect, delimiter=",", quote='"', encoding=None, decimal=dialect.decimal or ".")
        content, name = read_workbook(path, dialect.worksheet, expected, dialect.decimal or ".")
        source, notes = Source(path, content), [f"read the worksheet {name!r}"]
    elif dialect.worksheet:
        raise ValueError(f"--worksheet goes with a workbook, and {path} is none")
    pa.set_cpu_count(threads)
    pa.set_io_thread_count(1)
    try:
        if os.path.isdir(path):
            return typed_table(path, parquet.read_table(path), dialect, threads)
        if suffix in (".parquet", ".pq"):
            return typed_table(path, parquet.ParquetFile(path).read(), dialect, threads)
        if suffix in (".jsonl", ".ndjson", ".json"):
            return typed_table(path, _read_json(source), dialect, threads)
        cells, layout = read_text(source, dialect, expected, as_written)
    except (pa.ArrowException, OSError) as error:
        kind = " as a folder of Parquet files with the same columns" * os.path.isdir(path)
        raise ValueError(f"Cannot read {path}{kind}: {error}") from None
    table = Table(path, cells.columns, layout.header, dialect, threads)
    table.notes += notes + layout.notes
    table.has_layout = True
    return table
