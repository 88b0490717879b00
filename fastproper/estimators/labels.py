"""Users' labels and class weights, as codes and row weights."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..checks import refuse_nonfinite, refuse_zero_weight
from ..limits import MAX_CLASSES, check_limit
from ..runtime.team import Team
from .inputs import rank_weights

# More classes than this, with under two rows each, are taken for identifiers.
_FEW_CLASSES = 20
_LABEL_BLOCK = 1 << 18


def encode_labels(y: np.ndarray, team: Team, many: bool) -> tuple[np.ndarray, np.ndarray]:
    """The labels over all ranks, sorted, and this rank's y as positions among them. Unless `many`, there are two."""
    if y.dtype.kind in "cV":
        raise ValueError(f"y holds {y.dtype}; labels must be real numbers, booleans, text, bytes, dates or time spans")

    def labels(rows: slice) -> np.ndarray:
        block = y[rows]
        refuse_nonfinite(block, "y", rows.start)
        if block.dtype.kind in "MmT" and np.isnan(block).any():
            raise ValueError(f"y has a missing label in row {rows.start + np.isnan(block).argmax()}")
        if block.dtype == object:
            found = list(dict.fromkeys(block))
            if not all(isinstance(label, str | numbers.Real | np.bool_) and label == label for label in found):
                raise ValueError("y has a missing label, or one that is neither text nor a number")
            return np.array(found, object)
        if len(block) == 0:
            return block
        # Two labels need no sort.
        differs = block != block[0]
        pair = block[[0, differs.argmax()]]
        return np.unique(block) if (differs & (block != pair[1])).any() else pair

    seen = team.gather(np.concatenate(team.map(labels, len(y), _LABEL_BLOCK)))
    try:
        classes = np.unique(np.concatenate([part for part in seen if len(part)]))
    except TypeError:
        raise ValueError("y mixes text with numbers; use labels of one type") from None
    _check_classes(classes, team.total(len(y)), many)

    def codes(rows: slice) -> np.ndarray:
        return y[rows] == classes[1] if len(classes) == 2 else np.searchsorted(classes, y[rows])

    return classes, np.concatenate(team.map(codes, len(y), _LABEL_BLOCK), dtype=np.int16, casting="unsafe")


def _check_classes(classes: np.ndarray, n_samples: int, many: bool) -> None:
    count, some = len(classes), classes[:6].tolist()
    if count == 1:
        raise ValueError(f"y has only one class, {some[0]!r}; a classifier needs two classes")
    if count == 2:
        return
    if classes.dtype.kind in "fO" and any(isinstance(label, float) and label % 1 for label in classes.tolist()):
        raise ValueError(
            f"Unknown label type: continuous. y has {count:,} values, such as {some}, that are not all whole numbers. "
            "To predict a number, use NeuronRegressor; if these are classes, pass them as text"
        )
    if count > max(_FEW_CLASSES, n_samples / 2):
        raise ValueError(
            f"y has {count:,} distinct values in {n_samples:,} rows, so it looks like an ID or a continuous quantity, "
            "not classes"
        )
    check_limit("y has {} classes", count, MAX_CLASSES, "If it is a continuous quantity or an ID, it is no label.")
    if not many:
        raise ValueError(
            f"Only binary classification is supported. y has {count} classes, such as {some}. "
            "HalfspaceClassifier takes more than two."
        )


def class_weighted(
    sample_weight: ArrayLike | None, class_weight: Any, classes: np.ndarray, codes: np.ndarray, team: Team
) -> np.ndarray | None:
    """Each row's sample weight times its class's weight, or None if all are one."""
    weight = rank_weights(sample_weight, len(codes), team)
    if class_weight is None and weight is None:
        return None
    weight = np.ones(len(codes)) if weight is None else weight
    totals = team.total(np.bincount(codes, weight, len(classes)))
    refuse_zero_weight(totals.sum())
    if class_weight is None:
        factors = np.ones(len(classes))
    elif isinstance(class_weight, dict):
        unknown = [label for label in class_weight if label not in classes.tolist()]
        # A fold may lack a class. But a label too many beside a class without one is likely misspelt.
        if unknown and any(label not in class_weight for label in classes.tolist()):
            raise ValueError(f"class_weight has the label {unknown[0]!r}, but the classes are {classes.tolist()}")
        factors = np.array([class_weight.get(label, 1.0) for label in classes.tolist()], np.float64)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError(f"class_weight must be finite and non-negative, not {class_weight}")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        factors = np.divide(totals.mean(), totals, out=np.zeros(len(classes)), where=totals > 0)
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    if not (totals * factors).any():
        raise ValueError(f"class_weight {class_weight} leaves no row with any weight")
    return weight if class_weight is None else weight * factors[codes]
