"""The logistic fit's ridge, and the unit in which it sees the columns."""

import numpy as np
import pytest
from steps import accuracy, as_given

from fastproper.default.ridge import best_ridge
from fastproper.runtime.team import Team


@pytest.fixture
def team():
    with Team(1) as team:
        yield team


def ridge_over_first(team, X, y):
    validation = as_given(team, X, y)
    return best_ridge(validation).loss.ridge / validation.descents.plan.first_ridge


def test_the_ridge_falls_for_classes_that_can_be_parted(team, rng):
    X = rng.standard_normal((1000, 3))
    assert ridge_over_first(team, X, X.argmax(axis=1)) < 0.02


def test_the_ridge_stays_high_for_labels_that_are_noise(team, rng):
    assert ridge_over_first(team, rng.standard_normal((600, 40)), rng.integers(3, size=600)) == 1


def test_wrong_labels_do_not_raise_the_ridge_of_a_narrow_binary_table(team, rng):
    assert ridge_over_first(team, rng.standard_normal((200, 40)), rng.integers(2, size=200)) == 1


def faint_and_strong(rng, n_rows):
    """Ten columns, and then 190 of a sixth of their spread."""
    return rng.standard_normal((n_rows, 200)) * np.where(np.arange(200) < 10, 6.0, 1.0)


def test_a_common_unit_keeps_faint_columns_from_drowning_the_strong(rng):
    X = faint_and_strong(rng, 3200)
    assert accuracy(rng, X, X[:, :10].sum(axis=1) > 0, 200) > 85


def test_columns_are_standardised_where_the_faint_ones_matter(rng):
    X = faint_and_strong(rng, 3200)
    y = rng.random(3200) < 0.5
    X[:, 10:] += 0.3 * y[:, None]
    assert accuracy(rng, X, y, 200) > 90
