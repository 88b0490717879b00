"""The user's table again, with the verified labels in place and the audit's opinion of every row."""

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
from .output import as_text, csv_lines, separator_of, unused_name

# Cells that are Python objects at a time.
_CHUNK_CELLS = 1 << 20


def _texts(labels: np.ndarray, data: Data) -> pa.ChunkedArray:
    return pa.chunked_array([list(map(str, spelt_labels(labels, data.spellings)))], pa.string())


def _write_csv(path: str, header: list[str], columns: list[Column]) -> None:
    n_rows, step = len(columns[0].cells), 1 + _CHUNK_CELLS // len(columns)
    guards = [as_text if column.plain_numbers is None else str for column in columns]
    with replacing(path) as stream:
        stream.write(csv_lines([map(as_text, header)], separator_of(path)))
        for rows in np.split(np.arange(n_rows), range(step, n_rows, step)):
            chunk = (map(guard, column.shown(rows)) for guard, column in zip(guards, columns))
            stream.write(csv_lines(zip(*chunk), separator_of(path)))


def write_corrected(path: str, audit: LabelAudit, data: Data, answers: dict[int, Any]) -> None:
    """Every row, also those that the audit left out. Data that is no table gives just its row numbers and labels."""
    assert data.y is not None
    numbers, target = np.asarray(data.row_numbers), data.target or "label"
    table = data.table or Table(path, [pa.chunked_array([numbers]), _texts(data.y, data)], ["row", target], Dialect())
    known = {number: label for number, label in answers.items() if label is not None}
    labels = np.array([cell or None for cell in table[target].shown(np.arange(table.n_rows))], object)
    labels[np.array(list(known), int) - data.first_row] = _texts(np.array(list(known.values())), data).to_pylist()
    columns = {name: table[name].cells for name in table.names} | {target: pa.chunked_array([labels], pa.string())}
    places = pc.index_in(np.arange(table.n_rows) + data.first_row, pa.array(numbers))
    suspicion = pa.chunked_array([np.where(np.isin(numbers, list(known)), 0, audit.suspicion)])
    for name, cells in ("suggested", _texts(audit.suggested, data)), ("suspicion", suspicion):
        columns[unused_name(name, columns)] = cells.take(places)
    if path.lower().endswith(".parquet"):
        columns[target] = columns[target].cast(table[target].cells.type)
        columns |= {name: columns[name].dictionary_encode() for name in table.categories & columns.keys()}
        with replacing(path) as stream:
            parquet.write_table(pa.table(columns), stream)
    else:
        header = [*(table.header or table.names), *list(columns)[-2:]]
        _write_csv(path, header, [Column(name, cells, path) for name, cells in columns.items()])
