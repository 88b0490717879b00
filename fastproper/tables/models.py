"""Model files: versioned JSON with a checksum, and no pickle."""

import base64
import dataclasses
import hashlib
import json
import math
import os
import zlib
from collections.abc import Callable
from datetime import date, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..data.coordinates import Projection
from ..default.calibration import Calibration
from ..estimators.catalogue import ESTIMATORS, estimator_class
from ..paper.influence import Subspace
from ..paper.polynomial import HermitePolynomial
from ..runtime.atomic import check_writable, replacing
from ..validation.error_estimate import ErrorEstimate
from ..version import __version__
from .schema import Category, Number, Schema
from .table_model import TableModel
from .vectors import Vector
from .words import Words

FORMAT, FORMAT_VERSION = "fastproper model", 3

# An array of more numbers than this is stored as bytes: nobody would read it, and text is large and slow.
_MAX_READABLE = 1000
# These names, and the records' fields, are part of the format.
_RECORDS: dict[str, Any] = {
    "Coordinates": Projection,
    "Calibration": Calibration,
    "ErrorEstimate": ErrorEstimate,
    "HermitePolynomial": HermitePolynomial,
    "Subspace": Subspace,
    "Schema": Schema,
    "Number": Number,
    "Category": Category,
    "Words": Words,
    "Vector": Vector,
}
# Scalars that JSON lacks: the class, and how to write and read one. A datetime is also a date, so it comes first.
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, str, float),
    "longdouble": (np.longdouble, str, np.longdouble),
    "fraction": (Fraction, str, Fraction),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "timedelta": (timedelta, lambda span: [span.days, span.seconds, span.microseconds], lambda each: timedelta(*each)),
}


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for name, (kind, write, _) in _SCALARS.items():
        if isinstance(value, kind):
            return {"type": name, "value": write(value)}
    if isinstance(value, list):
        return [_encode(item) for item in value]
    if isinstance(value, dict):
        return {"type": "dict", "items": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        if value.size > _MAX_READABLE and value.dtype.kind in "biuf" and value.itemsize <= 8:
            little = value.astype(value.dtype.newbyteorder("<"), copy=False)
            packed = base64.b64encode(zlib.compress(little.tobytes(), 1)).decode()
            return {"type": "packed", "dtype": little.dtype.str, "shape": list(value.shape), "bytes": packed}
        values = [_encode(item) for item in value.ravel().tolist()]
        dtype = "T" if value.dtype.kind == "T" else value.dtype.str  # StringDType has no other code
        return {"type": "array", "dtype": dtype, "shape": list(value.shape), "values": values}
    for name, kind in _RECORDS.items():
        if type(value) is kind:
            fields = {field.name: _encode(getattr(value, field.name)) for field in dataclasses.fields(kind)}
            return {"type": name, **fields}
    raise ValueError(
        f"A model file cannot hold {value!r}; labels must be numbers, booleans, text, bytes, dates or time spans"
    )


def _decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return [_decode(item) for item in value] if isinstance(value, list) else value
    match value["type"]:
        case scalar if scalar in _SCALARS:
            _, _, read = _SCALARS[scalar]
            return read(value["value"])
        case "dict":
            return {_decode(key): _decode(item) for key, item in value["items"]}
        case "array":
            return np.array([_decode(item) for item in value["values"]], value["dtype"]).reshape(value["shape"])
        case "packed":
            unpacked = bytearray(zlib.decompress(base64.b64decode(value["bytes"])))
            return np.frombuffer(unpacked, value["dtype"]).reshape(value["shape"])
        case record:
            return _RECORDS[record](**{name: _decode(item) for name, item in value.items() if name != "type"})


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator of this package or a `TableModel`, with every parameter and attribute, atomically.

    A progress hook and a random generator object are not saved: they load as 0 and None.

    >>> import tempfile
    >>> from fastproper import HalfspaceClassifier
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(HalfspaceClassifier().fit([[0], [1], [5], [6]], list("aabb")), f"{folder}/model.json")
    ...     load(f"{folder}/model.json").predict([[7]]).tolist()
    ['b']
    """
    table = model if isinstance(model, TableModel) else None
    if table is not None:
        check_is_fitted(table)
        model = table.estimator_
    name = type(model).__name__
    if name not in ESTIMATORS or type(model) is not estimator_class(name):
        raise TypeError(f"save takes one of fastproper's estimators, not {name}")
    check_is_fitted(model)
    check_writable(path)
    parameters = model.get_params()
    if callable(parameters.get("verbose")):
        parameters["verbose"] = 0
    if isinstance(parameters.get("random_state"), np.random.RandomState | np.random.Generator):
        parameters["random_state"] = None
    content = {
        "estimator": name,
        "parameters": {key: _encode(value) for key, value in parameters.items()},
        "fitted": {key: _encode(getattr(model, key)) for key in model._saved if hasattr(model, key)},
    }
    if hasattr(model, "schema_"):
        content["schema"] = _encode(model.schema_)
    if table is not None:
        options = table.get_params(deep=False).items()
        listed = {key: list(each) if np.iterable(each) and not isinstance(each, str) else each for key, each in options}
        del listed["estimator"]
        content["table"] = _encode(listed | {"notes_": table.notes_})
    header = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": __version__, "sha256": _checksum(content)}
    with replacing(path) as stream:
        stream.write(json.dumps(header | content, indent=1).encode() + b"\n")


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator in a file from `save`; or a `TableModel`, if one was saved or the command encoded its table.

    Raises ValueError if the file is damaged, or from a newer format.
    """
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or is not a fastproper model file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a fastproper model file")
    version = document.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than the {FORMAT_VERSION} that fastproper {__version__} "
            "reads; upgrade fastproper"
        )
    content = {
        key: document[key] for key in ("estimator", "parameters", "fitted", "schema", "table") if key in document
    }
    if version not in range(1, FORMAT_VERSION + 1) or document.get("sha256") != _checksum(content):
        raise ValueError(f"{path} is damaged: its content does not match its checksum and version")
    try:
        parameters = {key: _decode(value) for key, value in content["parameters"].items()}
        model = estimator_class(content["estimator"])(**parameters)
        vars(model).update({key: _decode(value) for key, value in content["fitted"].items()})
        if "schema" in content:
            model.schema_, options = _decode(content["schema"]), _decode(content.get("table"))
            if options or not model.schema_.is_plain:
                notes = (options or {}).pop("notes_", [])
                return TableModel(model, **options or {})._holding(model, model.schema_, notes)
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None
    return model
