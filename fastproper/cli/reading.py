"""From DATA and the options that describe it to `Data`, for a fit or for a saved model."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from ..estimators.answers import list_answers
from ..runtime.cores import thread_count
from ..tables.annotators import by_annotator, by_item
from ..tables.arrays import map_array, map_vector, read_npy, read_npz
from ..tables.data import Data
from ..tables.formats import read_table
from ..tables.layout import Dialect, is_unnamed
from ..tables.libsvm import is_libsvm, read_libsvm
from ..tables.matching import read_prediction_table
from ..tables.schema import Number, Schema
from ..tables.spellings import plain_labels
from ..tables.training import Roles, read_training_table, refuse_large_integers
from .arguments import UsageError
from .common import check_paths

_TABLE, _LIBSVM = "a table", "LIBSVM text"
_COLUMN_OPTIONS = ("targets", "item", "annotator", "ignore", "keep", "categorical", "text")
_TABLE_OPTIONS = (*_COLUMN_OPTIONS, "drop_unlabelled", "drop_incomplete")
_ARRAY_READERS = {".npy": read_npy, ".npz": read_npz}


def _dialect(options: argparse.Namespace) -> Dialect:
    return Dialect(**{field.name: getattr(options, field.name) for field in dataclasses.fields(Dialect)})


def _format(options: argparse.Namespace) -> str:
    """What DATA is. Options that belong to another format are refused."""
    check_paths([options.data, options.labels], [], options.data)
    kind = Path(options.data).suffix.lower()
    if kind not in _ARRAY_READERS:
        may_be_libsvm = options.delimiter is None and Path(options.data).is_file()
        kind = _LIBSVM if may_be_libsvm and is_libsvm(options.data) else _TABLE
    if options.index_base is not None and kind != _LIBSVM:
        raise UsageError("--index-base goes with LIBSVM text")
    if kind == _TABLE and options.labels:
        raise UsageError("--labels goes with .npy and .npz files; for a table, pass --target COLUMN")
    for_tables = any(getattr(options, name, None) for name in _TABLE_OPTIONS)
    if kind != _TABLE and (for_tables or _dialect(options) != Dialect()):
        labels = "holds its own labels, and takes" if kind == _LIBSVM else "takes --labels y.npy, and"
        remedy = ". If it is a table after all, pass --delimiter" * (kind == _LIBSVM)
        raise UsageError(f"{options.data} is not a table: {kind} {labels} none of the options for tables{remedy}")
    return kind


def _read_matrix(model: Any, options: argparse.Namespace, kind: str) -> Data:
    """Any format but a table, with the labels of --labels if that is given."""
    path = options.data
    data = read_libsvm(path, options.index_base, model) if kind == _LIBSVM else _ARRAY_READERS[kind](path)
    if sparse.issparse(data.X) and not get_tags(model).input_tags.sparse:
        raise ValueError(f"{options.data} is sparse, and only a model from --learner halfspace takes sparse data")
    if options.labels is None:
        return data
    if options.command == "audit" and (y := map_array(options.labels)).shape[1:] > (1,):
        listing = list_answers(y, data.X.shape[0], None, options.data)
        answers = {"task": listing.row, "worker": listing.annotator}
        return dataclasses.replace(data, y=listing.labels, answers=answers, label_source=options.labels)
    return dataclasses.replace(data, y=map_vector(options.labels, data.X.shape[0]), label_source=options.labels)


def read_for_fit(
    model: Any, options: argparse.Namespace, outputs: list[str | None], threads: int, keep_table: bool = False
) -> Data:
    """X, y and weights, and with `keep_table` a table's cells. The command's `outputs` are checked first."""
    kind = _format(options)
    vectors = {} if kind == _TABLE else {"weight": options.weights, "groups": options.groups}
    check_paths([options.data, options.labels, options.probabilities, *vectors.values()], outputs, options.data)
    if kind != _TABLE:
        data = _read_matrix(model, options, kind)
        if data.y is None:
            raise UsageError(f"{options.data} holds no labels; say what to predict with --labels y.npy")
        mapped: dict[str, Any] = {name: path and map_vector(path, data.X.shape[0]) for name, path in vectors.items()}
        return dataclasses.replace(data, **mapped)
    if not (targets := options.targets if options.command == "audit" else options.targets[-1:]):
        raise UsageError("say what to predict: --target COLUMN")
    if (options.item or options.annotator) and not (options.item and options.annotator and len(targets) == 1):
        raise UsageError("for a line for each answer, pass --item, --annotator and one --target")
    table, answers = read_table(options.data, _dialect(options), threads, None, keep_table), None
    if len(targets) < len(options.targets):
        table.notes.append("the last --target counts; for several annotators, use the command audit with --model")
    named = options.ignore, options.keep, options.categorical, options.text
    roles = Roles(targets[0], options.weights, options.groups, (), *named)
    if options.item:
        table, roles, answers = by_item(table, roles, options.item, options.annotator, options.keep_labels)
    elif len(targets) > 1:
        roles = dataclasses.replace(roles, target=None, answers=targets).in_table(table)
        answers = by_annotator(table, roles.answers, options.keep_labels)
    data = read_training_table(
        table,
        roles,
        real=not is_classifier(model),
        keep_labels=options.keep_labels,
        drop_unlabelled=options.drop_unlabelled,
        drop_incomplete=options.drop_incomplete,
        may_be_sparse=get_tags(model).input_tags.sparse,
        needs_features=bool(options.model or not (answers or options.probabilities)),
    )
    data = answers.added_to(data) if answers else data
    if options.learner == "exact":
        refuse_large_integers(data, options.data)
    return dataclasses.replace(data, table=table) if keep_table else data


def _schema(model: Any) -> Schema:
    """The model's own, or else what its attributes say of a table of numbers."""
    if hasattr(model, "schema_"):
        return model.schema_
    names = list(getattr(model, "feature_names_in_", (f"column{j}" for j in range(model.n_features_in_))))
    target, source = getattr(model, "target_name_", None), []
    if target is not None and all(map(is_unnamed, [*names, target])):
        by_position = {int(name.removeprefix("column")): name for name in [*names, target]}
        source = [by_position.get(j, f"column{j}") for j in range(max(by_position) + 1)]
    return Schema([Number(name) for name in names], target, source)


def read_for_model(model: Any, options: argparse.Namespace) -> Data:
    """X in the model's columns, and y if the file has it. The model loses its column names, as X has none."""
    kind = _format(options)
    schema = _schema(model) if kind == _TABLE else None
    vars(model).pop("feature_names_in_", None)
    if schema is None:
        return _read_matrix(model, options, kind)
    features, source = ([name for name in names if not is_unnamed(name)] for names in (schema.names, schema.source))
    return read_prediction_table(
        read_table(options.data, _dialect(options), thread_count(options.n_jobs), features or source),
        schema,
        target=options.targets[-1] if options.targets else None,
        ignore=options.ignore,
        classes=plain_labels(model.classes_) if is_classifier(model) else None,
        drop_incomplete=options.drop_incomplete,
    )
