"""Text from the data, written so that a spreadsheet, a terminal or a plot shows it as text."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable
from typing import Any

lazy from ..runtime.atomic import replacing
lazy from ..tables.workbooks import is_workbook, write_workbook

_CHUNK_ROWS = 10_000
# Where a formula would start. A spreadsheet that splits at semicolons or tabs may start a cell inside ours.
_FORMULA = re.compile(r'(^\s*|[;\t\r\n][\s"]*)(?=[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=[\t\r])')
_SIGNED_NUMBER = re.compile(r"[-+][$€£]?[\d.,]*(\d[eE][-+]?\d+)?%?")


def as_text(cell: object) -> object:
    """The cell, with an apostrophe before whatever a spreadsheet would run as a formula."""
    if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub(r"\1'", cell)


def unused_name(name: str, taken: Collection[str]) -> str:
    """The name for one more column, with _1 after it if another has it in any case."""
    is_taken = name.strip().casefold() in (each.strip().casefold() for each in taken)
    return unused_name(f"{name}_1", taken) if is_taken else name


def write_records(path: str, records: Iterable[Iterable[Any]], for_excel: bool = False) -> None:
    """As the suffix says: a workbook, or text with tabs or commas. Excel garbles accents without a byte order mark."""
    if is_workbook(path):
        return write_workbook(path, records)
    with replacing(path) as stream:
        for some in itertools.batched(records, _CHUNK_ROWS, strict=False):
            text = csv_lines((map(as_text, each) for each in some), "\t" if path.lower().endswith(".tsv") else ",")
            stream.write(codecs.BOM_UTF8 * (for_excel and not text.isascii()) + text)
            for_excel = False


def csv_lines(records: Iterable[Any], separator: str = ",") -> bytes:
    """Each record in UTF-8, ended by LF."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(records)
    return text.getvalue().encode()


def one_line(text: str) -> str:
    """The text with line breaks and control characters written as escapes."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
