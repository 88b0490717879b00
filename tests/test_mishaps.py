"""The quick part of benchmarks/mishaps.py, and other answers that must not depend on the kind of fit."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score

import fastproper as fp
from benchmarks.mishaps import MISHAPS, Shape, grid_row
from fastproper.data.recoding import Fill, Recoding, Twin


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("shape", "mishaps"),
    [
        (Shape(4000, 10), list(MISHAPS)),
        (Shape(4000, 25, 0.05), list(MISHAPS)),
        (Shape(6000, 1100, 0.005), ["scattered fills", "40% filled", "offset"]),
        (Shape(2500, 1025), ["scattered fills", "twins", "skew"]),
    ],
    ids=["narrow", "narrow and sparse", "wide and sparse", "wide"],
)
def test_no_mishap_costs_two_points_and_the_storage_does_not_matter(shape, mishaps, n_classes):
    losses, gap = grid_row(shape, n_classes, [0], mishaps)
    assert {name: loss for name, loss in zip(mishaps, losses) if loss > 2} == {}
    assert gap <= 1.5


@pytest.mark.parametrize("column", [0, 6, 12])
def test_one_wild_cell_in_a_small_table(column):
    X, y = load_wine(return_X_y=True)
    X[70, column] = -9999
    assert cross_val_score(fp.HalfspaceClassifier(), X, y).mean() > 0.94


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_recoded_classifiers_and_projections_are_restored(rng, storage):
    X = rng.standard_normal((300, 5))
    X[:100, 0], X[100:200, 1] = -1e12, 1e12
    contenders = np.array([True, True, False])
    fills = Fill(0, 0.3, -9, 9, -1, contenders), Fill(1, 0.1, -9, 9, 1, np.ones(3, bool))
    recoding, coef, intercept = Recoding(None, fills, (Twin(4, 2, 0.7, 5.0),)), rng.standard_normal((6, 3)), np.zeros(3)
    coef[0], coef[[1, 5]] = [2, 2, 3], 1e-12 * coef[[1, 5]]
    wanted = recoding.block(storage(X)) @ coef
    restored, intercept = recoding.restored(coef, intercept)
    wanted[:100, 2] = -np.inf
    np.testing.assert_array_equal((X @ restored + intercept).argmax(axis=1), wanted.argmax(axis=1))


def test_the_polynomial_takes_the_users_columns_after_a_recoding(rng):
    X = rng.standard_normal((5000, 6))
    y = X[:, 0] > 0
    X[:, 0] = 50 + 3 * X[:, 1] + 0.01 * X[:, 0]
    assert np.mean((fp.HalfspaceClassifier().fit(X, y).polynomial_(X) > 0) == y) > 0.9


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_sparse_values_of_any_size(rng, scale):
    X = sparse.random_array((1500, 2000), density=0.005, format="csr", random_state=rng)
    y = X @ rng.standard_normal(2000) > 0
    plain, scaled = (fp.HalfspaceClassifier().fit(each, y).predict(each) for each in (X, scale * X))
    assert np.mean(plain == scaled) > 0.99


def test_narrow_sparse_rows_are_not_made_dense(rng):
    X = sparse.random_array((200_000, 100), density=0.02, format="csr", random_state=rng)
    y = X @ rng.standard_normal(100) > 0
    fp.HalfspaceClassifier().fit(X[:5000], y[:5000])
    tracemalloc.start()
    model = fp.HalfspaceClassifier().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * 4 * 200_000 * 100
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize("mishap", ["wild cell", "skewed score"])
def test_a_fit_that_memorises_its_rows_does_not_win_on_them(mishap):
    """With two rows a column, a local fit gets right every row that the later folds hold out."""
    assert grid_row(Shape(600, 300), 2, [0], [mishap])[0] <= 2


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_features", [120, 300])
def test_a_column_that_varies_only_beside_the_largest_floats(rng, storage, n_features):
    X = rng.standard_normal((400, n_features))
    y = X[:, 0] > 0
    X[:, 1] = 0.0
    X[:2, 1], X[:2, 2] = 1.0, [1e100, -1e300]
    assert fp.HalfspaceClassifier().fit(storage(X), y).score(X, y) > 0.9
