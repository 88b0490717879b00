import numpy as np
import pytest

import fastproper as fp
from fastproper.datasets import make_regression
from fastproper.paper.activations import ACTIVATIONS


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_slopes_match_values(name):
    points, activation = np.linspace(-30, 30, 100), ACTIVATIONS[name]
    numerical = (activation(points + 1e-6) - activation(points - 1e-6)) / 2e-6
    np.testing.assert_allclose(activation.evaluate(points)[1], numerical, atol=1e-7)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("unit", [1e-30, -1e30])
def test_recovers_a_clean_unit_at_any_scale(activation, unit):
    problem = make_regression("clean", 8000, 7, activation=activation)
    X, y = problem.X * np.logspace(-5, 5, 7) + 3, unit * problem.y
    model = fp.NeuronRegressor(activation).fit(X, y)
    assert model.score(X, y) > 1 - 1e-5
    by_formula = model.scale_ * ACTIVATIONS[activation](X @ model.coef_ + model.intercept_)
    np.testing.assert_allclose(model.predict(X), by_formula, atol=1e-9 * abs(unit))
    assert fp.NeuronRegressor(activation, refine=False).fit(X, y).score(X, y) > 0.97


@pytest.mark.parametrize("name", ["biased", "outliers"])
def test_fits_at_least_as_well_as_the_truth(name):
    problem = make_regression(name, 30_000, 10)
    truth = 2 * np.maximum(1.5 * problem.X @ problem.direction + (-3 if name == "biased" else 0.3), 0)
    predicted = fp.NeuronRegressor().fit(problem.X, problem.y).predict(problem.X)
    assert np.mean((predicted - problem.y) ** 2) <= np.mean((truth - problem.y) ** 2)


def test_picks_the_stronger_of_two_opposed_units():
    problem = make_regression("opposed", 50_000, 10)
    u = problem.X @ problem.direction
    for weak, side in ((0.5, 1), (0.9, -1)):
        coef = fp.NeuronRegressor().fit(problem.X, np.maximum(u - 1, 0) + weak * np.maximum(-u - 0.7, 0)).coef_
        assert side * coef @ problem.direction > 0.99 * np.linalg.norm(coef)


def test_a_wild_value_spoils_nothing():
    problem = make_regression("clean", 5000, 4)
    X = problem.X.copy()
    X[:2, 0] = 1e9, -1e9
    assert fp.NeuronRegressor().fit(X, problem.y).score(X[2:], problem.y[2:]) > 0.995
