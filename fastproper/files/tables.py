"""CSV, TSV and Parquet files, read by DuckDB."""

import functools
import glob
import re
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np

_MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null")
# A header is looked for this far down.
_MAX_TITLE_LINES = 30


@dataclass(frozen=True)
class Dialect:
    """What the user has said of a text file; DuckDB detects the rest."""

    decimal_comma: bool = False
    delimiter: str | None = None
    skip: int | None = None
    header: bool | None = None
    encoding: str | None = None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def is_unnamed(name: str) -> bool:
    """Whether this is a name that DuckDB gives to a column without one."""
    return bool(re.fullmatch(r"column\d+", name))


def _plain(name: str) -> str:
    """A column's name apart from case, spaces at its ends, and the zeros that DuckDB pads its own names with."""
    return re.sub(r"^column0+(?=\d)", "column", name.strip().casefold())


class Table:
    """A file's columns. Missing values come back as NaN or None; `notes` says what was passed over."""

    def __init__(self, path: str, dialect: Dialect) -> None:
        self.path, self._dialect = path, dialect
        self.notes: list[str] = []
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._database.execute("SET enable_progress_bar = false")
        source = glob.escape(str(Path(path).resolve()))
        is_text = Path(path).suffix.lower() not in (".parquet", ".pq")
        try:
            if is_text:
                self._read_text(source)
            else:
                self._database.read_parquet(source, hive_partitioning=False).create("data")
        except duckdb.Error as error:
            cause = re.split(r"\n\s*(?:Possible|The search space|LINE \d)", str(error))[0]
            remedy = "Check for mixed line endings and stray quotes, or pass --delimiter, --skip or --encoding"
            raise ValueError(f"Cannot read {path}: {' '.join(cause.split())} {remedy * is_text}".strip()) from None
        self._data = self._database.table("data")
        self.names: list[str] = self._data.columns
        self._by_plain_name = {_plain(name): name for name in reversed(self.names)}  # the first of a name wins
        self._types = dict(zip(self.names, map(str, self._data.types)))
        self.has_header = not all(map(is_unnamed, self.names))
        if not self.has_header:
            self.notes.append("no header line")
        if len(self._data) == 0:
            raise ValueError(f"{path} has no rows of data")

    def _read_text(self, source: str, thorough: bool = False) -> None:
        dialect = self._dialect
        options = {
            # With only these two types a late 0.4 is not rounded, and yes does not become a boolean.
            "auto_type_candidates": ["DOUBLE", "VARCHAR"],
            "comment": "",  # a row that starts with # is still a row
            "hive_partitioning": False,
            "sample_size": -1 if thorough else None,
            "null_padding": thorough,
            "parallel": not thorough,
            "decimal_separator": "," if dialect.decimal_comma else ".",
            "delim": dialect.delimiter,
            "skip": dialect.skip,
            "header": dialect.header,
            "encoding": dialect.encoding,
        }
        options = {name: value for name, value in options.items() if value is not None}
        call = "($source, " + ", ".join(f"{name} = ${name}" for name in options) + ")"
        options["source"] = source
        # A sample of rows shows the layout five times faster than all do. Late text or lines of unequal length then
        # give an error or a single column; a thorough read keeps them, so that a message can name the row.
        try:
            self._database.execute(f"CREATE OR REPLACE TABLE data AS FROM read_csv{call}", options)
        except duckdb.Error:
            if thorough:
                raise
            return self._read_text(source, thorough=True)
        if len(self._database.table("data").columns) == 1 and not thorough:
            return self._read_text(source, thorough=True)
        ((skipped, has_header),) = self._database.execute(
            f"SELECT SkipRows, HasHeader FROM sniff_csv{call}", options
        ).fetchall()
        if dialect.skip is None:
            if skipped > _MAX_TITLE_LINES or (skipped and not has_header):
                raise ValueError(
                    f"{self.path}: line {skipped + 1} has more fields than the lines before it. "
                    f"If those are not data, pass --skip {skipped}"
                )
            skipped += self._drop_title()
        if skipped:
            self.notes.append(f"skipped {skipped} leading line{'s' * (skipped > 1)}")

    def _drop_title(self) -> int:
        """If a fuller line of names lies between the first line and the numbers, make it the header.

        Returns how many lines stood above it, apart from blank ones.
        """
        data = self._database.table("data")
        most, header = sum(not is_unnamed(name) for name in data.columns), None
        for row, cells in enumerate(data.limit(_MAX_TITLE_LINES).fetchall() if 0 < most < len(data.columns) else []):
            names = [str(cell).strip() if cell is not None else "" for cell in cells]
            n_numbers = sum(bool(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", name)) for name in names)
            if n_numbers and 2 * sum(map(bool, names)) > len(names) and header is not None:
                break
            if not n_numbers and sum(map(bool, names)) > most:
                most, header = sum(map(bool, names)), (row, names)
        if header is None:
            return 0
        row, names = header
        renamed = [
            f"{_quoted(old)} AS {_quoted(new or f'column{j}')}" for j, (old, new) in enumerate(zip(data.columns, names))
        ]
        self._database.execute(
            f"CREATE OR REPLACE TABLE data AS SELECT {', '.join(renamed)} FROM data OFFSET {row + 1}"
        )
        return row + 1

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case."""
        return self._by_plain_name.get(_plain(name))

    def column(self, name: str, option: str, by_position: bool = True) -> str:
        """The column that the user means by a name, or by a position from 0 (-1 is the last)."""
        found = self.find(name)
        is_position = by_position and re.fullmatch(r"-?\d+", name)
        if found is None and is_position and -len(self.names) <= int(name) < len(self.names):
            found = self.names[int(name)]
        if found is None:
            raise ValueError(f"{self.path} has no column {name!r} for {option}. {self.describe()}")
        return found

    def describe(self) -> str:
        """The columns, for an error message."""
        if len(self.names) == 1:
            return f"It was read as the one column {self.names[0][:80]!r}; pass --delimiter or --skip."
        shown = self.names if len(self.names) <= 16 else [*self.names[:8], "...", *self.names[-4:]]
        hint = " If a title stands above the header, pass --skip N." if self.has_header else " It has no header."
        return f"Its columns are {', '.join(shown)}.{hint}"

    def _is_numeric(self, name: str) -> bool:
        kind = self._types[name]
        return bool(re.fullmatch(r"DOUBLE|FLOAT|BOOLEAN|DECIMAL\(.*\)|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER", kind))

    def _fetch(self, expression: str, missing: float | str) -> np.ndarray:
        return np.ma.filled(self._data.project(f"{expression} AS v").fetchnumpy()["v"], missing)

    def text(self, name: str) -> np.ndarray:
        """A column as text without spaces or quotes at its ends; a missing value is empty."""
        value = f"""trim(CAST({_quoted(name)} AS VARCHAR), ' "')"""
        return self._fetch(f"CASE WHEN lower({value}) NOT IN {_MISSING} THEN {value} ELSE '' END", "").astype(object)

    def try_numbers(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column as float64, with NaN where it is missing or is text, and the rows where it is text."""
        if self._is_numeric(name):
            return self._fetch(f"CAST({_quoted(name)} AS DOUBLE)", np.nan), np.empty(0, np.intp)
        value = f"CAST({_quoted(name)} AS VARCHAR)"
        if self._dialect.decimal_comma:
            value = f"translate({value}, ',.', '.,')"
        numbers = self._fetch(f"TRY_CAST({value} AS DOUBLE)", np.nan)
        return numbers, np.flatnonzero(np.isnan(numbers) & (self.text(name) != ""))

    def numbers(self, name: str, remedy: str) -> np.ndarray:
        """A column as float64, with NaN where it is missing. Text or infinity is an error that suggests `remedy`."""
        numbers, wrong = self.try_numbers(name)
        wrong = np.union1d(wrong, np.flatnonzero(np.isinf(numbers)))
        if len(wrong):
            value = self.text(name)[wrong[0]]
            if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", value) and not self._dialect.decimal_comma:
                remedy = "If the comma is a decimal mark, pass --decimal-comma"
            elif wrong.tolist() == [0] and all(self.try_numbers(other)[1][:1].tolist() == [0] for other in self.names):
                remedy = (
                    "That row has no numbers: remove it, or if it is the header pass --skip N for the lines above it"
                )
            raise ValueError(f"{self.place(name, wrong[0])} holds {value!r}, which is not a finite number. {remedy}")
        return numbers

    @functools.cached_property
    def empty_rows(self) -> np.ndarray:
        """Whether each row has nothing in any column."""
        blank = "{0} IS NULL", "coalesce(trim(CAST({0} AS VARCHAR)), '') = ''"
        return self._fetch(
            " AND ".join(blank[not self._is_numeric(name)].format(_quoted(name)) for name in self.names), False
        )

    def place(self, name: str, row: int | np.integer) -> str:
        """A cell, for an error message. Rows of data count from 1."""
        return f"{self.path}: column {name!r}, row {row + 1}"
