"""Another model's probabilities, from a file with a row for each of the data's."""

import numpy as np

from ..checks import as_numbers
from ..estimators.answers import class_columns
from ..estimators.labels import listed
from ..tables.arrays import map_array
from ..tables.data import Data
from ..tables.formats import read_table
from ..tables.kinds import is_index
from ..tables.layout import Dialect
from ..tables.spellings import class_finder, plain_labels


def read_probabilities(path: str, data: Data, decimal: str | None) -> np.ndarray:
    """For the rows that are audited, in the order of the sorted classes."""
    n_rows = data.table.n_rows if data.table else data.X.shape[0]
    chances = map_array(path) if path.lower().endswith(".npy") else _from_table(path, data, n_rows, decimal)
    if chances.shape[:1] != (n_rows,):
        raise ValueError(f"{path} has shape {chances.shape}, but the data has {n_rows:,} rows")
    chances = as_numbers(chances[np.asarray(data.row_numbers) - data.first_row], path)
    if (is_missing := np.isnan(chances).reshape(len(chances), -1).any(axis=1)).any():
        raise ValueError(f"{path}: row {data.row_numbers[is_missing.argmax()]} lacks a probability")
    return chances


def _from_table(path: str, data: Data, n_rows: int, decimal: str | None) -> np.ndarray:
    """Columns are matched to the classes by name, if they are named for any. Names may be numbers, so it is the count
    of the rows that tells whether there are any."""
    table, classes = read_table(path, Dialect(decimal, header=True), 1), data.classes
    if table.n_rows + 1 == n_rows:
        table = read_table(path, Dialect(decimal, header=False), 1)
    names = [name for name in table.filled_names() if not is_index(table, name)]
    labels, find = plain_labels(classes), class_finder(classes, data.spellings)
    if (order := class_columns(names, labels, find, path)) is not None:
        names = [names[k] for k in order]
    elif table.header:
        data.notes.append(f"the columns of {path} are taken in the order {listed(labels)}")
    chances = np.column_stack([table[name].numbers("Probabilities are numbers") for name in names])
    return chances if table.n_rows == n_rows else chances[~table.empty_rows()]
