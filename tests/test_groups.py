import numpy as np
import pandas as pd
import pytest
import sklearn
from commands import HEADER, ROWS, write
from scipy import sparse
from sklearn.model_selection import GroupKFold, cross_validate

import fastproper as fp
from fastproper.data.rows import Rows
from fastproper.runtime.team import Team


def subjects(rng, count, size=20, n_features=40, n_classes=2):
    """Each subject has one label, and rows that nearly repeat."""
    centres = rng.standard_normal((count, n_features))
    y = np.argmax(centres[:, :n_classes] + rng.gumbel(size=(count, n_classes)), axis=1)
    groups = np.repeat(np.arange(count), size)
    return centres[groups] + 0.2 * rng.standard_normal((len(groups), n_features)), y[groups], groups


def test_a_group_lies_in_one_fold_and_folds_share_each_class(rng):
    _, y, groups = subjects(rng, 200, n_classes=3)
    with Team() as team:
        rows = Rows.of(np.zeros((len(y), 1)), y, None, 0, team, 3).grouped(groups)
        for each in rows, rows.in_fixed_order(), rows.pair(0, 1):
            assert len(set(zip(groups, each.bucket))) == 200
        for k in range(5):
            assert np.abs(rows.split(k / 5, (k + 1) / 5)[0].class_counts - np.bincount(y) / 5).max() <= 3 * 20


@pytest.mark.parametrize(("n_classes", "storage"), [(2, np.asarray), (3, sparse.csr_array)])
def test_the_interval_holds_for_new_groups(rng, n_classes, storage):
    X_new, y_new, _ = subjects(rng, 3000, 1, n_classes=n_classes)
    n_held = np.zeros(2)
    for _ in range(10):
        X, y, groups = subjects(rng, 60, n_classes=n_classes)
        models = [fp.HalfspaceClassifier().fit(storage(X), y, groups=each) for each in (groups, None)]
        n_held += [m.error_estimate_.low <= 1 - m.score(X_new, y_new) <= m.error_estimate_.high for m in models]
    assert n_held[0] >= 9 > 2 >= n_held[1]


def test_the_estimate_counts_groups_from_fifty_on(rng):
    for count in (49, 50):
        X, y, groups = subjects(rng, count, 4, 3)
        for model in fp.HalfspaceClassifier(), fp.PTASClassifier():
            estimate = model.fit(X, y, groups=groups).error_estimate_
            assert estimate is None if count == 49 else estimate.n_rows == 4 * estimate.n_groups


@pytest.mark.parametrize("count", [2, 3, 7])
@pytest.mark.parametrize(
    "learner", ["HalfspaceClassifier", "PTASClassifier", "PolynomialClassifier", "NeuronRegressor"]
)
def test_a_few_uneven_groups_still_fit(rng, learner, count):
    X, groups = rng.standard_normal((1500, 3)), np.minimum(rng.geometric(0.5, 1500), count)
    y = np.maximum(X[:, 0], 0) if "Neuron" in learner else X[:, 0] > 0
    assert getattr(fp, learner)().fit(X, y, groups=groups).score(X, y) > 0.9


def test_an_audit_does_not_learn_a_groups_label_from_the_group(rng):
    X, _, groups = subjects(rng, 80, n_features=100)
    y = rng.integers(2, size=80)[groups]
    assert fp.audit_labels(X, y).accuracy > 0.95
    audit = fp.audit_labels(X, y, groups=groups)
    assert audit.accuracy < 0.7
    assert audit.opinions == ("linear",)


def test_metadata_routing_brings_the_groups(rng):
    X, y, groups = subjects(rng, 100, 5, 3)
    with sklearn.config_context(enable_metadata_routing=True):
        model = fp.HalfspaceClassifier().set_fit_request(groups=True)
        fits = cross_validate(model, X, y, params={"groups": groups}, cv=GroupKFold(3), return_estimator=True)
    assert all(fit.error_estimate_.n_groups for fit in fits["estimator"])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2] * 3, r"shape \(6,\), but there are 8 rows"),
        ([1.0] * 7 + [np.nan], "missing in row 7"),
        (["a", None] * 4, "missing in row 1"),
        (pd.array(["a", None] * 4, "string"), "missing"),
        (["a", 1] * 4, "mixes text with numbers"),
        (["a"] * 8, "same group"),
    ],
)
def test_bad_groups(groups, message):
    for call in fp.HalfspaceClassifier().fit, fp.audit_labels:
        with pytest.raises(ValueError, match=message):
            call(np.arange(8.0)[:, None], [0, 1] * 4, groups=groups)


def test_the_commands_take_groups_and_make_no_feature_of_them(run):
    write([f"shop,{HEADER}", *(f"s{k % 60},{row}" for k, row in enumerate(ROWS))])
    summary = run("fit data.csv --target outcome --groups shop --model model.json")
    assert summary["features"] == ["age", "income", "score"]
    assert 10 <= summary["error_estimate"]["n_groups"] == fp.load("model.json").error_estimate_.n_groups <= 14
    assert run("audit data.csv --target outcome --groups shop --output out.csv")["columns"] == 3
    write([f"shop,{HEADER}", *(f"{k or ''},{row}" for k, row in enumerate(ROWS))])
    assert "'shop', row 1 is missing" in run("fit data.csv --target outcome --groups shop --model model.json", 1)

    X, y, groups = subjects(np.random.default_rng(0), 60, 3, 2)
    np.savez("rows.npz", X=X, y=y)
    np.save("groups.npy", groups)
    assert run("fit rows.npz --groups groups.npy --model model.json")["error_estimate"]["n_groups"]
