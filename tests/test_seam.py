"""Rows, their operator and their coordinates."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles

import fastproper as fp
from fastproper.data.rows import Rows
from fastproper.data.whitening import fit_whitening
from fastproper.paper.screen import screen
from fastproper.plan import plan_fit
from fastproper.runtime.team import Team
from fastproper.validation.folds import Folds


@pytest.fixture
def team():
    with Team() as team:
        yield team


@pytest.mark.parametrize("n_features", [3, 60])
@pytest.mark.parametrize("k", [(), (1,), (5,)])
def test_operator_is_the_matrix_of_the_users_scores(rng, team, n_features, k):
    X = rng.standard_normal((700, n_features)) * np.logspace(-3, 3, n_features) + 5
    X[3, 0] = 1e6
    rows = Rows.of(X, rng.integers(3, size=700), None, 0, team, 3)
    coordinates = fit_whitening(rows)
    operator = coordinates.operator(rows.sample())
    plane, residuals = rng.standard_normal((coordinates.size, *k)), rng.standard_normal((700, *k))
    coef, intercept = coordinates.to_user(plane)
    np.testing.assert_allclose(operator.margins(plane), X @ coef + intercept, rtol=1e-3, atol=1e-3)
    adjoint = np.sum(operator.gradient(residuals) * plane)
    assert adjoint == pytest.approx(np.sum(operator.scores(plane) * residuals), rel=1e-4)


def test_splits_are_stratified_and_samples_share_out_the_classes(rng, team):
    codes = rng.choice(4, 50_000, p=[0.9, 0.08, 0.019, 0.001])
    rows = Rows.of(np.zeros((50_000, 1)), codes, None, 0, team, 4)
    counts = np.bincount(codes)
    np.testing.assert_allclose(rows.split(0.2, 0.4)[0].class_counts, counts / 5, atol=3)
    sample = rows.sample(4000)
    share = (4000 - counts[2:].sum()) / 2
    np.testing.assert_allclose(np.bincount(sample.codes), [share, share, *counts[2:]], rtol=0.1)
    np.testing.assert_allclose(np.bincount(sample.codes, sample.weight), counts, rtol=0.1)


def test_held_out_scores_come_with_their_row_numbers(rng, team):
    X, codes = rng.standard_normal((900, 4)), rng.integers(2, size=900)
    rows = Rows.of(X, codes, None, 0, team)
    coordinates = fit_whitening(rows)
    folds = Folds(rows, coordinates, plan_fit(rows.shape, 2))
    planes = rng.standard_normal((5, 5))
    expected = np.empty(900)
    for part, plane in zip(folds.training, planes):
        held, (coef, intercept) = ~part.contains(rows.bucket), coordinates.to_user(plane)
        expected[held] = X[held] @ coef + intercept
    assert sorted(folds.index) == list(range(900))
    np.testing.assert_array_equal(folds.codes, codes[folds.index])
    np.testing.assert_allclose(folds.scores(planes), expected[folds.index], atol=1e-4)


def test_the_wide_screen_sees_degree_two(team):
    problem = fp.datasets.make_classification("slab", 20_000, 200)
    rows = Rows.of(problem.X, problem.y > 0, None, 0, team)
    coordinates = fit_whitening(rows)
    found = coordinates.projection(screen(rows, coordinates, 6).directions).projection
    assert np.degrees(subspace_angles(found[:, :1], problem.plane[:, :1])[0]) < 15
