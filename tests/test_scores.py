"""What the default's scores and probabilities mean, and the least that it must achieve."""

import numpy as np
import pytest
from scipy import special
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier

import fastproper as fp


def logistic_fits(n_samples, coef, intercept):
    for seed in range(7):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((n_samples, len(coef))) * np.logspace(0, 2, len(coef))
        risk = special.expit(X @ (coef / np.logspace(0, 2, len(coef))) + intercept)
        yield X, risk, fp.HalfspaceClassifier().fit(X, rng.random(n_samples) < risk)


@pytest.mark.parametrize("intercept", [-2.5, 0])
def test_high_risks_are_not_capped_by_flips_that_are_not_there(intercept):
    fits = logistic_fits(5000, np.array([1.2, -1.2, 0.6, 0]), intercept)
    assert max(np.abs(model.predict_proba(X)[:, 1] - risk)[risk > 0.9].mean() for X, risk, model in fits) < 0.04


@pytest.mark.parametrize("size", [0.7, 2, 6])
def test_slopes_are_log_odds(size):
    coef = size * np.array([0.8, -0.6, 0, 0])
    found = [model.coef_[0] * np.logspace(0, 2, 4) for _, _, model in logistic_fits(20_000, coef, -1)]
    assert np.median(np.linalg.norm(found - coef, axis=1)) < 0.1 * size


def test_slopes_of_many_classes_are_log_odds(rng):
    X, coef = rng.standard_normal((20_000, 5)), rng.standard_normal((4, 5))
    found = fp.HalfspaceClassifier().fit(X, (X @ coef.T + rng.gumbel(size=(20_000, 4))).argmax(axis=1)).coef_
    assert np.linalg.norm((found - found[0]) - (coef - coef[0])) < 0.1 * np.linalg.norm(coef - coef[0])


def test_under_flips_slopes_are_the_true_classes_log_odds(rng):
    X = rng.standard_normal((40_000, 3))
    y = (rng.random(40_000) < special.expit(5 * X[:, 0])) ^ (rng.random(40_000) < 0.15)
    model = fp.HalfspaceClassifier().fit(X, y)
    assert model.coef_[0, 0] == pytest.approx(5, rel=0.2)
    np.testing.assert_allclose(model.calibration_.flip_rates, [[0.85, 0.15], [0.15, 0.85]], atol=0.03)


def test_one_against_the_rest():
    assert cross_val_score(OneVsRestClassifier(fp.HalfspaceClassifier()), *load_iris(return_X_y=True)).mean() > 0.93


@pytest.mark.parametrize("flips", [0, 0.2])
def test_confidence_matches_accuracy_with_a_long_tail_of_classes(rng, flips):
    shares = 1 / np.arange(1, 121) ** 1.5
    y = np.append(np.arange(120), rng.choice(120, 6880, p=shares / shares.sum()))
    X = 0.8 * rng.standard_normal((120, 32))[y] + rng.standard_normal((7000, 32))
    y = np.where(rng.random(7000) < flips, rng.permutation(y), y)
    model = fp.HalfspaceClassifier().fit(X[:5000], y[:5000])
    assert model.predict_proba(X[5000:]).max(axis=1).mean() == pytest.approx(model.score(X[5000:], y[5000:]), abs=0.05)


@pytest.mark.parametrize("seed", range(15))
def test_never_more_training_mistakes_than_a_constant_and_the_scores_still_rank(seed):
    rng, n_classes = np.random.default_rng(seed), 2 + seed % 3
    y = rng.choice(n_classes, 800, p=[0.85, *np.full(n_classes - 1, 0.15 / (n_classes - 1))])
    X = np.column_stack([np.where(y > 0, rng.normal(150, 25, 800), rng.lognormal(4, 0.8, 800)), rng.random(800)])
    weight = rng.exponential(size=800) ** (seed % 2)
    model = fp.HalfspaceClassifier().fit(X, y, weight)
    assert weight @ (model.predict(X) != y) <= weight @ (y != 0)
    assert roc_auc_score(y == 0, model.predict_proba(X)[:, 0]) > 0.75


@pytest.mark.parametrize(("n_samples", "n_classes"), [(10_000, 30), (2000, 12)])
def test_separable_bands(rng, n_samples, n_classes):
    X = rng.random((n_samples, 1))
    y = (n_classes * X[:, 0]).astype(int)
    assert fp.HalfspaceClassifier().fit(X, y).score(X, y) > 0.97
