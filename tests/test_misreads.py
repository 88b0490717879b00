"""Columns and rows that could be taken for something else, at a fit or after it."""

import csv
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from commands import FIT, HEADER, LABELS, ROWS, X, read, write

import fastproper as fp
from fastproper.tables import delimited
from fastproper.tables.formats import read_table
from fastproper.tables.layout import Dialect

PREDICT = "predict model.json new.csv --output out.csv"
ROW = np.arange(80)
SCATTERED = np.random.default_rng(0).choice(90_000, 80, replace=False) + 500


def fit_on(run, cells, options="", name="x", suffix="csv"):
    """The summary of a fit to this column, after another and before the labels."""
    frame = pd.DataFrame({"age": X[:, 0], name: cells, "outcome": LABELS})
    getattr(frame, f"to_{suffix}")(f"data.{suffix}", index=False)
    return run(f"fit data.{suffix} --target outcome --model model.json {options}")


def features_of(cells):
    """What the model from `fit_on` makes of these cells."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return fp.load("model.json").transform(pd.DataFrame({"age": 0.5, "x": cells}))[:, 1:]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_line_breaks_in_cells_survive_wherever_a_block_ends(tmp_path, monkeypatch, line_end):
    addresses = ["none"] * 200 + [f"{k} High St{line_end}Ely, UK" for k in range(100)]
    with open(path := tmp_path / "data.csv", "w", newline="") as stream:
        csv.writer(stream).writerows([("plan", "address", "x"), *(("a", v, k / 7) for k, v in enumerate(addresses))])
    for size in range(300, 340):
        monkeypatch.setattr(delimited, "_BLOCK_BYTES", size)
        table = read_table(str(path), Dialect(), 2)
        assert table["address"].cells.to_pylist() == addresses
        assert table["plan"].cells.to_pylist() == ["a"] * 300


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("step", [3600, 86_400])
def test_time_spans_are_seconds_in_any_storage(run, suffix, step):
    spans = pd.Series(pd.to_timedelta((ROW % 40 - 5) * step, "s"))
    assert "x is read as seconds" in fit_on(run, spans, suffix=suffix)["notes"]
    for form in ("timedelta64[s]", "timedelta64[us]", "timedelta64[ns]", str):
        assert features_of(spans.astype(form))[:, 0].tolist() == ((ROW % 40 - 5) * step).tolist()
    with pytest.raises(ValueError, match="fitted as time spans"):
        features_of([3600])


def test_time_spans_as_categories(run):
    spans = pd.Series(pd.to_timedelta(ROW % 2, "h"))
    fit_on(run, spans.astype("timedelta64[ns]"), "--categorical x", suffix="parquet")
    assert features_of(spans.astype("timedelta64[ms]"))[:, 0].tolist() == (ROW % 2).tolist()


@pytest.mark.parametrize(
    ("fitted", "given", "cause"),
    [("{}%", "0.5", "numbers with %"), ("{}", "50%", "plain numbers"), ("${}", "€5", "numbers with $")],
)
def test_another_unit_is_refused(run, fitted, given, cause):
    fit_on(run, list(map(fitted.format, ROW % 30)))
    write(["age,x", "1,", f"1,{given}"], "new.csv")
    assert f"'x', row 2 holds '{given}', but the column was fitted as {cause}" in run(PREDICT, status=1)


def test_a_currency_sign_may_be_dropped(run):
    fit_on(run, [f"${k % 30}" for k in ROW])
    assert features_of([7, 8]).tolist() == features_of(["$7", "$8"]).tolist() == [[7], [8]]


@pytest.mark.parametrize("fitted", [(False, True), ("no", "yes"), ("F", "T")])
def test_truth_values_in_any_spelling(run, fitted):
    fit_on(run, np.array(fitted)[ROW % 2])
    for given in ([0, 1], [0.0, 1.0], [False, True], ["FALSE", "TRUE"], ["N", "Y"]):
        assert features_of(given).tolist() == [[0], [1]]


def test_true_and_false_where_ones_and_zeros_were_fitted(run):
    fit_on(run, ROW % 2)
    for name, cells in (("numbers", "01"), ("words", ["False", "TRUE"])):
        write(["age,x", *(f"1,{cell}" for cell in cells)], "new.csv")
        run(f"predict model.json new.csv --output {name}.csv --scores")
    assert read("words.csv") == read("numbers.csv")


def test_long_codes_that_became_floats(run):
    fit_on(run, np.array(["12345678901", "12345678902", str(2**60 + 1)])[ROW % 3], "--categorical x")
    assert features_of([12345678902.0, np.nan, 12345678901.0]).tolist() == [[0, 1, 0], [0, 0, 0], [1, 0, 0]]
    for rounded in (float(2**60 + 1), "1.23457E+10"):
        with pytest.raises(ValueError, match="a rounded code"):
            features_of([rounded])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["02134", "10001"] * 40, "", ["x=10001"]),
        (["02134"] * 2 + ["10001"] * 78, "", ["x=02134"]),
        (["01", "0101"] * 40, "", ["x=0101"]),
        (["02134", "10001"] * 40, "--keep x", ["x"]),
        ([f"{k:06}" for k in SCATTERED], "", []),
        (["007", *ROW[1:] % 30], "", ["x"]),
        (["01.5", "02"] * 40, "", ["x"]),
    ],
)
def test_leading_zeros_mark_codes(run, cells, options, expected):
    assert fit_on(run, cells, options)["features"][1:] == expected


@pytest.mark.parametrize("values", [["3", "20", "100"], [3, 20, 100]])
def test_parquet_categories_stay_categories(run, values):
    fitted = fit_on(run, pd.Categorical(np.array(values)[ROW % 3]), suffix="parquet")
    assert sorted(fitted["features"][1:]) == ["x=100", "x=20", "x=3"]


@pytest.mark.parametrize(("first", "last"), [(1935, 1999), (1950, 2012), (1995, 2030)])
def test_two_digit_years_keep_their_century(run, first, last):
    days = pd.date_range(f"{first}-01-20", f"{last}-12-20", 80).normalize()
    assert f"as {first} to {last}" in fit_on(run, days.strftime("%d/%m/%y"))["notes"][0]
    expected = (days - pd.Timestamp(0)).days.tolist()
    assert features_of(days.strftime("%d/%m/%y"))[:, 0].tolist() == features_of(days)[:, 0].tolist() == expected
    assert features_of(days[:1].strftime("%d/%m/%y"))[0, 0] == expected[0]


def test_two_digit_years_after_a_fit_with_four(run):
    fit_on(run, pd.date_range("1940-01-01", "1990-01-01", 80).strftime("%Y-%m-%d"))
    for name, day, options in (("four", "1945-01-20", ""), ("two", "20.01.45", "--date-format %d.%m.%y")):
        write(["age,x", f"1,{day}"], "new.csv")
        run(f"predict model.json new.csv --output {name}.csv --scores {options}")
    assert read("two.csv") == read("four.csv")


def test_two_digit_years_that_fill_a_century_are_refused(run):
    days = pd.date_range("1925-01-20", "2023-01-20", 80).strftime("%d-%b-%y")
    write(["born,outcome", *map(",".join, zip(days, LABELS))])
    assert "four digits" in run(FIT, status=1)


@pytest.mark.parametrize(
    "name", ["SK_ID_PREV", "specobjid", "encounter_nbr", "Policy Number", "voucher no.", "Ticket #", "OBJECTID"]
)
def test_ids_are_left_out_though_a_few_repeat(run, name):
    assert fit_on(run, [*SCATTERED[:77], *SCATTERED[:3]], name=name)["features"] == ["age"]


@pytest.mark.parametrize("name", ["Reynolds number", "Reynolds_no", "cell number", "amount paid", "uric acid"])
def test_quantities_with_names_like_ids_are_kept(run, name):
    fitted = fit_on(run, SCATTERED, name=name)
    assert (fitted["features"], fitted["notes"]) == (["age", name], [])


def test_an_unknown_number_is_an_id_if_all_are_of_one_size(run):
    assert fit_on(run, 700_000 + SCATTERED, name="Docket number")["features"] == ["age"]


@pytest.mark.parametrize(
    ("cells", "is_kept"),
    [
        (np.arange(240), False),
        (np.arange(240) + 5001, False),
        (np.arange(240) * 3 // 2 + 1, False),
        (np.arange(240) * 7 % 240, False),
        (np.arange(240) % 100, True),
        (np.arange(240) * 5, True),
        (np.arange(240) / 2, True),
    ],
)
def test_a_first_column_that_counts_rows_is_left_out(run, cells, is_kept):
    write([f"n,{HEADER}", *(f"{cell},{row}" for cell, row in zip(cells, ROWS * 3))])
    assert ("n" in run(FIT)["features"]) == is_kept
    assert "n" in run(f"{FIT} --keep n")["features"]


def test_a_later_column_that_counts_rows_is_left_out(run):
    assert fit_on(run, ROW + 1)["features"] == ["age"]


@pytest.mark.parametrize(
    ("header", "options"), [("outcome,remark,", ""), ("outcome,7,7", "--header"), ("column0,column1,column2", "")]
)
def test_predict_finds_the_header_that_fit_found(run, header, options):
    write([header, *(f"{y},remark {k},{'late' * (k > 200)}" for k, y in enumerate([*LABELS] * 3))])
    assert run(f"{FIT} --target 0 {options}")["rows"] == 240
    assert run("predict model.json data.csv --output out.csv")["rows"] == 240


@pytest.mark.parametrize("second", ["Who,Which plan?,Did you leave?"])
def test_a_second_header_row_is_refused(run, second):
    rows = [f"r{k},{'abc'[k % 3]},{'xyz'[k // 30]}" for k in ROW]
    write(["id,plan,outcome", *rows])
    run(FIT)
    write(["id,plan,outcome", second, *rows])
    for command in (f"{FIT} --drop-unlabelled", "predict model.json data.csv --output out.csv"):
        assert f"line 2 ({second}) looks like a second header" in run(command, status=1)
    assert run("predict model.json data.csv --output out.csv --header")["rows"] == 81


def test_a_repeated_header_is_refused(run):
    lines = ["plan,outcome", *(f"{'abc'[k % 3]},{'xyz'[k // 30]}" for k in ROW)]
    write(lines * 2)
    assert "row 81 repeats the header" in run(FIT, status=1)


def test_missing_labels_cost_only_their_rows(run):
    labels, gappy = np.where(ROW < 4, "", LABELS), np.where(ROW % 2, X[:, 1], np.nan)
    pd.DataFrame({"age": X[:, 0], "x": gappy, "outcome": labels}).to_csv("data.csv", index=False)
    assert "Pass --drop-unlabelled " in run(FIT, status=1)
    fitted, predicted = run(f"{FIT} --drop-unlabelled"), run("predict model.json data.csv --output out.csv")
    assert (fitted["rows"], predicted["rows"]) == (76, 80)
    assert (predicted["error"], predicted["class_errors"]) == (fitted["error"], fitted["class_errors"])
    assert run("audit data.csv --target outcome --drop-unlabelled --output out.csv")["rows"] == 76
    assert run(f"{FIT} --drop-incomplete")["rows"] == 38
    write(["age,x,outcome", "1,2,"], "new.csv")
    assert "error" not in run(PREDICT)


def test_a_table_model_warns_of_what_the_command_notes(run):
    fit_on(run, np.array(["a", "b", "c"])[ROW % 3])
    new = pd.DataFrame({"age": [np.nan, 1], "x": ["A", "d"], "extra": 1})
    new.to_csv("new.csv", index=False)
    with pytest.warns(UserWarning) as caught:
        fp.load("model.json").predict(new)
    assert [str(each.message) for each in caught] == run(PREDICT)["notes"]
    assert len(caught) == 4 and caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        fp.load("model.json").predict(pd.read_csv("data.csv"))


@pytest.mark.filterwarnings("ignore:the model does not use")
def test_frames_of_any_pandas_type(run):
    bands = pd.cut(X[:, 0], [-9, 0, 9])
    fit_on(run, bands)
    model, plain = fp.load("model.json"), pd.read_csv("data.csv")
    unused = {"a": bands, "b": [b"\xff"] * 80, "c": 1j, "d": pd.period_range("2020", periods=80, freq="M")}
    frame = plain.assign(x=bands, age=pd.arrays.SparseArray(plain.age), **unused)
    assert model.transform(frame).tolist() == model.transform(plain).tolist()


def test_large_strings_are_not_narrowed(run):
    pd.DataFrame({"x": pd.array([" a", "b"], pd.ArrowDtype(pa.large_string()))}).to_parquet("data.parquet")
    written = read_table("data.parquet", Dialect(), 1)["x"].written
    assert (written.type, written.to_pylist()) == (pa.large_string(), ["a", "b"])
