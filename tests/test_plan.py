"""Every size rule of the default learner, with a table on each side of it; and where the plan is shown."""

import json

import numpy as np
import pytest
from commands import FIT, LABELS, X
from scipy import sparse

import fastproper as fp
from fastproper.plan import estimate_share, is_read_sparse, plan_fit, probe_rows

# For each field: rows, columns, classes, and its value.
RULES = {
    "coordinates": [
        (5000, 1024, 2, "whitened"),
        (5000, 1025, 2, "scaled"),
        (600, 300, 2, "whitened"),
        (600, 301, 2, "scaled"),
        (10, 30, 3, "whitened"),
        (10, 31, 3, "scaled"),
    ],
    "storage": [
        (32_768, 127, 2, "float32"),
        (32_769, 127, 2, "bfloat16"),
        (32_769, 127, 3, "float32"),
        (75_294, 127, 2, "bfloat16"),
        (75_295, 127, 2, "float32"),  # sampling noise no longer hides the rounding
    ],
    "compares_likelihood": [(500, 30, 3, True), (500, 31, 3, False), (500, 100, 2, True), (500, 101, 2, False)],
    "starts_overfit": [(299, 9, 2, True), (300, 9, 2, False), (599, 9, 3, True)],
    "runs_l1": [(250_000, 9, 2, False), (250_001, 9, 2, True)],
    "n_folds": [
        (12_499, 9, 2, 5),
        (12_500, 9, 2, 4),
        (49_999, 9, 2, 2),
        (50_000, 9, 2, 1),
        (7990, 99, 2, 5),
        (7991, 99, 2, 4),
        (100, 999, 71, 5),
        (100, 999, 72, 4),
        (5000, 5000, 2, 1),
    ],
    "fold_share": [(100, 9, 2, 0.2), (500_000, 9, 2, 0.2), (500_001, 9, 2, 100_000 / 500_001), (10**7, 9, 2, 0.01)],
    "n_rows": [
        (99_999, 9, 2, 99_999),
        (100_001, 9, 2, 100_000),
        (10**7, 9, 3, 200_000),
        (10**7, 78, 2, 790_000),
        (10**7, 79, 2, 796_917),  # as many as are kept between passes
        (10**7, 144, 2, 439_678),
        (10**7, 145, 2, 438_000),  # but 3,000 for each weight
    ],
    "n_multistart_rows": [(28_800, 19, 2, 28_800), (28_801, 19, 2, 14_400), (28_801, 9, 3, 14_400)],
    "tunes_ridge": [
        (5000, 100, 2, False),
        (5000, 101, 2, True),
        (30_599, 101, 2, True),
        (30_600, 101, 2, False),
        (5999, 9, 3, True),
        (6000, 9, 3, False),
    ],
    "first_ridge": [(5000, 100, 2, 1.0), (5000, 101, 2, 306.0), (5999, 9, 3, 30.0), (6000, 9, 3, 1.0)],
    "schedule": [
        (600, 300, 2, "widths"),
        (600, 301, 2, "early powers"),
        (10_004, 2000, 2, "early powers"),
        (10_005, 2000, 2, "powers"),
        (99, 9, 3, "early powers"),
        (100, 9, 3, "powers"),
    ],
    "n_widths": [
        (29, 9, 2, 0),
        (30, 9, 2, 1),
        (13_750, 9, 2, 12),
        (13_800, 9, 2, 13),
        (10**7, 9, 2, 13),
        (27_600, 9, 3, 0),
        (10**7, 1025, 2, 0),
    ],
    "n_starts": [
        (19_999, 99, 2, (3, 7, 4)),
        (20_000, 99, 2, (2, 2)),
        (10**7, 9, 2, (3, 7, 4)),
        (5000, 9, 3, ()),
        (5000, 1025, 2, ()),
    ],
}


@pytest.mark.parametrize(
    ("field", "n_rows", "n_features", "n_classes", "wanted"), [(field, *row) for field in RULES for row in RULES[field]]
)
def test_size_rules(field, n_rows, n_features, n_classes, wanted):
    assert getattr(plan_fit((n_rows, n_features), n_classes), field) == wanted


@pytest.mark.parametrize(
    ("shape", "max_features", "wanted"),
    [
        ((500, 50), None, 0),
        ((500, 50), 49, 49),
        ((500, 50), 50, 0),
        ((500, 30), "auto", 0),
        ((500, 31), "auto", 15),
        ((500, 199), "auto", 99),
        ((500, 202), "auto", 100),
        ((4999, 49), "auto", 24),
        ((5000, 49), "auto", 0),
    ],
)
def test_the_most_columns_that_a_search_keeps(shape, max_features, wanted):
    assert plan_fit(shape, 2, max_features=max_features).n_selected == wanted


@pytest.mark.parametrize(
    ("n_rows", "density", "wanted"), [(100_000, 0.01, 100), (100_001, 0.01, 0), (100_001, 0.1, 100)]
)
def test_auto_does_not_search_a_large_sparse_table(n_rows, density, wanted):
    assert plan_fit((n_rows, 5000), 2, density, max_features="auto").n_selected == wanted


def test_every_field_has_a_rule():
    assert set(vars(plan_fit((100, 5), 2))) == {*RULES, "n_selected"}


def test_wide_rows_are_whitened_on_request():
    plan = plan_fit((600, 2000), 2, whiten=True)
    assert (plan.coordinates, plan.schedule) == ("whitened", "widths")


def test_every_row_is_held_out_on_request():
    plan = plan_fit((10**7, 200), 2, every_fold=True)
    assert (plan.n_folds, plan.fold_share) == (5, 0.2)


@pytest.mark.parametrize(
    ("n_features", "density", "is_sparse", "n_folds"),
    [(1024, 0.01, False, 1), (1025, 0.01, True, 5), (1025, 0.062, True, 3), (1025, 0.0625, False, 1)],
)
def test_only_wide_and_empty_rows_cost_their_non_zeros(n_features, density, is_sparse, n_folds):
    plan = plan_fit((5000, n_features), 2, density)
    assert (is_read_sparse(n_features, density), plan.n_folds, plan.storage) == (is_sparse, n_folds, "sparse")


@pytest.mark.parametrize(("n_rows", "share"), [(999, 0.0), (1000, 0.1), (10**6, 0.1), (2 * 10**6, 0.05)])
def test_rows_set_aside_for_the_estimate(n_rows, share):
    assert estimate_share(n_rows) == share


@pytest.mark.parametrize(("n_groups", "share"), [(49, 0.0), (50, 0.2), (125, 0.16), (200, 0.1), (2 * 10**6, 0.05)])
def test_groups_set_aside_for_the_estimate(n_groups, share):
    assert estimate_share(10 * n_groups, n_groups) == share


@pytest.mark.parametrize(("n_features", "n_rows"), [(1, 4540), (1000, 44_500)])
def test_rows_of_a_side_fit(n_features, n_rows):
    assert probe_rows(n_features) == n_rows


@pytest.mark.parametrize(
    ("shape", "density", "storage"),
    [((500, 20), 0.2, "float32"), ((900, 1100), 0.1, "float32"), ((900, 1100), 0.01, "sparse")],
)
def test_both_forms_of_a_table_have_one_plan_but_for_storage(rng, shape, density, storage):
    rows = sparse.random_array(shape, density=density, format="csr", random_state=rng)
    y = rows @ rng.standard_normal(shape[1]) > 0
    of_dense, of_sparse = (fp.HalfspaceClassifier().fit(each, y).plan_ for each in (rows.toarray(), rows))
    assert of_dense == of_sparse | {"storage": storage}
    assert of_sparse["storage"] == "sparse"


def test_empty_columns_count_alike_in_both_forms(rng):
    rows = np.hstack([rng.standard_normal((300, 100)), np.zeros((300, 1000))])
    fits = (fp.HalfspaceClassifier().fit(form(rows), rows[:, 0] > 0) for form in (np.asarray, sparse.csr_array))
    of_dense, of_sparse = (model.plan_ | {"storage": None} for model in fits)
    assert of_dense == of_sparse


def test_rows_without_weight_do_not_count():
    assert fp.HalfspaceClassifier().fit(X, LABELS, np.arange(80) < 50).plan_["n_rows"] == 50


def test_verbose_shows_the_plan(capsys):
    fp.HalfspaceClassifier(verbose=True).fit(X, LABELS)
    assert "whitened float32 rows, 5 fold(s), starts on 80 rows, widths on 80" in capsys.readouterr().err


def test_the_command_shows_the_plan(run):
    assert run(FIT)["plan"] == json.loads(json.dumps(vars(plan_fit((80, 3), 2))))


def test_the_plan_survives_a_model_file(tmp_path):
    model = fp.HalfspaceClassifier().fit(X, LABELS)
    fp.save(model, tmp_path / "model.json")
    assert fp.load(tmp_path / "model.json").plan_ == model.plan_
    assert model.plan_["n_starts"] == [3, 7, 4]
