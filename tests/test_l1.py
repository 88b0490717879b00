import signal
import threading
import time

import highspy
import naive
import numpy as np
import pytest

import fastproper as fp
from fastproper.solvers.l1 import regression, simplex


def problem(kind, n, rng):
    X = rng.standard_normal((n, 3))
    A, u = naive.hermite_features(X, 3), X[:, 0]
    if kind == "labels":
        return A, np.where((u > 0) ^ (rng.random(n) < 0.2), 1.0, -1.0)
    if kind in ("constant", "nearly constant"):
        return A, np.where(u > (2.2 if kind == "constant" else 1.55), 1.0, -1.0)
    if kind == "heavy tails":
        return A, A @ rng.standard_normal(20) + rng.standard_cauchy(n)
    if kind == "exact with outliers":
        return A, A @ rng.standard_normal(20) + 50.0 * (rng.random(n) < 0.1)
    if kind == "integers":
        A = np.column_stack([np.ones(n), rng.integers(0, 3, (n, 4))])
        return A, A[:, 1] + rng.integers(0, 3, n)
    if kind == "rare categories":
        return np.column_stack([np.eye(30)[np.minimum(rng.geometric(0.2, n), 29)], X + 100]), u + rng.normal(size=n)
    return np.column_stack([A, A[:, :5] @ rng.integers(-2, 3, (5, 3)), np.zeros(n)]), np.sign(u)


KINDS = "labels,constant,nearly constant,heavy tails,exact with outliers,integers,rare categories,dependent"


@pytest.mark.parametrize("kind", KINDS.split(","))
@pytest.mark.parametrize(("n", "weighted"), [(12, False), (150, True), (3000, False), (3000, True)])
def test_same_loss_as_the_whole_lp(rng, kind, n, weighted):
    A, y = problem(kind, n, rng)
    weight = rng.exponential(size=n) * (rng.random(n) < 0.9) if weighted else np.ones(n)
    fit = fp.l1_regression(A, y, sample_weight=weight if weighted else None)
    assert fit.loss == pytest.approx(naive.l1_loss(A, y, weight), rel=1e-9, abs=1e-8)
    assert fit.loss == pytest.approx(weight @ np.abs(y - A @ fit.coef), rel=1e-12, abs=1e-9)
    assert 0 <= fit.gap <= 1e-9 * fit.loss + 1e-8


@pytest.mark.parametrize("seed", range(60))
def test_random_shapes_scales_and_ties(seed):
    rng = np.random.default_rng(seed)
    n, m = int(rng.choice([1, 2, 5, 30, 400])), int(rng.choice([1, 2, 7, 25]))
    A, y = rng.standard_t(3, (n, m)), rng.standard_t(2, n)
    if seed % 2:
        A, y = A.round(), y.round()
    columns, unit = 10.0 ** rng.integers(-30, 30, m), 10.0 ** rng.integers(-30, 30)
    fit = fp.l1_regression(A * columns, y * unit)
    assert fit.loss / unit == pytest.approx(naive.l1_loss(A, y), rel=1e-9, abs=1e-9)


def test_weights_equal_repeats(rng):
    A, y = problem("labels", 500, rng)
    repeats = rng.integers(0, 4, 500)
    expected = fp.l1_regression(A.repeat(repeats, axis=0), y.repeat(repeats)).loss
    assert fp.l1_regression(A, y, sample_weight=1e9 * repeats).loss == pytest.approx(1e9 * expected, rel=1e-10)


@pytest.mark.parametrize("closeness", [1e-5, 1e-9, 1e-12])
def test_nearly_collinear_columns_are_not_falsely_certified(rng, closeness):
    x, hidden = rng.standard_normal((2, 2000))
    A = np.column_stack([np.ones(2000), x, x + closeness * hidden])
    y = hidden + 0.1 * rng.standard_normal(2000)
    best = naive.l1_loss(np.column_stack([A[:, :2], (A[:, 2] - x) / closeness]), y)
    fit = fp.l1_regression(A, y)
    assert fit.loss - fit.gap <= best * (1 + 1e-12)
    assert fit.loss == pytest.approx(best, rel=1e-3)


def test_exact_fit_tiny_noise_and_wild_target(rng):
    A = rng.standard_normal((5000, 6))
    coef, noise = rng.standard_normal(6), rng.laplace(size=5000)
    np.testing.assert_allclose(fp.l1_regression(A, A @ coef).coef, coef, atol=1e-12)
    reference = fp.l1_regression(A, noise)
    assert fp.l1_regression(A, A @ coef + 1e-7 * noise).loss == pytest.approx(1e-7 * reference.loss, rel=1e-6)
    noise[noise.argmax()] = 1e15
    np.testing.assert_allclose(fp.l1_regression(A, noise).coef, reference.coef, atol=1e-9)


@pytest.mark.parametrize("status", ["kInfeasible", "kSolveError", "kUnknown", "kIterationLimit", "kMemoryLimit"])
def test_no_other_highs_status_becomes_an_answer(rng, monkeypatch, status):
    monkeypatch.setattr(highspy.Highs, "getModelStatus", lambda self: getattr(highspy.HighsModelStatus, status))
    with pytest.raises(RuntimeError, match="HiGHS"):
        fp.l1_regression(*problem("labels", 300, rng))


def test_highs_has_no_time_limit_and_stops_at_ctrl_c(rng, monkeypatch):
    run, seen = highspy.Highs.run, []

    def interrupted_run(highs):
        time.sleep(0.05)  # until the main thread waits
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        run(highs)
        seen.append((highs.getOptionValue("time_limit")[1], highs.getModelStatus()))

    monkeypatch.setattr(highspy.Highs, "run", interrupted_run)
    with pytest.raises(KeyboardInterrupt):
        simplex.simplex_fit(rng.standard_normal((3000, 300)), rng.random(3000), np.zeros(300), np.ones(3000), 0.0)
    assert seen == [(np.inf, highspy.HighsModelStatus.kInterrupt)]


def test_leaves_highs_thread_count_free(rng):
    fp.l1_regression(*problem("labels", 300, rng))
    highspy.Highs.resetGlobalScheduler(True)
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("threads", 2)
    highs.addVariable(0, 1)
    assert highs.run() == highspy.HighsStatus.kOk
    assert fp.l1_regression(*problem("labels", 300, rng)).gap < 1e-8


@pytest.mark.parametrize(
    ("A", "y", "weight", "message"),
    [
        ([[1.0], [np.nan]], [1, 2], None, "A contains NaN at row 1"),
        ([[1.0], [1.0]], [1, np.inf], None, "y contains infinity"),
        ([[1.0], [1.0]], [1, 2, 3], None, "A has 2 rows"),
        ([[1.0], [1.0]], [1, 2], [1, -1], "negative"),
        ([[1.0], [1.0]], [1, 2], [0, 0], "zero"),
        (np.broadcast_to(1.0, (2, 10**6)), [1, 2], None, "the limit is 20,000"),
    ],
)
def test_bad_input(A, y, weight, message):
    with pytest.raises(ValueError, match=message):
        fp.l1_regression(A, y, sample_weight=weight)


@pytest.mark.parametrize("ratio", [1e-4, 1e-7, 1e-10])
@pytest.mark.parametrize("n", [50, 2000])
def test_heavy_rows_that_fit_exactly_beside_very_light_ones(rng, ratio, n):
    A, y = naive.hermite_features(rng.standard_normal((n, 2)), 3), rng.choice([-1.0, 1.0], n)
    fit = fp.l1_regression(A, y, sample_weight=np.where(y > 0, ratio, 1.0))
    np.testing.assert_allclose(fit.coef, -np.eye(10)[0], atol=1e-9)


@pytest.mark.parametrize("ratio", [1e9, 1e12, 1e16, 1e40, 1e300])
@pytest.mark.parametrize("heavy", ["few", "uneven", "zero targets", "many in a subspace"])
def test_overwhelming_weights_act_as_constraints(rng, ratio, heavy):
    A, coef = rng.standard_normal((200, 10)), np.arange(10.0)
    y = A @ coef + rng.standard_normal(200)
    k = {"few": 2, "uneven": 7, "zero targets": 10}.get(heavy, 120)
    if heavy == "zero targets":
        y[:k] = 0.0
    elif heavy == "many in a subspace":
        A[:k] = A[:k].round() * (coef < 5)
        y[:k] = A[:k] @ coef
    weight = np.ones(200)
    weight[:k] = ratio ** rng.uniform(0.7, 1, k) if heavy == "uneven" else ratio
    best = naive.l1_loss(A, y, np.minimum(weight, 1e5))
    fit = fp.l1_regression(A, y, sample_weight=weight)
    size = np.abs(y - A @ fit.coef)
    assert size[:k].max() < 1e-11
    assert size[k:].sum() == pytest.approx(best, rel=1e-8)
    assert fit.loss - fit.gap <= best * (1 + 1e-9)


def test_overwhelming_rows_that_conflict_keep_their_weights():
    A, y = np.eye(2)[[0, 0, 1, 1, 1]], np.array([1.0, 5.0, 1.0, 2.0, 9.0])
    fit = fp.l1_regression(A, y, sample_weight=[1e10, 3e10, 1, 1, 1])
    np.testing.assert_allclose(fit.coef, [5, 2])
    assert fit.loss == pytest.approx(4e10 + 8, rel=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_repeated_rows_reach_highs_once(rng, monkeypatch, weighted):
    A = naive.hermite_features(1.0 * (rng.random((8000, 5)) < 0.2), 2)
    y, weight = np.sign(A @ rng.standard_normal(21) + rng.logistic(size=8000)), rng.random(8000) if weighted else None
    sizes = []
    monkeypatch.setattr(regression, "simplex_fit", lambda *lp: sizes.append(len(lp[0])) or simplex.simplex_fit(*lp))
    fit, threaded = (fp.l1_regression(A, y, sample_weight=weight, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert fit.loss == pytest.approx(naive.l1_loss(A, y, weight), rel=1e-9)
    assert max(sizes) <= 2 * 2**5
    np.testing.assert_array_equal(fit.coef, threaded.coef)
