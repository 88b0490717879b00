"""From candidates to one classifier: averaging, falling back, blending, the refit, and the last checks."""

import numpy as np
import pytest
from scipy import special
from steps import Hidden, as_given, rows_of

import fastproper as fp
from fastproper.default.calibration import calibrate
from fastproper.default.constant import shifts_to_beat_constant
from fastproper.default.preparation import prepare
from fastproper.default.ranking import Blend, best_blend
from fastproper.default.ridge import best_ridge
from fastproper.default.selection import Average, select
from fastproper.runtime.team import Team
from fastproper.solvers.subproblem import Surrogate, unit_plane
from fastproper.validation.folds import Folds

NARROW = Surrogate(width=0.1)


@pytest.fixture
def team():
    with Team(1) as team:
        yield team


def test_only_ties_are_averaged_and_the_better_count_more(team):
    table = Hidden(team, "random", 2000)
    candidates = [table.erring(n, plane) for n, plane in zip((103, 105, 100, 101), np.eye(4)[[2, 2, 0, 1]])]
    average = Average.of_ties(table.folds, candidates)
    np.testing.assert_allclose(average.planes[0], unit_plane(np.append(np.exp([0, -0.5, -1.5]), 0)))


def test_the_average_of_ties_beats_each(team):
    table = Hidden(team, "leverage", 2000)
    tilted = [table.judged([1, 0, tilt, 0], NARROW) for tilt in (0.1, -0.1)]
    choice = select(table.validation, [table.logistic, *tilted])
    assert table.excess(choice.validated) < table.excess(tilted[0].planes[0]) / 2
    assert choice.width == 0.1


def test_the_logistic_fit_is_kept_where_the_average_errs_more(team):
    table = Hidden(team, "logistic", 2000)
    shifted = table.judged(unit_plane(table.logistic.planes.mean(axis=0)) + np.array([0, 0, 0, 0.5]), NARROW)
    choice = select(table.validation, [table.logistic, table.erring(0, shifted.planes[0])])
    assert table.excess(choice.validated) < 0.3 < table.excess(shifted.planes[0])


def test_the_logistic_fit_that_is_kept_gets_a_higher_ridge_if_that_validates(team, rng):
    X = rng.standard_normal((150, 40))
    validation = as_given(team, X, X[:, 0] + 1.5 * rng.standard_normal(150) > 0)
    logistic, folds = best_ridge(validation), validation.folds
    backwards = type(logistic)(-logistic.planes, np.zeros(150, bool), 0.0, NARROW)
    choice = select(validation, [logistic, backwards])
    assert np.mean((choice.scores >= 0) == folds.codes) > 0.5
    assert np.linalg.norm(choice.logistic) < np.linalg.norm(logistic.planes) / 2


def test_many_classes_keep_the_logistic_order_where_a_constant_is_as_good(team, rng):
    X = rng.standard_normal((3000, 2))
    y = (np.column_stack([np.full(3000, 4.0), 0.5 * X]) + rng.gumbel(size=(3000, 3))).argmax(axis=1)
    validation = as_given(team, X, y)
    backwards = validation.folds.judge(validation.folds.everywhere(np.array([[0, -1, 0], [0, 0, -1], [50.0, 0, 0]])))
    plane = select(validation, [best_ridge(validation), backwards]).validated
    assert (np.diag(plane[:2, 1:] - plane[:2, :1]) > 0.4).all()


@pytest.mark.parametrize(
    ("name", "plane", "blends"), [("logistic", [0, 1, 0, -9], True), ("leverage", [1, 0, 0, 0], False)]
)
def test_a_plane_is_blended_only_if_that_is_cheap(team, name, plane, blends):
    table, plane = Hidden(team, name), np.array(plane, float)
    blend = best_blend(table.validation, list(table.folds.everywhere(plane)), plane, table.logistic)
    assert (blend.share > 0) == blends
    assert table.excess(blend.of(plane, table.logistic.planes[0])) < 0.3


def test_a_plane_that_ranks_by_chance_takes_the_logistic_direction_also_in_the_refit(team, rng):
    X = rng.standard_normal((20_000, 3))
    validation = as_given(team, X, rng.random(20_000) < 0.3 * special.expit(3 * X[:, 0] - 3))
    constant = validation.folds.judge(validation.folds.everywhere(np.array([0, 1, 0, -9.0])), NARROW)
    choice = select(validation, [best_ridge(validation), constant])
    assert min(plane[0] for plane in (*choice.planes, choice.validated, choice.refit())) > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_refit_learns_from_the_rows_that_the_estimate_set_aside(team, rng, n_classes):
    """Only those rows have values in the last column. The first column alone decides which they are."""
    y = rng.integers(n_classes, size=3000)
    signal = y - (n_classes - 1) / 2 + 0.25 * rng.standard_normal(3000)
    X = np.column_stack([rng.standard_normal(3000), signal, np.zeros(3000)])
    model = fp.HalfspaceClassifier()
    aside = prepare(model._read(X, y, None, team)).test.sample().index
    X[aside] = X[aside][:, [0, 2, 1]]
    assert model.fit(X, y).error_estimate_.error > 0.3
    assert model.score(X[aside], y[aside]) > 0.85


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("is_telling", [False, True])
def test_the_commonest_class_is_favoured_only_if_a_constant_would_do_better(team, rng, n_classes, is_telling):
    y = np.maximum(rng.integers(-6, n_classes, 300), 0)
    X = np.eye(n_classes)[y if is_telling else rng.permutation(y)] + 0.25 * rng.standard_normal((300, n_classes))
    coef = np.eye(n_classes) if n_classes > 2 else np.array([-1.0, 1.0])
    weights, few = (coef, np.zeros(coef.shape[1:])), slice(20)
    shifts = shifts_to_beat_constant(rows_of(team, X, y), lambda: weights, X[few] @ coef, y[few], np.ones(20))
    assert np.sum((X + shifts).argmax(axis=1) != y) <= np.sum(y != 0)
    assert shifts.any() != is_telling


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fit_makes_no_more_training_mistakes_than_a_constant(n_classes):
    """The labels are noise, and so are the few rows that a fit gives to a rarer class."""
    for rng in map(np.random.default_rng, range(8)):
        X, y = rng.standard_t(3, (120, 2)), np.maximum(rng.integers(-1, n_classes, 120), 0)
        assert np.sum(fp.HalfspaceClassifier().fit(X, y).predict(X) == y) >= np.bincount(y).max()


def test_folds_at_different_optima_do_not_spoil_the_estimate():
    misses = []
    for seed in range(6):
        problem = fp.datasets.make_classification("slab", 5000, 10, random_state=seed)
        model = fp.HalfspaceClassifier().fit(problem.X, problem.y)
        misses.append(model.error_estimate_.error - problem.error(model.coef_, model.intercept_))
    assert max(misses) < 0.06


@pytest.mark.parametrize("flips", [0.0, 0.15])
def test_flips_are_fitted_only_on_evidence(flips):
    for rng in map(np.random.default_rng, range(5)):
        scores = 3 * rng.standard_normal(3000)
        y = (rng.random(3000) < special.expit(scores)) ^ (rng.random(3000) < flips)
        rates = calibrate(scores, y.astype(int), np.ones(3000)).flip_rates
        assert rates[[0, 1], [1, 0]] == pytest.approx([flips, flips], abs=0.001 + flips / 2)


def test_a_blend_has_the_mixed_scores_less_its_threshold(rng):
    points = np.column_stack([rng.standard_normal((500, 2)), np.ones(500)])
    plane, logistic = np.array([1, 0, 0.2]), np.array([0, 5, -1])
    wanted = 0.75 * points @ plane + 0.25 * points @ logistic / 5 > 0.4
    np.testing.assert_array_equal(points @ Blend(0.25, 0.4).of(plane, logistic) > 0, wanted)


def test_a_logistic_fit_that_wrong_labels_have_bent_is_not_blended_in():
    problem = fp.datasets.make_classification("corner", 5000, 10, random_state=3)
    model = fp.HalfspaceClassifier().fit(problem.X, problem.y)
    assert problem.excess(model.coef_, model.intercept_) < 0.011


def test_candidates_are_judged_by_the_weight_of_their_mistakes(team, rng):
    X, y, weight = rng.standard_normal((500, 1)), rng.integers(2, size=500), np.tile([0.5, 1.5], 250)
    descents = as_given(team, X, y).descents
    folds = Folds(descents.rows.relabelled(descents.rows.codes, weight), descents.coordinates, descents.plan)
    assert folds.judge(folds.everywhere(np.array([1.0, 0]))).error == pytest.approx(weight @ ((X[:, 0] > 0) != y))
