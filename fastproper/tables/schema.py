"""How a table's columns become a model's: what a fit learns of each, and the matrix that they give."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
from scipy import sparse

from ..data.storage import Matrix, dense
from ..limits import check_memory
from .cells import SECONDS, Coded, Column, coded, loosely
from .dates import nearest_to, read_dates
from .kinds import Reading
from .vectors import Vector
from .words import Words

# A category is rare below this share of the rows, held between two counts: one row teaches nothing, and ten do.
_RARE_SHARE, _RARE_ROWS = 0.005, (2, 10)
# For learners that hold the matrix dense, and whose work grows fast with its width.
_MAX_DENSE_LEVELS = 30
# The matrix is sparse if it is this many times wider than the table, and not narrow anyway.
_SPARSE_RATIO, _NARROW = 4, 128
_MEDIAN_ROWS = 10_000
# Ways to write false and true.
_TRUTHS = (("false", "true"), ("0", "1"), ("no", "yes"), ("f", "t"), ("n", "y"))


def _with_truths_typed(column: Column) -> Column:
    """A column of the words true and false as booleans, which are the numbers 1 and 0."""
    if column.plain_numbers is None:
        with contextlib.suppress(pa.ArrowInvalid):
            return replace(column, cells=column.text.cast(pa.bool_()))
    return column


def _in_unit(column: Column, unit: str | None) -> Column:
    """The column, if it is in the unit that was fitted. A currency sign may come, and it or a unit may go."""
    if unit is None:
        return column
    units = {unit, column.unit}
    if (
        len(units) > 1
        and (all(units) or units & {"%", SECONDS} or any(map(str.isalpha, column.unit)))
        and (rows := column.text.is_valid().to_numpy()).any()
    ):
        fitted = {"": "plain numbers", SECONDS: "time spans"}.get(unit, f"numbers with {unit}")
        row = int(rows.argmax())
        problem = f"holds {column.shown(np.array([row]))[0]!r}, but the column was fitted as {fitted}"
        column.refuse(row, f"{problem}. Write all of it that way")
    return column.in_seconds()


@dataclass(frozen=True)
class Number:
    """Numbers, or with a `date_format` days. A gap takes `fill`, and is marked in a second column if `has_gaps`.

    `is_formatted` says that the table wrote them with a unit or with separators of thousands. `unit` is the
    column's, or None in a file from before units were kept. Two-digit years lie within fifty of the day `century`.
    """

    name: str
    fill: float | None = None
    has_gaps: bool = False
    date_format: str | None = None
    is_formatted: bool = False
    unit: str | None = None
    century: float | None = None

    @classmethod
    def learn(cls, name: str, values: np.ndarray, reading: Reading) -> Number:
        """The fill is the median of evenly spaced rows."""
        gaps = np.isnan(values)
        known = values[~gaps] if gaps.any() else values
        fill = float(np.median(known[:: 1 + len(known) // _MEDIAN_ROWS]))
        return cls(
            name, fill, bool(gaps.any()), reading.date_format, reading.is_formatted, reading.unit, reading.century
        )

    @property
    def outputs(self) -> list[str]:
        """The names of its columns in the matrix."""
        return [self.name, f"{self.name}=(missing)"][: 1 + self.has_gaps]

    def read(self, column: Column, date_format: str | None, suspect_points: bool) -> np.ndarray:
        """The values of a column that should be like the one that was fitted."""
        if not self.date_format:
            column = _in_unit(_with_truths_typed(column), self.unit)
            return column.numbers("The model takes numbers there", suspect_points)
        days, form = read_dates(column, date_format, self.date_format)
        century = self.fill if "%y" in form and "%y" not in self.date_format else self.century
        return days if century is None else nearest_to(century, days)

    def encode(self, values: np.ndarray, notes: list[str]) -> np.ndarray:
        """Its columns of the matrix."""
        gaps, block = np.isnan(values), values[:, None]
        if gaps.any():
            notes.append(f"{self.name}: filled {np.count_nonzero(gaps):,} missing value(s) with the training median")
            block = np.where(gaps, self.fill or 0.0, values)[:, None]
        return np.column_stack([block, gaps]) if self.has_gaps else block


def _positions(values: list[str], levels: list[str]) -> np.ndarray:
    """Each value's place among the levels: its own, or that of the only one spelt alike; or else -1."""
    exact, alike = {level: k for k, level in enumerate(levels)}, defaultdict(list)
    if any(value not in exact for value in values):
        for level, k in exact.items():
            alike[loosely(level)].append(k)
        for no, yes in _TRUTHS:
            if alike.keys() - {"none"} == {no, yes}:
                alike |= {word: alike[fitted] for pair in _TRUTHS for word, fitted in zip(pair, (no, yes))}
    found = ([exact[value]] if value in exact else alike.get(loosely(value), []) for value in values)
    return np.array([each[0] if len(each) == 1 else -1 for each in found], np.int32)


@dataclass(frozen=True)
class Category:
    """A column for each of `levels`, commonest first, and one for all the `rare`. A missing value is the level "".

    Of just two such columns the first is left out. An unseen value counts as rare. Time spans have a `unit`.
    """

    name: str
    levels: list[str]
    rare: list[str]
    unit: str | None = None

    @classmethod
    def learn(cls, name: str, cells: Coded, unit: str | None, may_be_sparse: bool) -> Category:
        """A rare spelling of a common value is that value."""
        ranked = sorted((-count, value) for count, value in zip(cells.counts().tolist(), cells.values) if count)
        values, least = [value for _, value in ranked], np.clip(_RARE_SHARE * len(cells), *_RARE_ROWS)
        n_common = int(sum(-count >= least for count, _ in ranked)) or len(values)
        n_common = n_common if may_be_sparse else min(n_common, _MAX_DENSE_LEVELS)
        levels, others = values[:n_common], values[n_common:]
        rare = [value for value, place in zip(others, _positions(others, levels)) if place < 0]
        return cls(name, levels, rare, unit) if len(rare) > 1 else cls(name, levels + rare, [], unit)

    @property
    def outputs(self) -> list[str]:
        """The names of its columns in the matrix."""
        names = [f"{self.name}={level or '(missing)'}" for level in self.levels + ["(rare)"] * bool(self.rare)]
        return names[len(names) == 2 :]

    def read(self, column: Column, date_format: str | None, suspect_points: bool) -> Coded:
        """The values of a column that should be like the one that was fitted."""
        cells, known = coded(_in_unit(column, self.unit).text), {*self.levels, *self.rare}
        for code, value in enumerate(cells.values):
            if value not in known and re.fullmatch(r"\d(\.\d+)?[eE]\+[1-9]\d", value):
                column.refuse((cells.codes == code).argmax(), f"holds {value!r}, a rounded code. Keep codes as text")
        return cells

    def encode(self, cells: Coded, notes: list[str]) -> Matrix:
        """Its columns of the matrix."""
        known, counts = self.levels + self.rare, cells.counts()
        places = _positions(cells.values, known)
        unseen = np.flatnonzero((places < 0) & (counts > 0))
        if len(unseen):
            example = repr(cells.values[unseen[0]]) if cells.values[unseen[0]] else "a missing value"
            notes.append(f"{self.name}: {counts[unseen].sum():,} row(s) hold an unseen category, such as {example}")
        for value, place, count in zip(cells.values, places, counts):
            if count and place >= 0 and value != known[place]:
                notes.append(f"{self.name}: other spellings are matched, such as {value!r} to {known[place]!r}")
                break
        pool, width = len(self.levels), len(self.levels) + bool(self.rare)
        places = np.where(places < 0, pool, np.minimum(places, pool))
        columns, width = (places[cells.codes] - 1, 1) if width == 2 else (places[cells.codes], width)
        is_set = (columns >= 0) & (columns < width)
        ends = np.append(0, is_set.cumsum()).astype(columns.dtype)
        return sparse.csr_array((np.ones(ends[-1]), columns[is_set], ends), (len(cells), width))


type Feature = Number | Category | Words | Vector
# A column's values: numbers, rows of them, or text; categories; or words that are already encoded.
type Values = np.ndarray | Coded | sparse.csr_array


@dataclass(frozen=True)
class Schema:
    """What a model knows of its training table.

    `source` is all of the table's columns, and `identifiers` are those that the fit left out by itself.
    `decimal` is the mark that the user named.
    """

    features: list[Feature]
    target: str | None = None
    source: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    decimal: str | None = None
    is_sparse: bool = False

    @property
    def names(self) -> list[str]:
        """The table's columns that the model uses."""
        return [feature.name for feature in self.features]

    @property
    def outputs(self) -> list[str]:
        """The names of the matrix's columns."""
        return [name for feature in self.features for name in feature.outputs]

    @property
    def is_plain(self) -> bool:
        """Whether the table was the matrix as it stood."""
        return not self.identifiers and all(
            isinstance(each, Number) and not (each.has_gaps or each.date_format or each.is_formatted or each.unit)
            for each in self.features
        )

    def encode(self, values: Sequence[Values], notes: list[str], store: np.ndarray) -> Matrix:
        """The matrix for each feature's values. It is the `store` that holds them, if that has just those numbers."""
        pairs: Any = zip(self.features, values)
        blocks = (each if sparse.issparse(each) else feature.encode(each, notes) for feature, each in pairs)
        if self.is_sparse:
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        if len(values) == 1 and isinstance(self.features[0], Vector):
            return next(blocks)
        shape = values[0].shape[0], len(self.outputs)
        check_memory("The table", 8 * shape[0] * shape[1], "Leave out columns with --ignore.")
        X, first = store if self.is_plain and store.shape == shape else np.empty(shape, order="F"), 0
        for block in blocks:
            X[:, first : first + block.shape[1]] = dense(block)
            first += block.shape[1]
        return X


def stored[T](values: T, column: np.ndarray) -> T:
    """Numbers are moved to this column of a store, so that a table of numbers is not held a third time."""
    if not isinstance(values, np.ndarray) or values.ndim > 1 or values.dtype == object:
        return values
    column[:] = values
    return cast(T, column)


def is_better_sparse(features: list[Feature]) -> bool:
    """Whether the features' matrix is wide, and mostly zeros."""
    n_filled = sum(len(each.fill) if isinstance(each, Vector) else 1 for each in features)
    return sum(len(feature.outputs) for feature in features) > max(_NARROW, _SPARSE_RATIO * n_filled)
