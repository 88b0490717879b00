"""The user's table again, with the verified labels in place and the audit's opinion of every row."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow import parquet

from ..estimators.audit import LabelAudit
from ..runtime.atomic import replacing
from ..tables.cells import Column
from ..tables.data import Data
from ..tables.layout import Dialect
from ..tables.spellings import spelt_labels
from ..tables.tables import Table
from ..tables.workbooks import is_workbook
from .output import unused_name, write_records

# Cells that are Python objects at a time.
_CHUNK_CELLS = 1 << 20
_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?"


def _texts(labels: np.ndarray, data: Data) -> pa.ChunkedArray:
    return pa.chunked_array([list(map(str, spelt_labels(labels, data.spellings)))], pa.string())


def _records(header: list[str], columns: list[Column], has_numbers: bool) -> Iterator[Iterable[Any]]:
    """If the format `has_numbers`, a cell is one where that changes nothing of how it is written."""
    yield header
    n_rows, step = len(columns[0].cells), 1 + _CHUNK_CELLS // len(columns)
    for rows in np.split(np.arange(n_rows), range(step, n_rows, step)):
        for record in zip(*(column.shown(rows) for column in columns)):
            yield [float(cell) if re.fullmatch(_NUMBER, cell) else cell for cell in record] if has_numbers else record


def write_corrected(path: str, audit: LabelAudit, data: Data, answers: dict[int, Any]) -> None:
    """Every row, also those that the audit left out. Data that is no table gives just its row numbers and labels."""
    numbers, target, table = np.asarray(data.row_numbers), data.target, data.table
    if table is None:
        own = {"row": pa.chunked_array([numbers])} | ({} if data.answers else {"label": _texts(audit.recorded, data)})
        table, target = Table(path, list(own.values()), list(own), Dialect()), None if data.answers else "label"
    known = {number: label for number, label in answers.items() if label is not None}
    columns, is_parquet = {name: table[name].cells for name in table.names}, path.lower().endswith(".parquet")
    added = {"suggested": _texts(audit.suggested, data)}
    if target is None:
        added["confidence"] = pa.chunked_array([audit.chances.max(axis=1)])
    else:
        labels = np.array([cell or None for cell in table[target].shown(np.arange(table.n_rows))], object)
        labels[np.array(list(known), int) - data.first_row] = _texts(np.array(list(known.values())), data).to_pylist()
        columns[target] = pa.chunked_array([labels], pa.string()).cast(columns[target].type if is_parquet else "string")
    added["suspicion"] = pa.chunked_array([np.where(np.isin(numbers, list(known)), 0, audit.suspicion)])
    places = pc.index_in(np.arange(table.n_rows) + data.first_row, pa.array(numbers))
    for name, cells in added.items():
        columns[unused_name(name, columns)] = cells.take(places)
    if is_parquet:
        columns |= {name: columns[name].dictionary_encode() for name in table.categories & columns.keys()}
        with replacing(path) as stream:
            parquet.write_table(pa.table(columns), stream)
    else:
        header = [*(table.header or table.names), *list(columns)[-len(added) :]]
        write_records(path, _records(header, [Column(*each, path) for each in columns.items()], is_workbook(path)))
