"""Text from the data, written so that a spreadsheet, a terminal or a plot shows it as text."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from typing import Any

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


def separator_of(path: str) -> str:
    """The separator that a file of this name should have."""
    return "\t" if path.lower().endswith(".tsv") else ","


def csv_lines(records: Iterable[Any], separator: str = ",") -> bytes:
    """Each record in UTF-8, ended by LF."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(records)
    return text.getvalue().encode()


def one_line(text: str) -> str:
    """The text with line breaks and control characters written as escapes."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
