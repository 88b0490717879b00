"""CSV that a spreadsheet shows as it was written."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any


def as_text(cell: object) -> object:
    """The cell, behind an apostrophe if a spreadsheet would run it as a formula."""
    is_formula = (
        isinstance(cell, str)
        and re.match(r"[=+\-@\t\r]", cell)
        and not re.fullmatch(r"[-+][\d.,]*(\d[eE][-+]?\d+)?", cell)
    )
    return f"'{cell}" if is_formula else cell


def csv_lines(records: Iterable[Any]) -> bytes:
    """One line of UTF-8 for each record."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(records)
    return text.getvalue().encode()
