"""A table as `Data` for a fit, with the schema that turns other tables into the same columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .cells import EXACT_INTEGERS, Coded
from .data import Data, gaps_of, kept_rows
from .identifiers import is_id_name
from .kinds import Reading, read_column
from .schema import Category, Feature, Number, Schema, Values, is_better_sparse, stored
from .tables import Table
from .targets import Target, read_groups, read_labels, read_quantity
from .vectors import Vector
from .words import Words


@dataclass(frozen=True)
class Roles:
    """What the user has said of the columns, each by its name or position. `answers` stand in place of a target."""

    target: str | None = None
    weights: str | None = None
    groups: str | None = None
    answers: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()

    @property
    def not_features(self) -> set[str | None]:
        """The columns that have another role."""
        return {self.target, self.weights, self.groups, *self.answers, *self.ignore}

    def in_table(self, table: Table) -> Roles:
        """The same, by the table's own names. A column may have one role."""

        def named(option: str, given: str | Sequence[str] | None) -> Any:
            if given is None or isinstance(given, str):
                return given and table.named(given, "--target" if option == "answers" else f"--{option}")
            return [named(option, name) for name in given]

        roles = Roles(**{option: named(option, given) for option, given in vars(self).items()})
        for name in roles.not_features & {*roles.keep, *roles.categorical, *roles.text}:
            raise ValueError(f"{name} cannot be a feature, as it is the target, the weights, the groups or ignored")
        for name in set(roles.text) & set(roles.categorical):
            raise ValueError(f"{name} cannot be both text and categories")
        written = dict(zip(table.names, table.header or []))
        targets, placed = {written.get(name or "") for name in (roles.target, *roles.answers)}, roles.not_features
        for name, header in written.items():
            if header and header in targets and name not in placed and name not in roles.keep:
                raise ValueError(
                    f"{table.path} has more than one column named {header!r}, so a copy of the target could be a "
                    f"feature. Pass --ignore {table[name].flag}, or --keep {table[name].flag} if it is something else"
                )
        return roles


def _read_features(table: Table, roles: Roles, takes_words: bool) -> tuple[dict[str, Reading], np.ndarray]:
    """Every column that has no other role; and the store that holds their numbers."""
    placed = roles.not_features
    names = [name for name in table.names if name not in placed]
    store = table.new_store(len(names))

    def read(name: str, room: np.ndarray) -> Reading:
        role = next((each for each in ("categorical", "text", "keep") if name in getattr(roles, each)), None)
        reading = read_column(table, name, role, takes_words)
        return replace(reading, values=stored(reading.values, room))

    readings = table.map(read, names, store.T)
    if roles.ignore:
        table.notes.append(f"ignored {', '.join(roles.ignore)}")
    table.notes.extend(reading.note for reading in readings if reading.note)
    return dict(zip(names, readings)), store


def _refuse_gaps(table: Table, name: str, gaps: np.ndarray, may_be_label: bool) -> None:
    if gaps.any():
        column = table[name]
        word = column.written[gaps.argmax()].as_py()
        alternative = f", or --keep-labels if {word!r} is a class" if word and may_be_label else ""
        remedy = f"Pass --drop-unlabelled to leave out such rows (--drop-incomplete: those with any gap){alternative}"
        column.refuse(gaps.argmax(), f"is missing ({gaps.sum()} in this column). {remedy}")


def _learn(name: str, values: Any, reading: Reading, may_be_sparse: bool, notes: list[str]) -> tuple[Feature, Values]:
    """The feature, and the values for it to encode."""
    if isinstance(values, Coded):
        category = Category.learn(name, values, reading.unit or None, may_be_sparse)
        if category.rare:
            notes.append(f"{name}: pooled {len(category.rare):,} rare categories")
        return category, values
    if values.dtype == object:
        return Words.learn(name, values, may_be_sparse)
    if values.ndim > 1:
        return Vector.learn(name, values), values
    if np.isnan(values).all():
        raise ValueError(f"Column {name!r} has no value in any row with a label; pass --ignore {name}")
    return Number.learn(name, values, reading), values


def read_training_table(
    table: Table,
    roles: Roles,
    *,
    may_be_sparse: bool,
    real: bool = False,
    keep_labels: bool = False,
    drop_unlabelled: bool = False,
    drop_incomplete: bool = False,
    drop_empty: bool = True,
    needs_features: bool = True,
) -> Data:
    """X, y, weights and groups, without the rows that the `drop_` options leave out."""
    roles, notes, is_empty = roles.in_table(table), table.notes, table.empty_rows() & drop_empty
    required: dict[str, Target] = {}
    if roles.weights:
        required["weights"] = read_quantity(table[roles.weights], "Weights must be numbers")
    if roles.groups:
        required["groups"] = read_groups(table[roles.groups])
    readings, store = _read_features(table, roles, may_be_sparse)
    if roles.target and real:
        required["target"] = read_quantity(table[roles.target], "A regression's target must be a number")
    elif roles.target:
        required["target"] = read_labels(table[roles.target], keep_labels, None, notes)

    used = {name: reading.values for name, reading in readings.items() if reading.values is not None}
    if needs_features and not used:
        raise ValueError(f"{table.path} has no column left to learn from. {'; '.join(notes) or table.describe()}")
    for role, each in required.items() if not (drop_unlabelled or drop_incomplete) else []:
        _refuse_gaps(table, getattr(roles, role), each.gaps & ~is_empty, role == "target" and not real)
    gaps = [each.gaps for each in required.values()]
    gaps += map(gaps_of, used.values()) if drop_incomplete else []
    complete = kept_rows(is_empty, gaps, table.path, notes)
    rows = slice(None) if complete.all() else complete

    learnt = [_learn(name, each[rows], readings[name], may_be_sparse, notes) for name, each in used.items()]
    features, values = [feature for feature, _ in learnt], [each for _, each in learnt]
    identifiers = [name for name in readings if readings[name].is_identifier]
    is_sparse = may_be_sparse and is_better_sparse(features)
    source = table.filled_names()
    schema = Schema(features, roles.target, source, identifiers, table.dialect.decimal, is_sparse)
    ids = [*filter(is_id_name, [*identifiers, *roles.ignore]), *identifiers]
    kept = {role: each.y[rows] for role, each in required.items()}
    return Data(
        schema.encode(values, notes, store) if features else np.empty((complete.sum(), 0)),
        kept.get("target"),
        np.flatnonzero(complete) + 1,
        f"{table.path}: column {roles.target!r}",
        weight=kept.get("weights"),
        groups=kept.get("groups"),
        schema=schema,
        spellings=required["target"].spellings if roles.target else {},
        ids=table[ids[0]] if ids else None,
        notes=notes,
    )


def refuse_large_integers(data: Data, path: str) -> None:
    """Raise ValueError at a table's first feature that reading it as float64 may have rounded."""
    for name, column in zip(data.features or [], data.X.T):
        large = np.abs(column) >= EXACT_INTEGERS
        if large.any():
            raise ValueError(
                f"{path}: column {name!r}, row {data.row_numbers[large.argmax()]} holds a number of 2^53 or more in "
                "size, which may have been rounded, so a bound would not be for your data. "
                "Subtract an offset from the column, rescale it, or pass the data as .npy"
            )
