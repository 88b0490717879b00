"""Validation of users' arguments, done once at the public boundary."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .runtime.team import Team, block_rows


def is_frame(values: object) -> bool:
    """Whether this is a data frame: columns that each have a name and a type."""
    return hasattr(values, "columns") and hasattr(values, "dtypes")


def check_columns(values: Any, name: str) -> None:
    """Raise ValueError, with the column's name, if a frame has one that cannot be read as numbers."""
    if is_frame(values):
        for column, dtype in zip(values.columns, values.dtypes):
            if getattr(dtype, "kind", "O") not in "biuf":
                try:
                    as_numbers(np.asarray(values[column]), name)
                except ValueError:
                    raise ValueError(
                        f"Column {column!r} of {name} holds {dtype} values that are not real numbers. "
                        "Convert it to numbers, or leave it out"
                    ) from None


def as_numbers(values: ArrayLike, name: str) -> np.ndarray:
    """A real array; numeric input is not copied."""
    check_columns(values, name)
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "O":
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold real numbers: {error}") from None
    raise ValueError(f"{name} must hold real numbers, not {array.dtype}")


def as_matrix(values: ArrayLike, name: str = "X", least_rows: int = 1) -> np.ndarray:
    """A real 2-D array with at least one column. Finiteness is checked apart."""
    matrix = as_numbers(values, name)
    if matrix.ndim != 2 or matrix.shape[0] < least_rows or matrix.shape[1] == 0:
        raise ValueError(f"{name} must be a non-empty 2-D array, but has shape {matrix.shape}")
    return matrix


def as_vector(values: ArrayLike, length: int, name: str, owner: str = "X") -> np.ndarray:
    """A finite float64 vector with one entry for each row of `owner`."""
    vector = as_numbers(values, name)
    if vector.shape != (length,):
        raise ValueError(f"{name} has shape {vector.shape}, but {owner} has {length} rows")
    vector = np.ascontiguousarray(vector, dtype=np.float64)
    refuse_nonfinite(vector, name)
    return vector


def as_signs(y: ArrayLike, length: int) -> np.ndarray:
    """Labels that are all -1 or +1."""
    signs = as_vector(y, length, "y")
    wrong = np.abs(signs) != 1
    if wrong.any():
        raise ValueError(f"y must hold only -1 and +1, but row {wrong.argmax()} is {signs[wrong][0]:g}")
    return signs


def as_weights(sample_weight: ArrayLike | None, length: int, owner: str = "X") -> np.ndarray | None:
    """Non-negative weights, or None for equal ones."""
    if sample_weight is None:
        return None
    weight = as_vector(sample_weight, length, "sample_weight", owner)
    if (weight < 0).any():
        raise ValueError(f"sample_weight is negative in row {(weight < 0).argmax()}")
    return weight


def as_usable_weights(sample_weight: ArrayLike | None, length: int, owner: str = "X") -> np.ndarray | None:
    """`as_weights` for all the rows there are, so that some weight must be non-zero."""
    weight = as_weights(sample_weight, length, owner)
    if weight is not None:
        refuse_zero_weight(weight.max())
    return weight


def refuse_zero_weight(total: float) -> None:
    """Raise ValueError if no row has any weight."""
    if total == 0:
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero")


def refuse_nonfinite(array: Any, name: str, first_row: int = 0) -> None:
    """Raise ValueError at the first NaN or infinity of a dense or CSR array."""
    values = array if isinstance(array, np.ndarray) else array.data
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        where = tuple(np.argwhere(~np.isfinite(values))[0])
        row, *column = where if values is array else (each[where] for each in array.tocoo().coords)
        kind = "NaN" if np.isnan(values[where]) else "infinity"
        place = f"row {first_row + row}" + (f", column {column[0]}" if column else "")
        raise ValueError(f"{name} contains {kind} at {place}; every value must be finite")


def check_finite(matrix: Any, team: Team, name: str = "X") -> None:
    """`refuse_nonfinite`, a block of dense rows at a time."""
    if not isinstance(matrix, np.ndarray):
        return refuse_nonfinite(matrix, name)
    block = 4 * block_rows(matrix.shape[1])
    team.map(lambda rows: refuse_nonfinite(matrix[rows], name, rows.start), len(matrix), block)


def check_integer(value: object, name: str, least: int, other: str | None = None) -> None:
    """Raise ValueError unless `value` is an integer of at least `least`, or the word `other`."""
    if isinstance(value, str) and value == other:
        return
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        alternative = f" or {other!r}" if other else ""
        raise ValueError(f"{name} must be an integer of at least {least}{alternative}, not {value!r}")


def check_between(value: object, name: str, low: float, high: float) -> None:
    """Raise ValueError unless `value` is a number strictly between `low` and `high`."""
    if not isinstance(value, numbers.Real) or not low < float(value) < high:
        upper = f" and below {high:g}" if np.isfinite(high) else ""
        raise ValueError(f"{name} must be a finite number above {low:g}{upper}, not {value!r}")


def check_choice(value: object, name: str, choices: tuple[object, ...]) -> None:
    """Raise ValueError unless `value` is one of `choices`."""
    if not np.isscalar(value) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
