"""`max_features`."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

import fastproper as fp
from benchmarks.few_columns import planted


def used(model):
    return np.flatnonzero(np.any(model.coef_, axis=0)).tolist()


def classes_of_few_columns(rng, n_samples, n_features, n_classes, density=1.0):
    X = rng.standard_normal((n_samples, n_features))
    X[:, 6:] *= rng.random((n_samples, n_features - 6)) < density
    return X, (X[:, :6] @ np.linalg.qr(rng.standard_normal((6, 6)))[0][:, :n_classes]).argmax(axis=1)


@pytest.mark.parametrize("flips", ["none", "random", "far"])
@pytest.mark.parametrize("shape", [(1000, 2000, 10), (500, 100, 5)])
def test_auto_finds_the_columns_that_matter(shape, flips):
    X, y, X_test, y_test = planted(shape, flips, 0)
    model = fp.HalfspaceClassifier().fit(X, y)
    assert set(range(shape[2])) <= set(used(model)) and len(used(model)) <= 2 * shape[2]
    assert (
        model.score(X_test, y_test) > 0.95 > fp.HalfspaceClassifier(max_features=None).fit(X, y).score(X_test, y_test)
    )


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("density", [1.0, 0.03])
@pytest.mark.parametrize("max_features", [6, "auto"])
def test_many_classes_share_their_columns(rng, storage, density, max_features):
    X, y = classes_of_few_columns(rng, 2600, 1200, 4, density)
    model = fp.HalfspaceClassifier(max_features=max_features).fit(storage(X[:600]), y[:600])
    assert model.score(X[600:], y[600:]) > 0.9
    assert len(used(model)) <= (6 if max_features == 6 else 12)
    assert set(np.flatnonzero(np.any(model.subspace_.basis, axis=1))) <= set(used(model))
    assert model.predict_proba(X[600:]).max(axis=1).mean() == pytest.approx(model.score(X[600:], y[600:]), abs=0.06)


def test_a_factor_that_all_columns_share_does_not_hide_the_few(rng):
    X = rng.standard_normal((3500, 100)) + rng.standard_normal((3500, 1))
    y = X[:, :4].sum(axis=1) > 0
    assert len(used(fp.HalfspaceClassifier().fit(X[:500], y[:500]))) < 10


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("most", [1, 3, np.int64(7)])
def test_the_limit_holds_with_fills_and_twins(rng, most, refine):
    X = rng.standard_normal((1500, 12))
    y = X[:, :8].sum(axis=1) + 2 * X[:, 1] > 0
    X[:, 1] = X[:, 9] + 0.01 * X[:, 1]
    X[rng.random(1500) < 0.2, 0] = -9999
    model = fp.HalfspaceClassifier(max_features=most, refine=refine).fit(X, y)
    assert 1 <= len(used(model)) <= most
    assert model.score(X, y) > 0.56


def test_all_columns_stay_where_all_matter_or_none_may_be_dropped(rng):
    problem = fp.datasets.make_classification("random", 3000, 60)
    model = fp.HalfspaceClassifier().fit(problem.X, problem.y)
    assert len(used(model)) == 60 and "selection" in model.timings_
    X, y, *_ = planted((500, 100, 5), "none", 0)
    for options in ({"max_features": None}, {"max_features": 100}, {"refine": False}):
        assert len(used(fp.HalfspaceClassifier(**options).fit(X, y))) == 100


def test_selection_flatters_neither_the_interval_nor_the_probabilities():
    highs, confidence = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((1400, 1500)), rng.random(1000) < 0.5
        model = fp.HalfspaceClassifier(max_features=20).fit(X[:1000], y)
        highs.append(model.error_estimate_.high)
        confidence.append(model.predict_proba(X[1000:]).max(axis=1).mean())
    assert sorted(highs)[1] > 0.5
    assert np.mean(confidence) < 0.55


def test_the_audit_gains(rng):
    X, y = classes_of_few_columns(rng, 800, 1500, 3)
    is_wrong = rng.random(800) < 0.1
    assert average_precision_score(is_wrong, fp.audit_labels(X, (y + is_wrong) % 3).suspicion) > 0.9


@pytest.mark.parametrize("value", [0, -1, 2.5, True, "sqrt"])
def test_bad_values(value):
    with pytest.raises(ValueError, match="max_features must be an integer of at least 1 or 'auto'"):
        fp.HalfspaceClassifier(max_features=value).fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize(("value", "count"), [("4", 4), ("all", 100), ("auto", 5)])
def test_from_the_command(run, value, count):
    X, y, *_ = planted((500, 100, 5), "none", 0)
    np.savez("data.npz", X=X, y=y)
    assert np.count_nonzero(run(f"fit data.npz --model model.json --max-features {value}")["coef"]) == count
    assert len(used(fp.load("model.json"))) == count


@pytest.mark.parametrize("seed", range(6))
def test_where_no_fit_beats_a_constant_few_columns_must_not_rank_worse(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((24_000, 50))
    y = X @ rng.standard_normal(50) / 7 + rng.logistic(size=24_000) > 3.3
    ours, every = (fp.HalfspaceClassifier(max_features=most).fit(X[:4000], y[:4000]) for most in ("auto", None))
    areas = [roc_auc_score(y[4000:], model.decision_function(X[4000:])) for model in (ours, every)]
    assert areas[0] > areas[1] - 0.02
