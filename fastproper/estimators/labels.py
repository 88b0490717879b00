"""Users' labels and class weights, as codes and row weights."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..checks import refuse_nonfinite, refuse_zero_weight
from ..limits import MAX_CLASSES, check_limit
from ..runtime.team import Team
from .inputs import rank_weights

# More labels than this may be a quantity or an ID.
FEW_CLASSES = 20
LABEL_BLOCK = 1 << 18


def listed(labels: list[Any], most: int = 6) -> str:
    """The first few, for a message."""
    return ", ".join(map(repr, labels[:most])) + ", ..." * (len(labels) > most)


def whole_if_possible(labels: np.ndarray) -> np.ndarray:
    """Floats as integers, if all are whole and exact. A gap or a text format makes floats of whole labels."""
    is_whole = labels.dtype.kind == "f" and (np.abs(labels) < 2**53).all() and not (labels % 1).any()
    return labels.astype(np.int64) if is_whole else labels


def check_labels(y: np.ndarray, source: str = "y", first_row: int = 0) -> None:
    """Raise ValueError if a label is missing, or of a type that cannot name a class."""
    if y.dtype.kind in "cV":
        raise ValueError(
            f"{source} holds {y.dtype}; labels must be real numbers, booleans, text, bytes, dates or time spans"
        )
    refuse_nonfinite(y, source, first_row)
    if y.dtype.kind in "MmT" and np.isnan(y).any():
        raise ValueError(f"{source} has a missing label in row {first_row + np.isnan(y).argmax()}")
    objects = set(y) if y.dtype == object else ()
    if not all(isinstance(label, str | numbers.Real | np.bool_) and label == label for label in objects):
        raise ValueError(f"{source} has a missing label, or one that is neither text nor a number")


def check_classes(labels: list[Any], n_rows: int, source: str, remedy: str) -> None:
    """Raise ValueError if these distinct labels are too few to be classes, or are a quantity or an ID."""
    if len(labels) == 1:
        raise ValueError(f"{source} has only one class, {labels[0]!r}; at least two classes are needed")
    count = f"over {MAX_CLASSES:,}" if len(labels) > MAX_CLASSES else len(labels)
    found = f"{source} has {count} distinct values in {n_rows:,} rows ({listed(labels)})"
    if len(labels) > 2 and any(isinstance(label, float) and label % 1 for label in labels):
        raise ValueError(f"Unknown label type: continuous. {found}, not all whole numbers; {remedy}")
    if len(labels) > max(FEW_CLASSES, n_rows / 2):
        raise ValueError(f"{found}, so it looks like an ID or a continuous quantity, not classes; {remedy}")
    advice = f"If {source} is an ID or a continuous quantity, it is no label; {remedy}"
    check_limit("There are at least {} classes", len(labels), MAX_CLASSES, advice)


def encode_labels(y: np.ndarray, team: Team, many: bool) -> tuple[np.ndarray, np.ndarray]:
    """The labels over all ranks, sorted, and this rank's y as positions among them. Unless `many`, there are two."""

    def labels(rows: slice) -> np.ndarray:
        block = np.fromiter(dict.fromkeys(y[rows]), object) if y.dtype == object else y[rows]
        check_labels(block, "y", rows.start)
        if block.dtype == object or len(block) == 0:
            return block
        # Two labels need no sort.
        differs = block != block[0]
        pair = block[[0, differs.argmax()]]
        return np.unique(block) if (differs & (block != pair[1])).any() else pair

    seen = team.gather(np.concatenate(team.map(labels, len(y), LABEL_BLOCK)))
    try:
        classes = np.unique(np.concatenate([part for part in seen if len(part)]))
    except TypeError:
        raise ValueError("y mixes text with numbers; use labels of one type") from None
    remedy = "to predict a number, use NeuronRegressor; pass classes that are fractions as text"
    check_classes(classes.tolist(), team.total(len(y)), "y", remedy)
    if len(classes) > 2 and not many:
        raise ValueError(
            f"Only binary classification is supported. y has {len(classes)} classes ({listed(classes.tolist())}). "
            "HalfspaceClassifier takes more than two."
        )

    def codes(rows: slice) -> np.ndarray:
        return y[rows] == classes[1] if len(classes) == 2 else np.searchsorted(classes, y[rows])

    return classes, np.concatenate(team.map(codes, len(y), LABEL_BLOCK), dtype=np.int16, casting="unsafe")


def encode_groups(groups: ArrayLike | None, n_samples: int, team: Team) -> np.ndarray | None:
    """Each row's position among the sorted groups of all ranks."""
    if not any(given := team.gather(groups is not None)):
        return None
    if not all(given):
        raise ValueError("Some ranks pass groups and others do not")
    names = np.asarray(groups, object if isinstance(groups, list) else None)
    if names.shape not in ((n_samples,), (n_samples, 1)):
        raise ValueError(f"groups has shape {names.shape}, but there are {n_samples} rows")
    try:
        is_missing = (
            np.array([name is None or name != name for name in names.flat]) if names.dtype == object else names != names
        )
        if is_missing.any():
            raise ValueError(f"groups is missing in row {is_missing.argmax()}; give such a row a group of its own")
        mine, codes = np.unique(names.ravel(), return_inverse=True)
        every = np.unique(np.concatenate([part for part in team.gather(mine) if len(part)]))
    except TypeError:
        raise ValueError("groups has a missing value, or mixes text with numbers; use names of one type") from None
    if len(every) < 2:
        raise ValueError("Every row is in the same group, so none can be held out; pass two groups or more, or none")
    return np.searchsorted(every, mine)[codes]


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
