"""The order in which rows are given changes no answer."""

import numpy as np
import pytest
from scipy import sparse

import fastproper as fp
from fastproper.data.rows import Rows
from fastproper.default.preparation import prepare
from fastproper.runtime.team import Team


def copies(rng):
    return rng.standard_normal((400, 5))[rng.integers(400, size=900)]


TABLES = {
    "real": lambda rng: rng.standard_normal((900, 6)),
    "10,000 rows": lambda rng: rng.standard_normal((10_000, 6)),
    "ties": lambda rng: rng.integers(3, size=(900, 5)),
    "ties in the first ten columns": lambda rng: np.hstack([np.ones((900, 10)), rng.standard_normal((900, 4))]),
    "copies": copies,
    "sparse": lambda rng: sparse.random_array((600, 40), density=0.1, format="csr", random_state=rng),
    "wide and sparse": lambda rng: sparse.random_array((400, 1100), density=0.01, format="csr", random_state=rng),
}


def noisy_table(rng, kind, n_classes, is_weighted):
    """So noisy that any other split into folds gives another classifier. Only true copies share their noise."""
    X = TABLES[kind](rng)
    scores = X @ rng.standard_normal((X.shape[1], n_classes))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    noise = np.sin(1000 * scores) if kind == "copies" else rng.standard_normal(scores.shape)
    return X, (scores + 1.5 * noise).argmax(axis=1), rng.integers(4, size=X.shape[0]) if is_weighted else None


def shuffled(order, *arrays):
    return (None if each is None else each[order] for each in arrays)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kind", TABLES)
def test_predictions(rng, kind, n_classes, is_weighted):
    X, y, weight = noisy_table(rng, kind, n_classes, is_weighted)
    given = fp.HalfspaceClassifier().fit(X, y, weight)
    other = fp.HalfspaceClassifier().fit(*shuffled(rng.permutation(len(y)), X, y, weight))
    np.testing.assert_array_equal(given.predict(X), other.predict(X))


@pytest.mark.parametrize(
    ("kind", "n_classes", "is_weighted"), [("real", 2, False), ("real", 4, True), ("copies", 2, False)]
)
def test_suspicions(rng, kind, n_classes, is_weighted):
    table, order = noisy_table(rng, kind, n_classes, is_weighted), rng.permutation(900)
    given, other = fp.audit_labels(*table), fp.audit_labels(*shuffled(order, *table))
    np.testing.assert_allclose(given.suspicion[order], other.suspicion, atol=1e-4)


def test_fuller_rows_at_a_regular_step_do_not_decide_the_storage(rng):
    X = rng.standard_normal((300, 1100)) * (rng.random((300, 1100)) < np.tile([0.1, 0.01, 0.01, 0.01], 75)[:, None])
    y, order = X.sum(axis=1) > 0, rng.permutation(300)
    assert fp.HalfspaceClassifier().fit(X, y).plan_ == fp.HalfspaceClassifier().fit(X[order], y[order]).plan_


def test_the_seed_still_draws_the_folds(rng):
    X, y, _ = noisy_table(rng, "real", 2, False)
    first, second = (fp.audit_labels(X, y, random_state=seed).accuracy for seed in (0, 1))
    assert first != second


def test_equal_rows_that_chance_explains_fall_into_folds_independently(rng):
    """A set's count in a fold is then binomial. It would vary more were they kept together, and less if dealt out."""
    X, y = rng.integers(2, size=(8000, 6)), rng.integers(2, size=8000)
    with Team() as team:
        rows = prepare(Rows.of(X, y, None, 0, team), every_fold=True).rows
        held = [rows.split(k / 5, (k + 1) / 5)[0].sample().index for k in range(5)]
    sets = np.column_stack([X, y]) @ 2 ** np.arange(7)
    counts, wanted = np.array([np.bincount(sets[index], minlength=128) for index in held]), np.bincount(sets) / 5
    assert counts.sum() == 8000
    assert np.sum((counts - wanted) ** 2 / wanted) / (4 * 127) == pytest.approx(1, abs=0.25)
