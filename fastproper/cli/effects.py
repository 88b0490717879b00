"""A linear model's coefficients by name, largest effect first."""

from typing import Any

import numpy as np
from scipy import sparse

from ..data.storage import Matrix
from ..tables.spellings import plain_labels
from .common import has_many_classes

# Enough rows to put the columns' spreads in order, and more entries than anyone reads.
_SPREAD_ROWS, _MAX_LISTED = 50_000, 1000


def _spreads(X: Matrix) -> np.ndarray:
    sample = X[:: 1 + X.shape[0] // _SPREAD_ROWS]
    if sparse.issparse(sample):
        return np.sqrt(np.maximum(sample.power(2).mean(axis=0) - sample.mean(axis=0) ** 2, 0))
    sizes = np.abs(sample).max(axis=0, initial=1.0)  # or a huge value's square would overflow
    return sizes * (sample / sizes).std(axis=0)


def largest_effects(model: Any, X: Matrix, names: list[str]) -> list[dict[str, Any]]:
    """Each column's coefficient and its `effect`: how far one standard deviation of the column moves the score.

    A positive one favours `class`. Of many classes, that is the one whose coefficient is largest in size.
    """
    coef = np.atleast_2d(model.coef_)
    rows = np.abs(coef).argmax(axis=0)
    coef = coef[rows, np.arange(len(names))]
    effects = np.abs(coef) * _spreads(X)
    classes = plain_labels(model.classes_)[not has_many_classes(model) :] if hasattr(model, "classes_") else [None]
    return [
        {"feature": names[j], "class": classes[rows[j]], "coef": float(coef[j]), "effect": float(effects[j])}
        for j in np.argsort(-effects, kind="stable")[:_MAX_LISTED]
    ]
