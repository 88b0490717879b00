"""What every estimator owes scikit-learn and its users."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastproper as fp

CLASSIFIERS = [fp.HalfspaceClassifier(), fp.PTASClassifier(), fp.ExactHalfspaceClassifier(), fp.PolynomialClassifier()]
LEARNERS = [*CLASSIFIERS, fp.NeuronRegressor(), fp.InfluenceSubspace()]
PROBLEM = fp.datasets.make_classification("leverage", 1500, 3)


def named(value):
    return type(value).__name__ if hasattr(value, "fit") else None


def output(model, X):
    return model.predict(X) if hasattr(model, "predict") else np.abs(model.transform(X))


def expected_failures(estimator):
    reason = "repeated rows fall into different random splits, and many halfspaces can tie; objectives are tested below"
    return (
        {}
        if isinstance(estimator, fp.HermiteFeatures)
        else {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    )


@parametrize_with_checks(
    [
        *(each for each in LEARNERS if each is not CLASSIFIERS[2]),
        fp.ExactHalfspaceClassifier(0.5),
        fp.HermiteFeatures(),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", LEARNERS, ids=named)
def test_weights_and_repeats_reach_equal_objectives(rng, estimator):
    problem = fp.datasets.make_classification("random", 6000, 3)
    X, y = problem.X, problem.y
    # The weights favour rows that follow another rule, so ignoring them would cost far more than the tolerance.
    repeats = np.where((X[:, 1] > 0) == (y > 0), rng.integers(3, 6, 6000), rng.random(6000) < 0.3)

    def objective(model):
        if hasattr(model, "transform"):
            design = np.column_stack([model.transform(X)[:, 0], np.ones(6000)]).repeat(repeats, axis=0)
            return np.linalg.lstsq(design, y.repeat(repeats))[1][0] / repeats.sum() / 4
        return np.average((model.predict(X) - y) ** 2, weights=repeats) / 4

    weighted = objective(clone(estimator).fit(X, y, repeats))
    repeated = objective(clone(estimator).fit(X.repeat(repeats, axis=0), y.repeat(repeats)))
    assert weighted == pytest.approx(repeated, abs=1e-12 if estimator is CLASSIFIERS[2] else 0.006)
    assert objective(clone(estimator).fit(X, y)) > weighted + 0.015


@pytest.mark.parametrize("estimator", LEARNERS, ids=named)
@pytest.mark.parametrize("change", ["tiny", "huge", "offset", "weights"])
def test_units_do_not_matter(estimator, change):
    X, weight = PROBLEM.X, 1.0 + np.arange(1500) % 3
    moved = {"tiny": X * 1e-10, "huge": X * [1e10, 1, 1e-10], "offset": 10 + 0.1 * X}.get(change, X)
    first = clone(estimator).fit(X, PROBLEM.y, weight)
    second = clone(estimator).fit(moved, PROBLEM.y, weight * (1e9 if change == "weights" else 1))
    assert np.mean(np.abs(output(first, X) - output(second, moved)) > 1e-2) < 0.004


@pytest.mark.parametrize("estimator", [fp.HalfspaceClassifier(6), fp.PolynomialClassifier(6)], ids=named)
def test_raw_index_and_narrow_offset_column_at_degree_6(rng, estimator):
    X = np.column_stack([np.arange(12_000), rng.normal(10, 0.1, 12_000)])
    y = X[:, 0] / 3464 + 10 * X[:, 1] > 102
    assert clone(estimator).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("estimator", [each for each in LEARNERS if each is not CLASSIFIERS[2]], ids=named)
def test_same_seed_same_model_on_any_thread_count(estimator):
    problem = fp.datasets.make_classification("decoy", 70_000, 12)
    models = [clone(estimator).set_params(n_jobs=n_jobs).fit(problem.X, problem.y) for n_jobs in (1, 2, 64)]
    scores = [getattr(model, "decision_function", lambda X, m=model: output(m, X))(problem.X) for model in models]
    np.testing.assert_array_equal(scores[0], scores[1])
    np.testing.assert_array_equal(scores[0], scores[2])


def assert_alike_in_any_batch(method, X, rtol=0.0):
    """Alone, at another position, beside a row of zeros, and in either layout. With no `rtol`, to the last bit."""
    whole, n_rows = method(X), X.shape[0]
    for rows in (slice(1), slice(n_rows - 1, None), slice(3, 10), slice(1, None), np.arange(n_rows)[::-1]):
        np.testing.assert_allclose(method(X[rows]), whole[rows], rtol=rtol)
    stack = sparse.vstack if sparse.issparse(X) else np.vstack
    np.testing.assert_allclose(method(stack([0 * X[:1], X]))[1:], whole, rtol=rtol)
    by_column = X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)
    np.testing.assert_allclose(method(by_column[3:10]), method(by_column)[3:10], rtol=rtol)
    np.testing.assert_allclose(1.0 * method(by_column), 1.0 * whole, atol=1e-9 * np.abs(1.0 * whole).max())


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_classes", "n_features"), [(2, 21), (3, 5), (10, 10), (17, 129)])
def test_a_row_scores_alike_in_any_batch(rng, storage, dtype, n_classes, n_features):
    y = np.arange(2501) % n_classes
    noise, centres = rng.standard_normal((2501, n_features)), rng.standard_normal((n_classes, n_features))
    model = fp.HalfspaceClassifier().fit(1e6 + centres[y] + noise, y)
    X = (1e6 + centres[y] + noise).astype(dtype)
    exact = X.astype(np.longdouble) @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(model.decision_function(storage(X)), exact.squeeze(), atol=1e-6 * exact.std())
    assert_alike_in_any_batch(model.decision_function, storage(X))
    assert_alike_in_any_batch(model.predict, storage(X))
    assert_alike_in_any_batch(model.predict_proba, storage(X), rtol=1e-13)


@pytest.mark.parametrize("estimator", [*CLASSIFIERS[1:3], fp.NeuronRegressor("tanh"), fp.HermiteFeatures()], ids=named)
def test_every_estimator_treats_a_row_alike_in_any_batch(rng, estimator):
    X = 100 + rng.standard_normal((1001, 9))
    model = clone(estimator).fit(X[:300], X[:300].sum(axis=1) > 900)
    for name in {"decision_function", "predict", "transform"} & set(dir(model)):
        assert_alike_in_any_batch(getattr(model, name), X)


@pytest.mark.parametrize("dtype", [np.longdouble, np.float16, ">f8", ">f4", ">i4", object], ids=str)
@pytest.mark.parametrize(("storage", "n_features"), [("csr", 6), ("csr", 1500), ("csc", 1500), ("coo", 1500)])
def test_sparse_values_of_any_real_type(rng, dtype, storage, n_features):
    counts = rng.integers(1, 9, (200, n_features)) * (rng.random((200, n_features)) < 3 / n_features)
    X, y = sparse.csr_array(counts, dtype=float), counts[:, ::2].sum(axis=1) > counts[:, 1::2].sum(axis=1)
    odd = X.asformat(storage, copy=True)
    odd.data = odd.data.astype(dtype)
    expected, model = fp.HalfspaceClassifier().fit(X, y), fp.HalfspaceClassifier().fit(odd, y)
    np.testing.assert_array_equal(model.decision_function(odd), expected.decision_function(X))
    assert odd.dtype == dtype


@pytest.mark.parametrize("estimator", [each for each in CLASSIFIERS if each is not CLASSIFIERS[2]], ids=named)
def test_class_weight_may_name_a_class_that_y_lacks(estimator):
    X, y = PROBLEM.X[:200], np.where(PROBLEM.y[:200] > 0, "yes", "no")

    def scores(class_weight):
        return clone(estimator).set_params(class_weight=class_weight).fit(X, y).decision_function(X)

    np.testing.assert_array_equal(scores({"no": 1, "maybe": 9, "yes": 4}), scores({"yes": 4}))
    with pytest.raises(ValueError, match="class_weight has the label 'Yes', but the classes are"):
        scores({"no": 1, "Yes": 4})


@pytest.mark.parametrize("estimator", LEARNERS, ids=named)
def test_frames_views_and_pickles(estimator):
    X, y, weight = PROBLEM.X.repeat(2, axis=1)[:, ::2], PROBLEM.y.repeat(2)[::2], np.ones(1500)
    for array in (X, y, weight):
        array.flags.writeable = False
    expected = output(clone(estimator).fit(X, y, weight), X)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = pickle.loads(pickle.dumps(clone(estimator).fit(frame, pd.Series(y))))
    assert np.mean(np.abs(output(model, frame) - expected) > 1e-3) < 0.004
    assert model.feature_names_in_.tolist() == list("abc")


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=named)
@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [0.5, 1.5], pd.Categorical(["a", "b"])])
def test_any_two_labels(estimator, labels):
    y = pd.Series(labels)[(PROBLEM.y > 0) * 1]
    model = clone(estimator).fit(PROBLEM.X, y)
    assert model.classes_.tolist() == list(labels)
    assert np.mean(model.predict(PROBLEM.X) == y.to_numpy()) > 0.85


DAYS = pd.Series(pd.date_range("2020-01-01", periods=40))
NOT_NUMBERS = {
    "dates": DAYS,
    "zoned dates": DAYS.dt.tz_localize("UTC"),
    "date objects": DAYS.dt.date,
    "periods": DAYS.dt.to_period("D"),
    "time spans": DAYS - DAYS[0],
    "text": DAYS.dt.day_name(),
    "categories": DAYS.dt.day_name().astype("category"),
}


@pytest.mark.parametrize("estimator", [CLASSIFIERS[0], *LEARNERS[4:], fp.HermiteFeatures()], ids=named)
def test_a_column_that_is_not_numbers_is_named(estimator):
    frame, y = pd.DataFrame(PROBLEM.X[:40], columns=["a", "when", "c"]), PROBLEM.y[:40]
    model = clone(estimator).fit(frame, y)
    for column in NOT_NUMBERS.values():
        wrong = frame.assign(when=column)
        for call in (lambda X: model.fit(X, y), lambda X: output(model, X), lambda X: fp.hermite_features(X, 1)):
            for X in (wrong, wrong[["when"]]):
                with pytest.raises(ValueError, match="Column 'when' of X holds"):
                    call(X)
    days = DAYS.dt.day
    for dtype in ("Int64", "category", object):
        np.testing.assert_allclose(
            output(model, frame.assign(when=days.astype(dtype))), output(model, frame.assign(when=days))
        )


def test_meta_estimators():
    pipeline = make_pipeline(fp.InfluenceSubspace(), fp.HermiteFeatures(), fp.HalfspaceClassifier())
    search = GridSearchCV(pipeline, {"hermitefeatures__degree": [1, 2]}, n_jobs=2, cv=2)
    assert search.fit(PROBLEM.X, PROBLEM.X[:, 0] * PROBLEM.X[:, 1] > 0).best_params_ == {"hermitefeatures__degree": 2}
    assert search.best_score_ > 0.9
    X, y = load_iris(return_X_y=True)
    for estimator in CLASSIFIERS:
        assert OneVsOneClassifier(estimator).fit(X, y).score(X, y) > 0.9
        chances = CalibratedClassifierCV(estimator, cv=2).fit(PROBLEM.X, PROBLEM.y).predict_proba(PROBLEM.X)
        assert np.mean((chances[:, 1] > 0.5) == (PROBLEM.y > 0)) > 0.75


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=named)
def test_a_class_without_weight_gives_the_constant_classifier(estimator, tmp_path):
    X, y = PROBLEM.X[:60], np.where(PROBLEM.y[:60] > 0, "yes", "no")
    model = clone(estimator).fit(X, y)
    attributes = set(vars(model))
    for label, class_weight, weight in (
        ("no", None, y == "no"),
        ("yes", "balanced", y == "yes"),
        ("no", {"yes": 0}, None),
    ):
        fp.save(clone(estimator).set_params(class_weight=class_weight).fit(X, y, weight), tmp_path / "model.json")
        constant = fp.load(tmp_path / "model.json")
        assert set(vars(constant)) == attributes
        assert constant.classes_.tolist() == ["no", "yes"]
        assert set(constant.predict(1e6 * PROBLEM.X)) == {label}
        if hasattr(constant, "polynomial_"):
            assert set(constant.polynomial_(X)) == {1.0 if label == "yes" else -1.0}
            assert not constant.polynomial_.influence_matrix().any()
    with pytest.raises(ValueError, match="no row with any weight"):
        model.set_params(class_weight={"yes": 0}).fit(X, y, y == "yes")


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=named)
def test_bagging_with_a_class_of_one_row(estimator):
    X, y = np.append(np.arange(11.0), 30)[:, None], np.arange(12) == 11
    bag = BaggingClassifier(estimator, n_estimators=8, random_state=0).fit(X, y)
    missed = [member for member, drawn in zip(bag.estimators_, bag.estimators_samples_) if 11 not in drawn]
    assert missed
    assert not any(member.predict(X).any() for member in missed)


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=named)
@pytest.mark.parametrize(
    ("X", "y", "weight", "message"),
    [
        ([[0.0], [np.nan]], [0, 1], None, "NaN at row 1, column 0"),
        ([[0.0], [-np.inf]], [0, 1], None, "infinity"),
        ([[0.0], [1.0]], [1, 1], None, "only one class"),
        ([[0.0], [1.0]], [0, 1, 1], None, "X has 2 rows, but y has 3"),
        ([[0.0], [1.0]], [0, np.nan], None, "y contains NaN"),
        ([[0.0], [1.0]], np.array(["a", None]), None, "missing label"),
        ([[0.0], [1.0]], np.array(["2020", "NaT"], "datetime64[D]"), None, "missing label in row 1"),
        ([[0.0], [1.0]], np.array(["a", np.nan], np.dtypes.StringDType(na_object=np.nan)), None, "missing label"),
        ([[0.0], [1.0]], np.array([1j, 2j]), None, "labels must be real numbers"),
        ([[0.0], [1.0]], np.array([(0, 1), (1, 0)], "i4,i4"), None, "labels must be real numbers"),
        ([[0.0], [1.0], [2.0]], [0, 1.5, 2], None, "continuous.*NeuronRegressor"),
        (np.zeros((50, 1)), np.arange(50), None, "looks like an ID"),
        (np.zeros((3003, 1)), np.arange(3003) // 3, None, "1,001 classes; the limit is 1,000"),
        ([[0.0], [1.0]], [0, 1], [0, 0], "zero for every row"),
        ([[0.0], [1.0]], [0, 1], [1, -1], "negative"),
    ],
)
def test_bad_input(estimator, X, y, weight, message):
    with pytest.raises(ValueError, match=message):
        clone(estimator).fit(X, y, weight)


@pytest.mark.parametrize("estimator", LEARNERS, ids=named)
@pytest.mark.parametrize("seed", range(16))
def test_odd_shapes_scales_ties_and_weights(estimator, seed):
    rng = np.random.default_rng(seed)
    n, d = [2, 3, 20, 300][seed % 4], [1, 2, 9, 40][seed // 4]
    X = rng.standard_t(rng.choice([1, 30]), (n, d)).round(rng.choice([0, 9])) * (rng.random(d) < 0.8)
    X, y = (X * 10.0 ** rng.integers(-100, 100, d), np.append([0, 1], rng.random(n - 2) < rng.choice([0.02, 0.5])))
    model = clone(estimator).set_params(**({"time_limit": 0.2} if estimator is CLASSIFIERS[2] else {}))
    result = output(model.fit(X, y, np.exp(4 * rng.standard_normal(n)) if seed % 3 == 0 else None), X)
    assert len(result) == n
    assert np.isfinite(result).all()
    if estimator in CLASSIFIERS and n == 300 and seed % 3:
        assert np.mean(result == y) >= max(y.mean(), 1 - y.mean()) - 0.05


@pytest.mark.parametrize("estimator", [*LEARNERS, fp.HermiteFeatures()], ids=named)
def test_a_failed_fit_keeps_the_last_model(estimator):
    model, frame = clone(estimator), pd.DataFrame(PROBLEM.X, columns=list("abc"))
    with pytest.raises(ValueError, match="NaN"):
        model.fit([[0.0], [np.nan]], [5, 6])
    assert vars(model) == vars(estimator)
    expected = output(model.fit(frame, PROBLEM.y), frame)
    with pytest.raises(ValueError, match="NaN"):
        model.fit([[0.0], [np.nan]], [5, 6])
    if estimator in LEARNERS:
        with pytest.raises(ValueError, match="negative"):
            model.fit([[0.0], [1.0]], [5, 6], [1, -1])
    np.testing.assert_array_equal(output(model, frame), expected)
    assert model.feature_names_in_.tolist() == list("abc")


@pytest.mark.parametrize("estimator", [*LEARNERS, fp.HermiteFeatures()], ids=named)
def test_memory_is_not_quadratic_in_the_rows(estimator):
    problem, model = fp.datasets.make_classification("random", 100_000, 2), clone(estimator).set_params(n_jobs=1)
    model.fit(problem.X[:2000], problem.y[:2000])
    tracemalloc.start()
    output(model.fit(problem.X, problem.y), problem.X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The exact search reserves arenas of about 1 kB a row for each of its two passes.
    assert peak < (3000 if estimator is CLASSIFIERS[2] else 400) * 100_000


@pytest.mark.parametrize("offset", [2**53, -(2**60)])
def test_exact_refuses_integers_that_would_be_rounded(offset):
    frame, y = pd.DataFrame({"time": offset + np.arange(4), "size": 0.5}), [0, 1, 1, 1]
    objects = frame.astype(object).to_numpy()
    for X in (frame, frame.astype({"time": "Int64"}), objects, objects.tolist()):
        with pytest.raises(ValueError, match="float64 would round"):
            fp.ExactHalfspaceClassifier().fit(X, y)
    assert fp.ExactHalfspaceClassifier(0.2).fit(frame[["time"]], y).lower_bound_ == 0
    assert fp.ExactHalfspaceClassifier().fit(frame.assign(time=offset * np.arange(4)), y).n_errors_ == 0
