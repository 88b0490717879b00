"""The audit's loop: rows to check, what their answers teach, and the bounds on the wrong share."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.metrics import f1_score

import fastproper as fp
from fastproper.audit.review import UNCHECKED, UNTOLD, Review


def rule_labels(n_classes, n_rows=3000, seed=0):
    """The labels come from a linear rule that is not the true one, so they are fitted perfectly."""
    X = np.random.default_rng(seed).standard_normal((n_rows, 8))
    return X, (X[:, :n_classes] + X[:, 4 : 4 + n_classes]).argmax(axis=1), X[:, :n_classes].argmax(axis=1)


def review(X, y, true, batches=(25,) * 4, **how):
    verified = {}
    audit = fp.audit_labels(X, y, verified=verified, **how)
    for batch in batches:
        rows = audit.to_check(batch).tolist()
        assert len(set(rows) - set(verified)) == batch
        verified |= {row: true[row] for row in rows}
        audit = fp.audit_labels(X, y, verified=verified, **how)
    return audit, list(verified)


@pytest.mark.parametrize(("n_classes", "storage"), [(2, np.asarray), (2, sparse.csr_array), (3, pd.DataFrame)])
def test_a_hundred_rows_undo_a_wrong_rule(n_classes, storage, tmp_path):
    X, y, true = rule_labels(n_classes)
    names, stored = np.array(["ash", "elm", "oak"]), storage(X)
    blind = fp.audit_labels(stored, names[y])
    assert blind.wrong_share is blind.wrong_left is None
    assert len(blind.suspects) < 30 < 500 < np.sum(y != true)
    assert blind.accuracy > 0.97 > 0.6 > blind.commonest_share

    audit, verified = review(stored, names[y], names[true])
    assert f1_score(y != true, np.isin(np.arange(3000), audit.suspects)) > 0.7
    assert not np.isin(audit.ranking, verified).any()
    np.testing.assert_array_equal(audit.ranking[: len(audit.suspects)], audit.suspects)
    np.testing.assert_array_equal(audit.suspicion[verified], (y != true)[verified])
    np.testing.assert_allclose(audit.chances.sum(axis=1), 1)
    np.testing.assert_allclose(audit.flip_rates.diagonal(), np.mean(y == true), atol=0.1)
    assert audit.wrong_share.low < np.mean(y != true) < audit.wrong_share.high < audit.wrong_share.low + 0.31
    assert audit.wrong_left.estimate == pytest.approx(np.delete(y != true, verified).sum(), abs=200)

    fp.save(pickle.loads(pickle.dumps(audit)).classifier(), tmp_path / "model.json")
    model, (X_new, _, true_new) = fp.load(tmp_path / "model.json"), rule_labels(n_classes, seed=1)
    accuracy = model.score(X_new, names[true_new])
    assert accuracy > np.mean(y == true) + 0.12
    assert model.predict_proba(X_new).max(axis=1).mean() < accuracy + 0.03
    assert model.error_estimate_ is None


def test_clean_labels_are_left_alone_though_the_classes_overlap(rng):
    X = rng.standard_normal((3000, 4))
    y = (X[:, 0] > 0) ^ (X[:, 1] ** 2 > 3)
    audit, _ = review(X, y, y)
    assert len(audit.suspects) < 15
    assert audit.wrong_share.low == 0
    assert audit.classifier().score(X, y) == pytest.approx(fp.HalfspaceClassifier().fit(X, y).score(X, y), abs=0.005)


def test_weights_reach_the_classifier():
    X, y, true = rule_labels(2)
    weight = np.where(X[:, 0] > 0, 1.0, 0.0) + np.where(y, 0.0, 0.2)
    audit, _ = review(X, y, true, [100], sample_weight=weight)
    assert np.average(audit.classifier().predict(X) == true, weights=weight) > 0.9


@pytest.mark.parametrize("n_rounds", [0, 2])
def test_a_list_of_corrections_does_not_condemn_every_label(rng, n_rounds):
    X = rng.standard_normal((4000, 5))
    true = X[:, 0] + rng.logistic(0, 0.4, 4000) > 0
    y = true ^ (rng.random(4000) < 0.05)
    verified = {row: true[row] for row in np.flatnonzero(y != true)[:120]}
    audit = fp.audit_labels(X, y, verified=verified)
    assert audit.wrong_share is None
    for _ in range(n_rounds):
        verified |= {row: true[row] for row in audit.to_check(25)}
        audit = fp.audit_labels(X, y, verified=verified)
    assert len(audit.suspects) < 200
    assert audit.classifier().score(X, true) > fp.HalfspaceClassifier().fit(X, y).score(X, true) - 0.01


@pytest.mark.parametrize("names", [["a", "c", "bee"], [0, 7, 3], np.array(["a", "c", "bee"], object)])
def test_a_true_label_may_be_a_class_that_y_lacks(names):
    X, _, true = rule_labels(3)
    names = np.asarray(names)
    y = np.array(names[X[:, :2].argmax(axis=1)].tolist(), object if names.dtype == object else None)
    audit, _ = review(X, y, names[true], [50, 50])
    assert audit.classes.tolist() == audit.classifier().classes_.tolist() == sorted(names)
    assert audit.classifier().score(X, names[true]) > 0.85


def test_every_row_may_be_verified():
    X, y, true = rule_labels(3, 200)
    audit = fp.audit_labels(X, y, verified=pd.Series(true))
    assert audit.wrong_share[:3] == (np.mean(y != true),) * 3
    assert audit.wrong_left[:3] == (0, 0, 0)
    assert len(audit.to_check(5)) == len(audit.suspects) == 0
    np.testing.assert_array_equal(audit.classifier().predict(X), fp.HalfspaceClassifier().fit(X, true).predict(X))


def answered(wrong, seed, batches, first=()):
    true = np.full(len(wrong), UNCHECKED)
    true[list(first)] = wrong[list(first)]
    for batch in batches:
        rows = Review(0 * wrong, true, seed).to_check(batch, wrong + 0.1)  # the other rows are mostly wrong ones
        true[rows] = wrong[rows]
    return Review(0 * wrong, true, seed)


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_the_interval_holds_however_the_other_rows_were_chosen(rng, share):
    wrong = (rng.random(1000) < share).astype(int)
    found = [answered(wrong, seed, [25] * 4, np.flatnonzero(wrong)[::2]).wrong_count(wrong / 2) for seed in range(100)]
    assert np.mean([each.low <= wrong.sum() <= each.high for each in found]) >= 0.93
    assert all(each.low <= each.estimate <= each.high and each.n_rows >= 43 for each in found)


def test_the_bounds_invert_the_hypergeometric_law(rng):
    wrong = (rng.random(300) < 0.4).astype(int)
    done = answered(wrong, 0, [25])
    seen, counts = wrong[done.random_rows].sum(), np.arange(301)
    law = stats.hypergeom(300, counts, 25)
    plausible = counts[(law.cdf(seen) >= 0.025) & (law.sf(seen - 1) > 0.025)]
    assert done.wrong_count(wrong)[1:] == (plausible[0], plausible[-1], 25)


def test_a_skipped_row_comes_again_and_one_that_cannot_be_told_widens_the_interval(rng):
    wrong = (rng.random(1000) < 0.3).astype(int)
    whole = answered(wrong, 0, [40])
    row = whole.random_rows[3]
    skipped, untold = (
        Review(whole.recorded, np.where(np.arange(1000) == row, mark, whole.true), 0) for mark in (UNCHECKED, UNTOLD)
    )
    assert skipped.wrong_count(wrong) is None
    assert skipped.to_check(1, wrong)[0] == row
    assert row not in untold.to_check(1000, wrong)
    (_, low, high, _), (_, wide_low, wide_high, _) = whole.wrong_count(wrong), untold.wrong_count(wrong)
    assert wide_low <= low < high <= wide_high != wide_low + high - low


@pytest.mark.parametrize(
    ("verified", "message"),
    [
        ({-1: 0}, "positions from 0 to 99"),
        ({100: 0}, "row 100"),
        ({"7": 0}, "row '7'"),
        ({7: "1"}, "row 7 the label '1'"),
        ({7: np.nan}, "None if its label cannot be told"),
        ([7, 8], "must map row positions"),
    ],
)
def test_bad_answers(verified, message):
    with pytest.raises(ValueError, match=message):
        fp.audit_labels(*rule_labels(2, 100)[:2], verified=verified)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.4, 0.3, 0.2, 0.1], [0.05] * 20])
def test_useless_columns_raise_almost_no_suspects(shares):
    for rng in map(np.random.default_rng, range(6)):
        audit = fp.audit_labels(rng.standard_normal((1500, 4)), rng.choice(len(shares), 1500, p=shares))
        assert len(audit.suspects) < 15
        assert audit.flip_rates.diagonal().min() >= 0.5 - 1e-9


def test_a_class_that_overlaps_another_is_not_taken_to_be_mostly_mislabelled(rng):
    x = rng.standard_normal((6000, 2))
    y = (x[:, 0] > 0) & (rng.random(6000) < 0.4)
    assert len(fp.audit_labels(x, y).suspects) < 60


def test_many_small_classes_give_precise_suspects(rng):
    centres, true = rng.standard_normal((150, 32)), np.arange(3000) % 150
    y = np.where(rng.random(3000) < 0.2, rng.integers(0, 150, 3000), true)
    audit = fp.audit_labels(centres[true] + rng.standard_normal((3000, 32)), y)
    assert (y != true)[audit.suspects].mean() > 0.9
    assert (audit.suggested != y)[audit.suspects].all()
