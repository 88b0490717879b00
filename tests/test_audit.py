"""Probabilities, and the audit that is built on them."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import TunedThresholdClassifierCV, cross_val_score

import fastproper as fp
from fastproper.data.margins import predicted_codes
from fastproper.datasets import make_classification, make_multiclass
from fastproper.default.calibration import Calibration, calibrate

RATES = np.array([[0.7, 0.3, 0.0], [0.0, 0.9, 0.1], [0.1, 0.1, 0.8]])


def drawn(chances, rng):
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)).sum(axis=1)


def flipped_classes(rng, n_samples):
    problem = make_multiclass("far", n_samples, 6, 3)
    return problem.X, drawn(RATES[problem.y_planted], rng), problem.y_planted


def test_calibration_recovers_the_model_that_made_the_labels(rng):
    scores, offsets = rng.standard_normal((30_000, 3)) + 7, np.array([0.5, 0.0, -0.5])
    codes = drawn(special.softmax(4 * scores + offsets, axis=1) @ RATES, rng)
    found = calibrate(scores, codes, np.ones(30_000), thorough=True)
    assert found.slope == pytest.approx(4, rel=0.1)
    np.testing.assert_allclose(found.offsets - found.offsets.mean(), offsets, atol=0.15)
    np.testing.assert_allclose(found.flip_rates, RATES, atol=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_probabilities_peak_at_the_prediction_whatever_the_calibration(seed):
    rng, n_classes = np.random.default_rng(seed), 2 + seed % 4
    scores = rng.standard_normal((400, n_classes)).round(seed % 3) * 10.0 ** rng.integers(-20, 20, (400, 1))
    scores = scores[:, 0] if n_classes == 2 else scores
    calibration = Calibration(
        rng.exponential(9), rng.normal(0, 3, n_classes), rng.dirichlet([0.5] * n_classes, n_classes)
    )
    chances = calibration.recorded_chances(scores)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(chances.argmax(axis=1), predicted_codes(scores))
    assert 0 < chances.min() <= chances.max() <= 1


@pytest.mark.parametrize("n_classes", [3, 7])
def test_levelling_gives_the_nearest_probabilities_that_peak_at_the_prediction(rng, n_classes):
    scores, rates = rng.standard_normal((30, n_classes)), rng.dirichlet([0.5] * n_classes, n_classes)
    calibration = Calibration(2.0, rng.standard_normal(n_classes), rates)
    plain = special.softmax(2 * scores + calibration.offsets, axis=1) @ rates
    for found, row, best in zip(calibration.recorded_chances(scores), plain, scores.argmax(axis=1)):
        # The nearest point of a cone is what is left after the nearest point of its polar.
        normals = np.eye(n_classes) - np.eye(n_classes)[best]
        np.testing.assert_allclose(found, row - optimize.nnls(normals.T, row)[0] @ normals, atol=2e-6)


@pytest.mark.parametrize("options", [{}, {"refine": False}])
def test_probabilities_are_those_of_the_recorded_labels(rng, options):
    X, y, planted = flipped_classes(rng, 40_000)
    model = fp.HalfspaceClassifier(**options).fit(X[:20_000], y[:20_000])
    logistic = LogisticRegression().fit(X[:20_000], y[:20_000])
    ours, theirs = (log_loss(y[20_000:], each.predict_proba(X[20_000:])) for each in (model, logistic))
    assert ours < theirs
    if not options:
        assert ours < 1.04 * -np.log(RATES[planted, y][20_000:]).mean() < 0.9 * theirs
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    np.testing.assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("offset", [0, -3, -6])
@pytest.mark.parametrize("ceiling", [1, 0.3])
def test_two_classes_are_calibrated_also_if_one_is_rare_or_never_predicted(rng, offset, ceiling):
    X = rng.standard_normal((80_000, 5))
    chance = ceiling * special.expit(2 * X[:, 0] + offset)
    y = rng.random(80_000) < chance
    found = fp.HalfspaceClassifier().fit(X[:40_000], y[:40_000]).predict_proba(X[40_000:])[:, 1]
    assert log_loss(y[40_000:], found) < 1.03 * log_loss(y[40_000:], chance[40_000:])


def test_probabilities_keep_the_order_of_the_scores():
    problem = make_classification("random", 20_000, 5)
    model = fp.HalfspaceClassifier().fit(problem.X, problem.y)
    chances = model.predict_proba(problem.X)[np.argsort(model.decision_function(problem.X)), 1]
    assert (np.diff(chances[::20]) > 0).all()
    assert chances[[2000, -2000]] == pytest.approx([0.2, 0.8], abs=0.04)


def test_probabilities_are_saved_and_version_1_says_why_it_has_none(rng, tmp_path):
    X, y, _ = flipped_classes(rng, 900)
    fp.save(model := fp.HalfspaceClassifier().fit(X, y), tmp_path / "model.json")
    np.testing.assert_array_equal(fp.load(tmp_path / "model.json").predict_proba(X), model.predict_proba(X))
    old = fp.load(Path(__file__).parent / "models-v1/HalfspaceClassifier.json")
    with pytest.raises(ValueError, match="format version 1"):
        old.predict_proba(np.zeros((1, old.n_features_in_)))


def test_threshold_tuning_and_log_loss_scoring():
    problem = make_classification("logistic", 4000, 4)
    tuned = TunedThresholdClassifierCV(fp.HalfspaceClassifier(), scoring="f1").fit(problem.X, problem.y)
    assert 0.2 < tuned.best_threshold_ < 0.5
    ours, theirs = (
        cross_val_score(model, problem.X, problem.y, scoring="neg_log_loss").mean()
        for model in (fp.HalfspaceClassifier(), LogisticRegression())
    )
    assert ours == pytest.approx(theirs, rel=0.02)


@pytest.mark.filterwarnings("ignore")
def test_cleanlab_takes_the_estimator(rng):
    classification = pytest.importorskip("cleanlab.classification")
    X, y, planted = flipped_classes(rng, 3000)
    cleaned = classification.CleanLearning(fp.HalfspaceClassifier(), seed=0, find_label_issues_kwargs={"n_jobs": 1})
    assert cleaned.fit(X, y).score(X, planted) > 0.96


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_the_audit_finds_the_flips_and_their_rates(rng, storage):
    X, y, planted = flipped_classes(rng, 10_000)
    names = np.array(["ash", "elm", "oak"])
    audit = fp.audit_labels(storage(X), names[y])
    assert average_precision_score(y != planted, audit.suspicion) > 0.99
    assert np.mean(audit.suggested == names[planted]) > 0.99
    assert audit.suspicion.mean() == pytest.approx(np.mean(y != planted), abs=0.01)
    np.testing.assert_allclose(audit.flip_rates, RATES, atol=0.025)
    assert audit.classes.tolist() == names.tolist()
    assert sorted(audit.suspects) == np.flatnonzero(audit.suspicion > 0.5).tolist()
    assert (np.diff(audit.suspicion[audit.suspects]) <= 0).all()
    with pytest.raises(dataclasses.FrozenInstanceError):
        audit.suspects = None
    with pytest.raises(ValueError, match="read-only"):
        audit.suspicion[0] = 0


@pytest.mark.parametrize("n_copies", [1, 4])
def test_scores_do_not_see_their_own_label_even_through_a_copy(rng, n_copies):
    """A column for each row would let a fit that saw a label explain it away."""
    true = np.arange(600) % 2
    y = true ^ (rng.random(600) < 0.15)
    X = sparse.hstack(
        [sparse.csr_array(true[:, None] + rng.normal(0, 0.2, (600, 3))), 9 * sparse.eye_array(600)], "csr"
    )
    index = np.tile(np.arange(600), n_copies)
    assert average_precision_score((y != true)[index], fp.audit_labels(X[index], y[index]).suspicion) > 0.98


def test_clean_labels_raise_few_suspects():
    assert len(fp.audit_labels(*load_digits(return_X_y=True)).suspects) < 10


def test_weights_seeds_threads_and_progress(rng):
    X, y, planted = flipped_classes(rng, 6000)
    y[:3500] = (planted[:3500] + 1) % 3  # most labels follow another rule, but have no weight
    weight, stages = np.arange(6000) >= 3500, set()
    one = fp.audit_labels(X, y, weight, n_jobs=1, verbose=lambda stage, _: stages.add(stage))
    assert np.mean(one.suggested[:3500] == planted[:3500]) > 0.9
    assert {"logistic", "localisation", "calibration"} <= stages
    np.testing.assert_array_equal(fp.audit_labels(X, y, weight, n_jobs=2).suspicion, one.suspicion)
    assert (fp.audit_labels(X, y, weight, random_state=1).suspicion != one.suspicion).any()


def test_flip_rates_undo_one_sided_noise(rng):
    X = rng.standard_normal((60_000, 5))
    true = rng.random(60_000) < special.expit(4 * X[:, 0] - 2)
    y = true & (rng.random(60_000) > 0.4)
    threshold = fp.audit_labels(X, y).flip_rates[:, 1].mean()
    undone = fp.HalfspaceClassifier(class_weight={False: threshold, True: 1 - threshold}).fit(X, y)
    best = np.mean((X[:, 0] > 0.5) == true)
    assert undone.score(X, true) > best - 0.002 > fp.HalfspaceClassifier().fit(X, y).score(X, true) + 0.015


@pytest.mark.parametrize(
    ("X", "y", "weight", "message"),
    [
        ([[0.0], [1.0]], [0, 1], None, "a few rows each"),
        (np.eye(30), np.arange(30) == 0, None, "a few rows each"),
        (np.eye(4), [0, 1, 0, 1], [1, 0, 1, 0], "one class has any weight"),
        ([[0.0], [np.nan]], [0, 1], None, "NaN at row 1"),
    ],
)
def test_bad_input(X, y, weight, message):
    with pytest.raises(ValueError, match=message):
        fp.audit_labels(X, y, weight)
