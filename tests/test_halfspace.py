import tracemalloc

import numpy as np
import pytest
from scipy import special
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score

import fastproper as fp
from fastproper.data import tiles, whitening
from fastproper.data.operator import Loss, padded
from fastproper.data.rows import Rows
from fastproper.data.spreads import Spreads
from fastproper.data.tiles import Tiles
from fastproper.datasets import LABEL_MODELS, make_classification
from fastproper.default import learner
from fastproper.kernels import losses
from fastproper.paper.localisation import distances, localised_rows
from fastproper.runtime.team import Team
from fastproper.validation.error_estimate import estimate_error


def excess(problem, model):
    return 100 * problem.excess(model.coef_, model.intercept_)


@pytest.mark.parametrize("name", LABEL_MODELS)
@pytest.mark.parametrize("loss", ["l1", "l2"])
def test_algorithm_1_alone(name, loss):
    problem = make_classification(name, 30_000, 8)
    degree = 4 if name == "band" else 3
    model = fp.HalfspaceClassifier(degree, loss, 3, refine=False).fit(problem.X, problem.y)
    assert excess(problem, model) < 3
    assert (model.degree_, model.n_components_, model.width_) == (degree, 3, None)
    assert model.cover_size_ == len(fp.sphere_cover(3, 0.05))


@pytest.mark.parametrize("name", LABEL_MODELS)
def test_default_reaches_opt(name):
    problem = make_classification(name, 100_000, 20)
    assert excess(problem, fp.HalfspaceClassifier().fit(problem.X, problem.y)) < (0.5 if name == "corner" else 0.1)


@pytest.mark.parametrize(("sigma", "bias"), [(0.5, 0.0), (0.2, 0.0), (0.3, 1.0)])
def test_localised_rows_have_the_stated_share_and_covariance(rng, sigma, bias):
    X, normal = rng.standard_normal((300_000, 3)), np.array([0.6, 0.0, 0.8])
    identity = whitening.Whitening(
        Spreads(np.zeros(3), np.ones(3)), np.ones(3), np.eye(4), np.ones(3), 0.0, np.zeros(3)
    )
    with Team() as team:
        rows = Rows.of(X, rng.integers(2, size=len(X)), None, 0, team)
        plane = np.append(normal, bias)
        near, stretch = localised_rows(rows, distances(rows, identity, plane), plane, sigma)
        kept = X[near.sample().index]
    assert len(kept) / len(X) == pytest.approx(sigma * np.exp(-(bias**2) * (1 - sigma**2) / 2), rel=0.02)
    np.testing.assert_allclose(np.cov(kept.T), np.eye(3) - (1 - sigma**2) * np.outer(normal, normal), atol=0.02)
    white = identity.mapped(stretch).projection(np.eye(3))(kept)
    np.testing.assert_allclose(white.T @ white / len(white), np.eye(3), atol=0.02)


@pytest.mark.parametrize("kind", [losses.HUBER, losses.LOGISTIC, losses.GAUSSIAN])
@pytest.mark.parametrize("size", [1, 6, 9])
def test_loss_kernel_matches_its_formulas(rng, kind, size):
    Z, coef = rng.standard_normal((700, size)), 3 * rng.standard_normal(size)
    y, weight = rng.choice([-1.0, 1.0], 700), rng.exponential(size=700)

    def total(point):
        return {
            losses.HUBER: special.huber(weight, y - Z @ point) / weight,
            losses.LOGISTIC: weight * np.logaddexp(0, -y * (Z @ point)),
            losses.GAUSSIAN: weight * special.ndtr(-y * (Z @ point)),
        }[kind].sum()

    with Team() as team:
        value, gradient = Tiles(lambda rows: Z[rows], Z.shape, team).loss(Loss(kind), coef, padded(y), padded(weight))
    assert value == pytest.approx(total(coef), rel=1e-5)
    np.testing.assert_allclose(
        gradient, [(total(coef + h) - total(coef - h)) / 2e-6 for h in 1e-6 * np.eye(size)], atol=2e-3
    )


def test_finds_the_direction_where_the_l1_optimum_is_constant(rng):
    X = rng.standard_normal((40_000, 5))
    y = np.where(X[:, 0] > 2.3, 1, -1)
    assert fp.influence_subspace(fp.fit_polynomial(X, y, 3), threshold=1e-12).basis.size == 0
    assert fp.HalfspaceClassifier(3, "l1", refine=False).fit(X, y).score(X, y) > 0.996
    assert fp.PolynomialClassifier(3).fit(X, y).score(X, y) > 0.002 + np.mean(y < 0)


def test_stage_results_are_in_the_users_units():
    problem, units = make_classification("slab", 20_000, 8), np.logspace(-4, 3, 8)
    X = problem.X * units + 100
    model = fp.HalfspaceClassifier(loss="l2").fit(X, problem.y)
    assert abs(model.subspace_.basis[:, 0] * units @ problem.plane[:, 0]) == pytest.approx(1, abs=0.03)
    assert np.mean(np.sign(model.polynomial_(X)) == problem.y) > 0.8
    assert {"whitening", "regression", "cover", "localisation"} <= model.timings_.keys()


def test_epsilon_and_delta_act_as_in_the_paper():
    problem = make_classification("random", 60_000, 3)

    def median_excess(epsilon):
        models = (fp.HalfspaceClassifier(1, "l2", epsilon=epsilon, refine=False, random_state=k) for k in range(9))
        return np.median([excess(problem, model.fit(problem.X, problem.y)) for model in models])

    assert median_excess(0.02) < 0.7 < median_excess(0.4)
    loose, strict = (fp.HalfspaceClassifier(delta=d).fit(problem.X, problem.y).error_estimate_ for d in (0.3, 1e-4))
    assert strict.high - strict.low > 3 * (loose.high - loose.low)


@pytest.mark.parametrize("weighted", [False, True])
def test_interval_covers_the_error_of_the_model_before_its_refit(weighted, monkeypatch):
    def recording(test, coef, intercept, delta):
        true_errors.append(problem.error(coef, intercept))
        return estimate_error(test, coef, intercept, delta)

    monkeypatch.setattr(learner, "estimate_error", recording)
    true_errors, estimates = [], []
    for seed in range(100):
        problem = make_classification("massart", 1500, 6, random_state=seed)
        weight = np.random.default_rng(seed).exponential(size=1500) if weighted else None
        model = fp.HalfspaceClassifier(delta=0.1, random_state=seed).fit(problem.X, problem.y, weight)
        estimates.append(model.error_estimate_)
    assert sum(each.low <= error <= each.high for each, error in zip(estimates, true_errors, strict=True)) >= 85
    assert max(each.high - each.low for each in estimates) < 0.25
    assert np.mean([each.error for each in estimates]) == pytest.approx(np.mean(true_errors), abs=0.012)
    assert model.fit(problem.X[:999], problem.y[:999]).error_estimate_ is None


AWKWARD = {
    "constant and duplicate": lambda X, rng: np.column_stack([X, X[:, :2], np.full(len(X), 0.1)]),
    "full set of dummies": lambda X, rng: np.column_stack([X, np.eye(6)[rng.integers(6, size=len(X))]]),
    "two-valued": lambda X, rng: np.column_stack([X, rng.random((len(X), 3)) < [0.5, 0.02, 0.0002]]),
    "heavy-tailed": lambda X, rng: np.column_stack([X, rng.standard_cauchy((len(X), 3)), rng.lognormal(0, 3, len(X))]),
    "wild values": lambda X, rng: np.where(rng.random(X.shape) < 3e-4, 1e9, X),
    "nearly collinear": lambda X, rng: X @ (1 + 1e-5 * np.eye(5)),
    "float32 far from zero": lambda X, rng: (X + 1000).astype(np.float32),
}


@pytest.mark.parametrize("columns", AWKWARD)
def test_awkward_columns_and_rows_sorted_by_label(rng, columns):
    problem = make_classification("decoy", 20_000, 5)
    order = np.argsort(problem.y)
    X, y = AWKWARD[columns](problem.X, rng)[order], problem.y[order]
    clean = fp.HalfspaceClassifier().fit(problem.X, problem.y).score(problem.X, problem.y)
    assert fp.HalfspaceClassifier().fit(X, y).score(X, y) > clean - 0.003


def test_a_column_that_varies_in_few_rows_is_kept(rng):
    X = np.column_stack([rng.standard_normal(60_000), np.zeros(60_000)])
    rare = np.flatnonzero(X[:, 0] < -0.5)[:20]
    X[rare, 1] = 1e-8
    y = (X[:, 0] > 0) | (X[:, 1] > 0)
    assert fp.HalfspaceClassifier().fit(X, y).predict(X[rare]).mean() > 0.5


def test_more_columns_than_rows_and_all_constant(rng):
    y = np.arange(260) % 2
    X = rng.standard_normal((260, 3000)) + 0.25 * np.outer(y, rng.standard_normal(3000))
    assert fp.HalfspaceClassifier().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95
    assert fp.HalfspaceClassifier().fit(np.ones((30, 2)), np.arange(30) > 8).predict([[1, 1]]).tolist() == [True]


def test_balanced_classes_move_the_threshold(rng):
    X = rng.standard_normal((50_000, 4))
    y = rng.random(50_000) < special.expit(2 * X[:, 0] - 4)
    for class_weight, threshold in ((None, 2.0), ("balanced", 2 + special.logit(y.mean()) / 2)):
        model = fp.HalfspaceClassifier(class_weight=class_weight).fit(X, y)
        assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(threshold, abs=0.1)


def test_real_table():
    assert cross_val_score(fp.HalfspaceClassifier(), *load_breast_cancer(return_X_y=True)).mean() > 0.965


def test_streaming_gives_the_same_model_without_copying_a_memory_map(tmp_path, monkeypatch):
    problem = make_classification("wedge", 300_000, 60)
    np.save(tmp_path / "X.npy", problem.X)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    kept = fp.HalfspaceClassifier().fit(X, problem.y)
    monkeypatch.setattr(tiles, "KEPT_VALUES", 1 << 21)
    tracemalloc.start()
    streamed = fp.HalfspaceClassifier(n_jobs=2).fit(X, problem.y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    np.testing.assert_allclose(*(each.coef_ / np.linalg.norm(each.coef_) for each in (streamed, kept)), atol=2e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": 10}, "Hermite features; the limit is"),
        ({"n_components": 9}, "points; the limit is"),
        ({"epsilon": 0}, "epsilon"),
        ({"loss": "hinge"}, "loss"),
        ({"class_weight": {5: 1}}, "class_weight has the label 5"),
    ],
)
def test_impossible_settings(rng, options, message):
    with pytest.raises(ValueError, match=message):
        fp.HalfspaceClassifier(**options).fit(rng.standard_normal((300, 100)), np.arange(300) % 2)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("n_features", [1, 4])
def test_a_rare_class_is_not_lost_to_the_constant(seed, n_features):
    rng = np.random.default_rng(seed)
    X, weight = rng.standard_normal((4000, n_features)), rng.exponential(size=4000)
    y = X[:, 0] > np.quantile(X[:, 0], 0.98)
    assert fp.HalfspaceClassifier().fit(X, y, weight).score(X, y, weight) > 0.996
