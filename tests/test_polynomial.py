import naive
import numpy as np
import pytest

import fastproper as fp
from fastproper.data.rows import Rows
from fastproper.data.whitening import fit_whitening
from fastproper.paper.moments import HERMITE_REACH, gradient_moments
from fastproper.paper.polynomial import regress
from fastproper.runtime.team import Team
from fastproper.solvers.l1 import regression


@pytest.mark.parametrize("loss", ["l1", "l2"])
def test_recovers_a_polynomial(rng, loss):
    X, coef = rng.standard_normal((9000, 3)), rng.standard_normal(20)
    polynomial = fp.fit_polynomial(X, naive.hermite_features(X, 3) @ coef, 3, loss=loss)
    np.testing.assert_allclose(polynomial.coef, coef, atol=1e-9)
    np.testing.assert_allclose(polynomial(X[:9]), naive.hermite_features(X[:9], 3) @ coef)


def test_weighted_losses_match_naive(rng):
    X, y, weight = rng.standard_normal((400, 2)), rng.standard_normal(400), rng.integers(0, 4, 400)
    A, root = naive.hermite_features(X, 3), np.sqrt(weight)
    squares = fp.fit_polynomial(X, y, 3, loss="l2", sample_weight=weight)
    np.testing.assert_allclose(squares.coef, np.linalg.lstsq(A * root[:, None], y * root)[0], atol=1e-10)
    deviations = fp.fit_polynomial(X, y, 3, sample_weight=weight)
    assert weight @ np.abs(y - deviations(X)) == pytest.approx(naive.l1_loss(A, y, weight), rel=1e-9)


@pytest.mark.parametrize("loss", ["l1", "l2"])
def test_ill_conditioned_and_dependent_features(rng, loss):
    z, binary = rng.standard_normal(3000), rng.integers(0, 2, 3000)
    X, y = np.column_stack([10 + 0.1 * z, binary]), z**3 + binary
    np.testing.assert_allclose(fp.fit_polynomial(X, y, 3, loss=loss)(X), y, atol=1e-5)


def test_influence_matrix_matches_numerical_gradients(rng):
    polynomial = fp.HermitePolynomial(rng.standard_normal(70), 4, 4)
    points, weights = naive.gauss_hermite_grid(4, 5)
    gradients = np.array([(polynomial(points + h) - polynomial(points - h)) / 2e-5 for h in 1e-5 * np.eye(4)])
    matrix = polynomial.influence_matrix()
    np.testing.assert_allclose(matrix, gradients * weights @ gradients.T, atol=1e-6)
    assert matrix.trace() == pytest.approx(naive.hermite_indices(4, 4).sum(axis=1) @ polynomial.coef**2)


def test_subspace_threshold_cap_and_remainder(rng):
    X, plane = rng.standard_normal((500, 5)), np.linalg.qr(rng.standard_normal((5, 2)))[0]
    u, v = (X @ plane).T
    polynomial = fp.fit_polynomial(X, u**2 + 0.5 * v, 2, loss="l2")
    whole = fp.influence_subspace(polynomial)
    np.testing.assert_allclose(whole.influences, [4, 0.25])
    np.testing.assert_allclose(np.abs(whole.basis.T @ plane), np.eye(2), atol=1e-9)
    for part in (fp.influence_subspace(polynomial, threshold=0.3), fp.influence_subspace(polynomial, max_dim=1)):
        assert part.basis.shape == (5, 1)
        assert part.left_out == pytest.approx(0.25)
    assert fp.influence_subspace(fp.fit_polynomial(X, u, 0)).basis.shape == (5, 0)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_screen_moments_are_hermite_sums(rng, degree):
    X, target = rng.standard_normal((700, 3)), rng.standard_normal(700) / 700
    with Team() as team:
        rows = Rows.of(X, target > 0, None, 0, team)
        whitening = fit_whitening(rows)
        parts = gradient_moments(rows.sample(), target, whitening, degree)
    coef = target @ naive.hermite_features(whitening.projection(np.eye(3), HERMITE_REACH)(X), degree)
    expected = fp.HermitePolynomial(coef, 3, degree).influence_matrix()
    np.testing.assert_allclose(sum(part @ part.T for part in parts), expected, atol=1e-6)


def test_bad_input():
    with pytest.raises(ValueError, match="the limit is 20,000"):
        fp.fit_polynomial(np.zeros((5, 100)), np.zeros(5), 3)
    with pytest.raises(ValueError, match="loss must be one of 'l1', 'l2'"):
        fp.fit_polynomial([[1.0]], [1.0], 1, loss="huber")
    with pytest.raises(ValueError, match="overflow"):
        fp.fit_polynomial([[1e100], [1.0]], [1.0, 2.0], 4)
    with pytest.raises(ValueError, match="takes 2"):
        fp.HermitePolynomial(np.ones(3), 2, 1)([[1.0]])


@pytest.mark.parametrize("loss", ["l1", "l2"])
@pytest.mark.parametrize("n_samples", [12_000, 100_000])
def test_a_few_distinct_rows_repeated_many_times(rng, loss, n_samples):
    X = rng.choice([-1.00003, 0.99997], (n_samples, 1))
    polynomial = fp.fit_polynomial(X, np.sign(X[:, 0]), 3, loss=loss)
    np.testing.assert_allclose(polynomial(X), np.sign(X[:, 0]), atol=1e-9)
    assert np.abs(polynomial.coef).max() < 100


def tied_labels(kind, rng):
    X = rng.standard_normal((6000, 5))
    if kind == "mostly zero":
        X *= rng.random(X.shape) < 0.05
    elif kind != "gaussian":
        first = int(kind == "mixed")
        X[:, first:] = X[:, first:] > 1
    return X, np.where(X @ rng.standard_normal(5) + 0.2 * rng.logistic(size=6000) > 0.3, 1.0, -1.0)


@pytest.mark.parametrize("kind", ["gaussian", "0/1", "mostly zero", "mixed"])
@pytest.mark.parametrize("seed", range(3))
def test_bounded_work_is_exact_without_ties_and_near_with_them(kind, seed):
    X, y = tied_labels(kind, np.random.default_rng(seed))
    with Team() as team:
        bounded, best = (np.abs(y - regress(X, y, None, 3, "l1", team, exact)(X)).mean() for exact in (False, True))
    assert bounded == pytest.approx(best, abs=1e-9 if kind == "gaussian" else 0.01)


def test_default_fit_gives_up_on_a_vertex_that_it_cannot_find(rng, monkeypatch):
    X, y = tied_labels("gaussian", rng)
    sizes = []
    monkeypatch.setattr(regression, "simplex_fit", lambda *lp: sizes.append(len(lp[0])))
    assert fp.HalfspaceClassifier(loss="l1").fit(X, y).score(X, y) > 0.85
    assert 1 <= len(sizes) <= 4
    assert max(sizes) < 300
    with pytest.raises(RuntimeError, match="HiGHS"):
        fp.PolynomialClassifier().fit(X, y)
