"""A delimited text file as columns. Arrow cuts it into cells, and guesses nothing."""

import codecs
import contextlib
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .cells import matches
from .layout import Dialect, Layout, NoRowsError, judge_layout, records

# The layout is judged from this many lines.
_HEAD_LINES = 200
# Arrow parses this much at a time, and a row must fit in it.
_BLOCK_BYTES, _LARGEST_BLOCK_BYTES = 1 << 22, 1 << 30
_MANY_VALUES = 50
_PLAIN, _FRACTION = re.compile(r"-?[\d.]+([eE][-+]?\d+)?"), re.compile(r"^-?0\.|\.(\d\d?$|\d{4})")


@dataclasses.dataclass(frozen=True)
class Source:
    """A file, or else the `content` that stands for it."""

    path: str
    content: bytes | None = None

    def __str__(self) -> str:
        return self.path

    @property
    def compression(self) -> str | None:
        """By the suffix, in any case."""
        return {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}.get(Path(self.path).suffix.lower())

    def open(self) -> pa.NativeFile:
        """Its bytes."""
        return pa.input_stream(self.path, self.compression) if self.content is None else pa.BufferReader(self.content)


def _open(source: Source, dialect: Dialect) -> io.TextIOWrapper:
    encoding = codecs.lookup(dialect.encoding or "utf-8").name
    return io.TextIOWrapper(source.open(), "utf-8-sig" if encoding == "utf-8" else encoding)


def _is_padded(lines: list[str], layout: Layout, quote: str) -> bool:
    """Whether spaces align the cells, or stand before their quotes, or the separator is long. Arrow takes none."""
    if len(layout.delimiter.encode()) > 1:
        return True
    before_quote = re.escape(f"{layout.delimiter} {quote or chr(0)}") + rf"(?!{quote}\w)"  # a doubled one is text
    padding = r"(?m)^ | $|  |\t" if layout.delimiter == " " else before_quote
    return bool(re.search(padding, "".join(lines[layout.n_above :])))


def _unpadded(source: Source, dialect: Dialect, layout: Layout) -> pa.BufferReader:
    """The rows of data, written again as plain CSV."""
    with _open(source, dialect) as stream, io.StringIO() as text:
        rows = records(itertools.islice(stream, layout.n_above, None), layout.delimiter, dialect.quote_mark)
        csv.writer(text).writerows(row.cells for row in rows)
        return pa.BufferReader(text.getvalue().encode())


def _measurements(lines: list[str], dialect: Dialect, layout: Layout) -> list[int]:
    """The columns that start with many fractions, whose spelling cannot matter: no labels, codes or thousands."""
    rows = records(lines[layout.n_above :], layout.delimiter, dialect.quote_mark)
    columns = (set(cells) - {""} for cells in zip(*(row.cells for row in rows)))
    return [
        j
        for j, cells in enumerate(columns if dialect.decimal != "," else [])
        if len(cells) > _MANY_VALUES and all(map(_PLAIN.fullmatch, cells)) and any(map(_FRACTION.search, cells))
    ]


def _may_hold_quotes(source: Source, dialect: Dialect, layout: Layout, lines: list[str]) -> bool:
    """Whether there is a quote below the header. A compressed file would take too long to search."""
    with source.open() as stream:
        stream.read(sum(map(len, lines[: layout.n_above])))
        blocks = iter(lambda: stream.read(_BLOCK_BYTES), b"")
        return not stream.seekable() or any(dialect.quote_mark.encode() in block for block in blocks)


def _parse(
    source: Source, dialect: Dialect, layout: Layout, lines: list[str], floats: list[int], block: int
) -> pa.Table:
    names, is_padded = [str(j) for j in range(layout.width)], _is_padded(lines, layout, dialect.quote_mark)
    read = pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=pa.cpu_count() > 1)
    parse = pyarrow.csv.ParseOptions(ignore_empty_lines=layout.width > 1)
    # Looking out for line breaks in cells is slow, but without it one at the end of a block corrupts its row.
    parse.newlines_in_values = bool(dialect.quote_mark) and _may_hold_quotes(source, dialect, layout, lines)
    parse.invalid_row_handler = lambda row: "error" if row.text.strip(f" \t\x1a{layout.delimiter}") else "skip"
    if not is_padded:
        read.skip_rows, read.encoding = layout.n_above, dialect.encoding or "utf-8"
        parse.delimiter, parse.quote_char = layout.delimiter, dialect.quote_mark or False
    types = dict.fromkeys(names, pa.string()) | {names[j]: pa.float64() for j in floats}
    convert = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    return pyarrow.csv.read_csv(
        _unpadded(source, dialect, layout) if is_padded else source.open(), read, parse, convert
    )


def _refuse_ragged(source: Source, dialect: Dialect, layout: Layout) -> None:
    """Raise ValueError at the first row of another width. Arrow's threads do not count lines."""
    with _open(source, dialect) as stream:
        for row in records(stream, layout.delimiter, dialect.quote_mark):
            if row.start >= layout.n_above and len(row.cells) != layout.width and any(row.cells):
                remedy = "Correct that line, or pass --delimiter or --skip N if the table was misjudged"
                if row.end > row.start + 1:
                    remedy = "A quote opens there; if it is only text, pass --quote ''"
                raise ValueError(
                    f"{source}: line {row.start + 1} has {len(row.cells)} field(s), but most have {layout.width}: "
                    f"{layout.delimiter.join(row.cells)[:80]!r}. {remedy}"
                )


def _read_cells(
    source: Source, dialect: Dialect, layout: Layout, lines: list[str], floats: list[int], block: int
) -> pa.Table:
    """Measurements are converted as they are cut, to save time and memory. If that fails, every cell is text."""
    if floats:
        with contextlib.suppress(pa.ArrowInvalid):
            return _parse(source, dialect, layout, lines, floats, block)
    try:
        return _parse(source, dialect, layout, lines, [], block)
    except pa.ArrowInvalid:
        _refuse_ragged(source, dialect, layout)
        raise


def _holds_rows(cell: str, layout: Layout) -> bool:
    """Whether a cell has the separators of one row for each line break, with or without one at its end."""
    n_breaks = (len(re.findall(r"[\r\n]+", each)) for each in (cell, cell.rstrip()))
    return any(cell.count(layout.delimiter) == n * (layout.width - 1) > 0 for n in n_breaks)


def _with_line_breaks(cells: pa.Table) -> list[pa.ChunkedArray]:
    def has_break(chunk: pa.Array) -> bool:
        text = chunk.buffers()[2].to_pybytes()
        return b"\n" in text or b"\r" in text

    return [column for column in cells.columns if column.type == pa.string() and any(map(has_break, column.chunks))]


def _refuse_swallowed_rows(columns: list[pa.ChunkedArray], layout: Layout, source: Source) -> None:
    """Raise ValueError if all of a column's cells of several lines look like rows between stray quotes."""
    for column in columns:
        long = column.filter(pc.match_substring_regex(column, r"[\r\n]\s*\S")).to_pylist()
        if long and all(_holds_rows(cell, layout) for cell in long):
            raise ValueError(
                f"{source}: the quote in row {pc.index(column, long[0]).as_py() + 1} encloses what look like further "
                "rows. If quotes are only text, pass --quote ''; if that is one cell, pass --quote '\"'"
            )


def _refuse_repeated_header(cells: pa.Table, header: list[str], source: Source) -> None:
    """Raise ValueError at a row of the columns' names, as files that were joined have."""
    if len(header) > 1 and all(column.type == pa.string() for column in cells.columns):
        is_header = pa.scalar(True)
        for column, name in zip(cells.columns, header):
            is_header = pc.and_(is_header, pc.equal(column.fill_null(""), name))
            if not pc.any(is_header).as_py():
                return
        raise ValueError(f"{source}: row {pc.index(is_header, True).as_py() + 1} repeats the header. Remove that line")


def read_text(
    source: Source, dialect: Dialect, expected: Sequence[str] | None, as_written: bool
) -> tuple[pa.Table, Layout]:
    """The cells, of which an empty one is null, and their layout. With `as_written`, all are text."""
    csv.field_size_limit(2**31 - 1)
    with source.open() as start:  # a file with this mark states its own encoding
        if start.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            dialect = dataclasses.replace(dialect, encoding=dialect.encoding or "utf-16")
    try:
        with _open(source, dialect) as stream:
            lines = list(itertools.islice(stream, (dialect.skip or 0) + _HEAD_LINES))
        layout = judge_layout(lines, dialect, str(source), expected)
        if not "".join(lines[layout.n_above :]).strip():
            raise NoRowsError(f"{source} has no rows of data")
        floats = [] if as_written else _measurements(lines, dialect, layout)
        cells = _read_cells(source, dialect, layout, lines, floats, _BLOCK_BYTES)
        multiline = _with_line_breaks(cells)
        if any(matches(column, r"\r([^\n]|$)").any() for column in multiline):
            # Arrow drops the LF of a quoted CRLF that two blocks share.
            cells = _read_cells(source, dialect, layout, lines, floats, _LARGEST_BLOCK_BYTES)
    except UnicodeError:
        raise ValueError(
            f"{source} is not {dialect.encoding or 'UTF-8'} text. Pass --encoding cp1252 for CSV from Windows, "
            "or the name of another encoding"
        ) from None
    if dialect.quote is None:
        _refuse_swallowed_rows(multiline, layout, source)
    if dialect.header is None:
        _refuse_repeated_header(cells, layout.header or [], source)
    return cells, layout
