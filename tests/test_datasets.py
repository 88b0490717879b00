import numpy as np
import pytest

from fastproper import datasets

OPT = dict(zip(datasets.LABEL_MODELS, [20.0, 20.0, 9.5, 3.3, 9.8, 24.1, 19.1, 16.8, 23.9, 33.7, 21.7], strict=True))


@pytest.mark.parametrize("name", datasets.LABEL_MODELS)
def test_opt_and_population_error(rng, name):
    problem = datasets.make_classification(name, 400_000, 3)
    assert 100 * problem.opt == pytest.approx(OPT[name], abs=0.05)
    for coef in (problem.plane[:, 0], problem.plane[:, 1], rng.standard_normal(3), np.zeros(3)):
        observed = np.mean((problem.X @ coef - 0.2 >= 0) != (problem.y > 0))
        assert problem.error(coef, -0.2) == pytest.approx(observed, abs=0.003)
        assert problem.excess(coef, -0.2) >= 0


def test_error_has_its_closed_form():
    problem = datasets.make_classification("random", 1, 3)
    u, v = problem.plane.T
    for angle in (0.001, 0.3, 1.5, 2.5):
        for other in (v, np.cross(u, v)):
            expected = 0.2 + 0.6 * angle / np.pi
            assert problem.error(np.cos(angle) * u + np.sin(angle) * other) == pytest.approx(expected, abs=2e-6)


def test_seeded():
    first, same, other = (datasets.make_classification("wedge", 50, 4, random_state=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.X, same.X)
    np.testing.assert_array_equal(first.y, same.y)
    assert not np.array_equal(first.X, other.X)
