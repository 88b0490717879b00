"""What each column of a training table is: numbers, dates, categories, or nothing to learn from."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import DATE, Coded, Column, coded, matches
from .dates import read_dates
from .tables import Table

# Text with a larger share of distinct cells is names, codes or prose.
_NEARLY_ALL = 0.9
# Words on a larger share of the rows are not strays, if they are many or the numbers are few.
_STRAY_SHARE, _FEW_VALUES = 0.1, 12
# Whether text is dates or numbers is judged on about this many cells.
_SAMPLE_CELLS = 10_000
_INDEX_NAME = r"Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1"
_ID_NAME = (
    r"(.* )?(id|uuid|guid|key|identifier)|id .*|.* (no|nr|num|number)|index|idx|row|row ?names?|#|no|nr"
    r"|(row|record|user|customer|cust|client|patient|order|item|product|account|employee|sample)(id|num|number)"
)
# A number with anything that people write around one: a currency, brackets, separators or a short unit.
_DRESSED_NUMBER = (
    r"^[^\pL\pN]{0,3}\pN+([,'\pZ]\pN{2,3}|\.\pN{3})*([.,\x{ff0e}]\pN*)?([eE][-+]?\d+)?([^\pL\pN]{0,2}| \pL{1,3})$"
)


@dataclass(frozen=True)
class Reading:
    """A column's values; or None, if it is left out. `note` tells the user what they might not expect."""

    values: np.ndarray | Coded | None
    date_format: str | None = None
    note: str | None = None
    is_identifier: bool = False
    is_formatted: bool = False


def is_id_name(name: str) -> bool:
    """Whether this reads as id, customerID, order_no or the like."""
    words = re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(re.fullmatch(_ID_NAME, " ".join(words).lower()))


def _identifier(column: Column, reason: str) -> Reading:
    return Reading(None, note=f"left out {column.name}, {reason} (--keep {column.flag} uses it)", is_identifier=True)


def _sample(column: Column) -> pa.ChunkedArray:
    filled = column.text.drop_null()
    return filled.take(np.arange(0, len(filled), 1 + len(filled) // _SAMPLE_CELLS))


def _is_mostly_numbers(sample: pa.ChunkedArray) -> bool:
    """Whether a column that holds some words was meant as numbers. 0, 1, 2 and 3+ are categories."""
    distinct = sample.unique()
    rows, values = matches(sample, _DRESSED_NUMBER), matches(distinct, _DRESSED_NUMBER)
    if len(distinct) <= _FEW_VALUES:
        return bool(matches(sample, r"^[-+]?[\d.,]*\d$").mean() >= 1 - _STRAY_SHARE)
    is_mixed = rows.mean() < 1 - _STRAY_SHARE and np.count_nonzero(~values) > _FEW_VALUES
    return not is_mixed and max(rows.mean(), values.mean()) > 0.5


def _read_numbers(column: Column, is_index: bool, keep: bool) -> Reading:
    remedy = f"Correct it, or pass --categorical {column.flag} or --ignore {column.flag}"
    numbers = column.numbers(remedy)
    if keep:
        return Reading(numbers)
    if is_index or is_id_name(column.name):
        if (numbers[~np.isnan(numbers)] % 1).any():
            return Reading(numbers)
        if is_index:
            return _identifier(column, "the row numbers")
        if pc.count_distinct(column.text).as_py() == pc.count(column.text).as_py():
            return _identifier(column, "an identifier")
        note = f"{column.name} is named like an ID but repeats, so it is a number unless you pass --categorical"
        return Reading(numbers, note=f"{note} or --ignore {column.flag}")
    if numbers[0] in (0, 1) and len(numbers) > _FEW_VALUES and (np.diff(numbers) == 1).all():
        return Reading(
            numbers, note=f"{column.name} counts the rows, and is used unless you pass --ignore {column.flag}"
        )
    return Reading(numbers)


def read_column(table: Table, name: str, keep: bool, categorical: bool) -> Reading:
    """The column as what it seems to be. With `keep` it is no identifier, and with `categorical` it is categories."""
    column = table[name]
    if categorical:
        return Reading(coded(column.text))
    is_index = bool(re.fullmatch(_INDEX_NAME, name) or (table.header and not table.header[0] and name == "column0"))
    is_boolean = pa.types.is_boolean(column.cells.type)
    if not is_boolean and (numbers := column.plain_numbers) is not None and not np.isnan(numbers).all():
        return _read_numbers(column, is_index, keep)
    sample = _sample(column)
    if len(sample) == 0:
        return Reading(None, note=f"left out {name}, which is empty")
    if matches(sample, DATE).mean() > 0.5:
        return Reading(*read_dates(column, table.dialect.date_format), note=f"{name} is read as days since 1970")
    is_code = is_id_name(name) and not keep
    n_filled = pc.count(column.text).as_py()
    if is_code and pc.count_distinct(column.text).as_py() == n_filled:
        return _identifier(column, "an identifier")
    if _is_mostly_numbers(sample) or (matches(sample, r"\d").all() and len(column.parsed[1]) == 0):
        return replace(_read_numbers(column, is_index, keep), is_formatted=column.decimal != ",")
    if not keep and pc.count_distinct(column.text).as_py() > _NEARLY_ALL * n_filled:
        return _identifier(column, "text that is nearly all distinct")
    return Reading(coded(column.text))
