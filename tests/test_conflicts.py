"""Conflicts, the bounds that they give, and the branching on them."""

import itertools

import naive
import numpy as np
import pytest
from test_exact import HOSTILE, small_problem

import fastproper as fp
from fastproper.exact import conflicts, schedule, search
from fastproper.exact.branches import conflict_frontier
from fastproper.exact.charts import choose_scales
from fastproper.exact.frontier import Ladder
from fastproper.exact.packing import Packing, shared_bound
from fastproper.exact.presolve import presolve
from fastproper.kernels.proofs import is_conflict
from fastproper.runtime.team import Team


@pytest.fixture
def team():
    with Team() as team:
        yield team


def presolved(X, y, weight, team):
    signed = y * (1.0 if weight is None else weight)
    return presolve(X, signed, choose_scales(X, signed, team)[0], team)


def in_other_units(X, seed):
    """The same ties: as they are, as decimals, standardised, or in float32."""
    return [X, X * 0.1 + 0.7, (X + 3.7) / np.sqrt(7), (X / 255).astype(np.float32)][seed // 4 % 4]


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("kind", ["plain", *HOSTILE])
def test_a_proved_set_forces_a_mistake(team, kind, seed):
    """Every small subset is offered, not only those that the simplex would find."""
    X, y, _, rng = small_problem(seed)
    X, y = (X[-8:] if kind == "plain" else HOSTILE[kind](X[-8:], rng)), y[-8:]
    arrangement, _, is_sound, _ = presolved(X, y, None, team)
    rows, signs = conflicts.ConflictRows(arrangement, slice(None), is_sound, team), np.sign(arrangement.length)
    for size in range(2, len(rows.columns) + 1):
        for subset in map(np.array, itertools.combinations(range(len(signs)), size)):
            if is_conflict(rows.columns, *rows.proof, subset):
                assert naive.fewest_mistakes_at_any_scale(X[arrangement.names[subset]], signs[subset]) == 1


@pytest.mark.parametrize(("slip", "expected"), [(0, True), (1, False)])
def test_rows_one_unit_off_a_line_are_no_conflict(team, slip, expected):
    X = np.array([[0, 0], [10**9 + slip, 10**9], [2 * 10**9, 2 * 10**9], [0, 10**9]])
    arrangement, _, is_sound, _ = presolved(X, np.array([1, -1, 1, 1]), None, team)
    rows = conflicts.ConflictRows(arrangement, slice(3), is_sound, team)
    assert is_conflict(rows.columns, *rows.proof, np.arange(3)) == expected


def branch_to_the_end(setup, team, work):
    rows, incumbent = conflicts.ConflictRows(setup.arrangement, slice(None), setup.is_sound, team), setup.start
    tree = conflict_frontier(rows, team, np.inf, incumbent)
    while not tree.finished:
        incumbent = tree.advance(work, incumbent)
    return setup.unavoidable + min(tree.lower_bound, incumbent.mistakes), setup.unavoidable + incumbent.mistakes


@pytest.mark.parametrize("seed", range(400, 560))
def test_branching_alone_proves_the_optimum(team, seed):
    """Rounds of so little work pause inside nodes."""
    X, y, weight, _ = small_problem(seed)
    expected = naive.fewest_mistakes(X, y, weight)
    setup = presolved(in_other_units(X, seed), y, weight, team)
    assert branch_to_the_end(setup, team, 300 if seed % 2 else 10**6) == (expected, expected)


@pytest.mark.parametrize("seed", range(4))
def test_branching_proves_grids_in_float32_and_with_uneven_levels(team, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, [2, 3, 4, 4], (45, 4)), rng.choice([-1, 1], 45)
    standard, uneven = ((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float32), np.log1p(X)
    for given, same in ((standard, X), (uneven, uneven)):
        expected = fp.ExactHalfspaceClassifier(60).fit(same, y).n_errors_
        assert branch_to_the_end(presolved(given, y, None, team), team, 10**6) == (expected, expected)


@pytest.mark.parametrize("seed", range(560, 640))
def test_packing_never_overstates(team, seed):
    X, y, weight, rng = small_problem(seed)
    weight = rng.exponential(size=len(y)) if seed % 7 == 0 else weight
    expected = naive.fewest_mistakes(X, y, weight)
    setup = presolved(in_other_units(X, seed), y, weight, team)
    if setup.start.mistakes:
        packing = Packing(setup.arrangement, setup.is_sound, setup.start, team)
        for _ in range(6):
            packing.run(0, setup.start.plane, 1e-4, 1.0)
            assert setup.unavoidable + packing.lower_bound() <= expected * (1 + 1e-12)
        assert (packing.lower_bound() > 0) == (expected > setup.unavoidable * (1 + 1e-12))


@pytest.mark.parametrize("seed", [seed for seed in range(24) if seed % 4 < 3])
@pytest.mark.parametrize("kind", HOSTILE)
def test_branching_holds_at_any_scale(team, kind, seed):
    X, y, _, rng = small_problem(seed)
    X, y = HOSTILE[kind](X[-12:], rng), y[-12:]
    assert branch_to_the_end(presolved(X, y, None, team), team, 10**6)[0] <= naive.fewest_mistakes_at_any_scale(X, y)


def test_any_shares_give_a_sound_bound(rng):
    triangle = np.array([[0, 1, -1], [1, 2, -1], [0, 2, -1]])
    assert shared_bound(triangle, np.full(3, 0.5), np.ones(3)) == pytest.approx(1.5)
    for shares in rng.normal(0.5, 3, (50, 3)):
        assert shared_bound(triangle, shares, np.ones(3)) <= 1.5


def test_the_lp_beats_disjoint_conflicts(team):
    problem = fp.datasets.make_classification("random", 150, 10)
    setup = presolved(problem.X, problem.y, None, team)
    packing, bounds = Packing(setup.arrangement, True, setup.start, team), []
    for _ in range(30):
        packing.run(0, setup.start.plane, 1e-4, 10.0)
        bounds.append(packing.lower_bound())
    assert 0 < bounds[0] < bounds[-1] <= 150 / 12 + 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_grids_become_whole_numbers_only_within_a_tie(dtype):
    steps = np.array([0, 2, 5, 5, 9])
    off = steps * 0.1 + 1
    off[2:4] *= 1 + 30 * np.finfo(dtype).eps
    X = np.column_stack([steps / 10 + 1, off, np.log1p(steps)]).astype(dtype)
    values, is_whole, _ = conflicts.exact_values(X)
    assert is_whole.tolist() == [True, False, False]
    np.testing.assert_array_equal(values[:, 0], steps)
    np.testing.assert_array_equal(values[:, 1:], X[:, 1:])


def test_far_flips_are_proved_in_many_dimensions(rng):
    X = rng.standard_normal((3000, 40))
    y = X[:, 0] > 0
    y[np.argsort(X[:, 0])[-6:]] = False
    model = fp.ExactHalfspaceClassifier(120).fit(X, y)
    assert (model.n_errors_, model.is_optimal_) == (6, True)


def test_a_ladder_resumes_on_other_workers(team):
    problem = fp.datasets.make_classification("random", 60, 4)
    setup = presolved(problem.X, problem.y, None, team)
    rows, incumbent, state = conflicts.ConflictRows(setup.arrangement, slice(None), True, team), setup.start, None
    for n_jobs in itertools.cycle([1, 2]):
        with Team(n_jobs) as other:
            ladder = Ladder(lambda cutoff, best, other=other: conflict_frontier(rows, other, cutoff, best))
            if state:
                ladder.restore({name: np.asarray(value) for name, value in state.items()}, incumbent)
            incumbent, state = ladder.advance(20_000, incumbent), ladder.state()
        if ladder.lower_bound >= incumbent.mistakes:
            break
    assert incumbent.mistakes == fp.ExactHalfspaceClassifier(60).fit(problem.X, problem.y).n_errors_


def test_time_goes_to_the_bound_that_is_gaining():
    stalled, gaining = schedule.Progress(), schedule.Progress()
    for seconds, bound in ((0.01, 4), (0.03, 5), (0.1, 6), (0.3, 7)):
        stalled.record(seconds, 8)
        gaining.record(seconds, bound)
    for name, other in itertools.permutations(["boxes", "pack"]):
        split = schedule.shares({name: gaining, other: stalled}, 30, 12, 5.0, 50.0)
        assert split[name] > 10 * split[other] > 0
        assert sum(split.values()) == pytest.approx(1)


@pytest.mark.parametrize("shape", [(600, 2000), (110_000, 10)])
def test_a_set_up_that_would_outlast_the_limit_is_skipped(monkeypatch, shape):
    monkeypatch.setattr("fastproper.exact.learner._GRACE", 100.0)
    monkeypatch.setattr(search.ChartSearch, "is_over", property(lambda self: pytest.fail("the search was set up")))
    problem = fp.datasets.make_classification("random", *shape)
    model = fp.ExactHalfspaceClassifier(1e-6).fit(problem.X, problem.y)
    assert (
        model.n_errors_ == (model.predict(problem.X) != problem.y).sum() <= (0 if shape[1] > 10 else 0.205 * shape[0])
    )
    assert model.lower_bound_ == 0


def test_the_schedule_survives_a_deadline_that_has_passed():
    progress = schedule.Progress()
    progress.record(1e-4, 1)
    assert sum(schedule.shares({"pack": progress}, 30, 12, 5.0, -3.0).values()) == pytest.approx(1)
