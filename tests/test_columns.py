"""Real columns: clumps, fill values, fine differences, rare classes and copied rows."""

import numpy as np
import pytest
from scipy import special
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import fastproper as fp
from fastproper.data.copies import merge_copies
from fastproper.data.rows import Rows
from fastproper.data.spreads import crowding
from fastproper.data.whitening import fit_whitening
from fastproper.default.association import ranks
from fastproper.default.ranking import area_under_curve
from fastproper.runtime.team import Team


def skewed(rng, n, sigma, d):
    X = 1000 * rng.lognormal(0, sigma, (n, d))
    return X, X[:, 0] < np.quantile(X[:, 0], 0.05)


def filled(rng, n, fill, shares):
    X = rng.uniform(-1, 1, (n, 3))
    X[rng.random((n, 3)) < shares] = fill
    return X, X[:, 0] + X[:, 1] > 0


def times(rng, durations):
    start = 1_700_000_000_000 + rng.integers(0, 31_536_000_000, len(durations))
    return np.column_stack([start, start + durations.astype(int)]), durations.astype(int) > 1000


FINE = {
    "one skewed column": lambda rng, n: skewed(rng, n, 1.5, 1),
    "several very skewed": lambda rng, n: skewed(rng, n, 2.5, 6),
    "fill in 40%": lambda rng, n: filled(rng, n, -9999, [0.4, 0, 0]),
    "huge fill in 70%": lambda rng, n: filled(rng, n, 1e20, [0.7, 0, 0]),
    "fill where it does not matter": lambda rng, n: filled(rng, n, -9999, [0, 0, 0.15]),
    "fills in both": lambda rng, n: filled(rng, n, -9999, [0.3, 0, 0.3]),
    "durations": lambda rng, n: times(rng, rng.uniform(0, 2000, n)),
    "skewed durations": lambda rng, n: times(rng, rng.lognormal(10, 2, n)),
}


@pytest.mark.parametrize("kind", FINE)
@pytest.mark.parametrize(("n", "flips"), [(5000, 0.0), (5000, 0.05), (100_000, 0.05)])
def test_a_boundary_finer_than_the_spread_is_found(rng, kind, n, flips):
    X, y = FINE[kind](rng, n + 20_000)
    model = fp.HalfspaceClassifier().fit(X[:n], y[:n] ^ (rng.random(n) < flips))
    assert model.score(X[n:], y[n:]) > 0.995


@pytest.mark.parametrize("estimator", [fp.PTASClassifier(), fp.PolynomialClassifier(), fp.NeuronRegressor("sigmoid")])
def test_every_learner_sees_a_duration(rng, estimator):
    X, y = FINE["durations"](rng, 5000)
    assert estimator.fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("offset", [0, 3])
def test_rounding_is_not_a_direction(rng, dtype, offset):
    parts = (offset + rng.standard_normal((3000, 3))).astype(dtype)
    X = np.column_stack([parts, parts.sum(axis=1), np.eye(4)[rng.integers(4, size=3000)]])
    with Team() as team:
        assert fit_whitening(Rows.of(X, parts[:, 0] > offset, None, 0, team)).rank == 6


def test_crowding_is_relative_to_a_gaussian(rng):
    X = rng.standard_normal((1000, 5))
    X.sort(axis=0)
    assert 1 < crowding(X.T).max() < 1.6
    assert crowding(1.0 * (X.T > 0)).max() < 1
    assert crowding(np.where(X > 0, X, -9999).T).min() > 1000


def test_area_under_curve(rng):
    scores, y, weight = rng.standard_normal(300), rng.choice([-1, 1], 300), rng.exponential(size=300)
    assert area_under_curve(scores + y, y * weight) == pytest.approx(roc_auc_score(y, scores + y, sample_weight=weight))


@pytest.mark.parametrize("seed", range(6))
def test_scores_rank_where_the_constant_makes_fewest_mistakes(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.exponential(size=(40_000, 4)), rng.random((40_000, 8)) < 0.2])
    score = X @ rng.standard_normal(12)
    y = rng.random(40_000) < 0.3 * special.expit(1.2 * (score - score.mean()) / score.std() - 3.5)
    ours, logistic = (
        roc_auc_score(y[20_000:], model.fit(X[:20_000], y[:20_000]).decision_function(X[20_000:]))
        for model in (fp.HalfspaceClassifier(), LogisticRegression())
    )
    assert ours > logistic - 0.02 > 0.6


@pytest.mark.parametrize("estimator", [fp.HalfspaceClassifier(), fp.PTASClassifier()])
def test_copies_do_not_narrow_the_interval(estimator):
    missed = 0
    for seed in range(10):
        problem = fp.datasets.make_classification("logistic", 200, 30, random_state=seed)
        model = estimator.fit(np.tile(problem.X, (20, 1)), np.tile(problem.y, 20))
        estimate = model.error_estimate_
        missed += not estimate.low <= problem.error(model.coef_, model.intercept_) <= estimate.high
        assert estimate.n_rows < 30
    assert missed <= 2


def merged_weights(X, y):
    with Team() as team:
        rows = merge_copies(Rows.of(X, y, None, 0, team))
        sample = rows.sample()
    return np.bincount(sample.index, sample.weight / sample.weight.min(), len(X))


def test_an_oversampled_class_becomes_weights(rng):
    X = np.column_stack([rng.standard_normal((5000, 3)).round(4), rng.integers(2, size=5000)])
    index = np.append(np.arange(5000), rng.integers(100, size=4800))
    np.testing.assert_allclose(merged_weights(X[index], index < 100), np.bincount(index, minlength=9800), rtol=1e-6)


@pytest.mark.parametrize("noise", [0.0, 0.2])
@pytest.mark.parametrize("n_features", [3, 8, 14])
def test_rows_that_coincide_stay_independent(rng, n_features, noise):
    X = rng.random((20_000, n_features)) < 0.3
    assert (merged_weights(X, X[:, 0] ^ (rng.random(20_000) < noise)) == 1).all()


def test_a_category_with_many_attributes_is_no_copy(rng):
    X = rng.standard_normal((100, 10))[rng.integers(100, size=20_000)]
    assert (merged_weights(X, rng.random(20_000) < special.expit(X[:, 0] / 2)) == 1).all()


@pytest.mark.parametrize("mean", [0, 0.1, 2, 1e6])
def test_the_zooms_ranks_are_mean_ranks_up_to_a_shift(rng, mean):
    values = 1.0 * rng.poisson(mean, 500)
    assert np.ptp(ranks(values) - rankdata(values)) == 0
