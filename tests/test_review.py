"""Checking rows from the command: sheets as spreadsheets save them, and what is written from their answers."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import read, write
from sklearn.datasets import dump_svmlight_file

import fastproper as fp
from fastproper.cli import audit as command
from fastproper.cli.main import main

X = np.random.default_rng(0).normal(size=(120, 3)).round(2)
TRUE = X.argmax(axis=1)
RECORDED = np.where(np.arange(120) % 6, TRUE, (TRUE + 1) % 3)
NAMES = np.array(["cat", "dog", "=émeu"], object)
AUDIT = "audit data.csv --target kind"


def table(names=NAMES, **more):
    columns = {"a": [f"{a:.2f}" for a in X[:, 0]], "kind": np.array(names)[RECORDED % len(names)]}
    return pd.DataFrame(columns | {"b": X[:, 1], "c": X[:, 2], "id": [f"k{k:03}" for k in range(120)]} | more)


def load(path, **how):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **how)


def fill(path, truth=NAMES[TRUE], first_row=1):
    sheet = load(path)
    sheet["verified"] = truth[sheet["row"].astype(int) - first_row]
    sheet.to_csv(path, index=False)
    return sheet


@pytest.fixture
def given(monkeypatch):
    """The `verified` of each audit that the command ran."""
    calls = []

    def audit_labels(*arguments, verified, **options):
        calls.append(verified)
        return fp.audit_labels(*arguments, verified=verified, **options)

    monkeypatch.setattr(command, "audit_labels", audit_labels)
    return calls


@pytest.fixture
def sheet(run):
    table().to_csv("data.csv", index=False)
    run(f"{AUDIT} --to-check sheet.csv")
    return fill("sheet.csv")


def answers(sheet):
    return {int(row) - 1: label for row, label in zip(sheet["row"], sheet["verified"])}


def test_two_rounds_agree_with_python(run, capsys):
    table().to_csv("data.csv", index=False)
    summary = run(f"{AUDIT} --to-check one.csv --batch 40")
    assert summary["wrong_share"] is summary["wrong_left"] is summary["verified"] is None
    one = load("one.csv")
    assert ",".join(one) == "row,id,a,b,c,recorded,suggested,verified,fingerprint,how to answer"
    assert set(one["verified"]) == {""} and "blank means not checked" in one["how to answer"][0]
    rows = one["row"].astype(int) - 1
    assert rows.tolist() == fp.audit_labels(X, NAMES[RECORDED]).to_check(40).tolist()
    assert one[["id", "a"]].values.tolist() == table().loc[rows, ["id", "a"]].values.tolist()
    assert Path("one.csv").read_bytes().startswith(b"\xef\xbb\xbf") and "'=émeu" in set(one["recorded"])

    verified = answers(fill("one.csv"))
    run(f"{AUDIT} --verified one.csv --to-check two.csv")
    verified |= answers(fill("two.csv"))
    assert len(verified) == 65
    both = f"{AUDIT} --verified one.csv --verified two.csv"
    summary = run(f"{both} --model model.json --output top.csv --top 30")
    audit = fp.audit_labels(X, NAMES[RECORDED], verified=verified)
    assert summary["verified"] == {"rows": 65, "wrong": sum(row % 6 == 0 for row in verified), "cannot_tell": 0}
    assert summary["wrong_share"] == pytest.approx(audit.wrong_share._asdict())
    assert summary["wrong_left"] == pytest.approx(audit.wrong_left._asdict())
    assert (load("top.csv")["row"].astype(int) - 1).tolist() == audit.ranking[:30].tolist()
    run("predict model.json data.csv --output out.csv")
    assert [label.lstrip("'") for label in read()[1:]] == audit.classifier().predict(X).tolist()
    assert main(both.split()) == 0
    assert f"wrong share         {audit.wrong_share.estimate:.1%} (95% interval" in capsys.readouterr().out


SAVED = {
    "semicolons": lambda sheet: sheet.to_csv(sep=";", index=False, lineterminator="\r\n"),
    "sorted": lambda sheet: sheet.sort_values("verified").to_csv(index=False),
    "capitals": lambda sheet: sheet.to_csv(index=False).upper(),
    "columns moved and added": lambda sheet: sheet.iloc[:, ::-1].assign(remark="well, perhaps").to_csv(),
    "columns deleted": lambda sheet: sheet[["verified", "row"]].to_csv(index=False, sep="\t"),
    "cells rewritten": lambda sheet: sheet.assign(id="1,2E+11", a="01-Feb", row=sheet["row"] + ",00").to_csv(),
    "title and empty rows": lambda sheet: f"Round one,,\n\n{sheet.to_csv(index=False)}{',' * 9}\n",
    "pasted together": lambda sheet: sheet[:15].to_csv(index=False) + sheet[10:].to_csv(index=False),
    "apostrophes": lambda sheet: sheet.to_csv(index=False).replace("=", "'="),
}


def test_sheets_as_they_are_saved(run, sheet, given):
    for name, save in SAVED.items():
        for encoding in ("utf-8", "utf-16")[: 1 + (name == "sorted")]:
            Path("saved.csv").write_bytes(save(sheet).encode(encoding))
            run(f"{AUDIT} --verified saved.csv")
            assert given[-1] == answers(sheet), name
            assert "not overwritten" in run(f"{AUDIT} --to-check saved.csv", status=1), name


def test_blanks_and_rows_that_cannot_be_told(run, sheet, given):
    partly = sheet[:6].assign(verified=["", " ", "NA", "?", "Can't tell", "dog"])
    partly.to_csv("partly.csv", index=False)
    sheet[:0].to_csv("none.csv", index=False)
    summary, rows = run(f"{AUDIT} --verified partly.csv --verified none.csv --to-check next.csv"), list(answers(sheet))
    assert given[-1] == {rows[3]: None, rows[4]: None, rows[5]: "dog"} and summary["verified"]["cannot_tell"] == 2
    assert "partly.csv: 3 blank row(s) count as not checked" in summary["notes"]
    offered = set(answers(load("next.csv")))
    assert rows[0] in offered and not offered & set(rows[3:6])
    sheet[:5].to_csv("later.csv", index=False)
    run(f"{AUDIT} --verified later.csv --verified partly.csv")
    assert given[-1] == answers(sheet[:5]) | {rows[5]: "dog"}


@pytest.mark.parametrize(
    ("recorded", "typed", "meant"),
    [
        (["0", "1", "2"], ["0.0", "1,00", "02"], [0, 1, 2]),
        (["-1", "+1"], ["-1", "1"], [-1, 1]),
        (["0.5", "1.5"], ["0,5", "1.50"], [0.5, 1.5]),
        (["true", "false"], ["TRUE", "0"], ["true", "false"]),
        (["007", "x", "'s"], ["7", " X.", "'s"], ["007", "x", "'s"]),
        (["?", "NA", "b"], ["?", "NA", "cannot tell"], ["?", "NA", None]),
    ],
)
def test_labels_as_they_are_typed(run, given, recorded, typed, meant):
    table(recorded).to_csv("data.csv", index=False)
    write(["row;verified", *(f"{k + 1};{label}" for k, label in enumerate(typed))], "sheet.csv")
    assert "no fingerprint" in run(f"{AUDIT} --verified sheet.csv --keep-labels")["notes"][-1]
    assert given[-1] == dict(enumerate(meant))


def test_bad_answers_name_their_row_before_any_work(run, sheet, given):
    row, other = sheet["row"][0], "dog" if sheet["verified"][0] == "cat" else "cat"
    for change, message in (
        ({"verified": "dgo"}, f"row {row} has the answer 'dgo', which looks like a slip for 'dog'"),
        ({"verified": "ok"}, "pass --new-class=ok"),
        ({"verified": other}, f"The answers for row {row} disagree"),
        ({"row": "121"}, "row 121, but the data has rows 1 to 120"),
        ({"row": ""}, "row (blank)"),
        ({"row": sheet["row"][1]}, f"row {sheet['row'][1]} of the data has changed"),
        ({"Verified": "cat"}, "more than one column 'verified'"),
    ):
        sheet[:1].assign(**change).to_csv("bad.csv", index=False)
        assert message in run(f"{AUDIT} --verified sheet.csv --verified bad.csv --output out.csv", status=1)
    sheet.to_csv("bad.csv", encoding="cp1252")
    assert "not UTF-8 text. Save the sheet as CSV UTF-8" in run(f"{AUDIT} --verified bad.csv", status=1)
    assert "needs the columns 'row' and 'verified'" in run(f"{AUDIT} --verified data.csv", status=1)
    assert given == [] and not Path("out.csv").exists()


@pytest.mark.parametrize(("names", "new"), [(NAMES, "zebra"), ([1, 2, 3], 7)])
def test_a_class_that_the_data_lacks(run, names, new):
    table(names).to_csv("data.csv", index=False)
    write(["row,verified", f"3,{new}"], "sheet.csv")
    outputs = "--corrected out.csv --model model.json"
    assert run(f"{AUDIT} --verified sheet.csv --new-class {new} {outputs}")["classes"].count(new) == 1
    assert load("out.csv")["kind"][2] == str(new) and new in fp.load("model.json").classes_.tolist()
    if new == 7:
        assert "not of the same type" in run(f"{AUDIT} --verified sheet.csv --new-class x", status=1)


def test_only_a_changed_value_changes_the_fingerprint(run, sheet, given):
    longer = (
        pd.concat([table(), table()[:1].assign(id="new")]).astype({"a": float}).iloc[:, ::-1].rename(columns=str.upper)
    )
    longer.to_csv("same.csv", sep=";", decimal=",", index=False, quoting=csv.QUOTE_ALL, encoding="cp1252")
    longer.to_parquet("same.parquet", index=False)
    for data in "same.csv --decimal-comma --encoding cp1252", "same.parquet --ignore b":
        run(f"audit {data} --target kind --verified sheet.csv")
        assert given[-1] == answers(sheet)
    row = int(sheet["row"][3])
    for column, value in ("b", 0.123), ("id", "other"), ("kind", NAMES[RECORDED[row - 1] - 1]):
        changed = table()
        changed.loc[row - 1, column] = value
        changed.to_csv("data.csv", index=False)
        assert f"row {row} of the data has changed" in run(f"{AUDIT} --verified sheet.csv", status=1)


def test_no_output_overwrites_answers(run, sheet, monkeypatch):
    sheet.to_csv("unreadable.csv", encoding="cp1252")
    sheet.rename(columns={"verified": "answer"}).to_csv("renamed.csv")
    for name in "sheet.csv", "unreadable.csv", "renamed.csv":
        before = Path(name).read_bytes()
        for option in "--to-check", "--output", "--corrected", "--model":
            assert "not overwritten" in run(f"{AUDIT} {option} {name}", status=1)
        assert "not overwritten" in run(f"fit data.csv --target kind --model {name}", status=1)
        assert Path(name).read_bytes() == before
    sheet.assign(verified="").to_csv("blank.csv")
    run(f"{AUDIT} --to-check blank.csv --batch 3")
    assert len(load("blank.csv")) == 3

    def answer_meanwhile(*arguments, **options):
        fill("blank.csv")
        return fp.audit_labels(*arguments, **options)

    monkeypatch.setattr(command, "audit_labels", answer_meanwhile)
    assert "not overwritten" in run(f"{AUDIT} --to-check blank.csv", status=1)


def test_the_corrected_table_keeps_every_row_and_cell(run, given):
    own = {"Row": "r", "verified": "yes", "suggested": ' two\nlines, "quoted" ', "change": "-5%"}
    data = table(["cat", "dog", "emu"], **own).astype(str)
    data.loc[0, "kind"], data.loc[1, "b"], data.loc[2] = "", "", ""
    data.to_csv("data.csv", index=False)
    run(f"{AUDIT} --drop-incomplete --to-check sheet.csv")
    sheet = fill("sheet.csv", np.array(["cat", "dog", "emu"])[TRUE])
    assert {"Row_1", "verified_1", "suggested_1"} < set(sheet)
    assert sheet["id"].tolist() == [f"k{row:03}" for row in answers(sheet)]
    write(["row,verified", "1,emu"], "more.csv")
    for name in "out.csv", "out.csv", "out.tsv":
        summary = run(f"{AUDIT} --drop-incomplete --verified sheet.csv --verified more.csv --corrected {name}")
    assert given[-1] == {row - 3: label for row, label in answers(sheet).items()}
    assert "1 answer(s) are for rows that were left out" in summary["notes"]
    corrected = load("out.csv")
    data.loc[[0, *answers(sheet)], "kind"] = ["emu", *sheet["verified"]]
    assert corrected.iloc[:, :-2].equals(data) and corrected.equals(load("out.tsv", sep="\t"))
    assert corrected.loc[:2, ["suggested_1", "suspicion"]].values.tolist() == [["", ""]] * 3
    assert set(corrected.loc[list(answers(sheet)), "suspicion"].astype(float)) == {0}
    assert (corrected["suspicion"][3:].astype(float) > 0.5).sum() >= summary["suspects"] > 0


def test_parquet_keeps_its_types(run):
    data = table([True, False], tags=[["x"]] * 120, day=pd.Timestamp("2024-02-01"), wait=pd.Timedelta(days=2))
    data.to_parquet("data.parquet")
    audit = "audit data.parquet --target kind --ignore tags"
    run(f"{audit} --to-check sheet.csv")
    sheet = fill("sheet.csv", np.full(120, "TRUE"))
    assert sheet["day"][0].startswith("2024-02-01") and sheet["wait"][0].startswith("2 days")
    run(f"{audit} --verified sheet.csv --corrected out.parquet")
    data.loc[list(answers(sheet)), "kind"] = True
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").iloc[:, :-2], data)


@pytest.mark.parametrize(("name", "first_row"), [("data.npz", 0), ("data.txt", 1)])
def test_data_without_cells(run, given, name, first_row):
    def save(X):
        np.savez(name, X=X, y=RECORDED) if first_row == 0 else dump_svmlight_file(X, RECORDED, name)

    save(X)
    run(f"audit {name} --to-check sheet.csv")
    rows = fill("sheet.csv", TRUE, first_row)["row"].astype(int) - first_row
    run(f"audit {name} --verified sheet.csv --corrected fixed.csv --model model.json")
    assert given[-1] == dict(zip(rows, TRUE[rows]))
    corrected = pd.read_csv("fixed.csv")
    assert corrected["row"].tolist() == list(range(first_row, 120 + first_row))
    assert corrected["label"].tolist() == np.where(np.isin(np.arange(120), rows), TRUE, RECORDED).tolist()
    assert run(f"predict model.json {name} --output out.csv")["error"] < 0.35
    save(X[::-1])
    assert "has changed" in run(f"audit {name} --verified sheet.csv", status=1)


def test_a_wide_table_shows_its_text(run, given):
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(120, 110)).round(2)).rename(columns=str)
    wide.assign(text=[f"note {k} " * 5000 if k else "x" for k in range(120)], kind=NAMES[RECORDED]).to_parquet(
        "wide.pq"
    )
    summary = run("audit wide.pq --target kind --to-check sheet.csv --batch 3")
    assert "the sheet shows 100 of the table's 111 columns" in summary["notes"]
    sheet = fill("sheet.csv")
    assert sheet["text"].str.len().max() < 2**15
    run("audit wide.pq --target kind --verified sheet.csv")
    assert given[-1] == answers(sheet)


@pytest.mark.parametrize(
    "options", ["", "--top 5 --model m", "--batch 5 --output o", "--batch 0 --to-check s", "--to-check s.ods"]
)
def test_options_that_do_not_go_together(run, options):
    assert "error: " in run(f"audit data.csv --target outcome {options}", status=2)
