"""Products with tiles and sparse rows, and descents over them, against plain NumPy and SciPy."""

import naive
import numpy as np
import pytest
import scipy.optimize
from scipy import sparse, special

import fastproper as fp
from fastproper import plan
from fastproper.data.axes import own_axes
from fastproper.data.bfloat16 import BFloat16Tiles
from fastproper.data.moments import sparse_gram
from fastproper.data.operator import Loss, padded
from fastproper.data.rows import Rows
from fastproper.data.sparse import SparseRows
from fastproper.data.spreads import Spreads, bulk_spreads, standardised
from fastproper.data.tiles import Tiles
from fastproper.data.whitening import fit_whitening
from fastproper.kernels.losses import GAUSSIAN, LOGISTIC
from fastproper.kernels.rows import FENCE
from fastproper.runtime import team as teams
from fastproper.runtime.team import Team
from fastproper.solvers import descent
from fastproper.solvers.descent import Objective, descend
from fastproper.solvers.lbfgs import Workspace


@pytest.fixture
def team():
    with Team() as team:
        yield team


@pytest.mark.parametrize("storage", ["C", "F", "sparse"])
@pytest.mark.parametrize("seed", range(8))
def test_products_match_numpy(team, storage, seed):
    rng = np.random.default_rng(seed)
    n, d, k = rng.integers(1, 900), rng.integers(2, 80), [(), (1,), (3,), (5,), (6,), (16,), (17,), (40,)][seed]
    Z = np.column_stack([rng.standard_normal((n, d - 1)) * (rng.random((n, d - 1)) < 0.5), np.ones(n)])
    plane, residuals = rng.standard_normal((d, *k)), rng.standard_normal((n, *k))
    if storage == "sparse":
        rows = Rows.of(sparse.csr_array(Z[:, :-1]), np.arange(n) % 2, None, 0, team)
        operator = SparseRows(rows.sample(), Spreads(np.zeros(d - 1), np.ones(d - 1)), np.eye(d))
    else:
        operator = Tiles(lambda rows: np.array(Z[rows], order=storage), Z.shape, team)
    np.testing.assert_allclose(operator.scores(plane), Z @ plane, atol=1e-4)
    np.testing.assert_allclose(operator.gradient(residuals), Z.T @ residuals, atol=1e-3)


@pytest.mark.parametrize(("order", "n_kept"), [("C", 1 << 26), ("F", 1 << 26), ("C", 0)])
@pytest.mark.parametrize("k", [(), (1,), (4,)])
def test_bfloat16_tiles_are_the_rows_rounded_to_eight_binary_digits(rng, team, order, n_kept, k):
    Z = (rng.standard_normal((777, 21)) * (rng.random((777, 21)) < 0.8)).astype(np.float32)
    Z[5] *= 1e-30
    fraction, exponent = np.frexp(Z.astype(np.float64))
    rounded = np.ldexp(np.trunc(fraction * 256 + np.sign(Z) / 2), exponent - 8)
    assert np.std((rounded[Z != 0] / Z[Z != 0]) - 1) == pytest.approx(plan.ROUNDING_ERROR, rel=0.1)
    as_bfloat16 = BFloat16Tiles(lambda rows: np.array(Z[rows], order=order), Z.shape, team, room=n_kept)
    plane, residuals = rng.standard_normal((21, *k)), rng.standard_normal((777, *k))
    np.testing.assert_allclose(as_bfloat16.scores(plane), rounded @ plane, atol=1e-5)
    np.testing.assert_allclose(as_bfloat16.gradient(residuals), rounded.T @ residuals, atol=1e-4)
    arguments = Loss(LOGISTIC), rng.standard_normal(21), padded(rng.choice([-1, 1], 777)), padded(rng.random(777))
    for ours, whole in zip(as_bfloat16.loss(*arguments), Tiles(rounded.__getitem__, Z.shape, team).loss(*arguments)):
        np.testing.assert_allclose(ours, whole, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("fineness", [1.0, 0.3, 0.03])
def test_bfloat16_costs_no_accuracy(rng, monkeypatch, fineness):
    """The boundary is the difference of two columns, which rounding blurs the more the nearer they are."""
    X = rng.standard_normal((40_000, 150), np.float32)
    y = X[:, 1] > 0
    X[:, 1] = X[:, 0] + fineness * X[:, 1]
    errors = []
    for cached in (0, np.inf):
        monkeypatch.setattr(plan, "_CACHED_VALUES", cached)
        errors.append(1 - fp.HalfspaceClassifier().fit(X[:20_000], y[:20_000]).score(X[20_000:], y[20_000:]))
    assert errors[0] < errors[1] + 0.001


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_standardised_rows_shrink_as_a_whole(rng, order, dtype):
    X = np.array(10 * rng.standard_t(2, (3000, 7)), dtype, order=order)
    centre, factor, index = rng.standard_normal(7), rng.uniform(0.05, 0.2, 7), rng.permutation(3000)[:2100]
    expected = np.column_stack([(X[index] - centre) * factor, np.ones(2100)])
    expected *= np.minimum(1, FENCE / np.abs(expected).max(axis=1, keepdims=True))
    assert (expected[:, -1] < 1).any()
    np.testing.assert_allclose(standardised(X, centre, factor, np.float32, index), expected, rtol=1e-6)


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_gram_matrix_of_rows_that_are_mostly_zero(rng, team, order):
    A = np.array(rng.standard_normal((20_000, 30)) * (rng.random((20_000, 30)) < 0.05), order=order)
    A[7] = 1.0
    np.testing.assert_allclose(sparse_gram(A.__getitem__, A.shape, team), A.T @ A, atol=1e-9)


def test_many_categories_are_whitened_without_their_sum(rng, team):
    X = np.column_stack([np.eye(120)[rng.integers(120, size=9000)], rng.standard_normal(9000)])
    whitening = fit_whitening(Rows.of(X, np.arange(9000) % 2, None, 0, team))
    Z = whitening.projection(np.eye(whitening.rank))(X)
    np.testing.assert_allclose(Z.T @ Z / 9000, np.eye(120), atol=1e-6)


def problem(rng, n_classes, width):
    """Rows, a rotation, our objective, and the same in plain NumPy."""
    Z, rotation = rng.standard_normal((5000, 9)), np.eye(9) + 0.1 * rng.standard_normal((9, 9))
    Z[:, -1] = 1.0
    codes = (Z @ rng.standard_normal((9, n_classes)) + 2 * rng.gumbel(size=(5000, n_classes))).argmax(axis=1)
    n_scores, weight = n_classes if n_classes > 2 else 1, rng.exponential(size=5000) * (np.arange(5000) > 600)
    penalty = np.append(rng.uniform(1, 2, 8), 0).repeat(n_scores)
    loss = Loss(GAUSSIAN if width else LOGISTIC, np.zeros(n_scores))
    weights = np.array([padded(weight[::-1]), padded(weight)])
    objective = Objective(loss, padded(codes if n_classes > 2 else 2 * codes - 1), weights, penalty, 5.0, width)

    def plain(point):
        if width:
            unit = point / np.linalg.norm(point[:-1])
            margins = (2 * codes - 1) * (Z @ rotation.T @ unit)
            return weight @ special.ndtr(-margins / width) + 2.5 * np.log(penalty @ unit**2)
        scores = Z @ rotation.T @ point.reshape(9, -1) * (1 if n_classes > 2 else [0, 1])
        return naive.tempered_loss(scores, codes, weight, 0.0) + 2.5 * penalty @ point**2

    return Z, rotation, objective, plain


@pytest.mark.parametrize("how", ["compiled", "in legs", "streamed"])
@pytest.mark.parametrize(("n_classes", "width"), [(2, 0.0), (2, 0.5), (4, 0.0)])
def test_a_descent_ends_at_a_minimum(rng, team, monkeypatch, how, n_classes, width):
    Z, rotation, objective, plain = problem(rng, n_classes, width)
    monkeypatch.setattr(descent, "_LEG_COST", 1 if how == "in legs" else 1 << 30)
    start = np.full(len(objective.penalty), 0.3)
    workspace = Workspace.of(np.array([-start, start]), np.full(len(start), 1e-3), np.full(2, 1e-4), max_move=1.0)
    _, found = descend(
        Tiles(Z.__getitem__, Z.shape, team, rotation, 0 if how == "streamed" else 1 << 26), objective, workspace, team
    )
    assert plain(found) < plain(start) - 100
    assert plain(found) == pytest.approx(scipy.optimize.minimize(plain, found).fun, abs=0.02)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_any_number_of_threads_gives_the_same_bits(monkeypatch, n_classes):
    """Most of the threads have no core of their own, so they claim blocks late and in any order."""
    monkeypatch.setattr(teams, "thread_count", lambda n_jobs, sharers: n_jobs)
    generated = fp.datasets.make_multiclass("one_sided", 40_000, 40, 3)
    X, y = generated.X * np.linspace(1, 4, 40), generated.y % n_classes
    first, *others = (fp.HalfspaceClassifier(n_jobs=k).fit(X, y).coef_ for k in (1, 3, 16))
    for other in others:
        np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize("flaw", [None, "a common factor", "a near copy", "a near sum", "a constant"])
def test_only_uncorrelated_columns_are_their_own_axes(rng, team, flaw):
    X = rng.standard_normal((6000, 300))
    if flaw == "a common factor":
        X += 0.2 * rng.standard_normal((6000, 1))
    elif flaw == "a near copy":
        X[:, 7] = X[:, 208] + 0.3 * X[:, 7]
    elif flaw == "a near sum":
        X[:, 7] += X[:, 8:].sum(axis=1)
    elif flaw == "a constant":
        X[:, 7] = 1.0
    rows = Rows.of(X * np.logspace(0, 3, 300) + 5, rng.integers(2, size=6000), None, 0, team)
    assert (own_axes(rows, bulk_spreads(rows)) is None) == bool(flaw)
