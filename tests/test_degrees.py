"""Labels of degrees 3 and 4 in many dimensions."""

import numpy as np
import pytest
from scipy import sparse

import fastproper as fp
from benchmarks.degrees import CASES
from fastproper.data.rows import Rows
from fastproper.data.scaling import fit_scaling
from fastproper.data.spreads import bulk_spreads
from fastproper.data.whitening import fit_whitening
from fastproper.datasets import make_classification, make_multiclass
from fastproper.paper import screen
from fastproper.paper.passes import Passes, extreme_directions, polish
from fastproper.runtime.team import Team


@pytest.fixture
def team():
    with Team() as team:
        yield team


def test_krylov_steps_find_the_extreme_eigenvectors(rng, team):
    X = rng.standard_normal((6000, 40))
    rows = Rows.of(X, X[:, 0] ** 2 - 0.6 * X[:, 1] ** 2 > 0.3, None, 0, team)
    whitening = fit_whitening(rows)
    passes, Z = Passes(rows.sample(), whitening), whitening.projection(np.eye(40))(X)
    values, vectors = np.linalg.eigh(Z.T * passes.y @ Z)
    overlaps = extreme_directions(passes, passes.y, 2, 10).T @ vectors[:, np.argsort(-np.abs(values))[:2]]
    np.testing.assert_allclose(np.abs(overlaps), np.eye(2), atol=0.01)


@pytest.mark.parametrize("kind", ["whitened", "own axes", "scaled", "scaled and sparse"])
def test_squared_lengths_are_those_of_white_rows(rng, team, kind):
    white = rng.standard_normal((5000, 260))
    X = white * np.linspace(1, 5, 260) + 3 + (kind != "own axes") * 4 * rng.standard_normal((5000, 1))
    rows = Rows.of(sparse.csr_array(X) if "sparse" in kind else X, np.arange(5000) % 2, None, 0, team)
    coordinates = fit_scaling(rows, bulk_spreads(rows)) if "scaled" in kind else fit_whitening(rows, count=5000)
    found = coordinates.squared_lengths(rows.sample(), coordinates.operator(rows.sample()))
    assert np.corrcoef(found, np.sum(white**2, axis=1))[0, 1] > 0.8
    if "scaled" not in kind:
        exact = np.sum(coordinates.projection(np.eye(260))(X) ** 2, axis=1)
        np.testing.assert_allclose(found, exact, rtol=1e-4)


@pytest.mark.parametrize("name", [name for name in CASES if "768" not in name and "50,000" not in name])
def test_the_default_reaches_the_best_halfspace(name):
    excess, n_samples, n_features = CASES[name]
    assert np.median([excess(n_samples, n_features, seed)[0] for seed in range(3)]) < 1.5


@pytest.mark.parametrize(("name", "degree"), [("cubic", 3), ("band", 4)])
@pytest.mark.parametrize("n_features", [3, 12, 50])
def test_the_degree_is_reported_and_every_learner_has_the_reach(name, degree, n_features):
    problem = make_classification(name, 20_000, n_features)
    for model, most in ((fp.HalfspaceClassifier(), 0.01), (fp.HalfspaceClassifier(refine=False), 0.05)):
        assert model.fit(problem.X, problem.y).degree_ == degree
        assert problem.excess(model.coef_, model.intercept_) < most
    assert abs(fp.InfluenceSubspace(1).fit(problem.X, problem.y).components_[0] @ problem.plane[:, 0]) > 0.97


def test_the_ptas_and_the_neuron_see_degree_three_in_many_dimensions():
    problem = make_classification("cubic", 30_000, 150)
    model = fp.PTASClassifier().fit(problem.X, problem.y)
    assert problem.excess(model.coef_, model.intercept_) < 0.05
    u = problem.X @ problem.plane[:, 0]
    neuron = fp.NeuronRegressor(refine=False).fit(problem.X, np.clip(u**3 - 3 * u, -8, 8))
    assert abs(neuron.coef_ @ problem.plane[:, 0]) > 0.95 * np.linalg.norm(neuron.coef_)


def test_many_classes_in_many_dimensions():
    problem = make_multiclass("cubic", 60_000, 120, 3)
    model = fp.HalfspaceClassifier().fit(problem.X[:40_000], problem.y[:40_000])
    planted = np.mean((problem.y_planted == problem.y)[40_000:])
    assert model.score(problem.X[40_000:], problem.y[40_000:]) > planted - 0.025


def test_a_good_linear_fit_is_spared_the_high_degrees(monkeypatch):
    looks = []
    monkeypatch.setattr(screen, "polish", lambda *given, real=screen.polish: looks.append(1) or real(*given))
    for name, n_looks in (("logistic", 0), ("cubic", 1)):
        problem = make_classification(name, 8000, 60)
        fp.HalfspaceClassifier().fit(problem.X, problem.y)
        assert len(looks) == n_looks


def test_polishing_a_direction_with_few_distinct_values_gives_the_variance_that_it_explains(rng, team):
    X = 1.0 * (rng.random((1500, 2)) < 0.16)
    rows = Rows.of(X, X[:, 0] > 0, None, 0, team)
    _, coef = polish(Passes(rows.sample(), fit_whitening(rows)), rng.standard_normal((2, 200)))
    explained = np.sum(coef**2, axis=1)
    assert explained.max() == pytest.approx(1, abs=0.01)
