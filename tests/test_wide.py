"""Sparse rows, and dense rows of many columns."""

import tracemalloc

import naive
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import fastproper as fp
from fastproper.data.operator import Loss, padded
from fastproper.data.rows import Rows
from fastproper.data.scaling import fit_scaling
from fastproper.data.spreads import bulk_spreads
from fastproper.data.storage import row_keys
from fastproper.data.tiles import KEPT_VALUES, room_beside
from fastproper.default.coordinates import fit_coordinates
from fastproper.kernels.losses import LOGISTIC
from fastproper.plan import plan_fit
from fastproper.runtime.team import Team


def documents(rng, n_samples, n_features, n_classes, length=30):
    """Counts of words of Zipf's frequencies, of which each class has its own third; and the classes."""
    y = rng.integers(n_classes, size=n_samples)
    words = (n_features ** rng.random((n_samples, length))).astype(int) - 1
    words = np.where(rng.random(words.shape) < 0.3, (words * n_classes + y[:, None]) % n_features, words)
    cells = np.repeat(np.arange(n_samples), length), words.ravel()
    return sparse.coo_array((np.ones(words.size), cells), (n_samples, n_features)).tocsr().log1p(), y


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("storage", [sparse.csr_array, np.asarray])
@pytest.mark.parametrize("common", [False, True])
@pytest.mark.parametrize(("n_classes", "power"), [(2, 0.0), (2, 0.8), (3, 0.0), (7, 0.4), (7, 1.0)])
def test_losses_and_gradients_match_the_naive_ones(rng, storage, common, n_classes, power):
    X = rng.uniform(1, 2, (600, 40)) * (rng.random((600, 40)) < 0.5) * (np.arange(40) > 0)
    codes, weight = rng.integers(n_classes, size=600), rng.exponential(size=600)
    with Team() as team:
        rows = Rows.of(storage(X), codes, None, 0, team, n_classes)
        coordinates = fit_scaling(rows, bulk_spreads(rows))
        coordinates = coordinates.in_units(rng.uniform(1, 3, 40), rows) if common else coordinates
        plane, move = rng.standard_normal((2, coordinates.size, *([n_classes] * (n_classes > 2)))) / 3
        target = padded(codes if n_classes > 2 else 2 * codes - 1)
        loss = Loss(LOGISTIC, np.full(n_classes if n_classes > 2 else 1, power))
        value, gradient = coordinates.operator(rows.sample()).loss(loss, plane, target, padded(weight))

    def total(point):
        coef, intercept = coordinates.to_user(point)
        scores = X @ coef + intercept
        return naive.tempered_loss(scores if n_classes > 2 else np.outer(scores, [0, 1]), codes, weight, power)

    assert coordinates.axes.shape[1] > 0
    assert value == pytest.approx(total(plane), rel=1e-4)
    slope = (total(plane + 1e-5 * move) - total(plane - 1e-5 * move)) / 2e-5
    assert np.vdot(gradient, move) == pytest.approx(slope, rel=1e-3, abs=1e-2)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_sparse_and_dense_forms_do_equally_well_and_beat_logistic_regression(rng, n_classes):
    X, y = documents(rng, 5000, 1500, n_classes)
    recorded = np.where(rng.random(3000) < 0.3, (y[:3000] + 1) % n_classes, y[:3000])
    ours, as_dense, logistic = (
        model.fit(rows, recorded).score(X[3000:], y[3000:])
        for model, rows in (
            (fp.HalfspaceClassifier(), X[:3000]),
            (fp.HalfspaceClassifier(), X[:3000].toarray()),
            (LogisticRegression(max_iter=1000), X[:3000]),
        )
    )
    assert ours == pytest.approx(as_dense, abs=0.015)
    assert min(ours, as_dense) > logistic + 0.05


def test_a_narrow_sparse_table_gets_the_dense_ones_model():
    problem = fp.datasets.make_classification("cubic", 20_000, 8)
    models = [fp.HalfspaceClassifier().fit(X, problem.y) for X in (problem.X, sparse.csc_matrix(problem.X))]
    np.testing.assert_allclose(*(model.coef_ / np.linalg.norm(model.coef_) for model in models), atol=1e-2)
    assert problem.excess(models[1].coef_, models[1].intercept_) < 0.003


@pytest.mark.parametrize("form", ["csc", "coo", "lil", "dok", "bsr", "repeats", "int64 indices", "booleans"])
def test_any_sparse_format_and_the_input_is_untouched(rng, form):
    X, y = documents(rng, 400, 900, 3)
    X = (X > 0).astype(float)
    if form == "repeats":
        given = sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    elif form == "int64 indices":
        given = X.copy()
        given.indices, given.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    else:
        given = X > 0 if form == "booleans" else X.asformat(form)
    n_stored, expected = given.nnz, fp.HalfspaceClassifier().fit(X, y).decision_function(X)
    np.testing.assert_allclose(fp.HalfspaceClassifier().fit(given, y).decision_function(given), expected, atol=1e-4)
    assert given.nnz == n_stored


def test_millions_of_columns_need_a_few_copies_of_the_weights(rng):
    X, y = documents(rng, 3000, 3_000_000, 3)
    model = fp.HalfspaceClassifier(n_jobs=1)
    model.fit(X[:, :2000], y)
    assert peak_bytes(lambda: model.fit(X[:2500], y[:2500])) < 4 * 8 * 3 * 3_000_000
    assert model.score(X[2500:], y[2500:]) > 0.7


def test_wide_dense_rows_need_no_square_matrix(rng):
    y = np.arange(1500) % 2
    X = rng.standard_normal((1500, 6000), np.float32) + np.float32(0.2) * np.outer(y, rng.standard_normal(6000)).astype(
        "f4"
    )
    model = fp.HalfspaceClassifier(n_jobs=1)
    model.fit(X[:50, :2000], y[:50])
    assert peak_bytes(lambda: model.fit(X[:1000], y[:1000])) < 6000**2 * 4
    assert model.score(X[1000:], y[1000:]) > 0.99


def test_the_same_model_on_any_thread_count(rng):
    X, y = documents(rng, 20_000, 3000, 3)
    np.testing.assert_array_equal(*(fp.HalfspaceClassifier(n_jobs=k).fit(X, y).coef_ for k in (1, 2)))


def choices_for(X, team):
    rows = Rows.of(X, np.arange(X.shape[0]) % 3, None, 0, team, 3)
    return fit_coordinates(rows, plan_fit(rows.shape, 3, rows.density))


def test_only_columns_that_may_share_a_unit_get_a_second_ridge(rng):
    pixels = rng.random((3000, 50)) * (rng.random((3000, 50)) < np.linspace(0.02, 1, 50))
    with Team() as team:
        for X, expected in ((pixels, 2), (pixels * np.logspace(0, 5, 50), 1), (rng.standard_normal((3000, 50)), 1)):
            assert 1 + bool(choices_for(X, team).in_common_unit) == expected


@pytest.mark.parametrize(("storage", "n_features"), [(np.asarray, 50), (np.asarray, 400), (sparse.csr_array, 400)])
def test_a_common_unit_sees_the_stored_rows_as_it_would_its_own(rng, storage, n_features):
    X = rng.random((700, n_features)) * (rng.random((700, n_features)) < np.linspace(0.02, 1, n_features))
    with Team() as team:
        rows = Rows.of(storage(X), np.arange(700) % 2, None, 0, team)
        (first, fit_common), sample = choices_for(storage(X), team), rows.sample()
        stored, common = first.operator(sample), fit_common()
        plane = rng.standard_normal(common.size)
        turned = common.reusing(stored, sample)
        for coordinates, operator in ((common, turned), (first, stored)):
            coef, intercept = coordinates.to_user(plane)
            np.testing.assert_allclose(operator.margins(plane), X @ coef + intercept, atol=1e-3)


def test_only_rows_in_memory_get_room_for_a_copy(tmp_path):
    np.save(tmp_path / "X.npy", np.ones((9, 4)))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert [room_beside(each) for each in (X, np.asarray(X)[1:, ::2], sparse.csr_array(X))] == [KEPT_VALUES] * 2 + [0]
    assert room_beside(np.array(X)[1:]) > KEPT_VALUES


def test_row_keys_ignore_the_storage(rng):
    X = rng.integers(3, size=(200, 6)) * 0.5
    np.testing.assert_array_equal(row_keys(X), row_keys(sparse.csr_array(X)))
    assert len(set(row_keys(X))) == len(np.unique(X, axis=0))


@pytest.mark.parametrize("n_features", [3, 5000])
def test_empty_and_bad_sparse_input(n_features):
    X, y = sparse.lil_array((40, n_features)), np.arange(40) > 8
    model = fp.HalfspaceClassifier().fit(X, y)
    assert model.predict(X).all()
    X[7, 2] = np.nan
    for call in (lambda: model.fit(X, y), lambda: model.predict(X)):
        with pytest.raises(ValueError, match="NaN at row 7, column 2"):
            call()


def test_limits_and_dense_learners():
    with pytest.raises(ValueError, match="600,000,000 weights; the limit is"):
        fp.HalfspaceClassifier().fit(sparse.csr_array((30, 200_000_000)), np.arange(30) % 3)
    for estimator in (fp.PTASClassifier(), fp.NeuronRegressor(), fp.InfluenceSubspace()):
        with pytest.raises(TypeError, match=r"not support sparse input\. HalfspaceClassifier does"):
            estimator.fit(sparse.eye_array(4), [0, 1, 0, 1])
