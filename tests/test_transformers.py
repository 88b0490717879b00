import naive
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import subspace_angles

import fastproper as fp

TARGETS = {
    "parity": lambda u, v: np.sign(u * v),
    "real": lambda u, v: 1e6 * (u**2 + np.sin(v)),
    "three labels": lambda u, v: np.where(abs(u) > 1, "outer", np.where(v > 0, "up", "down")),
}


@pytest.mark.parametrize("target", TARGETS)
def test_subspace_finds_the_hidden_plane(target):
    problem = fp.datasets.make_classification("random", 50_000, 20)
    reducer = fp.InfluenceSubspace().fit(problem.X + 5, TARGETS[target](*(problem.X @ problem.plane).T))
    assert np.degrees(subspace_angles(reducer.components_.T, problem.plane).max()) < 5
    reduced = reducer.transform(problem.X + 5)
    np.testing.assert_allclose(reduced.T @ reduced / 50_000, np.eye(2), atol=1e-3)


def test_names_and_pandas_output(rng):
    X = pd.DataFrame(rng.standard_normal((200, 2)), columns=["a", "b"], index=range(5, 205))
    features = fp.HermiteFeatures(3).set_output(transform="pandas").fit_transform(X)
    np.testing.assert_allclose(features, naive.hermite_features(X, 3), atol=1e-12)
    np.testing.assert_allclose(features["H2(a) H1(b)"], (X.a**2 - 1) / np.sqrt(2) * X.b)
    reduced = fp.InfluenceSubspace(1).set_output(transform="pandas").fit_transform(X, X.a)
    assert reduced.columns.tolist() == ["influencesubspace0"]
    assert abs(reduced["influencesubspace0"].corr(X.a)) == pytest.approx(1)


def test_polynomial_classifier_is_the_l1_fit_with_its_best_threshold():
    problem = fp.datasets.make_classification("slab", 2000, 2)
    model = fp.PolynomialClassifier(3).fit(problem.X, problem.y)
    values = model.polynomial_(problem.X)
    assert np.abs(values - problem.y).sum() == pytest.approx(
        naive.l1_loss(naive.hermite_features(problem.X, 3), problem.y), rel=1e-5
    )
    fewest = naive.count_errors(values[:, None], problem.y, np.ones((2000, 1)), -values).min()
    assert (model.predict(problem.X) != problem.y).sum() == fewest < 2000 * problem.opt
