"""Other models in an audit: given probabilities, and the forest."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score

import fastproper as fp
from benchmarks import labelled
from fastproper.audit.forest import Forest
from fastproper.data.rows import Rows
from fastproper.runtime.team import Team


def rings(rng, n_classes=3, n=3000):
    """X, the recorded and the true labels, and a good model's probabilities of the recorded ones."""
    X = rng.standard_normal((n, 3))
    place = n_classes * -np.expm1(-np.sum(X[:, :2] ** 2, axis=1) / 2)
    true = place.astype(int)
    y = np.where(rng.random(n) < 0.1, (true + 1) % n_classes, true)
    chances = special.softmax(-20 * (place[:, None] - 0.5 - np.arange(n_classes)) ** 2, axis=1)
    return X, y, true, 0.9 * chances + 0.1 * np.roll(chances, 1, axis=1)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_forest_finds_the_flips_in_curved_classes(rng, n_classes, storage):
    X, y, true, _ = rings(rng, n_classes)
    X[:, 0], X[7, 1] = 1e9 + np.exp(3 * X[:, 0]), 1e200
    audit, linear = (fp.audit_labels(storage(X), y, second_opinion=each) for each in (True, False))
    assert (audit.opinions, linear.opinions) == (("linear", "forest"), ("linear",))
    assert (
        average_precision_score(y != true, audit.suspicion)
        > 0.85
        > average_precision_score(y != true, linear.suspicion)
    )
    assert len(fp.audit_labels(storage(X), true).suspects) < 0.01 * len(y)


@pytest.mark.parametrize("name", ["random", "massart", "leverage"])
def test_flips_around_a_halfspace_are_not_explained_away(name):
    problem = fp.datasets.make_classification(name, 5000, 5)
    assert fp.audit_labels(problem.X, problem.y).opinions == ("linear",)


def test_the_forest_does_not_excuse_flips_that_follow_the_features():
    X, true = load_digits(return_X_y=True)
    X, true = np.tile(X, (2, 1)) + np.random.default_rng(0).normal(0, 2, (2 * len(X), 64)), np.tile(true, 2)
    y = labelled.flipped(X, true, X, true, "instance", 0)[0]
    audit = fp.audit_labels(X, y, groups=np.arange(len(X)) % 1797)
    assert np.mean((y != true)[audit.suspects]) > 0.8
    assert len(audit.suspects) > 0.6 * np.sum(y != true)


def test_no_tree_votes_on_a_row_that_it_saw(rng):
    X, y = rng.standard_normal((500, 2)).repeat(6, axis=0), rng.integers(2, size=500).repeat(6)
    with Team() as team:
        rows = Rows.of(X, y, None, 0, team)
        apart, together = (
            Forest(each.sample(), 8).chances(np.arange(3000)) for each in (rows, rows.grouped(np.arange(3000) // 6))
        )
    np.testing.assert_allclose(together.sum(axis=1), 1)
    assert np.mean(together.argmax(axis=1) == y) < 0.58 < 0.8 < np.mean(apart.argmax(axis=1) == y)


def test_threads_do_not_change_the_forest(rng):
    X, y, *_ = rings(rng)
    np.testing.assert_array_equal(*(fp.audit_labels(X, y, n_jobs=n).chances for n in (1, 2)))


@pytest.mark.parametrize("has_features", [True, False])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_find_the_flips_and_their_rates(rng, n_classes, has_features):
    X, y, true, P = rings(rng, n_classes)
    audit = fp.audit_labels(X if has_features else None, y, probabilities=P)
    assert average_precision_score(y != true, audit.suspicion) > 0.9
    np.testing.assert_allclose(audit.flip_rates.diagonal(), 0.9, atol=0.04)
    verified = {row: true[row] for row in audit.to_check(60)}
    share = fp.audit_labels(X if has_features else None, y, probabilities=P, verified=verified).wrong_share
    assert share.low < np.mean(y != true) < share.high


def test_useless_probabilities_do_no_harm(rng):
    problem = fp.datasets.make_multiclass("far", 3000, 5, 3)
    audit = fp.audit_labels(problem.X, problem.y, probabilities=rng.dirichlet(np.ones(3), 3000))
    assert average_precision_score(problem.y != problem.y_planted, audit.suspicion) > 0.97


def test_verified_rows_side_with_a_model_that_did_not_learn_the_errors(rng):
    X, _, true, P = rings(rng, 2)
    y, verified = np.where(X[:, 2] > 0.5, 0, true), dict(enumerate(true[:100]))
    with_model, without = (
        np.mean(fp.audit_labels(X[:, 2:], y, probabilities=each, verified=verified).suggested == true)
        for each in (P, None)
    )
    assert with_model > without + 0.08


def test_named_columns_in_any_order_and_a_class_that_only_verified_rows_have(rng):
    _, y, _, P = rings(rng)
    names = np.array(["ant", "cow", "eel"])
    first, second = (
        fp.audit_labels(None, names[y], probabilities=each, verified={0: "bee"})
        for each in (P, pd.DataFrame(P, columns=names).iloc[:, ::-1])
    )
    np.testing.assert_allclose(first.chances, second.chances, atol=1e-6)
    assert np.mean(first.suggested == names[y]) > 0.85
    with pytest.raises(ValueError, match="A classifier needs features"):
        first.classifier()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda P: P[:, :2], r"shape \(3000, 2\), but there are 3000 rows and 3 classes"),
        (lambda P: P[:, 0], "2-D"),
        (lambda P: P[1:], "2999"),
        (lambda P: 100 * P, "Row 0 of probabilities adds up to 100"),
        (lambda P: P + np.array([1, -1, 0]), "negative"),
        (lambda P: np.where(np.arange(3000)[:, None] == 5, np.nan, P), "NaN at row 5"),
    ],
)
def test_bad_probabilities(rng, spoil, message):
    X, y, _, P = rings(rng)
    for features in X, None:
        with pytest.raises(ValueError, match=message):
            fp.audit_labels(features, y, probabilities=spoil(P))


def test_there_must_be_something_to_judge_by():
    with pytest.raises(ValueError, match="needs `probabilities`, or several answers"):
        fp.audit_labels(None, [0, 1] * 9)


WRITERS = {
    "named": lambda frame: frame.iloc[:, ::-1].to_csv("P.csv"),
    "from predict": lambda frame: frame.add_prefix("probability_").assign(prediction="ant").to_csv("P.csv", sep=";"),
    "numbered": lambda frame: frame.set_axis(range(3), axis=1).to_csv("P.csv", index=False),
    "no header": lambda frame: frame.to_csv("P.csv", header=False, index=False),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_the_command_reads_probabilities(run, rng, writer):
    _, y, _, P = rings(rng, n=600)
    names = np.array(["ant", "cow", "eel"])
    pd.DataFrame({"id": np.arange(600), "kind": np.where(np.arange(600) == 3, "", names[y])}).to_csv(
        "data.csv", index=False
    )
    WRITERS[writer](pd.DataFrame(P, columns=names))
    np.save("P.npy", P)
    kept = np.delete(np.arange(600), 3)
    expected = kept[fp.audit_labels(None, y[kept], probabilities=P[kept]).suspects]
    for name in "P.csv", "P.npy":
        summary = run(f"audit data.csv --target kind --drop-unlabelled --probabilities {name} --output out.csv")
        assert summary["opinions"] == ["probabilities"]
        assert pd.read_csv("out.csv").id.tolist() == expected.tolist() != []


def test_the_command_refuses_other_probabilities(run):
    command = "audit data.csv --target outcome --probabilities P.csv --output out.csv"
    pd.DataFrame({"yes": [0.3] * 80, "maybe": 0.7}).to_csv("P.csv", index=False)
    assert "needs one for each class: 'no', 'yes'" in run(command, 1)
    pd.DataFrame({"yes": [0.3] * 70, "no": 0.7}).to_csv("P.csv", index=False)
    assert "the data has 80 rows" in run(command, 1)
    assert "named twice" in run(command.replace("out.csv", "P.csv"), 1)


@pytest.mark.parametrize(
    ("labels", "names"),
    [([1, 2], [2, 1]), ([0.0, 1.0], [1, 0]), ([False, True], [True, False]), (["no", "yes"], ["p_Yes", "p_No"])],
)
def test_a_frame_of_probabilities_is_matched_by_any_name(labels, names):
    codes = np.arange(60) % 2
    y, P = np.array(labels)[codes], 0.1 + 0.8 * np.eye(2)[codes]
    assert fp.audit_labels(None, y, probabilities=pd.DataFrame(P[:, ::-1], columns=names)).accuracy == 1
    assert fp.audit_labels(None, y, probabilities=pd.DataFrame(P)).accuracy == 1
    with pytest.raises(ValueError, match="needs one for each class"):
        fp.audit_labels(None, y, probabilities=pd.DataFrame(P, columns=[names[0], "other"]))
