"""One column of a table, and its cells as text or as numbers."""

import contextlib
import functools
import re
import shlex
import unicodedata
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# How a date starts, in a pattern that both Python and Arrow take.
DATE = (
    r"^(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
    r"|(?:19|20)\d\d[-/](?:0\d|1[0-2])|(?:0?\d|1[0-2])[-/](?:19|20)\d\d"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[0-2]\d[0-5]\d[0-5]\d)?"
    rf"|(?:\d\d?(?:st|nd|rd|th)?[- ]{_MONTH}[- ]|{_MONTH} \d\d?(?:st|nd|rd|th)?,? |{_MONTH}-)(?:\d\d){{1,2}}"
    rf"|{_MONTH} \d{{4}}|{_MONTH} +\d\d? \d\d:\d\d:\d\d)(?:$|[ T,])"
)
CLOCK = (
    r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:\.\d+)?))?(?:[ \x{202f}]?(?P<half>(?i:[ap]m))\b)?"
)
_PLAIN_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+({decimals})?$"
_SPACES = "' \xa0\u202f"
_SIGN = r"\s*(?P<unit>[\p{Sc}%])\s*"
# Arrow takes milliseconds to compile a pattern with all of Unicode's letters, for each column.
_LETTERS = r"a-zA-Z\x{b0}-\x{1fff}\x{3040}-\x{d7af}"
# A unit after a number, such as kg, km/h or years, whose plural is dropped.
_SUFFIX = (
    r"^(?P<number>[-+\x{2212}]?[\d.,]*\d)\s?"
    rf"(?:(?P<word>[a-zA-Z]{{3,}}?)s|(?P<unit>[{_LETTERS}][{_LETTERS}/. ]{{0,11}}))$"
)
# A time span as pandas and Python write one, or a time of day.
_SPAN = rf"^(?:(?P<days>-?\d+) days?,? ?\+?)?(?:{CLOCK})?$"
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
SECONDS = "seconds"
# float64 holds every integer below this.
EXACT_INTEGERS = 2**53
# A shortcut is tried on this many cells before it is tried on all.
_TRIAL_CELLS = 100


def look(text: object) -> str:
    """Text apart from case, Unicode form, white space and a final full stop."""
    return "".join(unicodedata.normalize("NFKC", str(text)).casefold().split()).removesuffix(".")


def loosely(value: str) -> str:
    """What stays of a category in any spelling, and after pandas has read 01 as 1.0 or None as missing."""
    value = look(value)
    if re.fullmatch(r"-?\d(\.\d+)?e[-+]\d\d?", value):
        value = f"{Decimal(value):f}"
    return re.sub(r"^\+?(-?)0*(\d+)(?:(\.\d*[1-9])0*|\.0*)?$", r"\1\2\3", value) or "none"


def matches(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Whether each cell holds the pattern."""
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Coded:
    """Row i holds `values[codes[i]]`."""

    values: list[str]
    codes: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> Coded:
        return Coded(self.values, self.codes[rows])

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def shape(self) -> tuple[int]:
        """As of an array."""
        return (len(self),)

    def counts(self) -> np.ndarray:
        """The number of rows with each value."""
        return np.bincount(self.codes, minlength=len(self.values))


def coded(text: pa.ChunkedArray) -> Coded:
    """The distinct cells in order of appearance, with accents composed. A null is empty."""
    encoded = text.fill_null("").cast(pa.large_string()).combine_chunks().dictionary_encode()
    places: dict[str, int] = {}
    composed = (unicodedata.normalize("NFC", value) for value in encoded.dictionary.to_pylist())
    codes = np.array([places.setdefault(value, len(places)) for value in composed], np.int32)
    return Coded(list(places), codes[encoded.indices.to_numpy()])


def _floats(cells: pa.ChunkedArray) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy()


def _units(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each cell's currency sign or %, joined to the unit after its number: $5k and $5M must differ."""
    suffixes = pc.extract_regex(pc.replace_substring_regex(text, _SIGN, ""), _SUFFIX)
    parts = pc.struct_field(pc.extract_regex(text, _SIGN), "unit"), *(pc.struct_field(suffixes, k) for k in (1, 2))
    return pc.binary_join_element_wise(*(each.cast(pa.string()).fill_null("") for each in parts), "")


def _field(parts: pa.ChunkedArray, name: str) -> np.ndarray:
    digits = pc.struct_field(parts, name)
    return _floats(pc.if_else(pc.equal(digits, ""), "0", digits.cast(pa.string())))


def clock_seconds(parts: pa.ChunkedArray) -> np.ndarray:
    """Since midnight, from the groups of CLOCK."""
    hours, half = _field(parts, "hours"), pc.struct_field(parts, "half")
    hours = np.where(matches(half, "."), hours % 12 + 12 * matches(half, "[pP]"), hours)
    return 3600 * hours + 60 * _field(parts, "minutes") + _field(parts, "seconds")


def _strings(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow writes a long code that was stored as a float in exponent form, and a `string` holds under 2 GiB."""
    if pa.types.is_floating(cells.type):
        numbers = np.nan_to_num(_floats(cells))
        if (np.abs(numbers) < EXACT_INTEGERS).all() and not (numbers % 1).any():
            cells = pc.if_else(pc.is_nan(cells), None, cells).cast(pa.int64(), safe=False)
    return cells if pa.types.is_large_string(cells.type) else cells.cast(pa.string())


def _in_plain_notation(text: pa.ChunkedArray, decimal: str | None, unit: str) -> pa.ChunkedArray:
    """Numbers with a decimal point, and without separators of thousands or a unit that all of them share."""
    text = pc.replace_substring(text, "\u2212", "-")
    if unit and _units(text.drop_null()).unique().to_pylist() == [unit]:
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, _SIGN, ""), _SUFFIX, r"\1")
    if decimal is None and matches(text, r"^[-+]?\d+,\d{3}[,.]\d").any():
        decimal = "."
    marks = _SPACES + {".": ",", ",": ".", None: ""}[decimal]
    is_grouped = matches(text, _GROUPED.format(marks=marks, decimals=rf"[{decimal or '.'}]\d*"))
    if is_grouped.any():
        text = pc.if_else(is_grouped, pc.replace_substring_regex(text, f"[{marks}]", ""), text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    return text


@dataclass(frozen=True)
class Column:
    """`cells` are text as the file has it, or a type that the file, the frame or the reader gave them.

    `is_category` says that the file declares them to be categories.
    """

    name: str
    cells: pa.ChunkedArray
    path: str
    decimal: str | None = None
    is_category: bool = False

    @property
    def is_numeric(self) -> bool:
        """Whether the cells are stored as numbers."""
        kind = self.cells.type
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))

    @property
    def is_text(self) -> bool:
        """Whether the cells are stored as text."""
        return self.cells.type in (pa.string(), pa.large_string())

    @property
    def flag(self) -> str:
        """The name as it is typed in a shell."""
        return shlex.quote(self.name)

    def refuse(self, row: int | np.integer, problem: str) -> NoReturn:
        """Raise ValueError about a cell. Rows of data count from 1."""
        raise ValueError(f"{self.path}: column {self.name!r}, row {row + 1} {problem}")

    @functools.cached_property
    def written(self) -> pa.ChunkedArray:
        """The cells as text, without white space at their ends."""
        if pa.types.is_boolean(self.cells.type):
            return pc.if_else(self.cells, "True", "False")
        if pa.types.is_nested(self.cells.type):
            self.refuse(0, f"holds a {self.cells.type}, not one value. Spread it over columns, or --ignore {self.flag}")
        return pc.utf8_trim_whitespace(_strings(self.cells))

    def shown(self, rows: np.ndarray) -> list[str]:
        """These rows' cells for a person to read, whatever their type. Text is untouched, and a null is empty."""
        part = replace(self, cells=self.cells.take(rows))
        cells = part.written if self.is_numeric or pa.types.is_timestamp(self.cells.type) else part.cells
        return ["" if cell is None else str(cell) for cell in cells.to_pylist()]

    @functools.cached_property
    def text(self) -> pa.ChunkedArray:
        """`written`, with null where a value is missing."""
        is_missing = pc.is_in(pc.ascii_lower(self.written), pa.array(MISSING))
        return pc.if_else(is_missing, None, self.written) if pc.any(is_missing).as_py() else self.written

    @functools.cached_property
    def unit(self) -> str:
        """SECONDS if all values are time spans or times of day; or else the first one's unit, if it has any."""
        if pa.types.is_duration(self.cells.type) or pa.types.is_time(self.cells.type):
            return SECONDS
        if not self.is_text or self.plain_numbers is not None:
            return ""
        first = self.text.drop_null()[:1]
        if all(cell[:1].isalpha() for cell in first.to_pylist()):
            return ""
        if matches(first, _SPAN).any() and matches(self.text.drop_null(), _SPAN).all():
            return SECONDS
        return "".join(_units(first).to_pylist())

    def in_seconds(self) -> Column:
        """Time spans as numbers of seconds. Any other column stays as it is."""
        if self.unit != SECONDS:
            return self
        if pa.types.is_duration(self.cells.type):
            seconds = _floats(self.cells.cast(pa.int64())) / _TICKS_A_SECOND[self.cells.type.unit]
        else:
            parts = pc.extract_regex(self.text, _SPAN)
            seconds = 86_400 * _field(parts, "days") + clock_seconds(parts)
        return replace(self, cells=pa.chunked_array([seconds]))

    @functools.cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The cells as float64, if each is missing or a number that needs no rewriting."""
        if self.decimal == "," and not self.is_numeric and not pa.types.is_boolean(self.cells.type):
            return None
        for form in ("cells", "text"):
            with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                _floats(getattr(self, form)[:_TRIAL_CELLS])  # a cast that fails is slow
                return _floats(getattr(self, form))
        return None

    @functools.cached_property
    def parsed(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells as float64, with NaN for one that is missing or no number; and the rows of the latter."""
        if self.plain_numbers is not None:
            return self.plain_numbers, np.empty(0, np.intp)
        text = _in_plain_notation(self.text, self.decimal, self.unit)
        is_number = matches(text, _PLAIN_NUMBER)
        return _floats(pc.if_else(is_number, text, None)), np.flatnonzero(~is_number & text.is_valid().to_numpy())

    def _refuse_doubtful_points(self, is_suspect: bool) -> None:
        """1.969 beside 985 is probably 1969, if every point in the column has three digits after it."""
        grouped = _GROUPED.format(marks=".", decimals="")
        either = rf"{grouped}|^[-+]?\d{{0,3}}$|^\D*$"
        for cells in (self.cells[:_TRIAL_CELLS], self.cells):
            text = pc.utf8_trim_whitespace(_strings(cells).fill_null(""))
            has_no_point = len(text) == len(self.cells) and not pc.any(pc.match_substring(text, ".")).as_py()
            if has_no_point or not matches(text, either).all():
                return
        if (rows := matches(text, grouped)).any() and (is_suspect or matches(text, r"^[-+]?[1-9]\d*$").any()):
            self.refuse(
                rows.argmax(),
                f"holds {text[rows.argmax()].as_py()!r}, whose point could separate thousands. "
                "If it does, pass --decimal-comma; if it is a decimal mark, pass --decimal-point",
            )

    def numbers(self, remedy: str, suspect_points: bool = False) -> np.ndarray:
        """The cells as float64, with NaN where missing. Text or infinity is an error that suggests `remedy`."""
        numbers, words = self.parsed
        if len(wrong := np.union1d(words[:1], np.flatnonzero(np.isinf(numbers)))):
            value = self.text[wrong[0]].as_py()
            if re.fullmatch(r"\W*[\d.\s]*,[\d,]+(e[-+]?\d+)?\W*", value, re.I) and self.decimal != ",":
                remedy = "If the comma is a decimal mark, pass --decimal-comma"
                remedy += "; if it separates thousands, pass --decimal-point" * bool(re.search(r",\d{3}\b", value))
            elif self.decimal == "," and re.fullmatch(r"[-+]?\d*\.\d+", value):
                remedy = "With --decimal-comma, a point may only separate thousands"
            elif wrong[0] == 0 and len(words) == 1:
                remedy += ". If that row holds units, remove it; if it is the header, pass --skip N for the lines above"
            self.refuse(wrong[0], f"holds {value!r}, which is not a finite number. {remedy}")
        if self.decimal is None and not self.is_numeric:
            self._refuse_doubtful_points(suspect_points)
        return numbers
