"""How a text table is laid out, judged from its first lines: the separator, any title, and the header."""

import csv
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .cells import DATE, MISSING

# In order of precedence. A space stands for any run of spaces and tabs.
_DELIMITERS = "\t;|, "
_STAND_IN = "\x1f"
_MAX_TITLE_LINES = 30
_YEARS = range(1900, 2101)
# What SurveyMonkey writes under each question.
_SURVEY_WORDS = ("Response", "Open-Ended Response")
# Mechanical Turk ends its header in these, and its rows before them.
_UNUSED_NAMES = ("approve", "reject")
_NUMBER = re.compile(r"(?i)[-+\u2212]?[$€£]?(?:[.,]?\d+(?:[.,'\xa0\u202f]\d+)*\.?(?:e[-+]?\d+)?|inf)%?")


class NoRowsError(ValueError):
    """A table has at most a header."""


@dataclass(frozen=True)
class Dialect:
    """What the user has said of a table. None leaves it to be judged."""

    decimal: str | None = None
    delimiter: str | None = None
    skip: int | None = None
    header: bool | None = None
    encoding: str | None = None
    quote: str | None = None
    date_format: str | None = None
    worksheet: str | None = None

    @property
    def quote_mark(self) -> str:
        """Empty if no character quotes."""
        return '"' if self.quote is None else self.quote


@dataclass(frozen=True)
class Layout:
    """Rows of `width` cells follow `n_above` lines. `notes` say what those were."""

    delimiter: str
    width: int
    header: list[str] | None
    n_above: int
    notes: list[str]


@dataclass(frozen=True)
class Record:
    """The cells on the lines from `start` up to `end`."""

    cells: list[str]
    start: int
    end: int


def records(lines: Iterable[str], delimiter: str, quote: str) -> Iterator[Record]:
    """The records that are not blank lines."""
    if delimiter == " ":
        lines = (line.expandtabs(1).strip() for line in lines)
    if len(delimiter.encode()) > 1:  # the csv module takes one character
        lines = (line.replace(delimiter, _STAND_IN) for line in lines)
    mark = _STAND_IN if len(delimiter.encode()) > 1 else delimiter
    reader = csv.reader(lines, delimiter=mark, quotechar=quote or None, skipinitialspace=True)
    start = 0
    for cells in reader:
        if len(cells) > 1 or "".join(cells).strip():
            yield Record([cell.replace(mark, delimiter).strip() for cell in cells], start, reader.line_num)
        start = reader.line_num


def is_unnamed(name: str) -> bool:
    """Whether this is a name that is given to a column without one."""
    return bool(re.fullmatch(r"column\d+", name))


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or re.match(DATE, cell))


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_value(cell)


def _width(rows: list[Record]) -> int:
    """The commonest number of cells; of equals, the latest, since titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def _delimiter(lines: list[str], dialect: Dialect) -> str:
    """The one that cuts most lines into equally many cells. Of equals, no space, and the one that leaves numbers."""

    def merit(delimiter: str) -> tuple[float, bool, float]:
        rows = list(records(lines, delimiter, dialect.quote_mark))
        width = _width(rows) if rows else 1
        even = [row.cells for row in rows if len(row.cells) == width]
        cells = list(itertools.islice(itertools.chain(*reversed(even)), 2000))
        share = len(even) / len(rows) if width > 1 else 0
        value_share = statistics.fmean(not _is_word(cell) for cell in cells) if share else 0
        are_sentences = delimiter == " " and max(share, value_share) < 0.5
        return (share, delimiter != " ", value_share) if share and not are_sentences else (0, False, 0)

    are_commas_decimal = dialect.decimal == "," and not re.search(r"\D,|,\D", "".join(lines))
    return max(_DELIMITERS.replace(",", "") if are_commas_decimal else _DELIMITERS, key=merit)


def _as_names(cells: list[str], body: list[Record], width: int) -> list[str] | None:
    """The cells as one name for each column, or None if they are too few or too many."""
    if cells[0] == "#" and len(cells) == width + 1:  # NumPy writes a header as a comment
        return cells[1:]
    cells = [cells[0].removeprefix("# "), *cells[1:]]
    if len(cells) == width - 1:  # either the rows end in a separator, or R wrote row names
        return ["", *cells] if any(row.cells[-1] for row in body) else [*cells, ""]
    is_unused = {cell.casefold() for cell in cells[width:]} <= {"", *_UNUSED_NAMES}
    return cells[:width] if len(cells) >= width and is_unused else None


def _likeliest_header(rows: list[Record], width: int, named: list[Record]) -> Record:
    """Of the rows down to the first full one with a number, one that is `named`, or that has most words."""

    def n_filled(row: Record) -> int:
        return 1 + sum(map(bool, row.cells[1:]))  # an index has no name

    usual, merits = statistics.median_low(map(n_filled, rows[len(rows) // 2 :])), []
    for row in rows[:_MAX_TITLE_LINES]:
        fits = _as_names(row.cells, rows, width) is not None and any(row.cells)
        is_option_row = sum(cell in _SURVEY_WORDS for cell in row.cells) > 1 or _SURVEY_WORDS[1] in row.cells
        merits.append((fits, row in named, not is_option_row, 2 * n_filled(row) > usual, sum(map(_is_word, row.cells))))
        if fits and n_filled(row) >= usual and any(map(_is_value, row.cells)):
            break
    return rows[merits.index(max(merits))]


def _numbers_look_like_names(pairs: list[tuple[str, tuple[str, ...]]]) -> bool:
    """Whether these cells are years, or count the columns, unlike the cells below each."""
    if not all(cell.isdecimal() for cell, _ in pairs):
        return False
    numbers = [int(cell) for cell, _ in pairs]
    counts = len(numbers) > 1 and numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    if all(number in _YEARS for number in numbers):
        return not any(each.isdecimal() and int(each) in _YEARS for _, below in pairs for each in below)
    return counts and (len(numbers) > 3 or not any(each.isdecimal() for _, below in pairs for each in below))


def _repeats(cells: Sequence[str]) -> bool:
    """Whether a column has so few values that a new one stands out."""
    return 5 * len(set(cells)) <= len(cells) > 0


def _is_second_header(cells: list[str], body: list[list[str]]) -> bool:
    """Whether the row under the header is mostly words that its columns do not hold, such as questions or units."""
    pairs = zip(cells, zip(*body) if body else itertools.repeat(()))
    new = [(cell, below) for cell, below in pairs if _is_word(cell) and cell not in below]
    n_ordinary = sum(cell.lower() not in MISSING for cell in cells) - len(new)
    return sum(_repeats(below) for _, below in new) > max(1, n_ordinary)


def _further_headers(body: list[Record]) -> list[Record]:
    """The rows under the names that are surely no data: Qualtrics' questions and import IDs, SurveyMonkey's options, or
    only words where two columns or more hold numbers."""
    for k, row in enumerate(body[:2]):
        if all(cell.startswith('{"ImportId"') for cell in row.cells):
            return body[: k + 1]
    columns = list(zip(*(row.cells for row in body)))
    words = [(cell, below) for cell, *below in columns if _is_word(cell) and cell not in below]
    n_values, n_filled = (sum(test(column[0]) for column in columns) for test in (_is_value, bool))
    if any(cell in _SURVEY_WORDS for cell, _ in words) and len(words) > n_values:
        return body[:1]
    n_numeric = sum(any(map(_is_value, below)) and not any(map(_is_word, below)) for _, below in words)
    return body[:1] if len(words) == n_filled and n_numeric > 1 else []


def _with_options(names: list[str], options: list[str]) -> list[str]:
    """SurveyMonkey names only the first column of a question, and writes each one's option under it."""
    questions = [next(filter(None, names[j::-1]), "") for j in range(len(names))]
    return [name or (option and f"{question} - {option}") for name, question, option in zip(names, questions, options)]


def _skipped(first: Record) -> list[str]:
    return [f"skipped {first.start} leading line{'s' * (first.start > 1)}"] * (first.start > 0)


def _stems(names: Iterable[str]) -> set[str]:
    """The names apart from case, and from the numbers that tell repeated ones apart."""
    return {re.sub(r"(_\d+)+$", "", name).casefold() for name in names}


def _is_header(cells: list[str], body: list[list[str]], expects_one: bool) -> bool | None:
    """Whether a row differs from those below as names do from values. None if there are signs of both."""
    pairs = list(zip(cells, zip(*body) if body else itertools.repeat(())))
    words = [(cell, below) for cell, below in pairs if _is_word(cell)]
    values = [(cell, below) for cell, below in pairs if _is_value(cell)]
    tops_numbers = any(sum(map(_is_value, below)) > sum(map(_is_word, below)) for _, below in words)
    n_recurring = sum(cell in below for cell, below in words)
    stands_out = bool(words) and not n_recurring and all(_repeats(below) for _, below in words)
    if not values:
        return tops_numbers or stands_out or (expects_one and 2 * n_recurring < len(words))
    if n_recurring:
        return False
    if _numbers_look_like_names(values):
        return True if words or not cells[0] else None
    if tops_numbers:
        return True if len(words) > len(values) else None
    return None if stands_out and expects_one and all(cell.isdecimal() for cell, _ in values) else False


def judge_layout(lines: list[str], dialect: Dialect, path: str, expected: Sequence[str] | None) -> Layout:
    """The layout of a file that starts with these lines.

    `expected` is the names that a model looks for, which is empty if it was fitted without any.
    """
    lines = ["\n" if k < (dialect.skip or 0) else line for k, line in enumerate(lines)]
    first_line = next(filter(None, map(str.strip, lines)), "")
    is_one_column = [name.casefold() for name in expected or []] == [first_line.casefold()]
    delimiter = dialect.delimiter or ("\t" if is_one_column else _delimiter(lines, dialect))
    rows = list(records(lines, delimiter, dialect.quote_mark))
    if not rows:
        raise NoRowsError(f"{path} has no rows of data")
    width = _width(rows)
    named = [row for row in rows[:_MAX_TITLE_LINES] if expected and _stems(expected) <= _stems(row.cells)]
    top = _likeliest_header(rows, width, named) if dialect.skip is None else rows[0]
    body = [row for row in rows if row.start > top.start and len(row.cells) == width and row.cells != top.cells]
    names, has_header = _as_names(top.cells, body, width), dialect.header
    if has_header is None and names is not None:
        is_expected = bool(expected) and _stems(expected or []) <= _stems(names)
        is_expected |= all(map(is_unnamed, names)) or any('{"ImportId"' in row.cells[0] for row in body[:2])
        has_header = is_expected or _is_header(names, [row.cells for row in body], expected != [])
        if has_header is None:
            raise ValueError(
                f"{path}: line {top.start + 1} ({delimiter.join(top.cells)[:60]}) could be the columns' names or a row "
                "of data. Pass --header or --no-header"
            )
    if has_header:
        if names is None:
            raise ValueError(f"{path}: the header has {len(top.cells)} names, but the rows have {width} fields")
        notes, last = _skipped(top), top
        if dialect.header is None and (extra := _further_headers(body)):
            names, last = _with_options(names, extra[0].cells), extra[-1]
            notes.append(f"passed over {len(extra)} more header row(s), from line {extra[0].start + 1}")
        elif dialect.header is None and body and _is_second_header(body[0].cells, [row.cells for row in body[1:]]):
            raise ValueError(
                f"{path}: line {body[0].start + 1} ({delimiter.join(body[0].cells)[:60]}) looks like a second header "
                "row. Remove it; or if it is a row of data, pass --header"
            )
        return Layout(delimiter, width, names, last.end, notes)
    # Without a header to mark the start, only a line that cannot be a row is a title.
    rest = (row for row in rows if len(row.cells) == width or any(map(_is_value, row.cells)))
    first = next(rest) if dialect.skip is None else rows[0]
    return Layout(delimiter, width, None, first.start, [*_skipped(first), "no header line"])
