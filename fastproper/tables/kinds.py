"""What each column of a training table is: numbers, dates, categories, words, vectors, or nothing to learn from."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import DATE, MISSING, SECONDS, Coded, Column, coded, matches
from .dates import middle_of_century, nearest_to, read_dates
from .identifiers import counts_rows, holds_ids, is_id_name
from .tables import Table
from .vectors import holds_vectors, read_vectors
from .words import is_prose, spaced

# Text with a larger share of distinct cells is names, codes or prose.
_NEARLY_ALL = 0.9
# Words on a larger share of the rows are not strays, if they are many or the numbers are few.
_STRAY_SHARE, _FEW_VALUES = 0.1, 12
# Whether text is dates or numbers is judged on about this many cells.
_SAMPLE_CELLS = 10_000
_INDEX_NAME = r"Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1"
_OPEN_RANGE = (
    r"(?i)^[<>≤≥]=? ?\d|\d ?(\+|(or|and) (more|less|over|under|above|up))$|^(over|under|\w+ than) \d|^\d+-\d+$"
)
# A number with anything that people write around one: a currency, brackets, separators or a short unit.
_DRESSED_NUMBER = (
    r"^[^\pL\pN]{0,3}\pN+([,'\pZ]\pN{2,3}|\.\pN{3})*([.,\x{ff0e}]\pN*)?([eE][-+]?\d+)?([^\pL\pN]{0,2}| \pL{1,3})$"
)


@dataclass(frozen=True)
class Reading:
    """A column's values, of which text has the type object; or None, if it is left out.

    `note` tells the user what they might not expect."""

    values: np.ndarray | Coded | None
    date_format: str | None = None
    note: str | None = None
    is_identifier: bool = False
    is_formatted: bool = False
    unit: str = ""
    century: float | None = None


def _identifier(column: Column, reason: str, option: str = "keep") -> Reading:
    return Reading(
        None, note=f"left out {column.name}, {reason} (--{option} {column.flag} uses it)", is_identifier=True
    )


def _sample(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    step = 1 + len(cells) // _SAMPLE_CELLS
    return pa.chunked_array([chunk[::step] for chunk in cells.chunks], cells.type).drop_null()


def _distinct_share(column: Column) -> float:
    return pc.count_distinct(column.text).as_py() / pc.count(column.text).as_py()


def _has_leading_zeros(sample: pa.ChunkedArray) -> bool:
    """Whether these are codes such as 02134: all of one length, or with more zeros in front than slips would give."""
    sample = pc.ascii_trim_whitespace(sample)
    lengths = pc.binary_length(sample).to_numpy()
    is_padded = pc.and_(pc.starts_with(sample, "0"), pc.ascii_is_decimal(sample)).to_numpy() & (lengths > 1)
    if not is_padded.any() or matches(sample, r"^[-+]\d|\d[.,]\d").any():
        return False
    return bool(is_padded.mean() > _STRAY_SHARE or np.ptp(lengths[matches(sample, r"\d")]) == 0)


def _is_mostly_numbers(sample: pa.ChunkedArray) -> bool:
    """Whether a column that holds some words was meant as numbers. 0, 1, 2 and 3+ are categories."""
    distinct = sample.unique()
    if len(distinct) <= _FEW_VALUES:
        is_plain = matches(sample, r"^[-+]?[\d.,]*\d$")
        return bool(is_plain.mean() >= 1 - _STRAY_SHARE and not (~is_plain & matches(sample, _OPEN_RANGE)).any())
    rows, values = matches(sample, _DRESSED_NUMBER), matches(distinct, _DRESSED_NUMBER)
    is_mixed = rows.mean() < 1 - _STRAY_SHARE and np.count_nonzero(~values) > _FEW_VALUES
    return not is_mixed and max(rows.mean(), values.mean()) > 0.5


def _read_numbers(column: Column, is_index: bool, is_first: bool, keep: bool) -> Reading:
    remedy = f"Correct it, or pass --categorical {column.flag} or --ignore {column.flag}"
    numbers = column.numbers(remedy)
    if keep:
        return Reading(numbers)
    if (is_index and not np.nan_to_num(numbers % 1).any()) or counts_rows(numbers, is_first):
        return _identifier(column, "an identifier" if is_id_name(column.name) else "the row numbers")
    if not holds_ids(column.name, numbers):
        return Reading(numbers)
    if _distinct_share(column) > (0.5 if is_id_name(column.name) and len(numbers) > _FEW_VALUES else _NEARLY_ALL):
        return _identifier(column, "an identifier")
    note = f"{column.name} is named like an ID but repeats, so it is a number unless you pass --categorical"
    return Reading(numbers, note=f"{note} or --ignore {column.flag}")


def _read_dates(column: Column, given: str | None) -> Reading:
    (days, form), note = read_dates(column, given), f"{column.name} is read as days since 1970"
    if "%y" not in form:
        return Reading(days, form, note)
    century = middle_of_century(days, column)
    days = nearest_to(century, days)
    first, last = np.array([np.nanmin(days), np.nanmax(days)]).astype("datetime64[D]").astype("datetime64[Y]")
    return Reading(days, form, f"{note}, with its two-digit years as {first} to {last}", century=century)


def _read_categories(column: Column, keep: bool, note: str | None = None) -> Reading:
    if not keep and _distinct_share(column) > _NEARLY_ALL:
        return _identifier(column, "text that is nearly all distinct")
    return Reading(coded(column.text), note=note)


def is_index(table: Table, name: str) -> bool:
    """Whether this is named as pandas' index or R's row names are."""
    return bool(re.fullmatch(_INDEX_NAME, name) or (table.header and not table.header[0] and name == "column0"))


def _read_words(column: Column, takes_words: bool) -> Reading:
    if not takes_words:
        return _identifier(column, "text, whose words suit only a learner that takes sparse rows", "text")
    return Reading(spaced(column), note=f"{column.name} is read as words")


def _are_compact_dates(column: Column) -> bool:
    """Whether these numbers are all such as 20240131."""
    if not 1.9e7 < np.nan_to_num(column.parsed[0][:_FEW_VALUES]).max() < 2.1e13:
        return False
    return bool(matches(column.text.drop_null(), DATE).all())


def _holds_few_words(column: Column) -> bool:
    """Whether the cells repeat a few words without digits, of which the first is no missing value or infinity."""
    first = (column.cells[0].as_py() or "").strip().lower() if column.is_text else ""
    if not first[:1].isalpha() or first in MISSING or first.startswith("inf"):
        return False
    distinct = column.cells.unique().drop_null()
    is_few = len(distinct) <= min(_FEW_VALUES, (len(column.cells) - column.cells.null_count) / _FEW_VALUES)
    return is_few and not re.search(r"\d", "".join(distinct.to_pylist()))


def read_column(table: Table, name: str, role: str | None, takes_words: bool) -> Reading:
    """The column as what it seems to be, or as its `role` says: "categorical", "text", or to "keep" an identifier."""
    column, keep = table[name], role == "keep"
    if role == "categorical":
        return Reading(coded(column.in_seconds().text), unit=SECONDS * (column.unit == SECONDS))
    if role == "text":
        return _read_words(column, True)
    if _holds_few_words(column):  # the commonest kind of column, which needs none of the tests below
        return Reading(coded(column.text))
    if holds_vectors(column):
        return Reading(read_vectors(column))
    if pa.types.is_nested(column.cells.type):
        return Reading(None, note=f"left out {name}, whose cells are lists of other things than numbers")
    is_first, numbers = name == table.names[0], column.plain_numbers
    if column.is_text and not keep and _has_leading_zeros(_sample(column.cells)):
        note = f"{name} has leading zeros, so it is read as categories (--keep {column.flag} reads it as numbers)"
        return _read_categories(column, keep, note)
    may_be_numbers = not (column.is_category or column.unit == SECONDS or pa.types.is_boolean(column.cells.type))
    if may_be_numbers and numbers is not None and not np.isnan(numbers).all():
        if not keep and _are_compact_dates(column):
            return _read_dates(column, None)
        return _read_numbers(column, is_index(table, name), is_first, keep)
    sample = _sample(column.text.drop_null())
    if len(sample) == 0:
        return Reading(None, note=f"left out {name}, which is empty")
    if column.unit == SECONDS:
        return Reading(column.in_seconds().plain_numbers, note=f"{name} is read as seconds", unit=SECONDS)
    if column.is_text and is_prose(name, sample[:: 1 + len(sample) // 1000]):
        return _read_words(column, takes_words or keep)
    has_digits = bool(matches(sample, r"[\d\x{ff10}-\x{ff19}]").any())  # which spares the slower patterns
    if has_digits and matches(sample, DATE).mean() > 0.5:
        return _read_dates(column, table.dialect.date_format)
    if is_id_name(name) and not keep and _distinct_share(column) > _NEARLY_ALL:
        return _identifier(column, "an identifier")
    may_be_numbers &= has_digits
    if may_be_numbers and (_is_mostly_numbers(sample) or (matches(sample, r"\d").all() and not len(column.parsed[1]))):
        reading = _read_numbers(column, is_index(table, name), is_first, keep)
        return replace(reading, is_formatted=column.decimal != ",", unit=column.unit)
    return _read_categories(column, keep)
