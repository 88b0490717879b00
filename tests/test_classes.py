"""More than two classes."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression

import fastproper as fp
from fastproper.datasets import CLASS_MODELS, make_multiclass


def loss_to_planted(problem, n_training):
    """Points of accuracy on the other rows' recorded labels."""
    model = fp.HalfspaceClassifier().fit(problem.X[:n_training], problem.y[:n_training])
    X, y = problem.X[n_training:], problem.y[n_training:]
    return 100 * (np.mean(problem.y_planted[n_training:] == y) - model.score(X, y))


@pytest.mark.parametrize("name", CLASS_MODELS)
@pytest.mark.parametrize("n_classes", [3, 6])
def test_reaches_the_planted_classifier(name, n_classes):
    assert loss_to_planted(make_multiclass(name, 100_000, 10, n_classes), 50_000) < (1 if name == "slab" else 0.4)


def test_algorithm_1_finds_the_boundary_that_the_softmax_misses():
    problem = make_multiclass("cubic", 30_000, 10, 3)
    unrefined, softmax = fp.HalfspaceClassifier(refine=False), LogisticRegression()
    wanted = problem.coef[1] - problem.coef[0]
    normals = [np.diff(model.fit(problem.X, problem.y).coef_[:2], axis=0)[0] for model in (unrefined, softmax)]
    ours, theirs = (normal @ wanted / np.linalg.norm(normal) / np.linalg.norm(wanted) for normal in normals)
    assert ours > 0.99 > 0.9 > theirs


def test_shapes_labels_and_stage_results():
    problem, names = make_multiclass("cubic", 20_000, 8, 4), np.array(["ant", "bee", "cat", "dog"], object)
    model = fp.HalfspaceClassifier().fit(problem.X, names[problem.y])
    assert (model.coef_.shape, model.intercept_.shape, model.width_) == ((4, 8), (4,), None)
    np.testing.assert_allclose(model.decision_function(problem.X), problem.X @ model.coef_.T + model.intercept_)
    np.testing.assert_array_equal(model.predict(problem.X), names[model.decision_function(problem.X).argmax(axis=1)])
    estimate = model.error_estimate_
    assert estimate.low < np.mean(problem.y != problem.y_planted) < estimate.high
    normal = problem.coef[1] - problem.coef[0]
    assert np.linalg.norm(normal @ model.subspace_.basis) > 0.95 * np.linalg.norm(normal)


@pytest.mark.parametrize("step", [0, 1])
def test_flipped_digits(rng, step):
    X, y = load_digits(return_X_y=True)
    order = rng.permutation(len(y))
    train, test = order[:1300], order[1300:]
    recorded = np.where(rng.random(1300) < 0.3, (y[train] + (step or rng.integers(1, 10, 1300))) % 10, y[train])
    ours, logistic = (
        model.fit(X[train] / 16, recorded).score(X[test] / 16, y[test])
        for model in (fp.HalfspaceClassifier(), LogisticRegression(max_iter=1000))
    )
    assert ours > max(0.92, logistic + 0.01)


@pytest.mark.parametrize("n_rare", [5, 20])
def test_rare_classes_are_predicted(rng, n_rare):
    centres, y = 3 * rng.standard_normal((6, 12)), np.repeat(np.arange(6), [3000, 3000, 3000, n_rare, n_rare, n_rare])
    recorded = np.where((y < 3) & (rng.random(len(y)) < 0.2), (y + 1) % 3, y)
    model = fp.HalfspaceClassifier().fit(centres[y] + rng.standard_normal((len(y), 12)), recorded)
    assert model.predict(centres).tolist() == list(range(6))


def test_a_tiny_table_does_as_well_as_logistic_regression():
    leads = []
    for seed in range(10):
        rng, y = np.random.default_rng(seed), np.arange(2035) % 5
        X = rng.normal(0, 1.3, (5, 5))[y] + rng.standard_normal((2035, 5))
        ours, theirs = (
            each.fit(X[:35], y[:35]).score(X[35:], y[35:]) for each in (fp.HalfspaceClassifier(), LogisticRegression())
        )
        leads.append(ours - theirs)
    assert np.mean(leads) > -0.015


def test_a_thousand_classes(rng):
    centres, y = 2 * rng.standard_normal((1000, 16)), np.arange(4000) % 1000
    model = fp.HalfspaceClassifier().fit(centres[y] + 0.3 * rng.standard_normal((4000, 16)), y)
    assert model.score(centres, np.arange(1000)) > 0.99


def test_weights_move_the_boundaries_and_a_class_without_any_is_not_predicted(rng):
    y = np.arange(9000) % 3
    X = np.eye(3)[y] + rng.standard_normal((9000, 3))
    shares = [
        np.bincount(fp.HalfspaceClassifier(class_weight=costs).fit(X, y).predict(X), minlength=3) / 9000
        for costs in (None, {2: 5}, {2: 0}, {0: 0, 2: 0})
    ]
    assert shares[1][2] > shares[0][2] + 0.3
    assert shares[2][2] == 0
    assert shares[3].tolist() == [0, 1, 0]
    assert BaggingClassifier(fp.HalfspaceClassifier(), random_state=0).fit(X[:9], y[:9]).predict(X).shape == (9000,)


@pytest.mark.parametrize("column", [0, 3])
def test_a_fill_value_spoils_nothing(rng, column):
    X = rng.uniform(-1, 1, (12_000, 4))
    X[rng.random(12_000) < (0.4 if column == 0 else 0.15), column] = -9999
    y = np.digitize(X[:, 0] + X[:, 1], [-0.4, 0.4])
    assert fp.HalfspaceClassifier().fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.98


def test_threads_memory_maps_and_files_give_the_same_model(tmp_path):
    problem = make_multiclass("far", 60_000, 12, 5)
    np.save(tmp_path / "X.npy", problem.X)
    one = fp.HalfspaceClassifier(n_jobs=1).fit(problem.X, problem.y)
    fp.save(fp.HalfspaceClassifier(n_jobs=2).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), problem.y), tmp_path / "m")
    np.testing.assert_array_equal(
        fp.load(tmp_path / "m").decision_function(problem.X), one.decision_function(problem.X)
    )


@pytest.mark.parametrize("estimator", [fp.PTASClassifier(), fp.ExactHalfspaceClassifier(), fp.PolynomialClassifier()])
def test_binary_learners_name_the_one_to_use(estimator):
    with pytest.raises(ValueError, match=r"Only binary.*HalfspaceClassifier takes more"):
        estimator.fit([[0.0], [1.0], [2.0]], [0, 1, 2])


@pytest.mark.parametrize("offset", [0, 1e6])
def test_float32_products_are_used_only_where_nothing_cancels(rng, offset):
    X = rng.standard_normal((3000, 12))
    model = fp.HalfspaceClassifier().fit(X + offset, X[:, :9].argmax(axis=1))
    rows = (X + offset).astype(np.float32)
    expected = rows.astype(float) @ model.coef_.T + model.intercept_
    scores = model.decision_function(rows)
    np.testing.assert_allclose(scores, expected, atol=1e-5 * expected.std())
    np.testing.assert_array_equal(model.predict(rows), scores.argmax(axis=1))
    np.testing.assert_array_equal(model.predict_proba(rows).argmax(axis=1), scores.argmax(axis=1))
