import naive
import numpy as np
import pytest
from sklearn.datasets import load_iris

import fastproper as fp
from fastproper.data.equal import merge_signed_rows
from fastproper.exact import boxes, frontier
from fastproper.exact.arrangement import arrange, covers_every_halfspace
from fastproper.exact.charts import Chart, fit_chart, plain_scales
from fastproper.paper import subspace_search
from fastproper.runtime.team import Team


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
    with Team() as team:
        names, net, unavoidable = merge_signed_rows(X, y * (1.0 if weight is None else weight), team)
        expected = naive.fewest_mistakes(X, y, weight) - unavoidable
        arrangement = arrange(X, names, net, fit_chart(X, *plain_scales(X), team), team)
        incumbent = frontier.Incumbent(np.inf, np.zeros(len(arrangement.Z)))
        tree = boxes.box_frontier(arrangement, 0.0, 3, team)
        while not tree.finished:
            incumbent = tree.advance(5000, incumbent)
            assert tree.lower_bound <= expected
    assert tree.lower_bound == incumbent.mistakes == arrangement.mistakes(incumbent.plane) == expected


def test_a_full_arena_changes_nothing(monkeypatch):
    problem = fp.datasets.make_classification("random", 400, 3)
    expected = fp.ExactHalfspaceClassifier(60).fit(problem.X, problem.y)
    monkeypatch.setattr(boxes, "_ARENA_ROWS_PER_ROW", 0)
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


def with_fills(X, rng):
    fills = rng.choice([-9999, -999999999, 1e14, 1e20, -3.4e38, 1.7e308], X.shape[1])
    return np.where(rng.random(X.shape) < rng.choice([0, 0.1, 0.3, 0.7], X.shape[1]), fills, X)


def half_of(X, rng):
    return rng.random((len(X), 1)) < 0.5


HOSTILE = {
    "fills": with_fills,
    "offset": lambda X, rng: X + rng.choice([1e12, 1e15, 8e15], X.shape[1]),
    "int64": lambda X, rng: X * rng.choice([1, 100, 10**6], X.shape[1]) + 2**60,
    "shear": lambda X, rng: X + rng.integers(0, 10 ** rng.integers(6, 16), (len(X), 1)),
    "scales": lambda X, rng: X * np.where(half_of(X, rng), 2.0 ** rng.integers(10, 90), 1),
    "places": lambda X, rng: X + half_of(X, rng) * 10 ** rng.integers(6, 16),
}


@pytest.mark.parametrize("seed", [seed for seed in range(24) if seed % 4 < 3])
@pytest.mark.parametrize("kind", HOSTILE)
def test_the_bound_holds_at_any_scale(kind, seed):
    X, y, _, rng = small_problem(seed)
    X, y = HOSTILE[kind](X[-12:], rng), y[-12:]
    model = fp.ExactHalfspaceClassifier(0.2).fit(X, y)
    assert model.lower_bound_ <= naive.fewest_mistakes_at_any_scale(X, y)
    assert model.n_errors_ == (model.predict(X) != y).sum()
    assert model.is_optimal_ == (model.n_errors_ == model.lower_bound_)


@pytest.mark.parametrize("seed", [seed for seed in range(40) if seed % 4 < 3])
def test_the_bound_holds_in_any_chart(seed):
    X, y, _, rng = small_problem(seed)
    X, y, d = X[-12:], y[-12:], X.shape[1]
    rotation = rng.standard_normal((d + 1, d + 1)) * 10.0 ** rng.integers(-4, 4, d + 1)
    chart = Chart(rng.normal(0, 9, d), 10.0 ** rng.integers(-3, 3, d), rotation, np.linalg.inv(rotation))
    with Team(1) as team:
        names, net, unavoidable = merge_signed_rows(X, 1.0 * y, team)
        tree = boxes.box_frontier(arrange(X, names, net, chart, team), 0.0, 1, team, cutoff=len(y))
        tree.advance(1 << 22, frontier.Incumbent(np.inf, np.zeros(d + 1)))
    assert covers_every_halfspace(X, chart)
    assert unavoidable + tree.lower_bound <= naive.fewest_mistakes(X, y)


@pytest.mark.parametrize(("unit", "slip", "is_tie"), [(1, 0, True), (1, 1, False), (0.1, 0, True), (0.1, 1e-3, False)])
@pytest.mark.parametrize("n", [30, 3000])
def test_a_chart_may_drop_only_rounding(rng, unit, slip, is_tie, n):
    X = rng.integers(10**14 if unit == 1 else 10**11, size=(n, 2)) * unit
    X = np.column_stack([X, X.sum(axis=1)])
    X[7, 2] += slip
    chart = Chart(np.zeros(3), 1 / X.max(axis=0), np.eye(4)[[0, 1, 3]], np.eye(4)[[0, 1, 3]])
    assert covers_every_halfspace(X, chart) == is_tie


@pytest.mark.parametrize("fill", [-9999, -999999999, 1e20, -3.4028235e38])
@pytest.mark.parametrize("share", [0.05, 0.3, 0.8])
@pytest.mark.parametrize("n_filled", [1, 2])
def test_a_threshold_is_found_beside_fill_values(rng, fill, share, n_filled):
    X = rng.random((500, 2))
    X[:, :n_filled][rng.random((500, n_filled)) < share] = fill
    model = fp.ExactHalfspaceClassifier(20).fit(X, X[:, 0] > 0.5)
    assert (model.n_errors_, model.is_optimal_) == (0, True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cut", [0.2, 0.5, 0.8])
def test_noisy_labels_are_proved_whatever_the_size_of_the_fill(cut, seed):
    rng = np.random.default_rng(seed)
    X, filled = rng.random((300, 2)), rng.random((300, 2)) < [0.3, 0]
    y = (X.mean(axis=1) > cut) ^ (rng.random(300) < 0.15)
    models = [fp.ExactHalfspaceClassifier(60).fit(np.where(filled, fill, X), y) for fill in (1e6, 1e9, 1e20, 3.4e38)]
    assert {(model.n_errors_, model.is_optimal_) for model in models} == {(models[0].n_errors_, True)}


def test_a_duration_is_found_between_two_timestamps(rng):
    start, duration = 1_700_000_000_000 + rng.integers(31_536_000_000, size=2000), rng.integers(2000, size=2000)
    model = fp.ExactHalfspaceClassifier(60).fit(np.column_stack([start, start + duration]), duration > 1000)
    assert (model.n_errors_, model.is_optimal_) == (0, True)


@pytest.mark.parametrize("offset", [1e15, 10**15, 2**60])
def test_neighbouring_whole_numbers_are_not_tied(offset):
    steps = np.arange(40)
    model = fp.ExactHalfspaceClassifier(1).fit(offset + steps[:, None], steps > 20)
    assert (model.lower_bound_, model.is_optimal_) == (0, offset < 2**53)


@pytest.mark.parametrize("heavy", [10**14, 10**20, 10**300])
@pytest.mark.parametrize("seed", [0, 1, 9, 12, 13, 21])
def test_a_heavy_row_hides_no_light_ones(heavy, seed):
    X, y, _, _ = small_problem(seed)
    weight = [heavy] + [1] * (len(y) - 1)
    model = fp.ExactHalfspaceClassifier(60).fit(X, y, np.array(weight, float))
    assert (model.n_errors_, model.is_optimal_) == (naive.fewest_mistakes(X, y, weight), True)


def test_no_proof_where_the_sum_loses_the_light_rows():
    model = fp.ExactHalfspaceClassifier().fit([[0], [1], [2], [3]], [0, 1, 0, 1], [1e20, 1e20, 1e20, 1])
    assert not model.is_optimal_
    assert model.lower_bound_ == pytest.approx(1e20)


@pytest.mark.parametrize("seed", range(40))
def test_a_tie_in_float32_is_a_tie(seed):
    X, y, weight, _ = small_problem(seed)
    expected = naive.fewest_mistakes(X, y, weight)
    X = np.column_stack([X, X.sum(axis=1)]) / (10 if seed % 2 else 255)
    model = fp.ExactHalfspaceClassifier(60).fit(X.astype(np.float32), y, weight)
    assert (model.n_errors_, model.is_optimal_) == (expected, True)
    assert strict_mistakes(model, X, y, weight) == expected


def test_iris_has_one_optimum_in_either_precision():
    X, y = load_iris(return_X_y=True)
    for dtype in (np.float64, np.float32):
        model = fp.ExactHalfspaceClassifier(60).fit(X[:, [1, 3]].astype(dtype), y == 1)
        assert (model.n_errors_, model.is_optimal_) == (36, True)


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
    monkeypatch.setattr(subspace_search, "_CHEAP_PAIRS", 1e6)
    for n_jobs in (1, 2):
        with Team(n_jobs) as team:
            found.append(subspace_search.search_subspace(problem.X, problem.y * 1.0, 0.01, 1, team)[0])
    np.testing.assert_array_equal(found[0].coef, found[1].coef)
    assert found[0].n_errors <= fp.ExactHalfspaceClassifier(60).fit(problem.X, problem.y).n_errors_ + 0.0025 * 3000
