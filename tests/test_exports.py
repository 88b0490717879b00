"""Formats, columns and headers as other programs export them."""

import gzip
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from commands import FIT, HEADER, LABELS, ROWS, X, write
from pyarrow import parquet

import fastproper as fp

TABLE = pd.DataFrame(X, columns=HEADER.split(",")[:3]).assign(outcome=LABELS)
WHEN = pd.Timestamp("2021-12-20") + pd.to_timedelta(np.arange(80) * 1_000_003, "s")
DAY = pd.Timedelta(days=1)


def as_folder(name):
    Path(name).mkdir()
    Path(name, "_SUCCESS").touch()
    for k in range(2):
        TABLE[40 * k : 40 * k + 40].to_parquet(f"{name}/part-{k}.snappy.parquet", index=False)


def with_title(name):
    with pd.ExcelWriter(name, engine="xlsxwriter") as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=0)
        book.sheets["Data"].write(0, 0, "Customers, spring")


WRITERS = {
    "data.jsonl": lambda name: TABLE.to_json(name, orient="records", lines=True),
    "DATA.NDJSON.GZ": lambda name: TABLE.to_json(name, orient="records", lines=True, compression="gzip"),
    "DATA.CSV.GZ": lambda name: Path(name).write_bytes(gzip.compress(TABLE.to_csv(index=False).encode())),
    "DATA.PARQUET": TABLE.to_parquet,
    "parts": as_folder,
    "data.xlsx": with_title,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_model_and_sheet(run, name):
    WRITERS[name](name)
    expected, summary = run(FIT), run(FIT.replace("data.csv", name))
    assert summary["coef"] == expected["coef"]
    assert run(f"predict model.json {name} --output out.csv")["error"] == expected["error"]
    run("audit data.csv --target outcome --to-check sheet.csv")
    pd.read_csv("sheet.csv").assign(verified="yes").to_csv("sheet.csv")
    assert run(f"audit {name} --target outcome --verified sheet.csv")["verified"]["rows"] == 25


def test_a_folder_split_by_the_label_and_an_output_inside_it(run):
    TABLE.to_parquet("parts", partition_cols=["outcome"], index=False)
    assert run(FIT.replace("data.csv", "parts"))["classes"] == ["no", "yes"]
    assert "inside the folder" in run("fit parts --target outcome --model parts/model.json", 1)


def test_a_choice_of_worksheet_and_the_missing_extra(run, monkeypatch):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"about": ["these are notes"]}).to_excel(book, sheet_name="Notes")
        TABLE.assign(day=WHEN, ratio=[1.969, 985] * 40).to_excel(book, sheet_name="Data", index=False)
    command = FIT.replace("data.csv", "book.xlsx")
    assert "'Notes', 'Data'. Pass --worksheet" in run(command, 1)
    assert run(f"{command} --worksheet data")["features"] == ["age", "income", "score", "day", "ratio"]
    assert run("predict model.json book.xlsx --output out.csv")["rows"] == 80
    Path("bad.xlsx").write_text("no workbook")
    assert "as a workbook" in run(FIT.replace("data.csv", "bad.xlsx"), 1)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert "the extra 'excel'" in run(command, 1)


def test_a_corrected_workbook_has_numbers_and_no_formulas(run):
    TABLE.assign(code=["=1+1", "007", "{=A1}", "x"] * 20).to_csv("data.csv", index=False)
    run("audit data.csv --target outcome --corrected fixed.xlsx")
    fixed = pd.read_excel("fixed.xlsx", engine="calamine", dtype=object)
    assert fixed.code[:3].tolist() == ["=1+1", "007", "{=A1}"]
    assert fixed.age.tolist() == TABLE.age.tolist()


def test_records_inside_json_and_its_faults(run):
    lines = [f'{{"user": {{"age": {a}}}, "tags": ["a"], "outcome": "{y}"}}' for a, y in zip(X[:, 0], LABELS)]
    command = FIT.replace("data.csv", "data.jsonl")
    write(lines, "data.jsonl")
    assert run(command)["features"] == ["user.age"]
    write([*lines, '{"outcome": 3}'], "data.jsonl")
    assert "the field 'outcome' holds both strings and numbers" in run(command, 1)
    write(["[", ",".join(lines), "]"], "data.jsonl")
    assert "one object on each line" in run(command, 1)


def first_feature(run, cells, options=""):
    TABLE.assign(age=cells).to_csv("data.csv", index=False)
    assert run(f"{FIT} {options}")["features"][0] == "age"
    return fp.load("model.json").transform(pd.read_csv("data.csv", dtype=str))[:, 0]


@pytest.mark.parametrize(
    ("form", "period", "hours_ahead"),
    [
        ("%Y%m%d", "D", 0),
        ("%Y%m%dT%H%M%S", "s", 0),
        ("%Y%m%d%H%M%S", "s", 0),
        ("%b-%Y", "M", 0),
        ("%b-%y", "M", 0),
        ("%B %Y", "M", 0),
        ("%m/%Y", "M", 0),
        ("%A, %B %d, %Y", "D", 0),
        ("%d-%b-%y %H:%M", "min", 0),
        ("%m/%d/%y %I:%M %p", "min", 0),
        ("%a %b %d %H:%M:%S PDT %Y", "s", -7),
        ("%a %b %d %H:%M:%S +0530 %Y", "s", 5.5),
        ("%a, %d %b %Y %H:%M:%S GMT", "s", 0),
        ("%Y-%m-%d %H:%M:%S UTC", "s", 0),
        ("%Y-%m-%dT%H:%M:%S.000-03:00", "s", -3),
        ("%Y/%m/%d %I:%M:%S %p GMT+2", "s", 2),
    ],
)
def test_dates(run, form, period, hours_ahead):
    expected = (WHEN.to_period(period).to_timestamp() - pd.Timestamp(0)) / DAY - hours_ahead / 24
    np.testing.assert_allclose(first_feature(run, WHEN.strftime(form)), expected, atol=1e-7, rtol=0)


@pytest.mark.parametrize("fitted", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])
@pytest.mark.parametrize("saved", ["%d %b %Y", "%m/%d/%Y", "%d.%m.%Y", "%Y-%m-%d 00:00:00"])
def test_dates_that_were_saved_again(run, fitted, saved):
    expected = first_feature(run, WHEN.strftime(fitted))
    np.testing.assert_allclose(fp.load("model.json").transform(TABLE.assign(age=WHEN.strftime(saved)))[:, 0], expected)


def test_the_fitted_order_settles_a_doubt_and_one_slip_does_not_overrule_it(run):
    first_feature(run, WHEN.strftime("%d/%m/%Y"))
    model = fp.load("model.json")
    assert model.transform(TABLE[:1].assign(age="01-02-1970"))[0, 0] == 31
    with pytest.raises(ValueError, match="row 2 holds '01/13/1970'"):
        model.transform(TABLE[:2].assign(age=["01/02/1970", "01/13/1970"]))
    first_feature(run, WHEN.strftime("%Y-%m-%d"))
    with pytest.raises(ValueError, match="date_format='%d/%m/%Y' or"):
        fp.load("model.json").transform(TABLE[:1].assign(age="01/02/1970"))


@pytest.mark.parametrize("form", ["%H:%M:%S", "%I:%M:%S %p"])
def test_times_of_day_are_seconds_as_text_or_typed(run, form):
    expected = (WHEN - WHEN.normalize()).total_seconds()
    np.testing.assert_allclose(first_feature(run, WHEN.strftime(form)), expected)
    TABLE.assign(age=WHEN.time).to_parquet("new.parquet")
    assert run("predict model.json new.parquet --output out.csv")["error"] == run(FIT)["error"]


@pytest.mark.parametrize("unit", [" kg", "kmpl", " km/h", "°C", " years", " sq ft", " m²", "ms"])
def test_numbers_with_one_unit(run, unit):
    numbers = np.arange(1, 81) * 1.5
    cells = [f"{number}{unit if k else unit.replace('years', 'year')}" for k, number in enumerate(numbers)]
    np.testing.assert_allclose(first_feature(run, cells), numbers)
    with pytest.raises(ValueError, match="was fitted as numbers with"):
        fp.load("model.json").predict(TABLE.assign(age="3 lb"))


@pytest.mark.parametrize("top", ["3+", ">2", "3 or more", "3-5"])
def test_counts_with_an_open_end_are_categories(run, top):
    TABLE.assign(age=[0, 1, 2, 0] * 19 + [top] * 4).to_csv("data.csv", index=False)
    assert f"age={top}" in run(FIT)["features"]


@pytest.mark.parametrize("kind", [pa.binary(), pa.binary(16), pa.uuid()])
def test_binary_ids_are_left_out_and_shown(run, rng, kind):
    ids = [uuid.UUID(bytes=rng.bytes(16)).bytes for _ in X]
    parquet.write_table(pa.table(TABLE).append_column("uuid", pa.array(ids, kind)), "data.parquet")
    assert run("audit data.parquet --target outcome --output out.csv --top 1")["columns"] == 3
    (row, shown), *_ = pd.read_csv("out.csv")[["row", "uuid"]].to_numpy()
    assert shown == f"0x{ids[row - 1].hex()}"
    with pytest.warns(UserWarning, match="left out uuid"):
        fp.TableModel().fit(TABLE.assign(uuid=ids), LABELS)


IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{k}""}}"' for k in range(4))
HEADERS = {
    "Qualtrics": [HEADER, "How old?,What do you earn?,How was it?,Again?", IMPORT_IDS],
    "questions": [HEADER, "How old?,What do you earn?,How was it?,Again?"],
    "units": [HEADER, "years,EUR,,"],
    "SurveyMonkey": ["age,income,,outcome", "Open-Ended Response,wages,rent,Response"],
    "Mechanical Turk": [f"{HEADER},Approve,Reject"],
}


@pytest.mark.parametrize("name", HEADERS)
def test_the_header_rows_of_exports(run, name):
    expected = run(FIT)
    write([*HEADERS[name], *ROWS])
    summary = run(FIT)
    assert summary["coef"] == expected["coef"]
    assert summary["features"][2] == ("income - rent" if name == "SurveyMonkey" else "score")
    assert run("predict model.json data.csv --output out.csv")["rows"] == 80


def test_libsvm_indices_that_are_hashed_unsorted_or_repeated(run):
    expected, big = run(FIT), [2**63 + 5, 2**32, 7]
    lines = [f"{int(y == 'yes')} {big[0]}:{c} 7:{a / 2} {big[1]}:{b} 7:{a / 2}" for (a, b, c), y in zip(X, LABELS)]
    write(lines, "data.svm")
    assert run("fit data.svm --model model.json")["coef"] == pytest.approx(expected["coef"], rel=1e-5)
    assert fp.load("model.json").hashed_indices_.tolist() == sorted(big)
    write([f"{line} 8:1 {2**64 - 1}:3" for line in lines], "new.svm")
    summary = run("predict model.json new.svm --output out.csv")
    assert (summary["error"], summary["notes"]) == (
        expected["error"],
        ["passed over 160 value(s) outside the model's indices"],
    )
    for bad in "3:x", "-1:2", "4":
        write(["# rows", *lines[:40], f"1 {bad}"], "data.svm")
        assert "line 42 holds" in run("fit data.svm --model model.json", 1)


def test_json_keeps_its_long_ids_and_its_dates_as_written(run):
    ids, day = [2**63 + 7 * k for k in range(40)], "2024-03-15T10:00:00+02:00"
    rows = (f'{{"x": {k % 2}, "id": {each}, "day": "{day}", "y": {k % 2}}}\n' for k, each in enumerate(ids))
    with open("data.jsonl", "w") as stream:
        stream.writelines(rows)
    run("audit data.jsonl --target y --corrected out.csv")
    table = pd.read_csv("out.csv")
    assert (list(table)[:4], table.id.tolist(), set(table.day)) == (["x", "id", "day", "y"], ids, {day})


def test_a_currency_sign_does_not_hide_a_scale(run):
    table = pd.DataFrame({"raised": [f"${k}{'KM'[k % 2]}" for k in range(1, 41)], "y": [0, 1] * 20})
    table.to_csv("data.csv", index=False)
    assert "left out raised, text" in run("fit data.csv --target y --model model.json", 1)
    table.assign(raised=range(40, 0, -1)).to_csv("plain.csv", index=False)
    run("fit plain.csv --target y --keep raised --model model.json")
    assert "fitted as plain numbers" in run("predict model.json data.csv --output out.csv", 1)
