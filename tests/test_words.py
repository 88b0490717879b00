"""Text and lists of numbers as features, from files and from frames."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

import fastproper as fp

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FIT = "fit data.csv --target y --model model.json"
TELLING = {"good": ["tasty", "quick", "kind"], "bad": ["cold", "slow", "rude"], "odd": ["blue", "loud", "tilted"]}


def reviews(rng, n=400, n_classes=2, n_fillers=8):
    y, fillers = rng.choice(list(TELLING)[:n_classes], n), ["".join(rng.choice(list("abcdefg"), 5)) for _ in range(300)]
    texts = [" ".join(rng.permutation([rng.choice(TELLING[label]), *rng.choice(fillers, n_fillers)])) for label in y]
    return pd.DataFrame({"review": [text.capitalize() + "." for text in texts], "y": y})


def mixed(rng, n=400):
    table = reviews(rng, n).assign(id=[f"c{k}" for k in range(n)], plan=rng.choice(["basic", "pro", None], n))
    table["age"] = np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 80, n))
    table["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=n), "s")
    return table.assign(vector=list(rng.standard_normal((n, 3)).round(2)), paid=rng.random(n) < 0.5)


@pytest.mark.parametrize("n_fillers", [2, 8])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_words_are_learnt_and_named(run, rng, n_classes, n_fillers):
    table = reviews(rng, 600, n_classes, n_fillers).assign(length=rng.integers(20, 200, 600))
    table[:400].to_csv("data.csv", index=False)
    table[400:].assign(review=table.review.str.upper()).to_csv("new.csv", index=False)
    first = run(FIT)["effects"][0]
    assert first["feature"].removeprefix("review: ") in [word for words in TELLING.values() for word in words]
    assert run("predict model.json new.csv --output out.csv")["error"] < 0.03


def test_the_model_holds_no_document_and_no_word_of_just_one(run, rng):
    table = reviews(rng)
    table.loc[:1, "review"] = ["Ask Zebedee on 07700900123, he was rude", "Call 07700900123"]
    table.to_csv("data.csv", index=False)
    for options in "", "--keep review":
        run(f"{FIT} {options}")
        saved = Path("model.json").read_text().lower()
        assert not any(part.lower() in saved for part in ["zebedee", "7700900123", *table.review])


def test_a_language_without_spaces_needs_pairs_of_characters(run, rng):
    y, characters = rng.random(500) < 0.5, [chr(0x4E00 + k) for k in range(40)]
    texts = [
        "".join([*rng.choice(characters, 4), "蜜蜂" if each else "蜂蜜", *rng.choice(characters, 4)]) for each in y
    ]
    pd.DataFrame({"text": texts, "y": y}).to_csv("data.csv", index=False)
    summary = run(FIT)
    assert summary["error"] < 0.01
    assert summary["effects"][0]["feature"] in ("text: 蜜 蜂", "text: 蜂 蜜")


NOT_PROSE = {
    "passenger": lambda word, k: f"{word(7).title()}, Mr. {word(5).title()} {word(6).title()}",
    "full_name": lambda word, k: f"{word(5)} {word(6)} {word(7)}",
    "home": lambda word, k: f"{k} {word(7).title()} Street, {word(6).title()}",
    "token": lambda word, k: "-".join(word(4) for _ in range(8)),
    "page": lambda word, k: f"https://example.org/{word(5)}/{word(8)}?a={k}",
}


@pytest.mark.parametrize("name", NOT_PROSE)
def test_names_and_codes_are_left_out_unless_called_text(run, rng, name):
    cells = [NOT_PROSE[name](lambda size: "".join(rng.choice(list("abcde"), size)), k) for k in range(400)]
    reviews(rng).assign(**{name: cells}).to_csv("data.csv", index=False)
    assert not any(feature.startswith(name) for feature in run(FIT)["features"])
    assert any(feature.startswith(f"{name}: ") for feature in run(f"{FIT} --text {name}")["features"])


def test_the_long_options_of_a_question_are_categories(run, rng):
    options = [f"I would {word} recommend this shop to a friend" for word in ("never", "perhaps", "surely")]
    reviews(rng).assign(q=rng.choice(options, 400)).to_csv("data.csv", index=False)
    assert f"q={options[0]}" in run(FIT)["features"]


def test_a_dense_learner_gets_few_words_and_only_if_told(run, rng):
    reviews(rng).assign(x=rng.random(400)).to_csv("data.csv", index=False)
    assert run(f"{FIT} --learner ptas")["features"] == ["x"]
    assert run(f"{FIT} --learner ptas --text review")["columns"] == 101


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_review_of_text(run, rng, suffix):
    table, command = reviews(rng, 600), "audit data.csv --target y"
    true, table["y"] = table.y.copy(), table.y.mask(table.review.str.contains("uick"), "bad")
    table.to_csv("data.csv", index=False)
    for sheet in (f"round{k}.{suffix}" for k in range(4)):
        run(f"{command} --to-check {sheet}")
        lines = pd.read_csv(sheet) if suffix == "csv" else pd.read_excel(sheet, engine="calamine")
        assert lines.review.tolist() == table.review[lines.row - 1].tolist()
        lines["verified"] = true[lines.row - 1].to_numpy()
        lines.to_csv(sheet) if suffix == "csv" else lines.to_excel(sheet)
        assert "not overwritten" in run(f"{command} --to-check {sheet}", 1)
        command += f" --verified {sheet}"
    run(f"{command} --model model.json")
    assert fp.load("model.json").score(table, true) > np.mean(table.y == true) + 0.08


WRITERS = {
    "data.parquet": lambda table, name: table.to_parquet(name),
    "data.JSONL": lambda table, name: table.to_json(name, orient="records", lines=True, double_precision=15),
    "data.csv": lambda table, name: table.assign(e=table.e.map(np.ndarray.tolist)).to_csv(name, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_list_of_numbers_is_that_many_features(run, rng, name):
    X = rng.standard_normal((300, 20)).round(6)
    WRITERS[name](table := pd.DataFrame({"e": list(X), "y": X[:, 3] > 0}), name)
    summary, expected = run(FIT.replace("data.csv", name)), fp.HalfspaceClassifier().fit(X, table.y)
    assert summary["features"] == [f"e[{k}]" for k in range(20)]
    np.testing.assert_allclose(summary["coef"], expected.coef_[0], rtol=1e-3, atol=1e-3)
    assert run(f"predict model.json {name} --output out.csv")["error"] == summary["error"]
    run(f"audit {name} --target y --to-check sheet.csv --corrected fixed.parquet")
    assert "e" not in pd.read_csv("sheet.csv")


def test_lists_keep_float32_and_gaps_and_refuse_another_length(rng):
    X = rng.standard_normal((200, 4)).astype(np.float32)
    model = fp.TableModel().fit(pl.DataFrame({"e": X}), X[:, 0] > 0)
    for frame in pl.DataFrame({"e": X}), pd.DataFrame({"e": list(X)}):
        assert model.transform(frame).dtype == np.float32
        np.testing.assert_array_equal(model.transform(frame), X)
    np.testing.assert_allclose(model.transform(pd.DataFrame({"e": [None, X[0]]})), [X.mean(axis=0), X[0]], atol=1e-6)
    with pytest.raises(ValueError, match=r"row 2 holds 3 numbers, not 4.* ignore=\['e'\]"):
        model.predict(pd.DataFrame({"e": [X[0], X[1, :3]]}))


@pytest.mark.parametrize("as_frame", [pd.DataFrame, pl.from_pandas])
def test_a_frame_gives_the_commands_answers(run, rng, as_frame):
    table = mixed(rng)
    table["y"] = table.y.mask(rng.random(400) < 0.1, "bad")
    table.to_parquet("data.parquet")
    summary, frame = run("fit data.parquet --target y --model model.json"), as_frame(table.drop(columns="y"))
    with pytest.warns(UserWarning, match=r"left out id, an identifier \(keep=\['id'\] uses it\)"):
        model = fp.TableModel().fit(frame, table.y)
    assert model.get_feature_names_out().tolist() == summary["features"]
    np.testing.assert_array_equal(model.coef_[0], summary["coef"])
    np.testing.assert_array_equal(model.predict_proba(frame), fp.load("model.json").predict_proba(frame))

    run("audit data.parquet --target y --output out.csv --top 20 --model model.json")
    audit = fp.audit_labels(frame, table.y)
    assert (audit.ranking[:20] + 1).tolist() == pd.read_csv("out.csv").row.tolist()
    fp.save(pickle.loads(pickle.dumps(audit)).classifier(), "saved.json")
    np.testing.assert_array_equal(*(fp.load(name).decision_function(frame) for name in ("saved.json", "model.json")))


def test_a_table_model_is_a_scikit_learn_estimator(rng):
    table = mixed(rng, 300)
    frame, model = table.drop(columns="y"), fp.TableModel(fp.HalfspaceClassifier(max_features=None), ignore=["plan"])
    assert is_classifier(model) and is_regressor(fp.TableModel(fp.NeuronRegressor()))
    assert not hasattr(fp.TableModel(fp.PTASClassifier()), "predict_proba")
    for each in frame, pl.from_pandas(frame):
        assert cross_val_score(model, each, table.y, cv=3, scoring="roc_auc").min() > 0.9
    search = GridSearchCV(model, {"estimator__max_features": [1, 10]}, cv=2).fit(frame, table.y)
    assert search.best_params_ == {"estimator__max_features": 10}
    assert not hasattr(model.estimator, "coef_") and "plan" not in search.best_estimator_.feature_names_in_
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(frame)
    assert fp.TableModel(LogisticRegression()).fit(frame[["review"]], table.y).score(frame, table.y) > 0.9


def test_a_saved_table_model_stays_one(rng, tmp_path):
    frame = pd.DataFrame(rng.standard_normal((100, 3)), columns=list("abc"))
    model = fp.TableModel(ignore=["c"]).fit(frame, frame.a > 0, groups=np.arange(100) // 2)
    fp.save(model, tmp_path / "model.json")
    loaded = fp.load(tmp_path / "model.json")
    assert (loaded.ignore, loaded.notes_, loaded.estimator) == (["c"], model.notes_, loaded.estimator_)
    np.testing.assert_array_equal(loaded.predict(frame.iloc[:, ::-1]), model.predict(frame))
    assert "table" in json.loads((tmp_path / "model.json").read_text())


def test_only_a_raw_frame_is_encoded_for_an_audit(rng):
    frame = pd.DataFrame({"id": np.arange(200), "x": rng.standard_normal(200)}, index=[f"t{k}" for k in range(200)])
    y = frame.x > 0
    assert fp.audit_labels(frame, y).classifier().coef_.shape == (1, 2)
    frame.loc["t3", "x"] = np.nan
    assert fp.audit_labels(frame, y).classifier().get_feature_names_out().tolist() == ["x", "x=(missing)"]
    lines = pd.concat([pd.DataFrame({"task": y.index, "worker": name, "label": y}) for name in "ab"])[::-1]
    audit = fp.audit_labels(frame, lines)
    assert (audit.tasks.tolist(), audit.recorded.tolist()) == (y.index.tolist(), y.tolist())


@pytest.mark.parametrize("kind", ["category", "str"])
def test_an_audit_does_not_take_codes_for_numbers(rng, kind):
    frame = pd.DataFrame({"zip": rng.choice(["02134", "10001", "94110"], 90)}, dtype=kind)
    assert "zip=10001" in fp.audit_labels(frame, frame.zip == "10001").classifier().get_feature_names_out()


@pytest.mark.parametrize("n_rows", [2, 100])
def test_a_new_file_may_hold_only_the_sentences(run, rng, n_rows):
    table = reviews(rng)
    table.to_csv("data.csv", index=False)
    run(FIT)
    Path("new.txt").write_text("\n".join(["review", *table.review[:n_rows]]))
    run("predict model.json new.txt --output out.csv")
    assert pd.read_csv("out.csv").prediction.tolist() == table.y[:n_rows].tolist()


def test_pandas_records_and_lists_of_two_widths_are_read_as_a_files_are(run, rng):
    X = rng.integers(-50, 50, (100, 3)) / 4
    table = pd.DataFrame({"user": [{"age": age} for age in X[:, 0]], "vector": list(X[:, 1:]), "y": X[:, 0] > 0})
    table.to_parquet("data.parquet")
    run("fit data.parquet --target y --model model.json")
    table["vector"] = [cell.astype(np.float32) if k % 2 else cell for k, cell in enumerate(table.vector)]
    np.testing.assert_array_equal(fp.load("model.json").transform(table), X)


@pytest.mark.parametrize(("ignore", "used"), [(None, ["a", "b"]), (0, ["b"]), ("b", ["a"])])
def test_a_parameter_may_name_one_column_or_none(rng, tmp_path, ignore, used):
    frame = pd.DataFrame(rng.standard_normal((40, 2)), columns=["a", "b"])
    fp.save(fp.TableModel(ignore=ignore).fit(frame, frame.a > 0), tmp_path / "model.json")
    model = fp.load(tmp_path / "model.json")
    assert (model.ignore, model.feature_names_in_.tolist()) == (ignore, used)
    assert "'predict'" not in str(model.get_metadata_routing())
