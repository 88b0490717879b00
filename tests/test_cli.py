import csv
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import CODES, FIT, HEADER, LABELS, ROWS, X, edited, labelled, read, write
from processes import finish, start

import fastproper as fp
from fastproper.cli import common, fit
from fastproper.cli.main import main

FOLDED = "labels that differ only in case are read as 'no', 'yes', unless you pass --keep-labels"


@pytest.mark.parametrize("learner", ["halfspace --degree 2 --no-refine", "ptas --gamma 0.2", "exact", "polynomial"])
def test_fit_then_predict_by_column_name(run, learner):
    fitted = run(f"{FIT} --learner {learner} --plot fit.png")
    write(["Outcome,extra,SCORE,age,income"] + [f"{y},x,{c},{a},{b}" for (a, b, c), y in zip(X, LABELS)], "new.csv")
    predicted = run("predict model.json new.csv --output out.csv")
    model = fp.load("model.json")
    del model.feature_names_in_
    assert read() == ["prediction", *model.predict(X)]
    assert predicted["mistakes"] == fitted["mistakes"] == (model.predict(X) != LABELS).sum() < 30
    assert predicted["notes"] == ["the model does not use extra"]
    with open("fit.png", "rb") as picture:
        assert picture.read(4) == b"\x89PNG"


def test_neuron_from_arrays(run):
    y = 3 * np.maximum(X[:, 0] - 0.2, 0)
    np.save("X.npy", X)
    np.save("y.npy", y)
    assert run("fit X.npy --labels y.npy --learner neuron --model m.json --plot m.svg")["mean_squared_error"] < 1e-6
    assert "mean_squared_error" not in run("predict m.json X.npy --output out.csv")
    np.testing.assert_allclose(np.loadtxt("out.csv", skiprows=1), y, atol=1e-3)


@pytest.mark.parametrize(("spelt", "dtype"), [(["no", "yes"], "S3"), (["2020-01-01", "2021-06-01"], "datetime64[D]")])
def test_bytes_and_dates_are_written_as_text(run, spelt, dtype):
    np.save("X.npy", X)
    np.save("y.npy", np.array(spelt, dtype)[(LABELS == "yes") * 1])
    fitted = run("fit X.npy --labels y.npy --model m.json")
    assert fitted["classes"] == spelt
    assert run("predict m.json X.npy --labels y.npy --output out.csv")["mistakes"] == fitted["mistakes"]
    assert sorted(set(read()[1:])) == spelt


SAVED_AS = {
    "semicolons": ([line.replace(",", ";") for line in [HEADER, *ROWS]], {}, "", []),
    "tabs": ([line.replace(",", "\t") for line in [HEADER, *ROWS]], {}, "", []),
    "spaces": ([line.replace(",", ", ") for line in [HEADER, *ROWS]], {}, "", []),
    "Windows": ([HEADER, *ROWS], {"end": "\r\n", "encoding": "utf-8-sig"}, "", []),
    "old Mac": ([HEADER, *ROWS], {"end": "\r"}, "", []),
    "Latin-1": ([HEADER.replace("age", "âge"), *ROWS], {"encoding": "latin-1"}, "--encoding latin-1", []),
    "case": ([HEADER.upper(), *ROWS[:70], *map(str.upper, ROWS[70:])], {}, "", [FOLDED]),
    "blank lines": (["", HEADER, *ROWS[:9], "", *ROWS[9:]], {}, "", ["skipped 1 leading line"]),
    "empty rows": ([HEADER, *ROWS[:9], ",,,", "  ", *ROWS[9:]], {}, "", ["passed over 1 empty row(s)"]),
    "title": (["Survey", "", HEADER, *ROWS], {}, "", ["skipped 2 leading lines"]),
    "padded title": (["Survey,,,", "Year,2026,,", ",,,", HEADER, *ROWS], {}, "", ["skipped 3 leading lines"]),
    "trailing commas": ([line + "," for line in [HEADER, *ROWS]], {}, "", ["left out column4, which is empty"]),
    "no header": (ROWS, {}, "--target -1", ["no header line"]),
    "decimal comma": (
        [line.replace(",", ";").replace(".", ",") for line in [HEADER, *ROWS]],
        {},
        "--decimal-comma",
        [],
    ),
    "text column": ([f"#{k},{line}" for k, line in enumerate([HEADER, *ROWS])], {}, "--ignore 0", ["ignored #0"]),
    "gaps": ([HEADER, *ROWS, "1,?,2,no", "1,2,3,"], {}, "--drop-incomplete", ["left out 2 incomplete row(s)"]),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(run, form):
    lines, how, options, notes = SAVED_AS[form]
    write(lines, **how)
    summary = run(f"{FIT.replace('--target outcome', '') if '--target' in options else FIT} {options}")
    np.testing.assert_allclose(summary["coef"], fp.HalfspaceClassifier().fit(X, LABELS).coef_[0])
    assert (summary["rows"], summary["classes"], summary["notes"]) == (80, ["no", "yes"], notes)


def test_parquet_and_names_with_special_characters(run):
    table = pd.read_csv("data.csv").rename(columns={"age": 'a"; --'})
    table.assign(outcome=table.outcome == "yes").to_parquet("it's[1].parquet")
    summary = run("fit it's[1].parquet --target outcome --model model.json")
    np.testing.assert_allclose(summary["coef"], fp.HalfspaceClassifier().fit(X, LABELS).coef_[0])
    assert summary["features"][0] == 'a"; --'


def test_a_late_fraction_is_not_rounded(run):
    write(["x,outcome", *["0,no", "1,yes"] * 15_000, "0.4,yes"])
    assert run(f"{FIT} --learner exact")["mistakes"] == 0


@pytest.mark.parametrize(
    ("lines", "options", "expected"),
    [
        (edited(4, 3, "?"), "", ["'outcome', row 5 is missing", "--drop-incomplete"]),
        (edited(4, 1, "high"), "", ["'income', row 5 holds 'high'", "--ignore income"]),
        (edited(4, 1, "inf"), "", ["'income', row 5 holds 'inf'"]),
        (edited(4, 1, '"1,5"'), "", ["'income', row 5", "--decimal-comma"]),
        (edited(40, 3, "maybe"), "", ["'outcome', row 41", "third label, 'maybe'"]),
        (edited(40, 3, "maybe"), "--learner exact", ["'outcome', row 41", "third label"]),
        (labelled(["B.", *np.array(list("abc"))[CODES[1:]]]), "", ["row 1 holds 'B.'", "a slip for 'b'"]),
        (labelled(CODES), "--learner ptas", ["'outcome' has 3 classes", "--learner halfspace"]),
        (labelled(X[:, 0]), "", ["'outcome'", "continuous", "--learner neuron"]),
        (labelled(f"id{k}" for k in range(80)), "", ["'outcome'", "an ID", "--learner neuron"]),
        (edited(4, 1, str(2**53 + 1)), "--learner exact", ["'income', row 5", "2^53"]),
        (edited(40, 3, "no,7"), "", ["line 42 has 5 field(s), but most have 4"]),
        ([HEADER, *ROWS[:40], "1,2", *ROWS[40:]], "", ["line 42 has 2 field(s)"]),
        ([HEADER], "", ["no rows"]),
        ([HEADER, *ROWS], "--target label", ["no column 'label'", "age, income, score, outcome"]),
        ([HEADER, *ROWS], "--model missing/model.json", ["does not exist"]),
        ([HEADER, *ROWS], "--model data.csv", ["would destroy"]),
        ([HEADER, *ROWS], "--plot fit.txt", ["png"]),
        ([HEADER, *ROWS], "--epsilon 3", ["epsilon must be"]),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(run, tmp_path, lines, options, expected):
    write(lines)
    message = run(f"{FIT} {options}", status=1)
    assert all(part in message for part in expected), message
    assert "whitening" not in message
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]
    assert read("data.csv") == lines


def test_usage_errors(run):
    assert "--gamma is not an option" in run(f"{FIT} --gamma 0.1", status=2)
    assert "--target" in run("fit data.csv --model model.json", status=2)


def test_predictions_keep_one_line_a_row_and_stay_text(run, monkeypatch):
    monkeypatch.setattr(common, "_CHUNK_SCORES", 7)
    write([HEADER, *(row.replace("yes", "=1+1") for row in ROWS)])
    run(FIT)
    run("predict model.json data.csv --output all.csv --scores")
    write(["age,income,score", ",1,2", *(row.rsplit(",", 1)[0] for row in ROWS), "1,NA,2"], "new.csv")
    assert "error" not in run("predict model.json new.csv --output out.csv --scores --drop-incomplete")
    assert [line[:9] for line in read()] == ["predictio", ",", *(line[:9] for line in read("all.csv")[1:]), ","]
    assert {line.split(",")[0] for line in read("all.csv")} == {"prediction", "'=1+1", "no"}
    write(["age,score", "1,2"], "new.csv")
    assert "no column 'income'" in run("predict model.json new.csv --output out.csv", status=1)
    assert len(read()) == 83


@pytest.mark.parametrize("y", [LABELS, CODES])
def test_probabilities(run, y):
    write([*labelled(y), "?,1,2,"])
    run(f"{FIT} --drop-incomplete")
    run("predict model.json data.csv --output out.csv --scores --probabilities --drop-incomplete --quiet")
    model, (header, *rows, blank) = fp.HalfspaceClassifier().fit(X, y), csv.reader(read())
    n_classes = len(model.classes_)
    assert header[-n_classes:] == [f"probability_{label}" for label in model.classes_]
    np.testing.assert_allclose(np.array(rows)[:, -n_classes:].astype(float), model.predict_proba(X), atol=1e-9)
    assert blank == [""] * len(header)


def test_models_without_probabilities_say_why(run):
    run(f"{FIT} --learner polynomial")
    rest, old = "data.csv --output out.csv --probabilities", Path(__file__).parent / "models-v1"
    assert "only --learner halfspace" in run(f"predict model.json {rest}", status=2)
    shutil.copy(old / "HalfspaceClassifier.json", "old.json")
    assert "version 1" in run(f"predict old.json {rest}", status=1)


def test_audit_lists_the_suspects_worst_first(run, capsys):
    names, weight = np.array(["=1+1", r"$\bad{$", "_c"]), 1 + np.arange(80) % 2
    y = names[np.where(np.arange(80) % 9, CODES, (CODES + 1) % 3)]
    write([f"{HEADER},w", "?,1,2,_c,1", *(f"{line},{w}" for line, w in zip(labelled(y)[1:], weight))])
    command = "audit data.csv --target outcome --weights w --drop-incomplete --random-state 3 --output out.csv"
    summary, audit = run(f"{command} --plot flips.png"), fp.audit_labels(X, y, weight, random_state=3)
    header, *rows = csv.reader(read())
    assert header == ["row", "recorded", "suggested", "suspicion"]
    spelt = {name: name for name in names} | {"=1+1": "'=1+1"}
    assert [row[:3] for row in rows] == [[str(k + 2), spelt[y[k]], spelt[audit.suggested[k]]] for k in audit.suspects]
    np.testing.assert_allclose([float(row[3]) for row in rows], audit.suspicion[audit.suspects])
    assert summary["wrong_share"] is None and summary["accuracy"] == pytest.approx(audit.accuracy)
    pairs = Counter((audit.suggested[k], y[k]) for k in audit.suspects)
    worst = summary["confused_pairs"][0]
    assert worst["suspects"] == pairs[worst["suggested"], worst["recorded"]] == max(pairs.values())
    assert main(command.split()) == 0
    text = capsys.readouterr().out
    assert f"commonest share     {audit.commonest_share:.1%}" in text and "--to-check" in text
    assert "\nwrong share" not in text


def test_audit_of_clean_sparse_rows_lists_nothing(run):
    write(["0 1:1", "1 2:1"] * 40, "clean.txt")
    assert run("audit clean.txt --output out.csv --plot flips.svg")["confused_pairs"] == []
    assert read() == ["row,recorded,suggested,suspicion"]


def test_weights_column(run):
    weight = np.arange(80) % 3
    write([f"{HEADER},w", *(f"{row},{w}" for row, w in zip(ROWS, weight))])
    expected = fp.HalfspaceClassifier(class_weight="balanced").fit(X, LABELS, weight)
    np.testing.assert_allclose(run(f"{FIT} --weights w --class-weight balanced")["coef"], expected.coef_[0])


def test_a_model_that_predicts_one_class_gets_a_note(run):
    # The share of "yes" rises with x, but stays below a half.
    write(["x,outcome,w", *(f"{x},{'yes' if k <= x else 'no'},{int(k <= x)}" for x in range(4) for k in range(10))])
    advice = "; --class-weight balanced treats both classes alike"
    (note,) = run(f"{FIT} --weights w")["notes"]
    assert note == f"the model predicts 'yes' for every training row{advice}"
    _, note = run(f"{FIT} --ignore w --learner polynomial --degree 1")["notes"]
    ranks = ", but its scores (predict --scores) still rank the rows"
    assert note == f"the model predicts 'no' for every training row{ranks}{advice}"
    assert run(f"{FIT} --ignore w --class-weight balanced")["notes"] == ["ignored w"]


def test_readable_summary_and_timed_log(run):
    done = subprocess.run(
        [sys.executable, "-m", "fastproper", *FIT.split()], capture_output=True, text=True, check=True
    )
    assert "rows                80\n" in done.stdout
    assert " s] localisation: done\n" in done.stderr
    assert "\r" not in done.stderr


@pytest.mark.parametrize("mode", ["a", "w"])
@pytest.mark.parametrize("name", ["/dev/fd/{}", "link"])
def test_an_open_descriptor_is_written_where_it_stands(run, mode, name):
    run(FIT)
    run("predict model.json data.csv --output out.csv")
    with open("job.log", mode) as log:
        os.symlink(f"/dev/fd/{log.fileno()}", "link")
        print("earlier", file=log, flush=True)
        run(f"predict model.json data.csv --output {name.format(log.fileno())}")
        print("later", file=log)
    assert read("job.log") == ["earlier", *read(), "later"]
    with open("job.log") as log:
        assert "not open for writing" in run(f"{FIT} --model /dev/fd/{log.fileno()}", status=1)


def test_standard_streams_as_outputs(run):
    script = f"""
        fastproper {FIT} --model /dev/stdout --quiet >model.json
        echo earlier | tee out.log >err.log
        fastproper predict model.json data.csv --output /dev/stdout >>out.log
        fastproper predict model.json data.csv --output /dev/stderr 2>>err.log
    """
    output, errors = finish(start(["bash", "-ec", script]))
    assert (output.count("mistakes"), errors.count("mistakes")) == (1, 2)
    run("predict model.json data.csv --output out.csv")
    assert read("out.log") == read("err.log") == ["earlier", *read()]


@pytest.mark.parametrize(
    ("command", "target"),
    [
        (FIT, "model.json"),
        (f"{FIT} --plot fit.svg", "fit.svg"),
        ("predict model.json data.csv --output out.csv", "out.csv"),
    ],
)
def test_sigterm_while_writing_keeps_the_old_file_and_leaves_no_other(run, monkeypatch, command, target):
    run(FIT)
    run(command)
    names, old, replace = sorted(os.listdir()), read(target), os.replace

    def terminate_first(draft, path):
        if path.name == target:
            assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
            signal.raise_signal(signal.SIGTERM)
        replace(draft, path)

    monkeypatch.setattr(os, "replace", terminate_first)
    with pytest.raises(SystemExit, match="143"):
        run(command)
    assert (sorted(os.listdir()), read(target)) == (names, old)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_demo(capsys):
    assert main(["demo"]) == 0
    lines = capsys.readouterr().out.splitlines()
    slab, digits = (line.split() for line in lines if line.startswith(("slab", "digits")))
    ours, logistic = (float(word[:-1]) for word in digits if word.endswith("%"))
    assert ours < logistic
    best, ours, logistic = (float(word[:-1]) for word in slab if word.endswith("%"))
    assert best <= ours < best + 0.2 < logistic - 10


def test_late_text_quotes_and_short_lines_in_a_long_file(run):
    lines = ["x,outcome", *["0,no", "1,yes"] * 15_000]
    write([*lines, '1,"yes"'])
    assert run(FIT)["mistakes"] == 0
    for last, message in (("many,yes", "row 30001 holds 'many'"), ("1", "line 30002 has 1 field(s)")):
        write([*lines, last])
        assert message in run(FIT, status=1)


def test_many_classes_with_their_errors_scores_and_plot(run, monkeypatch):
    monkeypatch.setattr(common, "_CHUNK_SCORES", 21)
    names = np.array(["=1+1", 'a,"b"c', "prediction"])
    y = names[np.where(np.arange(80) % 9, CODES, 0)]
    write(labelled('"' + label.replace('"', '""') + '"' for label in y))
    fitted, model = run(f"{FIT} --plot fit.png"), fp.HalfspaceClassifier().fit(X, y)
    np.testing.assert_allclose(fitted["coef"], model.coef_)
    np.testing.assert_allclose(fitted["intercept"], model.intercept_)
    wrong = {name: model.predict(X)[y == name] != name for name in names}
    expected = [{"class": k, "rows": len(v), "mistakes": v.sum(), "error": v.mean()} for k, v in wrong.items()]
    predicted = run("predict model.json data.csv --output out.csv --scores")
    assert fitted["class_errors"] == predicted["class_errors"] == expected
    header, *rows = csv.reader(read())
    assert header == ["prediction", *(f"score_{name}" for name in names)]
    assert [row[0].removeprefix("'") for row in rows] == model.predict(X).tolist()
    np.testing.assert_allclose(np.array(rows)[:, 1:].astype(float), model.decision_function(X))


def test_a_long_summary_is_cut_short(run, monkeypatch, capsys):
    write(labelled(np.arange(80) % 12))
    assert main(FIT.split()) == 0
    summary = capsys.readouterr().out
    errors = [
        float(word[:-1]) for line in summary.splitlines() if " of " in line for word in line.split() if "%" in word
    ]
    assert len(errors) == 10 and errors == sorted(errors, reverse=True)
    assert "and 2 more" in summary
    assert " of 7\n" in summary
    monkeypatch.setattr(fit, "_MAX_JSON_COEFFICIENTS", 35)
    fitted = run(f"{FIT} --plot fit.png")
    assert (fitted["coef"], len(fitted["class_errors"])) == (None, 12)
    assert "model file" in fitted["notes"][0]


@pytest.mark.parametrize(
    ("labels", "options", "n_classes", "note"),
    [
        (np.array(["a", "A", "b"])[CODES], "", 2, "are read as"),
        (np.array(["a", "A", "b"])[CODES], "--keep-labels", 3, "separate classes"),
        (["a", "A", "b", "c"] * 20, "", 4, "separate classes: 'a', 'A'"),
        (["maybe", *LABELS[1:]], "--keep-labels", 3, "'maybe' (data.csv: column 'outcome', row 1)"),
        ([0, 7, *CODES[2:]], "", 4, "7 (data.csv: column 'outcome', row 2)"),
        (30 + np.arange(80) % 25, "", 25, "--learner neuron"),
    ],
)
def test_doubtful_classes_get_a_note(run, labels, options, n_classes, note):
    write(labelled(labels))
    fitted = run(f"{FIT} {options}")
    assert len(fitted["classes"]) == n_classes
    assert note in fitted["notes"][0]
    assert run("predict model.json data.csv --output out.csv")["class_errors"] == fitted["class_errors"]


def test_one_class_of_many_gets_a_note(run):
    write(["x,outcome", *["1,a", "1,b", "1,b", "1,c"] * 10])
    (note,) = run(FIT)["notes"]
    assert note == "the model predicts 'b' for every training row; --class-weight balanced treats all classes alike"
