"""A table as `Data` for a fit, with the schema that turns other tables into the same columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .cells import EXACT_INTEGERS, Coded
from .data import Data, gaps_of, kept_rows
from .identifiers import is_id_name
from .kinds import Reading, read_column
from .schema import Category, Feature, Number, Schema, is_better_sparse, stored
from .tables import Table
from .targets import Target, read_labels, read_quantity


@dataclass(frozen=True)
class Roles:
    """What the user has said of the columns, each by its name or position."""

    target: str
    weights: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()

    def in_table(self, table: Table) -> Roles:
        """The same, by the table's own names. A column may have one role."""
        target = table.named(self.target, "--target")
        weights = self.weights and table.named(self.weights, "--weights")
        ignore, keep, categorical = (
            [table.named(name, f"--{option}") for name in getattr(self, option)]
            for option in ("ignore", "keep", "categorical")
        )
        for name in (*keep, *categorical):
            if name in (target, weights, *ignore):
                raise ValueError(f"{name} cannot be a feature, as it is the target, the weights or ignored")
        written = dict(zip(table.names, table.header or []))
        for name, header in written.items():
            if header and header == written[target] and name not in (target, weights, *ignore, *keep):
                raise ValueError(
                    f"{table.path} has more than one column named {header!r}, so a copy of the target could be a "
                    f"feature. Pass --ignore {table[name].flag}, or --keep {table[name].flag} if it is something else"
                )
        return Roles(target, weights, ignore, keep, categorical)


def _read_features(table: Table, roles: Roles) -> tuple[dict[str, Reading], np.ndarray]:
    """Every column but the target, the weights and those ignored; and the store that holds their numbers."""
    names = [name for name in table.names if name not in (roles.target, roles.weights, *roles.ignore)]
    store = table.new_store(len(names))

    def read(name: str, room: np.ndarray) -> Reading:
        reading = read_column(table, name, name in roles.keep, name in roles.categorical)
        return replace(reading, values=stored(reading.values, room))

    readings = table.map(read, names, store.T)
    if roles.ignore:
        table.notes.append(f"ignored {', '.join(roles.ignore)}")
    table.notes.extend(reading.note for reading in readings if reading.note)
    if all(reading.values is None for reading in readings):
        raise ValueError(f"{table.path} has no column left to learn from. {'; '.join(table.notes) or table.describe()}")
    return dict(zip(names, readings)), store


def _refuse_gaps(table: Table, name: str, gaps: np.ndarray, may_be_label: bool) -> None:
    if gaps.any():
        column = table[name]
        word = column.written[gaps.argmax()].as_py()
        alternative = f", or --keep-labels if {word!r} is a class" if word and may_be_label else ""
        remedy = f"Pass --drop-unlabelled to leave out such rows (--drop-incomplete: those with any gap){alternative}"
        column.refuse(gaps.argmax(), f"is missing ({gaps.sum()} in this column). {remedy}")


def _learn(name: str, values: np.ndarray | Coded, reading: Reading, may_be_sparse: bool, notes: list[str]) -> Feature:
    if not isinstance(values, Coded):
        if np.isnan(values).all():
            raise ValueError(f"Column {name!r} has no value in any row with a label; pass --ignore")
        return Number.learn(name, values, reading)
    category = Category.learn(name, values, reading.unit or None, may_be_sparse)
    if category.rare:
        notes.append(f"{name}: pooled {len(category.rare):,} rare categories")
    return category


def read_training_table(
    table: Table,
    roles: Roles,
    *,
    real: bool,
    keep_labels: bool,
    drop_unlabelled: bool,
    drop_incomplete: bool,
    may_be_sparse: bool,
) -> Data:
    """X, y and weights, without the rows that are empty or that the `drop_` options leave out."""
    roles, notes, is_empty = roles.in_table(table), table.notes, table.empty_rows()
    required: dict[str, Target] = {}
    if roles.weights:
        required[roles.weights] = read_quantity(table[roles.weights], "Weights must be numbers")
    readings, store = _read_features(table, roles)
    if real:
        required[roles.target] = read_quantity(table[roles.target], "A regression's target must be a number")
    else:
        required[roles.target] = read_labels(table[roles.target], keep_labels, None, notes)

    used = {name: reading.values for name, reading in readings.items() if reading.values is not None}
    for name, each in required.items() if not (drop_unlabelled or drop_incomplete) else []:
        _refuse_gaps(table, name, each.gaps & ~is_empty, name == roles.target and not real)
    gaps = [each.gaps for each in required.values()]
    gaps += map(gaps_of, used.values()) if drop_incomplete else []
    complete = kept_rows(is_empty, gaps, table.path, notes)
    rows = slice(None) if complete.all() else complete

    values = [each[rows] for each in used.values()]
    features = [_learn(name, each, readings[name], may_be_sparse, notes) for name, each in zip(used, values)]
    identifiers, target = [name for name in readings if readings[name].is_identifier], required[roles.target]
    is_sparse = may_be_sparse and is_better_sparse(features)
    source = table.filled_names()
    schema = Schema(features, roles.target, source, identifiers, table.dialect.decimal, is_sparse)
    ids = [*filter(is_id_name, [*identifiers, *roles.ignore]), *identifiers]
    return Data(
        schema.encode(values, notes, store),
        target.y[rows],
        np.flatnonzero(complete) + 1,
        f"{table.path}: column {roles.target!r}",
        weight=required[roles.weights].y[rows] if roles.weights else None,
        schema=schema,
        spellings=target.spellings,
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
