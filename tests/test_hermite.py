import tracemalloc

import naive
import numpy as np
import pytest

import fastproper as fp


@pytest.mark.parametrize(("n_features", "degree"), [(1, 0), (1, 9), (2, 1), (3, 4), (5, 3), (9, 2)])
@pytest.mark.parametrize("n_samples", [1, 7, 1500])
def test_matches_naive(rng, n_samples, n_features, degree):
    X = rng.standard_normal((n_samples, n_features))
    np.testing.assert_array_equal(fp.hermite_indices(n_features, degree), naive.hermite_indices(n_features, degree))
    np.testing.assert_allclose(fp.hermite_features(X, degree), naive.hermite_features(X, degree), atol=1e-10)


def test_orthonormal_under_quadrature():
    points, weights = naive.gauss_hermite_grid(3, 6)
    features = fp.hermite_features(points, 5)
    np.testing.assert_allclose(features.T * weights @ features, np.eye(56), atol=1e-12)


def test_types_layouts_and_out(rng):
    X = rng.integers(-2, 3, (50, 4))
    expected = naive.hermite_features(X, 3)
    for given in (X, np.asfortranarray(X, float), np.repeat(X, 2, axis=1)[:, ::2], X.tolist(), X.astype(">f8")):
        np.testing.assert_allclose(fp.hermite_features(given, 3), expected, atol=1e-12)
    single = fp.hermite_features(X.astype(np.float32), 3)
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, expected, atol=1e-5)
    out = np.empty((50, 35), order="F")
    assert fp.hermite_features(X, 3, out=out) is out
    np.testing.assert_allclose(out, expected, atol=1e-12)
    assert fp.hermite_features(X[:0], 3).shape == (0, 35)


def test_blocks_on_threads(rng):
    X = rng.standard_normal((40_000, 4))
    np.testing.assert_allclose(fp.hermite_features(X, 3), naive.hermite_features(X, 3), atol=1e-10)


def test_many_columns_need_no_quadratic_memory(rng):
    X = rng.standard_normal((50, 225))
    fp.hermite_features(X[:, :2], 2)
    tracemalloc.start()
    features = fp.hermite_features(X, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * features.nbytes
    np.testing.assert_allclose(features[:, -2], X[:, -2] * X[:, -1])


@pytest.mark.parametrize(
    ("X", "degree", "options", "message"),
    [
        (np.zeros((2, 100)), 10, {}, "46,897,636,623,981 Hermite features; the limit is 10,000,000"),
        (np.broadcast_to(0.0, (2**33, 10)), 4, {}, "memory"),
        ([[0.0, 1.0], [2.0, np.nan]], 2, {}, "NaN at row 1, column 1"),
        ([[np.inf]], 0, {}, "infinity"),
        ([1.0, 2.0], 2, {}, "2-D"),
        ([["a"]], 2, {}, "real numbers"),
        ([[1.0]], 1.5, {}, "degree must be an integer"),
        ([[1.0]], 1, {"out": np.empty((1, 3))}, "shape"),
        ([[1.0]], 1, {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input(X, degree, options, message):
    with pytest.raises(ValueError, match=message):
        fp.hermite_features(X, degree, **options)
