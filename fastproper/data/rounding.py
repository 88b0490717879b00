"""What a value's type leaves uncertain."""

import numpy as np

EPS = float(np.finfo(np.float64).eps)
# A tie may be off by this many times `rounding`: a decimal that was scaled and shifted has been rounded thrice.
TIE_ROUNDINGS = 4


def rounding(X: np.ndarray) -> np.ndarray:
    """Each value's size times the precision of its type. Whole numbers are exact."""
    if X.dtype.kind != "f":
        return np.zeros(X.shape)
    return np.multiply(np.abs(X), float(np.finfo(X.dtype).eps), dtype=np.float64) * (np.rint(X) != X)


def conversion_error(X: np.ndarray) -> np.ndarray | float:
    """A bound on how far each value moves when it becomes a float64."""
    if X.dtype.itemsize < 8 or X.dtype == np.float64:
        return 0.0
    size = np.abs(X.astype(np.float64))
    return EPS / 2 * size * ((size >= 2**53) | (X.dtype.kind == "f"))
