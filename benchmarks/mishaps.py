"""Each mishap of real columns on each kind of fit: python -m benchmarks.mishaps [--seeds N] [--only TEXT ...]

A cell is the points of test accuracy that a mishap costs, as the mean over seeds. The last column is the widest gap
between the dense and the sparse form of one table.
"""

import argparse
import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse

import fastproper as fp

from .timing import print_header, print_row

_TEST_ROWS, _FLIPS, _FILL = 5000, 0.05, -9999.0
# Tables that are mostly zero still have this many full columns, as amounts beside categories.
_FULL_COLUMNS = 4


class Shape(NamedTuple):
    n_rows: int
    n_columns: int
    density: float = 1.0

    def __str__(self):
        return f"{self.n_rows:,} x {self.n_columns:,}" + (f", {self.density:.0%} non-zero" if self.density < 1 else "")


# Pairs lie on each side of a size rule of the default learner.
SHAPES = [
    Shape(200, 10),
    Shape(999, 10),
    Shape(1000, 10),
    Shape(100_000, 20),
    Shape(5000, 100),
    Shape(5000, 101),
    Shape(5000, 128),
    Shape(5000, 129),
    Shape(5000, 256),
    Shape(600, 300),
    Shape(600, 301),
    Shape(6000, 1024),
    Shape(6000, 1025),
    Shape(1000, 3000),
    Shape(5000, 40, 0.3),
    Shape(5000, 200, 0.02),
    Shape(6000, 1500, 0.07),
    Shape(6000, 1500, 0.05),
    Shape(6000, 5000, 0.01),
]
CLASS_COUNTS = (2, 4)


class Table(NamedTuple):
    """Training rows and then test rows, and the weights that label them. Column 0 matters most."""

    X: np.ndarray
    weights: np.ndarray
    y: np.ndarray
    n_rows: int


@functools.lru_cache(maxsize=1)
def clean_table(shape, n_classes, seed):
    rng, size = np.random.default_rng(seed), (shape.n_rows + _TEST_ROWS, shape.n_columns)
    X = rng.standard_normal(size)
    if shape.density < 1:
        X[:, _FULL_COLUMNS:] *= rng.random(size)[:, _FULL_COLUMNS:] < shape.density
    weights = rng.standard_normal((shape.n_columns, n_classes))
    weights /= (X @ weights).std(axis=0)
    weights[0] = np.linspace(-1, 1, n_classes) * n_classes**0.5
    return Table(X, weights, (X @ weights).argmax(axis=1), shape.n_rows)


def _with_column(table, values):
    return table._replace(X=np.column_stack([values, table.X[:, 1:]]))


def _filled(table, cells):
    return table._replace(X=np.where(cells, _FILL, table.X))


def wild_cell(table, rng):
    X = table.X.copy()
    X[rng.integers(table.n_rows), 0] = _FILL
    return table._replace(X=X)


def scattered_fills(table, rng):
    """One row in twenty has one."""
    return _filled(table, rng.random(table.X.shape) < 0.05 / table.X.shape[1])


def common_fill(table, rng):
    return _with_column(table, np.where(rng.random(len(table.X)) < 0.4, _FILL, table.X[:, 0]))


def fill_for_one_class(table, rng):
    """Only the last class depends on the filled column."""
    weights = table.weights.copy()
    weights[0] = 0.0
    weights[0, -1] = 4.0
    clean = table._replace(weights=weights, y=(table.X @ weights).argmax(axis=1))
    return clean, common_fill(clean, rng)


def offset(table, rng):
    return _with_column(table, table.X[:, 0] + 2e7)


def units(table, rng):
    X = table.X.copy()
    X[:, :2] *= [1e-100, 1e100]
    return table._replace(X=X)


def twins(table, rng):
    return _with_column(table, table.X[:, 1] + 0.01 * table.X[:, 0])


def skew(table, rng):
    """The classes are bands of column 0, so that its exponential keeps all that tells them apart."""
    n_classes = table.weights.shape[1]
    edges = np.quantile(table.X[:, 0], np.arange(1, n_classes) / n_classes)
    clean = table._replace(y=np.digitize(table.X[:, 0], edges))
    return clean, _with_column(clean, np.exp(2 * table.X[:, 0]))


def skewed_score(table, rng):
    """The classes are linear in the skewed column."""
    skewed = _with_column(table, (np.exp(2 * table.X[:, 0]) - 1) / 2)
    return skewed._replace(y=(skewed.X @ table.weights).argmax(axis=1))


MISHAPS = {
    "wild cell": wild_cell,
    "scattered fills": scattered_fills,
    "40% filled": common_fill,
    "filled, one class": fill_for_one_class,
    "offset": offset,
    "units": units,
    "twins": twins,
    "skew": skew,
    "skewed score": skewed_score,
}


def _model(table, storage, seed):
    rng, n_classes = np.random.default_rng([seed, 1]), table.weights.shape[1]
    y = table.y[: table.n_rows]
    recorded = np.where(rng.random(len(y)) < _FLIPS, (y + rng.integers(1, n_classes, len(y))) % n_classes, y)
    return fp.HalfspaceClassifier().fit(storage(table.X[: table.n_rows]), recorded)


@functools.lru_cache(maxsize=2)
def _clean_model(shape, n_classes, storage, seed):
    return _model(clean_table(shape, n_classes, seed), storage, seed)


def accuracies(mishap, shape, n_classes, storage, seed):
    """Test accuracy in percent with the mishap, and that of the same fit without it.

    A fill value destroys information. On a test row that has one, the fit without the mishap must choose among the
    classes that the true weights still allow, and does not see the lost value.
    """
    clean, test = clean_table(shape, n_classes, seed), slice(shape.n_rows, None)
    spoilt = MISHAPS[mishap](clean, np.random.default_rng([seed, 2]))
    if isinstance(spoilt, Table):
        model = _clean_model(shape, n_classes, storage, seed)
    else:
        clean, spoilt = spoilt
        model = _model(clean, storage, seed)
    is_filled = spoilt.X[test] == _FILL
    scores = model.decision_function(np.where(is_filled, 0.0, clean.X[test]))
    scores = np.outer(scores, [0, 1]) if n_classes == 2 else scores
    pull = _FILL * (is_filled @ clean.weights)
    wanted = np.where(pull == pull.max(axis=1, keepdims=True), scores, -np.inf).argmax(axis=1)
    found = _model(spoilt, storage, seed).predict(spoilt.X[test])
    return 100 * np.mean(found == spoilt.y[test]), 100 * np.mean(wanted == clean.y[test])


def grid_row(shape, n_classes, seeds, mishaps=MISHAPS):
    """Each mishap's loss on the worse form of the table, and the widest gap between its forms."""
    forms = (np.asarray, sparse.csr_array) if shape.density < 1 else (np.asarray,)
    results = [
        [[accuracies(each, shape, n_classes, form, seed) for form in forms] for each in mishaps] for seed in seeds
    ]
    found, wanted = np.moveaxis(np.mean(results, axis=0), -1, 0)
    return (wanted - found).max(axis=1), np.ptp(found, axis=1).max()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], help="shapes whose name holds any of these")
    parser.add_argument("--mishaps", nargs="+", default=list(MISHAPS), choices=list(MISHAPS))
    options = parser.parse_args()
    print_header("table", "classes", *options.mishaps, "dense against sparse")
    for shape in SHAPES:
        for n_classes in CLASS_COUNTS if any(text in str(shape) for text in options.only) else ():
            losses, gap = grid_row(shape, n_classes, range(options.seeds), options.mishaps)
            print_row(shape, n_classes, *(f"{loss:.1f}" for loss in losses), f"{gap:.1f}" if shape.density < 1 else "")
