"""Spreadsheets' own files. A worksheet is read as the CSV that it would be saved as."""

import csv
import importlib
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..runtime.atomic import replacing
from .cells import look

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_576, 16_384, 32_767


def is_workbook(path: str) -> bool:
    """By its suffix."""
    return Path(path).suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def library(name: str, path: str) -> Any:
    """An optional module, or else ValueError."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ValueError(f"{path} is a workbook, which needs {name} (the extra 'excel'). Or use CSV") from None


def _chosen(sheets: dict[str, Any], path: str, wanted: str | None, expected: Sequence[str] | None) -> str:
    """The one that is `wanted`; or the only one with cells; or of several, the only one with the `expected` names."""
    if wanted is not None:
        names = [name for name in sheets if look(name) == look(wanted)]
    elif len(names := [name for name, sheet in sheets.items() if sheet.height] or list(sheets)[:1]) > 1 and expected:
        tops = {name: {look(cell) for row in sheets[name].to_python(nrows=30) for cell in row} for name in names}
        names = [name for name in names if set(map(look, expected)) <= tops[name]]
    if len(names) != 1:
        raise ValueError(f"{path} has the worksheets {', '.join(map(repr, sheets))}. Pass --worksheet with one of them")
    return names[0]


def read_workbook(path: str, wanted: str | None, expected: Sequence[str] | None, decimal: str) -> tuple[bytes, str]:
    """A worksheet as CSV, with this decimal mark; and its name."""
    calamine, text = library("python_calamine", path), io.StringIO()

    def written(cell: object) -> object:
        return repr(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else cell

    try:
        with open(path, "rb") as stream, calamine.load_workbook(stream) as book:
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
            name = _chosen(sheets, path, wanted, expected)
            csv.writer(text, quoting=csv.QUOTE_STRINGS).writerows(
                [None if cell == "" else written(cell) for cell in row] for row in sheets[name].to_python()
            )
    except calamine.CalamineError as error:
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from None
    return text.getvalue().encode(), name


def write_workbook(path: str, records: Iterable[Iterable[Any]]) -> None:
    """Text stays text, whatever it starts with."""
    plain = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with library("xlsxwriter", path).Workbook(content := io.BytesIO(), plain) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for i, record in enumerate(records):
            for j, cell in enumerate(record):
                write = sheet.write_string if isinstance(cell, str) and cell else sheet.write
                if write(i, j, cell):
                    limits = f"{_MAX_ROWS:,} rows, {_MAX_COLUMNS:,} columns and {_MAX_CHARACTERS:,} characters a cell"
                    raise ValueError(f"Row {i} does not fit in {path}, as a worksheet holds {limits}. Write CSV")
    with replacing(path) as stream:
        stream.write(content.getvalue())
