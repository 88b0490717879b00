import itertools

import naive
import numpy as np
import pytest
from scipy.spatial import ConvexHull, KDTree

import fastproper as fp
from fastproper.solvers.threshold import best_threshold


@pytest.mark.parametrize(("dim", "epsilon"), [(2, 0.01), (2, 0.7), (3, 0.05), (3, 0.3), (3, 0.9), (4, 0.25), (5, 0.55)])
def test_exact_covering_radius(dim, epsilon):
    # The points farthest from a cover are the normals of its convex hull's facets.
    radius = np.sqrt(2 + 2 * ConvexHull(np.asarray(fp.sphere_cover(dim, epsilon))).equations[:, -1].max())
    assert 0.5 * epsilon < radius <= epsilon


@pytest.mark.parametrize(("dim", "epsilon"), [(1, 0.1), (6, 0.4), (8, 0.7), (12, 1.35)])
def test_sampled_covering_radius(rng, dim, epsilon):
    points = np.asarray(fp.sphere_cover(dim, epsilon))
    probes = np.vstack([rng.standard_normal((300, dim)), rng.integers(0, 2, (100, dim)) - 0.5, np.eye(dim)])
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 1)
    assert KDTree(points).query(probes / np.linalg.norm(probes, axis=1)[:, None])[0].max() <= epsilon


def test_cover_is_sliced_without_being_built():
    cover = fp.sphere_cover(6, 0.02)
    assert len(cover) > 2**32
    np.testing.assert_array_equal(cover[-3:], [cover[len(cover) - 3], cover[-2], cover[-1]])
    np.testing.assert_array_equal(cover[5], -cover[len(cover) // 2 + 5])
    np.testing.assert_array_equal(list(itertools.islice(cover, 3)), cover[:3])
    with pytest.raises(IndexError):
        cover[len(cover)]
    with pytest.raises(ValueError, match="points; the limit is 1,000,000,000,000"):
        fp.sphere_cover(8, 0.02)


@pytest.mark.parametrize("n_features", [1, 3, 8, 13, 70])
@pytest.mark.parametrize("kind", ["gaussian", "float32", "ties", "units", "near zero"])
def test_count_errors_equals_float64(rng, n_features, kind):
    X, y = rng.standard_normal((4500, n_features)), rng.choice([-1, 1], 4500)
    weights, biases = rng.standard_normal((37, n_features)), rng.standard_normal(37)
    if kind == "float32":
        X = np.asfortranarray(X, np.float32)
    elif kind == "ties":
        X, weights, biases = X.round(), weights.round(), biases.round()
    elif kind == "units":
        units = 10.0 ** rng.integers(-60, 60, n_features)
        X, weights = X * units, weights / units
        X[0, 0] *= 1e30
    elif kind == "near zero":
        X -= np.outer(
            X @ weights[0] + biases[0] - 1e-11 * rng.choice([-1, 1], 4500), weights[0] / (weights[0] @ weights[0])
        )
    np.testing.assert_array_equal(fp.count_errors(X, y, weights, biases), naive.count_errors(X, y, weights, biases))


def test_count_errors_over_a_cover_and_zero_planes(rng):
    X, y, cover = rng.standard_normal((300, 3)), rng.choice([-1, 1], 300), fp.sphere_cover(3, 0.04)
    np.testing.assert_array_equal(fp.count_errors(X, y, cover, 0.0), naive.count_errors(X, y, cover[:], 0.0))
    assert fp.count_errors(X, y, np.zeros(3), 0.0).tolist() == [(y < 0).sum()]


@pytest.mark.parametrize("seed", range(12))
def test_search_cover_beats_every_grid_point(seed):
    rng = np.random.default_rng(seed)
    dim, epsilon = 1 + seed % 4, 0.3
    X = rng.standard_normal((1100, dim))
    y = np.where((X[:, 0] > rng.normal()) ^ (rng.random(1100) < 0.2), 1, -1) * rng.choice([-1, 1])
    best, cover = fp.search_cover(X, y, epsilon), fp.sphere_cover(dim, epsilon)[:]
    assert best.n_errors == naive.count_errors(X, y, [best.coef], best.intercept)[0]
    assert best.n_errors <= min(naive.count_errors(X, y, cover, k * epsilon).min() for k in range(-20, 21))


@pytest.mark.parametrize("label", [-1, 1])
def test_search_cover_includes_the_constants(rng, label):
    assert fp.search_cover(rng.standard_normal((50, 2)), np.full(50, label), 0.2).n_errors == 0


def test_best_threshold_never_splits_ties(rng):
    scores, signed = rng.integers(0, 5, 200).astype(float), rng.standard_normal(200)
    threshold, mistakes = best_threshold(scores, signed)
    each = [np.abs(signed)[(scores >= t) != (signed > 0)].sum() for t in (threshold, *range(6))]
    assert mistakes == pytest.approx(each[0]) == min(each)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.count_errors([[1.0], [np.nan]], [1, 1], [[1.0]], [0.0]), "X contains NaN"),
        (lambda: fp.count_errors([[1.0], [2.0]], [1, 0], [[1.0]], [0.0]), r"-1 and \+1"),
        (lambda: fp.count_errors([[1.0]], [1], [[1.0, 2.0]], [0.0]), "2 columns"),
        (lambda: fp.count_errors([[1.0]], [1], [[1.0]], [0.0, 1.0]), "biases has shape"),
        (lambda: fp.count_errors([[1.0]], [1], [[np.inf]], [0.0]), "weights contains infinity"),
        (lambda: fp.search_cover([[1.0]], [1, 1], 0.1), "X has 1 rows"),
        (lambda: fp.search_cover([[1e9]], [1], 0.1), "Standardise X"),
        (lambda: fp.search_cover(np.ones((1, 30)), [1], 0.1), "the limit is"),
        (lambda: fp.sphere_cover(3, 0), "epsilon"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
