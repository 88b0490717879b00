import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fastproper as fp

NAMES = np.array(["ant", "bee", "cow"], object)
SKILLS = np.array([0.9, 0.8, 0.6, 0.5, 0.0, 0.0])


def crowd(rng, n=1500, n_classes=3, share=0.6):
    """X, the answers with NaN for none, and the true labels. An annotator who does not know guesses."""
    X = rng.standard_normal((n, 4))
    true = np.argmax(X[:, :n_classes] + 0.2 * rng.gumbel(size=(n, n_classes)), axis=1)
    answers = np.where(rng.random((n, 6)) < SKILLS, true[:, None], rng.integers(n_classes, size=(n, 6)))
    return X, np.where(rng.random((n, 6)) < share, answers, np.nan), true


def lines(answers):
    task, worker = np.nonzero(~np.isnan(answers))
    return pd.DataFrame({"task": task, "worker": worker, "label": answers[task, worker].astype(int)})


def named(answers):
    return np.where(np.isnan(answers), None, NAMES[np.nan_to_num(answers).astype(int)])


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_consensus_beats_the_vote_and_features_help(rng, n_classes, storage):
    X, answers, true = crowd(rng, n_classes=n_classes)
    alone, audit = fp.audit_labels(None, answers), fp.audit_labels(storage(X), answers)
    voted, first, second = (np.mean(each == true) for each in (alone.recorded, alone.suggested, audit.suggested))
    assert voted + 0.02 < first < second - 0.03
    assert audit.classifier().score(storage(X), X[:, :n_classes].argmax(axis=1)) > 0.96
    assert audit.annotators.count.tolist() == np.sum(~np.isnan(answers), axis=0).tolist()
    expected = SKILLS[:, None, None] * np.eye(n_classes) + (1 - SKILLS[:, None, None]) / n_classes
    np.testing.assert_allclose(audit.annotators.confusions, expected, atol=0.1)
    np.testing.assert_allclose(audit.annotators.accuracy, expected[:, 0, 0], atol=0.05)


def test_an_annotator_who_swaps_two_classes_or_always_says_one_does_no_harm(rng):
    _, answers, true = crowd(rng)
    more = np.column_stack([answers, np.array([1, 0, 2])[true], np.zeros((1500, 3))])
    plain, audit = (np.mean(fp.audit_labels(None, each).suggested == true) for each in (answers, more))
    assert audit > plain


@pytest.mark.parametrize("n_answers", [1, 2])
def test_few_answers_from_biased_annotators_do_not_collapse_to_one_class(rng, n_answers):
    true, worker = rng.integers(5, size=1000), rng.random((1000, 10)).argsort(axis=1)[:, :n_answers]
    answers = np.full((1000, 10), np.nan)
    np.put_along_axis(answers, worker, np.where(rng.random(worker.shape) < 0.5, true[:, None], worker % 2), axis=1)
    audit = fp.audit_labels(None, answers)
    assert np.mean(audit.suggested == true) >= np.mean(audit.recorded == true) - 0.02 > 0.5


def test_every_form_of_the_answers_gives_one_result(rng):
    _, answers, _ = crowd(rng, 300)
    answers[-1] = 0
    words, long = named(answers), lines(answers)
    forms = [
        answers - 1,
        np.ma.masked_invalid(answers),
        words,
        words.tolist(),
        np.where(np.isnan(answers), "", words).astype(str),
        pd.DataFrame(answers).astype("Int64"),
        pd.DataFrame(words).astype("string"),
        pd.DataFrame(words).astype("category"),
        pl.DataFrame({str(k): each.tolist() for k, each in enumerate(words.T)}),
        pl.DataFrame(answers),
        long.sample(frac=1, random_state=0),
        long.rename(columns=str.title).assign(seconds=1),
        pl.from_pandas(long),
        pd.concat([long, long[:99], pd.DataFrame({"task": [3], "worker": [0], "label": [np.nan]})]),
    ]
    expected = fp.audit_labels(None, answers)
    assert expected.classes.tolist() == [0, 1, 2] and expected.classes.dtype.kind == "i"
    for form in forms:
        np.testing.assert_allclose(fp.audit_labels(None, form).chances, expected.chances, atol=1e-9)


def test_tasks_may_have_names(rng):
    X, answers, _ = crowd(rng, 300, share=1)
    ids = np.array([f"t{k:03}" for k in rng.permutation(300)])
    long = lines(answers).assign(
        task=lambda frame: ids[frame.task], worker=lambda frame: "w" + frame.worker.astype(str)
    )
    alone, audit = fp.audit_labels(None, long), fp.audit_labels(pd.DataFrame(X, ids), long)
    assert (alone.tasks.tolist(), audit.tasks.tolist()) == (sorted(ids), ids.tolist())
    assert alone.annotators.names.tolist() == [f"w{k}" for k in range(6)]
    assert alone.suggested.tolist() == fp.audit_labels(None, answers).suggested[ids.argsort()].tolist()
    np.testing.assert_allclose(audit.chances, fp.audit_labels(X, answers).chances, atol=1e-6)
    with pytest.raises(ValueError, match="Each must be a row of X"):
        fp.audit_labels(X, long)


def test_a_row_without_answers_gets_a_label_but_is_no_suspect(rng):
    X, answers, true = crowd(rng)
    answers[:500] = np.nan
    audit = fp.audit_labels(X, answers)
    assert audit.recorded[:500].tolist() == [None] * 500
    assert np.mean(audit.suggested[:500] == true[:500]) > 0.8
    assert audit.ranking.min() >= 500 and not audit.suspicion[:500].any()
    assert sorted(audit.to_check(2000)) == list(range(1500))
    checked = fp.audit_labels(X, answers, verified=dict(enumerate(true)))
    is_labelled = ~np.isnan(answers).all(axis=1)
    assert checked.wrong_share[:3] == pytest.approx([np.mean((audit.recorded != true)[is_labelled])] * 3)


@pytest.mark.parametrize("has_features", [True, False])
def test_verified_rows_show_that_a_majority_shares_its_mistakes(rng, has_features):
    X, _, true = crowd(rng)
    shared, careful = (np.where(rng.random(1500) < skill, true, rng.integers(3, size=1500)) for skill in (0.4, 0.9))
    answers, features, verified = np.column_stack([shared] * 3 + [careful]), X[:, 3:] if has_features else None, {}
    audit = fp.audit_labels(features, answers)
    assert np.mean(audit.suggested == true) < 0.7
    for _ in range(2):
        verified |= {row: true[row] for row in audit.to_check(40)}
        audit = fp.audit_labels(features, answers, verified=verified)
    assert np.mean(audit.suggested == true) > 0.88
    assert audit.annotators.accuracy.argmax() == 3
    assert audit.wrong_share.low < np.mean(shared != true) < audit.wrong_share.high


def test_the_vote_of_rules_stands_until_verified_rows_overrule_it(rng):
    X, _, true = crowd(rng, 3000)
    rules = [(k, X[:, k] > cut) for k in range(3) for cut in (0.8, 1.3)] + [(0, X[:, 3] > 0.5)] * 3
    answers = np.column_stack([np.where(fires, k, np.nan) for k, fires in rules])
    is_answered = ~np.isnan(answers).all(axis=1)
    for features in None, X:
        audit = fp.audit_labels(features, answers)
        assert (audit.suggested == audit.recorded)[is_answered].all()
    checked = fp.audit_labels(X, answers, verified={row: true[row] for row in audit.to_check(100)})
    assert np.mean((checked.suggested == true)[is_answered]) > np.mean((audit.suggested == true)[is_answered]) + 0.1


def test_probabilities_and_groups_go_with_answers(rng):
    X, answers, true = crowd(rng)
    P = np.exp(4 * X[:, :3])
    audit = fp.audit_labels(None, answers, probabilities=P / P.sum(axis=1)[:, None], groups=np.arange(1500) // 5)
    assert np.mean(audit.suggested == true) > np.mean(fp.audit_labels(None, answers).suggested == true) + 0.03


def test_memory_is_linear_in_the_answers(rng):
    task, worker = np.arange(40_000) // 4, rng.integers(20_000, size=40_000)
    tracemalloc.start()
    fp.audit_labels(None, {"task": task, "worker": worker, "label": np.where(worker % 5, task, worker) % 30})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * 8 * len(task) * 30  # every confusion matrix would take more


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full((8, 2), np.nan), "no answer"),
        (np.eye(2)[[0, 1] * 4], "one-hot or soft labels"),
        ([["a", "b"], [1, "a"]] * 4, "mixes text with numbers"),
        (pd.DataFrame({"first": ["a", "b"] * 4, "second": [1, 2] * 4}), "mixes text with numbers"),
        (np.zeros((8, 2, 2)), "shape"),
        (np.arange(14).reshape(7, 2) % 3, "X has 8 rows, but y has 7"),
        (pd.DataFrame({"task": range(8), "label": [0, 1] * 4}), "needs the columns task, worker and label"),
        (pd.DataFrame({"task": range(1, 9), "worker": 0, "label": [0, 1] * 4}), "a position from 0 to 7"),
        (pd.DataFrame({"task": range(8), "worker": [None, "w"] * 4, "label": [0, 1] * 4}), "Line 0 .* no worker"),
    ],
)
def test_bad_answers(y, message):
    with pytest.raises(ValueError, match=message):
        fp.audit_labels(np.arange(8.0)[:, None], y)


WIDE = " ".join(f"--target w{k}" for k in range(6))


def write_tables(rng):
    X, answers, true = crowd(rng, 400)
    answers[np.isnan(answers).all(axis=1), 0] = 0
    items = pd.DataFrame(X, columns=list("abcd")).assign(id=[f"t{k}" for k in range(400)])
    items.join(pd.DataFrame(named(answers)).add_prefix("w")).to_csv("wide.csv", index=False)
    long = lines(answers).join(items, on="task").drop(columns="task")
    long = long.assign(label=NAMES[long.label], worker="w" + long.worker.astype(str), seconds=rng.random(len(long)))
    long.to_csv("long.csv", index=False)
    return X, answers, true


@pytest.mark.parametrize("command", [f"wide.csv {WIDE}", "long.csv --item id --annotator worker --target label"])
def test_the_command_gives_pythons_answers_and_takes_a_sheet(run, rng, command):
    X, answers, true = write_tables(rng)
    summary = run(f"audit {command} --corrected out.csv --model model.json --to-check sheet.csv --plot flips.png")
    expected, table = fp.audit_labels(X, named(answers)), pd.read_csv("out.csv")
    assert summary["features"] == list("abcd")
    assert [each["name"] for each in summary["annotators"]] == [f"w{k}" for k in expected.annotators.accuracy.argsort()]
    assert table.suggested.tolist() == expected.suggested.tolist()
    np.testing.assert_allclose(table.confidence, expected.chances.max(axis=1), atol=1e-3)
    run("predict model.json wide.csv --output predicted.csv")
    assert np.mean(pd.read_csv("predicted.csv").prediction == NAMES[true]) > 0.8

    sheet = pd.read_csv("sheet.csv")
    assert sheet.id.tolist() == [f"t{row - 1}" for row in sheet.row]
    sheet.assign(verified=NAMES[true[sheet.row - 1]]).to_csv("sheet.csv", index=False)
    summary = run(f"audit {command} --verified sheet.csv --output suspects.csv")
    assert summary["verified"]["wrong"] == np.sum(sheet.recorded != NAMES[true[sheet.row - 1]])
    assert summary["wrong_share"]["n_rows"] == 25


def test_the_command_needs_no_features_but_for_a_model(run, rng):
    _, answers, _ = write_tables(rng)
    answers[5] = np.nan
    pd.DataFrame(answers).add_prefix("w").assign(id=range(400)).to_csv("bare.csv", index=False, na_rep="NA")
    assert run(f"audit bare.csv {WIDE} --corrected out.csv --to-check sheet.csv --batch 400")["accuracy"] is None
    assert pd.read_csv("out.csv").suggested.tolist() == fp.audit_labels(None, answers).suggested.tolist()
    assert pd.read_csv("sheet.csv").query("recorded.isna()").row.tolist() == [6]
    assert "no column left" in run(f"audit bare.csv {WIDE} --model model.json", 1)


def test_the_command_takes_arrays_of_answers(run, rng):
    X, answers, _ = crowd(rng, 400)
    np.save("X.npy", X)
    np.save("y.npy", answers)
    run("audit X.npy --labels y.npy --corrected out.csv --to-check sheet.csv")
    assert pd.read_csv("out.csv").suggested.tolist() == fp.audit_labels(X, answers).suggested.tolist()


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("audit wide.csv --target w0 --target W0 --output o.csv", 1, "'w0' twice"),
        ("audit long.csv --item id --target label --output o.csv", 2, "--annotator"),
        ("audit long.csv --item id --annotator id --target label --output o.csv", 1, "three different columns"),
        ("audit long.csv --item id --annotator worker --target label --weights seconds --output o.csv", 1, "differs"),
    ],
)
def test_bad_commands(run, rng, command, status, message):
    write_tables(rng)
    assert message in run(command, status)


def test_tasks_that_could_be_positions_or_index_entries_are_refused(rng):
    X, answers, _ = crowd(rng, 100, share=1)
    with pytest.raises(ValueError, match="positions in X or entries in its index"):
        fp.audit_labels(pd.DataFrame(X)[::-1], lines(answers))


@pytest.mark.parametrize("label", [pd.Timestamp("2021-01-01"), pd.Timestamp("2021-01-01").date()])
def test_a_verified_date_may_be_of_any_type(label):
    days = np.array(["2020-01-01", "2021-01-01"] * 10, "M8[s]")
    audit = fp.audit_labels(None, pd.DataFrame({"a": days, "b": days}), verified={0: label})
    assert (audit.suggested[0], len(audit.classes)) == (days[1], 2)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[1, 0], [1], [0, 0, 1]], "differ in length"),
        (pd.DataFrame({"a": [[1], [0, 1]], "b": [[0], [1]]}), "Column 'a' of y holds lists"),
        (pd.DataFrame({"a": pd.date_range("2020-01-01", periods=2), "b": [0, 1]}), "mixes dates"),
    ],
)
def test_answers_that_are_no_labels(y, message):
    with pytest.raises(ValueError, match=message):
        fp.audit_labels(None, y)


def test_annotators_may_write_true_or_1_but_must_write_something(run):
    command, y = "audit data.csv --target a --target b --output out.csv", np.arange(40) % 2
    pd.DataFrame({"a": y > 0, "b": 1.0 * y}).to_csv("data.csv", index=False)
    assert run(command)["classes"] == [0, 1]
    pd.DataFrame({"x": y, "a": None, "b": None}).to_csv("data.csv", index=False)
    assert "hold no answer" in run(command, 1)


def test_lists_that_differ_within_an_item_are_left_out(run, rng):
    X, answers, _ = crowd(rng, 100, share=1)
    long = lines(answers).assign(unused=None, own=list(rng.random((answers.size, 2))))
    long.assign(shared=list(X[long.task, :2])).to_parquet("long.parquet")
    summary = run("audit long.parquet --item task --annotator worker --target label --output out.csv")
    assert summary["features"] == ["shared[0]", "shared[1]"]
