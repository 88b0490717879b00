"""An audit's inputs, checked and coded: one or several answers for each row, verified labels, and probabilities."""

import numbers
import re
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
lazy import pyarrow as pa

from ..audit.annotators import Answers
from ..audit.review import UNCHECKED, UNTOLD
from ..checks import as_matrix, as_weights, is_frame, refuse_nonfinite
from ..data.rows import Rows
from ..limits import MAX_CLASSES, check_limit, check_memory
from ..runtime.team import Team
from .halfspace import HalfspaceClassifier
from .inputs import draw_seed
from .labels import encode_labels, listed, whole_if_possible

_LONG_COLUMNS = ("task", "worker", "label")
# Probabilities that were written with two decimals add up to within about this much of 1.
_SUM_TOLERANCE = 0.025
_PROBABILITY_PREFIX = r"(?i)^(probability|proba|prob|pred|class|p)[_ .]"


class Listing(NamedTuple):
    """The name of each row, and the labels. Several answers come with each one's `row` and `annotator`, as positions
    in `tasks` and `names`."""

    tasks: np.ndarray
    labels: np.ndarray
    row: np.ndarray = np.empty(0)
    annotator: np.ndarray = np.empty(0)
    names: np.ndarray | None = None


def list_answers(y: Any, n_rows: int | None, index: Any, owner: str) -> Listing:
    """From one label a row, a column for each annotator, or a line for each answer. `index` names `owner`'s rows."""
    if y is None or sparse.issparse(y):
        raise ValueError(f"y must be an array or frame of labels, with NaN for no answer, not {type(y).__name__}")
    names = y if isinstance(y, dict) else y.columns if is_frame(y) else ()
    lines = {key: y[name] for name in names if (key := str(name).strip().lower()) in _LONG_COLUMNS}
    if len(lines) == len(_LONG_COLUMNS):
        return _from_lines(lines, n_rows, index, owner)
    if len(lines) > 1 or isinstance(y, dict):
        raise ValueError(f"For a line for each answer, y needs the columns task, worker and label, not {list(names)}")
    listing = _from_columns(y)
    if n_rows not in (None, len(listing.tasks)):
        raise ValueError(f"{owner} has {n_rows} rows, but y has {len(listing.tasks)}")
    return listing


def _present(column: Any, name: object) -> tuple[np.ndarray, np.ndarray]:
    """The positions and values of the entries that are not None, NaN, a library's own NA or empty text."""
    try:
        cells = pa.array(column, from_pandas=True)
    except pa.ArrowException:
        raise ValueError(f"Column {name!r} of y mixes text with numbers, or holds neither; use one type") from None
    if pa.types.is_nested(cells.type):
        raise ValueError(f"Column {name!r} of y holds lists, not labels. Pass a line for each answer; audit tags apart")
    cells = cells.cast(pa.float64()) if pa.types.is_decimal(cells.type) else cells
    index = np.flatnonzero(~cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False))
    values = cells.take(index).to_numpy(zero_copy_only=False)
    return (index[values != ""], values[values != ""]) if values.dtype == object else (index, values)


def _from_columns(y: Any) -> Listing:
    if is_frame(y):
        names = list(y.columns)
        columns = [column for _, column in y.items()] if hasattr(y, "items") else y.get_columns()
    else:
        is_nested = isinstance(y, list | tuple) and np.ndim(y[:1]) == 2
        y = np.array(y, object) if is_nested else np.asanyarray(y)
        if is_nested and y.ndim == 1:
            raise ValueError("The rows of y differ in length. Give each annotator a column, with None for no answer")
        if y.ndim == 1 and not np.ma.is_masked(y):
            return Listing(np.arange(len(y)), np.asarray(y))
        if y.ndim != 2:
            raise ValueError(f"y has shape {y.shape}; pass one label a row, or a column for each annotator")
        names, columns = list(range(y.shape[1])), list(y.T)
    each = [(k, *found) for k, found in enumerate(map(_present, columns, names)) if len(found[0])]
    if not each:
        raise ValueError("y holds no answer")
    annotators, rows, values = zip(*each)
    if len({part.dtype.kind if part.dtype.kind in "Mm" else "" for part in values}) > 1:
        raise ValueError("y mixes dates or time spans with other labels; use labels of one type")
    row, labels, tasks = np.concatenate(rows), np.concatenate(values), np.arange(len(y))
    is_full = len(labels) == len(y) * len(names)
    if is_full and len(names) == 1:
        return Listing(tasks, labels)
    if is_full and labels.dtype.kind in "biuf" and labels.min() >= 0 and np.allclose(np.bincount(row, labels), 1):
        raise ValueError(
            "Each row of y adds up to 1, so it is one-hot or soft labels, not answers; pass one label a row"
        )
    annotator = np.repeat(annotators, list(map(len, rows)))
    return Listing(tasks, whole_if_possible(labels), row, annotator, np.fromiter(names, object))


def _coded(column: Any, name: str, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column's sorted values, and the position of each of these lines' among them."""
    index, values = _present(column, name)
    if len(lacking := np.setdiff1d(lines, index, assume_unique=True)):
        raise ValueError(f"Line {lacking[0]} of y has a label but no {name}")
    encoded = pa.chunked_array([pa.array(whole_if_possible(values))]).combine_chunks().dictionary_encode()
    names, codes = np.unique(encoded.dictionary.to_numpy(zero_copy_only=False), return_inverse=True)
    return names, codes[encoded.indices.to_numpy()[np.searchsorted(index, lines)]]


def _from_lines(columns: dict[str, Any], n_rows: int | None, index: Any, owner: str) -> Listing:
    if len({len(column) for column in columns.values()}) > 1:
        raise ValueError("The columns task, worker and label of y differ in length")
    lines, labels = _present(columns["label"], "label")
    if not len(lines):
        raise ValueError("y holds no answer")
    (tasks, row), (names, annotator) = (_coded(columns[name], name, lines) for name in ("task", "worker"))
    # With nothing to say how many rows there are, whole numbers that leave most rows out are IDs.
    most = 2 * len(tasks) if n_rows is None else n_rows
    are_positions = tasks.dtype.kind in "iu" and tasks[0] >= 0 and tasks[-1] < most
    places = index.get_indexer(tasks) if hasattr(index, "get_indexer") and index.is_unique else np.array([-1])
    if are_positions and places.min() >= 0 and (places != tasks).any():
        raise ValueError(
            "The tasks of y could be positions in X or entries in its index, and the two differ. For positions, pass "
            "X.reset_index(drop=True). For entries, also replace the tasks by X.index.get_indexer(tasks)"
        )
    if are_positions:
        tasks, row = np.arange(n_rows or tasks[-1] + 1), tasks[row].astype(np.int64)
    elif places.min() >= 0:
        tasks, row = np.array(index), places[row]
    elif n_rows is not None:
        raise ValueError(
            f"y has the tasks {listed(tasks[::-1].tolist(), 3)}. Each must be a row of {owner}: "
            f"a position from 0 to {n_rows - 1}, or an entry in the index of X, if that is a pandas frame"
        )
    return Listing(tasks, whole_if_possible(labels), row, annotator, names)


def class_columns(names: list[str], classes: list[Any], find: Callable[[str], int], source: str) -> np.ndarray | None:
    """Where each class's column is, by a name such as `cat` or `p_cat`; or None if they can only be taken in order.

    `find` gives the position of the class that a name spells, or -1.
    """
    codes = np.array([find(name if find(name) >= 0 else re.sub(_PROBABILITY_PREFIX, "", name)) for name in names])
    if sorted(codes[codes >= 0]) == list(range(len(classes))):
        return np.argsort(codes)[-len(classes) :]
    if len(names) != len(classes) or ((codes >= 0).any() and names != list(map(str, range(len(names))))):
        raise ValueError(f"{source} has the columns {listed(names)}, but needs one for each class: {listed(classes)}")
    return None


def _as_probabilities(values: Any, n_rows: int, classes: np.ndarray) -> np.ndarray:
    """Rows that add up to 1. A frame whose columns are named for the classes may have them in any order."""
    chances = as_matrix(values, "probabilities").astype(np.float64)
    if chances.shape != (n_rows, len(classes)):
        raise ValueError(
            f"probabilities has shape {chances.shape}, but there are {n_rows} rows and {len(classes)} classes "
            f"({listed(classes.tolist())}). Pass a column for each, in that order"
        )
    if is_frame(values):
        codes = {str(label): k for each in (whole_if_possible(classes), classes) for k, label in enumerate(each)}
        codes = {name.casefold(): k for name, k in codes.items()} | codes
        names = list(map(str, values.columns))
        order = class_columns(
            names, classes.tolist(), lambda name: codes.get(name, codes.get(name.casefold(), -1)), "probabilities"
        )
        chances = chances if order is None else chances[:, order]
    refuse_nonfinite(chances, "probabilities")
    totals = chances.sum(axis=1)
    if (is_bad := (np.abs(totals - 1) > _SUM_TOLERANCE) | (chances.min(axis=1) < 0)).any():
        row = is_bad.argmax()
        problem = f"adds up to {totals[row]:.4g}, not 1" if chances[row].min() >= 0 else "has a negative entry"
        raise ValueError(f"Row {row} of probabilities {problem}. Pass predict_proba's output, not scores or logarithms")
    return chances / totals[:, None]


def _encode_verified(
    verified: Mapping[int, Any] | None, classes: np.ndarray, codes: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes with any that only `verified` names; the recorded codes among them; and the true ones."""
    if verified is not None and not hasattr(verified, "items"):
        raise ValueError(
            f"verified must map row positions to true labels, as in {{7: 'cat'}}, not be a {type(verified).__name__}"
        )
    true = np.full(n_rows, UNCHECKED, np.int16)
    told: dict[int, Any] = {}
    for row, label in () if verified is None else verified.items():
        if isinstance(row, bool) or not isinstance(row, numbers.Integral) or not 0 <= int(row) < n_rows:
            raise ValueError(f"verified has the row {row!r}, but rows are positions from 0 to {n_rows - 1}")
        if classes.dtype.kind in "Mm" and isinstance(label, date | timedelta) and label == label:
            label = np.array(label, classes.dtype)[()]
        if label is None:
            true[row] = UNTOLD
        elif _kind(label) == _kind(classes[0]) and label == label:
            told[row] = label
        else:
            raise ValueError(
                f"verified gives row {row} the label {label!r}, which is not like y's ({listed(classes.tolist())}). "
                "Leave out a row that was not checked, and give None if its label cannot be told"
            )
    labels = np.array(list(told.values()), object if classes.dtype == object else None if told else classes.dtype)
    if len(new := labels[~np.isin(labels, classes)]):
        classes, recorded = np.union1d(classes, new), classes
        check_limit("There are {} classes", len(classes), MAX_CLASSES, "Check the spelling of the verified labels.")
        codes = np.searchsorted(classes, recorded)[codes]
    true[list(told)] = np.searchsorted(classes, labels)
    return classes, codes, true


def _kind(label: Any) -> str:
    kind = np.asarray(label).dtype.kind
    return "number" if kind in "biuf" else kind


def read_audit(
    model: HalfspaceClassifier, X: Any, y: Any, sample_weight: Any, verified: Any, probabilities: Any, team: Team
) -> tuple[Rows, Answers | None, np.ndarray, np.ndarray, np.ndarray | None]:
    """The rows, with no columns if X is None; any annotators' answers; the tasks; the true codes; probabilities."""
    matrix = X if X is None or np.shape(X)[1:] == (0,) else model._matrix(X, team)
    n_given = next((np.shape(each)[0] for each in (matrix, probabilities) if each is not None and np.ndim(each)), None)
    listing = list_answers(y, n_given, getattr(X, "index", None), "probabilities" if X is None else "X")
    n_rows, answers = len(listing.tasks), None
    matrix = np.empty((n_rows, 0)) if matrix is None else matrix
    if not matrix.shape[1] and probabilities is None and listing.names is None:
        raise ValueError("Without features, an audit needs `probabilities`, or several answers for each row in y")
    recorded, codes = encode_labels(listing.labels, team, many=True)
    model.classes_, codes, true = _encode_verified(verified, recorded, codes, n_rows)
    shape = n_rows, len(model.classes_)
    check_memory("The audit", 96 * n_rows * shape[1], "Audit fewer rows at a time.")
    weight = as_weights(sample_weight, n_rows, "y")
    if listing.names is not None:
        check_memory("The audit", 64 * min(len(codes), len(listing.names) * shape[1]) * shape[1], "Use fewer classes.")
        answers = Answers.of(listing.row, listing.annotator, codes, listing.names, shape)
        codes = answers.votes.argmax(axis=1)
    rows = Rows.of(matrix, codes, weight, draw_seed(model.random_state, team), team, shape[1])
    if answers is None and not rows.is_mixed:
        raise ValueError("Only one class has any weight; an audit needs two classes")
    if answers is not None and not rows.weights @ answers.votes.any(axis=1):
        raise ValueError("sample_weight is zero for every row that has an answer")
    if probabilities is not None:
        probabilities = _as_probabilities(probabilities, n_rows, recorded) @ (recorded[:, None] == model.classes_)
    return model._within_limits(rows) if matrix.shape[1] else rows, answers, listing.tasks, true, probabilities
