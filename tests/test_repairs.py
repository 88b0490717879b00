"""Each repair of awkward columns, on a table that needs it and no other."""

import dataclasses

import numpy as np
import pytest
from scipy import sparse
from steps import accuracy, as_given, flipped, rows_of

import fastproper as fp
from benchmarks import columns
from fastproper.default import learner
from fastproper.default.local_whitening import LocalFit
from fastproper.default.preparation import prepare
from fastproper.runtime.team import Team

FILL = -9999.0


@pytest.fixture
def team():
    with Team(1) as team:
        yield team


@pytest.mark.parametrize("kind", ["a sum of skewed columns", "the same among ten very skewed"])
def test_local_whitening_finds_a_boundary_inside_a_clump(kind):
    X, y, *test = columns.problem(kind, 5000, 0.05, 0)
    assert fp.HalfspaceClassifier().fit(X, y).score(*test) > 0.995


def test_a_skewed_column_among_many_is_tried_in_a_finer_unit(rng):
    X = rng.standard_normal((3600, 150))
    y = np.digitize(X[:, 0], [-0.7, 0, 0.7])
    X[:, 0] = np.exp(2 * X[:, 0])
    assert accuracy(rng, X, y, 600) > 68


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_difference_of_twins_is_learnt(rng, storage):
    X = rng.standard_normal((2400, 40))
    y = np.digitize(X[:, 0] + 0.5 * X[:, 2], [-0.5, 0.5])
    X[:, 0] = 3 * X[:, 1] + 0.01 * X[:, 0]
    assert accuracy(rng, storage(X), y, 400) > 75


def test_twins_whose_difference_says_nothing_are_left_alone(team, rng):
    X = rng.standard_normal((1000, 4))
    X[:, 0] = X[:, 1] + 0.01 * X[:, 0]
    assert prepare(rows_of(team, X, X[:, 2] > 0)).recoding.twins == ()


def filled_table(rng, slopes):
    """Column 0 has these slopes by class, and each class has a column of its own. Then 40% of column 0 is lost."""
    X = rng.standard_normal((6000, 1 + len(slopes)))
    y = (X[:, 1:] + np.outer(X[:, 0], slopes)).argmax(axis=1)
    X[rng.random(6000) < 0.4, 0] = FILL
    return X, y, X[:, 0] == FILL


def test_real_values_beside_a_common_fill_are_learnt(rng):
    X, y, is_filled = filled_table(rng, [-3, 0, 3])
    assert fp.HalfspaceClassifier().fit(X, y).score(X[~is_filled], y[~is_filled]) > 0.98


@pytest.mark.parametrize(("slopes", "n_contenders"), [([0, 0, 0, 0], 4), ([0, 0, 0, 4], 3), ([-9, -3, 3, 9], 1)])
def test_the_classes_that_share_the_best_slope_contend_for_filled_rows(rng, slopes, n_contenders):
    X, y, is_filled = filled_table(rng, slopes)
    predicted = fp.HalfspaceClassifier().fit(X, y).predict(X[is_filled])
    assert np.unique(predicted).tolist() == list(range(n_contenders))


def test_filled_rows_that_tell_nothing_do_not_blur_the_others(team, rng):
    X = rng.standard_normal((3000, 4))
    y = X[:, :2].sum(axis=1) > 0
    X[1500:, 0], y[1500:] = FILL, rng.random(1500) < 0.5
    assert prepare(rows_of(team, X, y)).every.count == 1500


def test_filled_rows_that_tell_something_count_less(team, rng):
    X, y, is_filled = filled_table(rng, [-1, 1])
    weight = prepare(rows_of(team, X, y)).every.weight
    assert 0 < weight[is_filled].min() <= weight[is_filled].max() < weight[~is_filled].min() / 2


@pytest.mark.parametrize("kind", ["a heavy tail", "mostly zero"])
def test_what_is_no_fill(team, rng, kind):
    X = rng.standard_normal((1000, 2))
    X[:, 0] = np.maximum(rng.standard_cauchy(1000), 0) if kind == "a heavy tail" else (X[:, 0] + 500) * (X[:, 0] > 0.5)
    assert prepare(rows_of(team, X, X[:, 1] > 0)).recoding.fills == ()


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_wild_rows_pull_no_harder_than_others(rng, storage):
    X = rng.standard_normal((4000, 5))
    y = X[:, :3].argmax(axis=1)
    X[:10] *= -(10.0 ** rng.uniform(3, 9, (10, 1)))
    assert accuracy(rng, storage(X), y, 1000) > 97


def test_empty_sparse_columns_change_nothing(rng):
    is_stored = rng.random((1000, 30)) < np.append(1, np.full(29, 0.3))  # column 0 orders the rows of both forms
    X = sparse.csr_array(rng.standard_normal((1000, 30)) * is_stored)
    y, places = flipped(rng, X @ rng.standard_normal(30) > 0, 0.1), 100 * np.arange(30)
    hashed = sparse.csr_array((X.data, places[X.indices], X.indptr), (1000, 3000))
    narrow, wide = (fp.HalfspaceClassifier().fit(each, y) for each in (X, hashed))
    np.testing.assert_allclose(wide.coef_[:, places], narrow.coef_, rtol=1e-6)
    assert np.count_nonzero(wide.coef_) == 30


def test_finer_coordinates_that_validate_worse_are_passed_over(team, rng, monkeypatch):
    X = rng.standard_normal((2000, 3))
    y = X.argmax(axis=1)
    blind = dataclasses.replace(as_given(team, X, y).descents.coordinates, rotation=np.diag([0.0, 1, 1, 1]))
    monkeypatch.setattr(learner, "has_clump", lambda *_: True)
    monkeypatch.setattr(learner, "whiten_locally", lambda *_: LocalFit(blind, np.eye(4, 3), X))
    monkeypatch.setattr(LocalFit, "beats", lambda *_: True)
    assert fp.HalfspaceClassifier().fit(X, y).score(X, y) > 0.98


def test_an_offset_of_the_real_values_beside_a_fill_changes_little(rng):
    X, y, is_filled = filled_table(rng, [0, 0, 0, 4])
    moved = X + np.outer(~is_filled, [200, 0, 0, 0, 0])
    plain, offset = (fp.HalfspaceClassifier().fit(each, y).predict(each) for each in (X, moved))
    assert np.mean(plain == offset) > 0.98


def test_confidence_counts_the_filled_rows_in_full(rng):
    X, y, _ = filled_table(rng, [-9, -3, 3, 9])
    model = fp.HalfspaceClassifier().fit(X, y)
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.03)
