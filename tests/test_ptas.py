"""Algorithm 2 against its bound, (1 + gamma) OPT + epsilon, on the true distribution."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

import fastproper as fp
from fastproper.datasets import make_classification

GAMMA, EPSILON = 0.02, 0.005


def fit_stripes(cuts, chances, seed):
    """Fit labels that are positive with `chances` between the `cuts` of one direction.

    Returns the initial and the final error less the bound, and the sigma that won.
    """
    rng, direction = np.random.default_rng(seed), np.full(9, 1 / 3)
    X = rng.standard_normal((100_000, 9))
    y = rng.random(len(X)) < np.take(chances, np.searchsorted(cuts, X @ direction))
    model = fp.PTASClassifier(GAMMA, EPSILON).fit(X, y)
    u = ndtri((np.arange(20_000) + 0.5) / 20_000)
    chance = np.take(chances, np.searchsorted(cuts, u))

    def error(positive):
        return np.mean(np.where(positive, 1 - chance, chance))

    def beyond_bound(coef, intercept):
        along = coef @ direction
        positive = ndtr((along * u + intercept) / np.linalg.norm(coef - along * direction))
        return np.mean(chance + positive * (1 - 2 * chance)) - (1 + GAMMA) * opt - EPSILON

    opt = min(min(error(u > cut), error(u < cut)) for cut in [*cuts, np.inf])
    initial = beyond_bound(model.initial_coef_, model.initial_intercept_)
    return initial, beyond_bound(model.coef_[0], model.intercept_[0]), model.sigma_


@pytest.mark.parametrize("name", ["random", "leverage", "wedge"])
def test_ptas_meets_its_bound(name):
    problem = make_classification(name, 50_000, 8)
    model = fp.PTASClassifier(gamma=0.05, epsilon=0.002).fit(problem.X, problem.y)
    assert problem.error(model.coef_, model.intercept_) <= 1.05 * problem.opt + 0.002


def test_ptas_escapes_a_poor_first_halfspace():
    problem = make_classification("slab", 50_000, 8)
    model = fp.PTASClassifier().fit(problem.X, problem.y)
    bound = (1 + model.gamma) * problem.opt + model.epsilon
    assert problem.error(model.initial_coef_, model.initial_intercept_) > bound
    assert problem.excess(model.coef_, model.intercept_) < 0.02


def test_a_localised_step_meets_the_bound_that_the_first_halfspace_misses():
    """A narrow stripe walls the sigmoid loss off from the best threshold, on most seeds."""
    results = [fit_stripes([0.6, 0.75, 0.85, 1.0], [0, 1, 0, 0.7, 0.7], seed) for seed in range(5)]
    assert sum(final <= 0 < initial and sigma < 1 for initial, final, sigma in results) >= 2


@pytest.mark.parametrize("name", ["slab", "cubic"])
def test_localisation_follows_the_best_plane_so_far(name):
    problem = make_classification(name, 100_000, 10)
    model = fp.PTASClassifier().fit(problem.X, problem.y)
    assert problem.excess(model.coef_, model.intercept_) < 0.003
