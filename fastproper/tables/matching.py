"""A new table as `Data` in a fitted model's columns."""

from collections.abc import Collection, Sequence

import numpy as np

from .cells import Coded
from .data import Data, gaps_of, kept_rows
from .layout import is_unnamed
from .schema import Feature, Number, Schema, stored
from .tables import Table
from .targets import read_labels, read_quantity


def _in_order(table: Table, schema: Schema, target: str | None, ignored: list[str]) -> dict[str | None, str]:
    """The table's name for each of the model's. It has the features alone, or the training table's columns."""
    without_target = [name for name in schema.source if name != schema.target]
    layouts = [schema.names, without_target] + [schema.source] * (target is None)
    for names in (table.filled_names(), table.names):
        names = [name for name in names if name not in (target, *ignored)]
        for layout in layouts:
            if len(layout) == len(names):
                return dict(zip(layout, names))
    raise ValueError(
        f"The model takes {len(schema.names)} columns, but {table.path} has {len(names)}, with no names to match. "
        "Mark the others with --target and --ignore, or pass --header if its first line is one"
    )


def _by_name(table: Table, schema: Schema, target: str | None) -> dict[str | None, str]:
    """The table's name for each of the model's. No column stands for two."""
    found: dict[str | None, str] = {}
    taken = {*schema.source, *schema.names}
    for name in schema.names:
        if (match := table.find(name, taken)) is None:
            raise ValueError(f"{table.path} has no column {name!r} for the model. {table.describe()}")
        found[name] = match
        taken.add(match)
    if target is None and schema.target is not None and (match := table.find(schema.target, taken)):
        found[schema.target] = match
    return found


def match_columns(
    table: Table, schema: Schema, target: str | None = None, ignore: Sequence[str] = ()
) -> tuple[list[str], str | None]:
    """The table's columns for the model's features, and the one for its labels if there is any."""
    target, ignored = target and table.named(target, "--target"), [table.named(name, "--ignore") for name in ignore]
    is_nameless = all(map(is_unnamed, schema.names))
    if table.header is None or is_nameless:
        is_named_alike = all(map(table.find, schema.names)) and (table.header is not None or not is_nameless)
        found = _by_name(table, schema, target) if is_named_alike else _in_order(table, schema, target, ignored)
        if not is_nameless:
            table.notes.append("the columns are taken in the training table's order")
    else:
        found = _by_name(table, schema, target)
    names, target = [found[name] for name in schema.names], target or found.get(schema.target)
    accounted = {*names, target, *ignored, *schema.source}
    if unused := [name for name in table.filled_names() if name not in accounted]:
        table.notes.append(f"the model does not use {', '.join(unused)}")
    return names, None if target in ignored else target


def read_features(table: Table, schema: Schema, names: list[str]) -> tuple[list[np.ndarray | Coded], np.ndarray]:
    """The values of these columns, each read as its feature was; and the store that holds their numbers."""
    store = table.new_store(len(names))

    def read(name: str, feature: Feature, room: np.ndarray) -> np.ndarray | Coded:
        return stored(feature.read(table[name], table.dialect.date_format, schema.decimal == ","), room)

    return table.map(read, names, schema.features, store.T), store


def read_prediction_table(
    table: Table,
    schema: Schema,
    *,
    target: str | None,
    ignore: Sequence[str],
    classes: Collection[object] | None,
    drop_incomplete: bool,
) -> Data:
    """X, and the labels if there are any. A regression has no `classes`."""
    names, target = match_columns(table, schema, target, ignore)
    (values, store), is_empty, notes = read_features(table, schema, names), table.empty_rows(), table.notes
    for feature, name, each in zip(schema.features, names, values) if not drop_incomplete else []:
        if isinstance(feature, Number) and feature.fill is None and (gaps := gaps_of(each) & ~is_empty).any():
            remedy = "Pass --drop-incomplete to leave out such rows, or fit the model again with this command"
            table[name].refuse(gaps.argmax(), f"is missing, and the model holds no value to fill it with. {remedy}")
    complete = kept_rows(is_empty, map(gaps_of, values) if drop_incomplete else [], table.path, notes)
    rows, y, labelled = slice(None) if complete.all() else complete, None, None
    if target is not None:
        if classes is None:
            labels = read_quantity(table[target], "A regression's target must be a number")
        else:
            labels = read_labels(table[target], False, classes, notes)
        y, gaps = labels.y[rows], labels.gaps[rows]
        if gaps.any():
            notes.append(f"{target} is missing on {gaps.sum():,} row(s), for which no error is reported")
            y, labelled = None if gaps.all() else np.where(gaps, y[[gaps.argmin()]], y), ~gaps
    X = schema.encode([each[rows] for each in values], notes, store)
    return Data(X, y, np.flatnonzero(complete) + 1, complete=complete, labelled=labelled, notes=notes)
