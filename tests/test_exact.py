import naive
import numpy as np
import pytest

import fastproper as fp
from fastproper.runtime.team import Team
from fastproper.stages.exact import frontier, pruned
from fastproper.stages.exact.arrangement import arrange, merge_duplicates
from fastproper.stages.exact.charts import fit_chart, plain_scales


def small_problem(seed):
    """Integer rows: in general position for one seed in three, else on a grid full of ties."""
    rng = np.random.default_rng(seed)
    d = 1 + seed % 4
    n = int(rng.integers(d + 2, (40, 30, 19, 14)[d - 1]))
    X = rng.integers(-500, 500, (n, d)) if seed % 3 == 0 else rng.integers(0, rng.integers(2, 5), (n, d))
    y = np.append(rng.choice([-1, 1], n - 2), [-1, 1])
    return X, y, rng.integers(1, 9, n) if seed % 5 == 0 else None, rng


def strict_mistakes(model, X, y, weight=None):
    return np.sum((y * model.decision_function(X) <= 0) * (1 if weight is None else weight))


@pytest.mark.parametrize("seed", range(300))
def test_agrees_with_brute_force(seed):
    X, y, weight, rng = small_problem(seed)
    expected = naive.fewest_mistakes(X, y, weight)
    if seed % 2:  # decimals, other units and a dependent column keep the same ties
        X = np.column_stack([X, X.sum(axis=1)]) * 0.1 + 0.7
        X *= 10.0 ** rng.integers(-9, 9, X.shape[1])
    model = fp.ExactHalfspaceClassifier(time_limit=60).fit(X, y, weight)
    assert (model.n_errors_, model.lower_bound_, model.is_optimal_) == (expected, expected, True)
    assert strict_mistakes(model, X, y, weight) == expected


@pytest.mark.parametrize("seed", range(300, 400))
def test_boxes_alone_find_the_optimum_and_never_overstate(seed):
    X, y, weight, _ = small_problem(seed)
    names, net, unavoidable = merge_duplicates(X, y * (1.0 if weight is None else weight))
    expected = naive.fewest_mistakes(X, y, weight) - unavoidable
    with Team() as team:
        arrangement = arrange(X, names, net, fit_chart(X, *plain_scales(X), team), team)
        incumbent = frontier.Incumbent(np.inf, np.zeros(len(arrangement.Z)))
        boxes = frontier.Frontier(arrangement, 0.0, 3, team)
        while not boxes.finished:
            incumbent = boxes.advance(5000, incumbent)
            assert boxes.lower_bound <= expected
    assert boxes.lower_bound == incumbent.mistakes == arrangement.mistakes(incumbent.plane) == expected


def test_a_full_arena_changes_nothing(monkeypatch):
    problem = fp.datasets.make_classification("random", 400, 3)
    expected = fp.ExactHalfspaceClassifier(60).fit(problem.X, problem.y)
    monkeypatch.setattr(frontier, "_ARENA_ROWS_PER_ROW", 0)
    model = fp.ExactHalfspaceClassifier(60, n_jobs=1).fit(problem.X, problem.y)
    assert (model.n_errors_, model.is_optimal_) == (expected.n_errors_, True)


@pytest.mark.parametrize(("levels", "d"), [(2, 4), (3, 3), (5, 3), (12, 2), (3, 4)])
def test_large_grids_are_proved_in_any_row_order(rng, levels, d):
    X = rng.integers(0, levels, (400, d))
    y = np.where((X[:, 0] + X[:, 1] >= levels) ^ (rng.random(400) < 0.3), 1, -1)
    model = fp.ExactHalfspaceClassifier(120).fit(X, y)
    other = fp.ExactHalfspaceClassifier(120, random_state=1).fit(X[::-1, ::-1], -y[::-1])
    assert model.is_optimal_
    assert model.n_errors_ == other.n_errors_ == strict_mistakes(model, X, y)


def test_real_weights_and_a_wild_value():
    X, y, _, rng = small_problem(9)
    X[0, 0] = 10**9
    weight = rng.exponential(size=len(y))
    model = fp.ExactHalfspaceClassifier(60).fit(X, y, 1e9 * weight)
    assert model.is_optimal_
    assert model.n_errors_ == pytest.approx(1e9 * naive.fewest_mistakes(X, y, weight))


def test_margin_is_wide(rng):
    X = rng.uniform(-1, 1, (300, 2))
    y = np.where(X[:, 0] > 0, 1, -1)
    X[:, 0] += y
    y[np.argsort(X[:, 0])[-60]] = -1
    model = fp.ExactHalfspaceClassifier().fit(X, y)
    assert model.n_errors_ == 1
    assert np.abs(model.decision_function(X)).min() / np.linalg.norm(model.coef_) > 0.9


@pytest.mark.parametrize("d", [12, 60])
def test_time_limit_keeps_the_best_found(d):
    problem = fp.datasets.make_classification("random", 1500, d)
    model = fp.ExactHalfspaceClassifier(time_limit=0.5).fit(problem.X, problem.y)
    assert not model.is_optimal_
    assert 0 <= model.lower_bound_ < model.n_errors_ == (model.predict(problem.X) != problem.y).sum() < 0.3 * 1500


def test_ctrl_c_keeps_the_best_found():
    def interrupt(stage, done):
        if stage == "search" and 0 < done < 1:
            raise KeyboardInterrupt

    problem = fp.datasets.make_classification("random", 1500, 12)
    model = fp.ExactHalfspaceClassifier(time_limit=np.inf, verbose=interrupt).fit(problem.X, problem.y)
    assert not model.is_optimal_
    assert model.n_errors_ == (model.predict(problem.X) != problem.y).sum() < 0.3 * 1500


def test_separable_in_many_dimensions(rng):
    X = rng.standard_normal((150, 60))
    model = fp.ExactHalfspaceClassifier(60).fit(X, X @ rng.standard_normal(60) > 0)
    assert (model.n_errors_, model.is_optimal_) == (0, True)


def test_pruned_subspace_search_is_near_exact_and_ignores_threads(monkeypatch):
    problem, found = fp.datasets.make_classification("wedge", 3000, 4), []
    monkeypatch.setattr(pruned, "_CHEAP_PAIRS", 1e6)
    for n_jobs in (1, 2):
        with Team(n_jobs) as team:
            found.append(pruned.search_subspace(problem.X, problem.y * 1.0, 0.01, 1, team)[0])
    np.testing.assert_array_equal(found[0].coef, found[1].coef)
    assert found[0].n_errors <= fp.ExactHalfspaceClassifier(60).fit(problem.X, problem.y).n_errors_ + 0.0025 * 3000
