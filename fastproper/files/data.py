"""`Data`, which every reader returns, and a table's columns as `Data`."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..data.storage import Matrix
from .tables import Dialect, Table, is_unnamed

# float64 holds every integer below this.
EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Data:
    """X and y, which of the file's rows they hold (`complete` is None for all), and what was passed over.

    Messages name a row by its entry in `row_numbers`, and the labels by `label_source`.
    """

    X: Matrix
    y: np.ndarray | None
    row_numbers: range | np.ndarray
    label_source: str = "y"
    weight: np.ndarray | None = None
    features: list[str] | None = None
    target: str | None = None
    complete: np.ndarray | None = None
    index_base: int | None = None
    notes: list[str] = field(default_factory=list)


def whole_if_possible(labels: np.ndarray) -> np.ndarray:
    """Labels that were read as floats, as integers if all are."""
    is_whole = (labels == labels.round()).all() and np.abs(labels).max() < EXACT_INTEGERS
    return labels.astype(np.int64) if is_whole else labels


def _labels(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A column of labels, as numbers if all are and else as text, and where it is missing."""
    numbers, text_rows = table.try_numbers(name)
    if len(text_rows) == 0:
        missing = np.isnan(numbers)
        return whole_if_possible(np.where(missing, 0.0, numbers)), missing
    text = table.text(name)
    return text, text == ""


def _assemble(
    table: Table, features: list[str], target: str | None, weights: str | None, real: bool, drop_incomplete: bool
) -> Data:
    """X, y and weights from these columns, without the rows that are empty or, if allowed, incomplete."""
    filled = ~table.empty_rows
    if not filled.all():
        table.notes.append(f"passed over {np.count_nonzero(~filled)} empty row(s)")
    X, y, weight, gaps = np.empty((len(filled), len(features)), order="F"), None, None, {}
    for j, name in enumerate(features):
        X[:, j] = table.numbers(name, f"To fit without this column, pass --ignore {shlex.quote(name)}")
        gaps[name] = np.isnan(X[:, j])
    if weights is not None:
        weight = table.numbers(weights, "Weights must be numbers")
        gaps[weights] = np.isnan(weight)
    if target is not None and real:
        y = table.numbers(target, "A regression's target must be a number")
        gaps[target] = np.isnan(y)
    elif target is not None:
        y, gaps[target] = _labels(table, target)

    complete = filled.copy()
    for name, gap in gaps.items():
        if (gap & filled).any() and not drop_incomplete:
            alternative = f", or --ignore {shlex.quote(name)} to fit without the column" if name in features else ""
            raise ValueError(
                f"{table.place(name, (gap & filled).argmax())} is missing ({(gap & filled).sum()} in this column). "
                f"Pass --drop-incomplete to leave out such rows{alternative}"
            )
        complete &= ~gap
    if not complete.any():
        raise ValueError(f"{table.path} has no complete row")
    if (complete != filled).any():
        table.notes.append(f"left out {np.count_nonzero(complete != filled)} incomplete row(s)")
    rows = slice(None) if complete.all() else complete
    X, y, weight = X[rows], None if y is None else y[rows], None if weight is None else weight[rows]
    row_numbers, source = np.flatnonzero(complete) + 1, f"{table.path}: column {target!r}"
    return Data(X, y, row_numbers, source, weight, features, target, complete[filled], notes=table.notes)


def read_training_table(
    path: str,
    dialect: Dialect,
    *,
    target: str,
    ignore: Sequence[str],
    weights: str | None,
    real: bool,
    drop_incomplete: bool,
) -> Data:
    """Every column but the target, the weights and those ignored is a feature."""
    table = Table(path, dialect)
    target, weights = table.column(target, "--target"), weights and table.column(weights, "--weights")
    ignored = [table.column(name, "--ignore") for name in ignore]
    features = [name for name in table.names if name not in (target, weights, *ignored)]
    for name in [name for name in features if is_unnamed(name)]:
        filled = table.text(name) != "" if table.has_header or name == table.names[-1] else np.ones(1, bool)
        if not filled.any():
            ignored.append(name)
            features.remove(name)
        elif 2 * np.count_nonzero(filled) < len(filled) and name == table.names[-1]:
            raise ValueError(
                f"{table.place(name, filled.argmax())} is a field beyond those of most rows. "
                f"Correct that row, or pass --ignore {name}"
            )
        elif table.has_header:
            table.notes.append(f"{name} has no name in the header, and is a feature unless you pass --ignore {name}")
    if ignored:
        table.notes.append(f"ignored {', '.join(ignored)}")
    if not features:
        raise ValueError(f"{path} has no column left to learn from. {table.describe()}")
    return _assemble(table, features, target, weights, real, drop_incomplete)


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


def read_prediction_table(
    path: str,
    dialect: Dialect,
    *,
    features: Sequence[str] | int,
    target: str | None,
    target_required: bool,
    real: bool,
    drop_incomplete: bool,
) -> Data:
    """The model's columns by name, or all in order if it knows only their number; and the labels, if all are there."""
    table = Table(path, dialect)
    found_target = target and (table.column(target, "--target") if target_required else table.find(target))
    if isinstance(features, int):
        names = [name for name in table.names if name != found_target]
        if len(names) != features:
            raise ValueError(f"The model takes {features} unnamed columns, but {path} has {len(names)}")
    else:
        names = [table.column(name, "the model", by_position=False) for name in features]
    unused = [name for name in table.names if name not in (*names, found_target)]
    if unused:
        table.notes.append(f"the model does not use {', '.join(unused)}")
    if found_target is not None and _labels(table, found_target)[1][~table.empty_rows].any():
        table.notes.append(f"{found_target} has missing values, so no error is reported")
        found_target = None
    return _assemble(table, names, found_target, None, real, drop_incomplete)
