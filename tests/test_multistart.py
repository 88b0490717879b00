"""From starts to one path of ever sharper losses."""

import numpy as np
import pytest
from steps import Hidden, accuracy, as_given

import fastproper as fp
from fastproper.default.learner import find_starts
from fastproper.default.multistart import best_path, finish_path, follow_entries, multistart
from fastproper.default.pairs import confused_pairs
from fastproper.default.ridge import best_ridge
from fastproper.default.schedules import Entry, make_schedule
from fastproper.paper.algorithm1 import FOR_STARTS
from fastproper.plan import WIDTHS
from fastproper.runtime.team import Team
from fastproper.solvers.subproblem import Surrogate, unit_plane
from fastproper.validation.folds import best_of


@pytest.fixture
def team():
    with Team(1) as team:
        yield team


def followed(table, *starts, entering=(0, 0)):
    schedule = make_schedule(table.validation, table.logistic, [])
    entries = [Entry(start, schedule.shared[k]) for start, k in zip(starts, entering)]
    return follow_entries(table.validation, schedule._replace(entries=entries))


def test_the_logistic_fit_enters_first_and_every_start_enters(team):
    table, starts = Hidden(team, "slab"), np.eye(4)[:3]
    entries = make_schedule(table.validation, table.logistic, list(starts)).entries
    assert entries[0].start is table.logistic
    assert {tuple(each.start.planes[0]) for each in entries} >= set(map(tuple, starts))


def test_algorithm_1_finds_what_no_descent_from_the_logistic_fit_does():
    problem = fp.datasets.make_classification("cubic", 20_000, 10)
    model = fp.HalfspaceClassifier().fit(problem.X, problem.y)
    assert problem.excess(model.coef_, model.intercept_) < 0.005


def test_a_late_entry_keeps_an_optimum_that_wide_losses_blur_away(team, rng):
    """The best threshold is at 0, beside a thin band of positive rows. Wide losses lead to the one at 0.6."""
    X = rng.standard_normal((20_000, 3))
    y = (X[:, 0] > 0.6) | ((X[:, 0] > 0) & (X[:, 0] < 0.32))
    y ^= (X[:, 0] > 0.6) & (rng.random(20_000) < 0.3)
    validation = as_given(team, X, y)
    logistic = validation.descend(validation.folds.everywhere(np.zeros(4)), Surrogate())
    best = best_of(multistart(validation, logistic, [np.eye(4)[0]]))
    assert np.abs(best.planes[:, -1]).max() < 0.05


def test_starts_that_meet_merge(team):
    table = Hidden(team, "random")
    (path,) = followed(table, table.judged([1, 0.3, 0, 0]), table.judged([1, -0.3, 0.2, 0.1]))
    assert tuple(each.loss.width for each in path) == WIDTHS[:5]


def test_a_start_is_not_merged_into_a_path_with_a_lost_fold(team):
    table = Hidden(team, "cubic")
    right = table.judged([1, 0, 0, 0])
    lost = right.planes.copy()
    lost[1:] = [-1, 0, 0, -1.2]
    paths = followed(table, table.folds.judge(lost), right, entering=(1, 2))
    assert max(map(table.excess, best_of(map(best_of, paths)).planes)) < 0.5


def test_the_better_optimum_wins_and_is_finished(team):
    table = Hidden(team, "decoy")
    worse, better = paths = followed(table, table.judged([-1, 0, 0, -1.3]), table.judged([1, 0.1, 0.1, -0.7]))
    assert best_path(table.folds, paths) is better
    finished = finish_path(table.validation, make_schedule(table.validation, table.logistic, []), better)
    assert finished[-1].loss.width < better[-1].loss.width
    assert table.excess(best_of(finished).planes.mean(axis=0)) < 0.1 < table.excess(best_of(worse).planes[0])


def test_a_path_that_is_far_behind_stops_but_not_under_the_widest_losses(team):
    table = Hidden(team, "decoy")
    paths = followed(table, table.judged([-1, 0, 0, -1.3]), table.judged([1, 0.1, 0.1, -0.7]))
    assert list(map(len, paths)) == [3, 5]


@pytest.mark.parametrize(
    ("n_samples", "fold", "n_more", "wanted"),
    [(100, 0, 3, 0), (100, 0, 5, 1), (100, 1, 15, 0), (2000, 1, 5, 1)],
    ids=["a tie", "a lead", "on few rows that starts saw", "on many"],
)
def test_the_logistic_start_is_preferred_unless_another_is_shown_better(team, n_samples, fold, n_more, wanted):
    table = Hidden(team, "random", n_samples)
    paths = [[table.erring(2 + n_more, fold=fold)], [table.erring(2, fold=fold)]]
    assert best_path(table.folds, paths) is paths[wanted]


@pytest.mark.parametrize(("name", "goes_to_the_end"), [("logistic", False), ("leverage", True)])
def test_widths_narrow_only_while_they_may_help(team, name, goes_to_the_end):
    table = Hidden(team, name)
    assert (multistart(table.validation, table.logistic, [])[-1].loss.width == WIDTHS[-1]) == goes_to_the_end


def test_the_prior_keeps_a_small_table_off_directions_of_little_variance(team, rng):
    X = rng.standard_normal((150, 12))
    y, leanings = X[:, 0] + 0.7 * rng.standard_normal(150) > 0, []
    for variance in (1.0, 0.001):
        descents = as_given(team, X, y, np.append(1.0, np.full(11, variance))).descents
        plane = descents.descend(descents.rows, np.eye(13)[0], Surrogate(width=0.1))
        leanings.append(np.linalg.norm(plane[1:-1]))
    assert leanings[1] < leanings[0] / 3


def test_with_few_rows_for_each_weight_the_power_rises_before_the_ridge_falls(team, rng):
    X = rng.standard_normal((200, 40))
    validation = as_given(team, X, X[:, :3].argmax(axis=1))
    logistic = best_ridge(validation)
    schedule = make_schedule(validation, logistic, [])
    blunt = [loss for loss in schedule.shared + schedule.later if loss.power < 0.9]
    assert schedule.entries[0].start is logistic
    assert min(loss.ridge for loss in blunt) > logistic.loss.ridge


def test_with_more_rows_the_ridge_falls_before_thin_classes_are_given_up(rng):
    X = rng.random((5000, 1))
    assert accuracy(rng, X, (12 * X[:, 0]).astype(int), 2000, flips=0.1) > 95


def test_starts_do_not_see_the_first_folds_held_out_rows(team, rng):
    X = rng.standard_normal((2000, 3))
    y, starts = X[:, 0] + rng.standard_normal(2000) > 0, []
    for _ in range(2):
        validation = as_given(team, X, y)
        starts.append(find_starts(validation, best_ridge(validation), FOR_STARTS)[0])
        X[validation.folds.held[0].index] *= -1
    np.testing.assert_array_equal(*starts)


def test_the_most_confused_pair_comes_first(team, rng):
    X = rng.standard_normal((2000, 5))
    y = X.argmax(axis=1)
    validation = as_given(team, X, np.where((y == 1) & (rng.random(2000) < 0.4), 3, y))
    assert confused_pairs(validation.folds, best_ridge(validation))[0] == (1, 3)


def test_among_many_classes_a_start_escapes_the_logistic_fits_optimum(team):
    problem = fp.datasets.make_multiclass("slab", 10_000, 10, 3, random_state=18)
    validation, planted = as_given(team, problem.X, problem.y), np.vstack([problem.coef.T, problem.intercept])
    logistic = best_ridge(validation)
    alone, started = (best_of(multistart(validation, logistic, starts)).error for starts in ([], [planted]))
    assert started < 0.9 * alone


def test_equally_good_optima_do_not_merge(team):
    table = Hidden(team, "slab")
    paths = followed(table, table.judged([1, 1, 0, -0.8]), table.judged([-1, 1, 0, -0.8]))
    assert [round(path[-1].planes[0, 0]) for path in paths] == [1, -1]


def test_a_path_from_the_sample_is_fitted_again_on_all_rows(team):
    table = Hidden(team, "random", 100_000)
    (sampled,) = followed(table, table.logistic)
    finished = finish_path(table.validation, make_schedule(table.validation, table.logistic, []), sampled)
    settled = table.validation.descend(finished[0].planes, finished[0].loss).planes
    assert np.linalg.norm(finished[0].planes - settled) < np.linalg.norm(sampled[0].planes - settled) / 3


def test_widths_end_where_they_would_fit_noise(team):
    table = Hidden(team, "leverage", 1000)
    assert make_schedule(table.validation, table.logistic, []).later[-1].width == WIDTHS[8] > 1.5 * 4 / 1000 > WIDTHS[9]


def test_a_narrow_descent_heeds_the_rows_near_its_own_plane(team):
    table = Hidden(team, "slab", 40_000)
    descents = table.validation.descents
    for side in (1, -1):
        plane = descents.descend(descents.rows, unit_plane(np.array([side, 0.04, 0, -0.8])), Surrogate(width=0.04))
        assert abs(plane[1]) < 0.015


def test_a_sharp_loss_does_not_give_up_a_rare_class(team, rng):
    y = np.repeat([0, 1, 2], [500, 500, 15])
    X = 4 * np.eye(3)[y] + rng.standard_normal((1015, 3))
    descents = as_given(team, X, y).descents
    plane = descents.descend(descents.rows, np.zeros((4, 3)), Surrogate(power=1.0, ridge=10.0))
    assert np.mean((X[y == 2] @ plane[:-1] + plane[-1]).argmax(axis=1) == 2) > 0.5
