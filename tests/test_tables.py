import csv
import gzip
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from commands import FIT, HEADER, LABELS, ROWS, X, edited, labelled, read, write
from scipy import sparse

import fastproper as fp
from fastproper.tables import delimited, models

PREDICT = "predict model.json new.csv --output out.csv"
FEATURES = [row.rsplit(",", 1)[0] for row in ROWS]
PLANS = np.array(["basic", "plus", "pro"])[np.arange(80) % 3]
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(80) * 3, "D")


@pytest.fixture(scope="module")
def plain():
    return fp.HalfspaceClassifier().fit(X, LABELS)


def with_column(name, cells):
    return [f"{name},{HEADER}", *(f"{cell},{row}" for cell, row in zip(cells, ROWS))]


def first_feature():
    """The first column of the matrix that the saved model has for data.csv."""
    return fp.load("model.json").transform(pd.read_csv("data.csv", dtype=str))[:, 0]


def aligned(line):
    return "".join(f"{cell:>9}" for cell in line.split(","))


SAME_TABLE = {
    "aligned": ([aligned(line) for line in [HEADER, *ROWS]], ""),
    "NumPy's header": (["# " + HEADER.replace(",", " "), *(row.replace(",", " ") for row in ROWS)], ""),
    "R": (['"age" "income" "score" "outcome"', *(f'"{k}" ' + row.replace(",", " ") for k, row in enumerate(ROWS))], ""),
    "short header": ([HEADER, *(f"{k},{row}" for k, row in enumerate(ROWS))], ""),
    "rows end in commas": ([HEADER, *(f"{row}," for row in ROWS)], "--target -1"),
    "mixed line ends": ([line + "\r" * (k % 2) for k, line in enumerate([HEADER, *ROWS])], ""),
    "years": (["2019,2020,2021,outcome", *ROWS], ""),
    "sep line": (["sep=;", *(line.replace(",", ";") for line in [HEADER, *ROWS])], ""),
    "long separator": ([line.replace(",", "::") for line in [HEADER, *ROWS]], "--delimiter ::"),
    "index": (with_column("", np.arange(80) % 50), ""),
    "index read and saved again": (with_column("Unnamed: 0", range(80)), ""),
    "id": (with_column("customerID", range(100, 180)), ""),
    "apostrophes": (with_column("place", (f"'t Zand {k}" if k % 7 == 3 else f"p{k}'" for k in range(80))), ""),
    "quotes after spaces": (
        [
            "age, income, score, name, outcome",
            *(f'{row}, "Lee, {k}", {y}' for k, (row, y) in enumerate(zip(FEATURES, LABELS))),
        ],
        "",
    ),
    "line breaks": (with_column("note", (f'"line\n{k}"' for k in range(80))), ""),
    "stray quotes": (with_column("note", ('"' if k in (5, 9) else f"n{k}" for k in range(80))), "--quote="),
    "single quotes": (with_column("note", (f"'a,{k}'" for k in range(80))), "--quote '"),
    "copy of the target": ([f"{HEADER},outcome", *map(",".join, zip(ROWS, LABELS))], "--ignore outcome_1"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_no_row_is_lost_and_no_identifier_is_used(run, plain, form):
    lines, options = SAME_TABLE[form]
    write(lines)
    np.testing.assert_allclose(run(f"{FIT} {options}")["coef"], plain.coef_[0])
    run(f"predict model.json data.csv --output out.csv {options}")
    assert read()[1:] == plain.predict(X).tolist()
    assert sorted(os.listdir()) == ["data.csv", "model.json", "out.csv"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encodings(run, encoding):
    write(["Title", *labelled(np.where(LABELS == "yes", "5 €", "payé"))], encoding=encoding)
    if encoding == "cp1252":
        assert "--encoding cp1252" in run(FIT, status=1)
    else:
        assert run(FIT)["classes"] == ["5 €", "payé"]
    assert run(f"{FIT} --encoding {encoding}")["classes"] == ["5 €", "payé"]


def test_compressed_text_threads_and_other_formats(run):
    Path("data.csv.gz").write_bytes(gzip.compress(Path("data.csv").read_bytes()))
    assert run("fit data.csv.gz --target -1 --model m.json --n-jobs 1")["rows"] == 80
    assert pa.cpu_count() == 1
    for name, kind in (("a.xlsx", "workbook"), ("a.csv.zip", "archive"), ("a.arff", "ARFF")):
        write(ROWS, name)
        assert kind in run(f"fit {name} --target -1 --model m.json", status=1)


def test_late_words_and_line_breaks_beside_measurements(run, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    lines = [f"{HEADER},note", *(f"{row},a" for row in ROWS * 3)]
    write([*lines, *(f'{row},"b\nc\nd"' for row in ROWS)])
    assert run(FIT)["rows"] == 320
    write([*lines, "NA,1,2,no,a"])
    assert "age=(missing)" in run(FIT)["features"]
    write([*lines, "old,1,2,no,a"])
    assert "'age', row 241 holds 'old'" in run(FIT, status=1)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (with_column("note", ('"' if k in (5, 9) else "a" for k in range(80))), ["row 6", "--quote ''"]),
        (edited(5, 1, '"3'), ["line 7", "--quote ''"]),
        (edited(5, 3, '"no'), ["row 6", "--quote ''"]),
        ([f"{HEADER},outcome", *map(",".join, zip(ROWS, LABELS))], ["'outcome'", "--ignore outcome_1"]),
        (with_column("pay", ["985", "1.969"] * 40), ["'pay', row 2", "--decimal-comma", "--decimal-point"]),
        (with_column("pay", ["985", '"1,969"'] * 40), ["'pay', row 2", "--decimal-comma", "--decimal-point"]),
        (
            with_column("pay", (f"{k} {'kg' if k % 9 else 'lb'}" for k in range(80))),
            ["'pay', row 1", "--categorical pay"],
        ),
        (with_column("pay", (k if k % 2 else f"{k}%" for k in range(80))), ["'pay', row 1 holds '0%'"]),
        (with_column("day", ["01/02/2024", "03/04/2024"] * 40), ["'day'", "'%d/%m/%Y'", "'%m/%d/%Y'"]),
        (with_column("day", ["2024-02-01"] * 79 + ["2024-02-30"]), ["'day', row 80", "not a date"]),
        (labelled(["NA", *LABELS[1:]]), ["row 1 is missing", "--keep-labels"]),
        (["0,1,2", *FEATURES], ["line 1", "--header or --no-header"]),
    ],
)
def test_a_doubt_is_named_with_what_settles_it(run, lines, expected):
    write(lines)
    message = run(FIT, status=1)
    assert all(part in message for part in expected), message


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["985", "1.969"], "--decimal-comma", [985, 1969]),
        (["985", "1.969"], "--decimal-point", [985, 1.969]),
        (["985", "1,969"], "--decimal-point", [985, 1969]),
        (["1,5", "-1.234,5"], "--decimal-comma", [1.5, -1234.5]),
        (["$985", "$1,969.50"], "", [985, 1969.5]),
        (["\u22125%", "1 200%"], "", [-5, 1200]),
        (["1970-01-02", "1970-01-03T18:00+06:00"], "", [1, 2.5]),
        (["01/02/1970", "13/01/1970"], "", [31, 12]),
        (["1/2/1970 6:00 PM", "1/13/1970 6:00 AM"], "", [1.75, 12.25]),
        (["01.02.1970", "02.01.1970"], "--date-format %m.%d.%Y", [1, 31]),
        (["2 Jan 1970", "1 Feb 1970"], "", [1, 31]),
    ],
)
def test_numbers_and_dates_as_people_write_them(run, cells, options, expected):
    pd.DataFrame({"id": range(80), "x": cells * 40, "outcome": LABELS}).to_csv("data.csv", index=False)
    run(f"{FIT} {options}")
    assert first_feature().tolist() == expected * 40


def test_points_are_doubted_after_a_fit_with_decimal_commas(run):
    write(["pay;outcome", *["985;no", "1.969;yes"] * 9])
    run(f"{FIT} --decimal-comma")
    write(["pay", "2.100"], "new.csv")
    assert "--decimal-comma" in run(PREDICT, status=1)


@pytest.mark.parametrize(
    "pair",
    [("01", "02"), ("-1", "+1"), ("0.0", "1.0"), ("-1.0e+00", "1.0e+00"), ("EU", "NA"), ("FALSE", "TRUE")]
    + [(str(big), str(big + 1)) for big in (2**60, 2**70)],
)
def test_labels_are_spelt_as_in_the_file(run, plain, pair):
    write(labelled(np.where(LABELS == "yes", pair[1], pair[0])))
    fitted = run(FIT)
    assert run("predict model.json data.csv --output out.csv --probabilities")["mistakes"] == fitted["mistakes"]
    header, *rows = csv.reader(read())
    assert header[1:] == [f"probability_{label}" for label in pair]
    assert [row[0] for row in rows] == np.where(plain.predict(X) == "yes", pair[1], pair[0]).tolist()


def test_accents_of_either_form_are_one_label(run):
    write(labelled(["None", "payé", "paye\u0301", "None"] * 20))
    assert run(FIT)["classes"] == ["None", "payé"]


def test_parquet_with_an_index_and_its_own_types(run):
    columns = {"age": X[:, 0], "day": DAYS, "plan": pd.Categorical(PLANS), "member": np.arange(80) % 4 == 0}
    frame = pd.DataFrame(columns | {"outcome": LABELS == "yes"}).iloc[np.argsort(LABELS)]
    frame.to_parquet("data.parquet")
    fitted = run("fit data.parquet --target outcome --model model.json")
    assert fitted["features"] == ["age", "day", "plan=basic", "plan=plus", "plan=pro", "member=True"]
    frame.to_csv("new.csv")
    assert run(PREDICT)["mistakes"] == fitted["mistakes"]
    assert read()[1:] == list(map(str, fp.load("model.json").predict(frame)))
    assert set(read()[1:]) == {"True", "False"}


def test_the_exact_name_wins(run, plain):
    write(["t,T,y,Y", *ROWS])
    assert run("fit data.csv --target Y --model model.json")["features"] == ["t", "T", "y"]
    write(["y,T,t", *(f"{c},{b},{a}" for a, b, c in X)], "new.csv")
    assert run(PREDICT)["notes"] == []
    assert read()[1:] == plain.predict(X).tolist()
    write(["y,t", "1,2"], "new.csv")
    assert "no column 'T'" in run(PREDICT, status=1)


def test_columns_without_names_are_taken_in_order(run, plain):
    write([f"{y},{row},7" for y, row in zip(LABELS, FEATURES)])
    run("fit data.csv --target 0 --ignore -1 --model model.json")
    for lines in (FEATURES, [f"{row},7" for row in FEATURES], read("data.csv"), ["a,b,c", *FEATURES]):
        write(lines, "new.csv")
        run(PREDICT)
        assert read()[1:] == plain.predict(X).tolist()
    write(["?,0.5,NA", *FEATURES], "new.csv")
    assert run(PREDICT)["rows"] == 81
    write(["1.5,2"], "new.csv")
    assert "takes 3 columns" in run(PREDICT, status=1)


def test_tables_of_text_alone(run):
    rows = [f"{plan},{'yes' if plan == 'pro' else 'no'}" for plan in PLANS]
    for lines in (rows, ["plan,outcome", *rows]):
        write(lines)
        assert run(f"{FIT} --target -1")["rows"] == 80
    write(["plan", "pro", "", "basic"], "new.csv")
    run(PREDICT)
    assert read()[1:] == ["yes", '""', "no"]


def test_an_empty_row_keeps_its_line(run, plain):
    run(FIT)
    write(["age,income,score", FEATURES[0], ",,", FEATURES[1]], "new.csv")
    run(PREDICT)
    assert read()[1:] == [plain.predict(X)[0], '""', plain.predict(X)[1]]


def test_categories_and_gaps(run):
    plans = ["gold", "tin", "?", "NA", "BASIC", *PLANS[5:]]
    frame = pd.DataFrame({"plan": plans, "age": np.where(np.arange(80) < 3, np.nan, X[:, 0]), "outcome": LABELS})
    frame.to_csv("data.csv", index=False)
    fitted, model = run(FIT), fp.load("model.json")
    names = ["plan=basic", "plan=plus", "plan=pro", "plan=(missing)", "plan=(rare)", "age", "age=(missing)"]
    assert fitted["features"] == model.get_feature_names_out().tolist() == names
    new = pd.DataFrame({"age": [1, None, 3, 4], "extra": 0, "plan": ["pro", "new", None, "Plus"]})
    median = np.median(X[3:, 0])
    expected = [[0, 0, 1, 0, 0, 1, 0], [0, 0, 0, 0, 1, median, 1], [0, 0, 0, 1, 0, 3, 0], [0, 1, 0, 0, 0, 4, 0]]
    with pytest.warns(UserWarning) as caught:
        np.testing.assert_allclose(model.transform(new), expected)
    new.to_csv("new.csv", index=False)
    notes = run(f"{PREDICT} --scores")["notes"]
    assert "plan: 1 row(s) hold an unseen category, such as 'new'" in notes
    assert [str(each.message) for each in caught] == notes
    scores = np.array(expected) @ fitted["coef"] + fitted["intercept"]
    np.testing.assert_allclose(pd.read_csv("out.csv").score, scores)
    fp.save(pickle.loads(pickle.dumps(model)), "again.json")
    with pytest.warns(UserWarning) as again:
        np.testing.assert_allclose(fp.load("again.json").decision_function(new), scores)
    assert [str(each.message) for each in again] == notes
    assert run(f"{FIT} --drop-incomplete")["rows"] == 76

    with pytest.warns(UserWarning, match="'BASIC' to 'basic'|age: filled 3"):
        effects = np.abs(fitted["coef"]) * model.transform(frame).std(axis=0)
    assert [each["feature"] for each in fitted["effects"]] == [names[j] for j in np.argsort(-effects)]


def test_a_table_of_numbers_gives_the_bare_estimator_and_still_fills_gaps(run, plain):
    run(FIT)
    assert type(fp.load("model.json")) is fp.HalfspaceClassifier
    write(["age,income,score", "1,,2"], "new.csv")
    run(f"{PREDICT} --scores")
    np.testing.assert_allclose(pd.read_csv("out.csv").score, plain.decision_function([[1, np.median(X[:, 1]), 2]]))


@pytest.mark.parametrize(
    ("name", "cells", "options", "features"),
    [
        ("id", range(80), "--keep id", ["id"]),
        ("price", [f"${k % 9}.50" for k in range(80)], "", ["price"]),
        ("host", [f"10.0.{k}.1" for k in range(80)], "", []),
        ("euros", [f"{k % 9}.5 €" for k in range(80)], "", ["euros"]),
        ("paid", range(5, 85), "", ["paid"]),
        ("shop_id", np.arange(80) % 2, "", ["shop_id"]),
        ("zip", ["02134", "10001"] * 40, "--categorical zip", ["zip=10001"]),
        ("children", ["0", "1", "3+", "0"] * 20, "", ["children=0", "children=1", "children=3+"]),
        ("flag", ["True", "False"] * 40, "", ["flag=True"]),
    ],
)
@pytest.mark.filterwarnings("ignore:zip. other spellings are matched")  # pandas drops the leading zero
def test_what_a_column_is_taken_for(run, name, cells, options, features):
    write(with_column(name, cells))
    fitted = run(f"{FIT} {options}")
    assert fitted["features"][:-3] == features
    model, frame = fp.load("model.json"), pd.read_csv("data.csv")
    assert model.score(frame.drop(columns="outcome"), LABELS) == pytest.approx(1 - fitted["error"])


@pytest.mark.parametrize(
    ("no", "yes", "dtype"),
    [("False", "True", None), ("false", "true", "boolean"), ("0", "1", bool), ("01", "02", str), ("1.0", "2.0", str)],
)
@pytest.mark.filterwarnings("ignore:matched to classes that the model spells another way")
def test_score_takes_labels_in_whatever_type_pandas_reads_them(run, no, yes, dtype):
    pd.DataFrame({"plan": PLANS, "age": X[:, 0], "outcome": np.where(LABELS == "yes", yes, no)}).to_csv(
        "data.csv", index=False
    )
    fitted, frame = run(FIT), pd.read_csv("data.csv", dtype=dtype and {"outcome": dtype})
    assert fp.load("model.json").score(frame, frame.outcome) == pytest.approx(1 - fitted["error"])


def test_score_counts_an_unknown_label_as_a_mistake_and_refuses_a_missing_one(run):
    write(with_column("plan", PLANS))
    run(FIT)
    model, frame = fp.load("model.json"), pd.read_csv("data.csv")
    predicted = model.predict(frame)
    with pytest.warns(UserWarning, match="spells another way: 'NO', 'YES'"):
        assert model.score(frame, [label.upper() for label in predicted]) == 1
    assert model.score(frame, ["maybe", *predicted[1:]]) == 79 / 80
    with pytest.raises(ValueError, match="missing label"):
        model.score(frame, [None, *predicted[1:]])


def test_many_categories_stay_sparse_or_are_pooled(run):
    write(["shop,outcome", *(f"s{k % 150},{k % 2}" for k in range(1500))])
    assert run(FIT)["mistakes"] == 0
    assert sparse.issparse(fp.load("model.json").transform(pd.read_csv("data.csv")))
    assert run(f"{FIT} --learner polynomial --degree 1")["columns"] == 31


def test_costs_by_label(run):
    y = np.where(LABELS == "yes", "<=5K,x", "b")
    write(labelled(f'"{label}"' for label in y))
    expected = fp.HalfspaceClassifier(class_weight={"<=5K,x": 4, "b": 0.5}).fit(X, y)
    np.testing.assert_allclose(run(f"{FIT} --class-weight <=5K,x=4,B=0.5")["coef"], expected.coef_[0])
    assert "the classes are" in run(f"{FIT} --class-weight c=2", status=1)
    write(labelled(np.where(LABELS == "yes", "+1", "-1")))
    run(f"{FIT} --class-weight +1=3 --class-weight=-1=2")
    assert fp.load("model.json").class_weight == {1: 3, -1: 2}


def test_the_audit_names_rows_by_their_id(run):
    lines = with_column("id", (f"={k:03}" for k in range(80)))
    write([lines[0], ",,,,", *lines[1:]])
    run("audit data.csv --target outcome --output out.csv --top 9")
    header, *rows = csv.reader(read())
    assert header[:3] == ["row", "id", "recorded"]
    assert rows and [row[:2] for row in rows] == [
        [str(k + 2), f"'={k:03}"] for k in fp.audit_labels(X, LABELS).ranking[:9]
    ]


@pytest.mark.parametrize(
    ("names", "lines"),
    [
        (["age", "income", "score", "outcome"], [HEADER.upper(), *ROWS]),
        (["t", "T_1", "t_2", "outcome"], ["t,T,t,outcome", *ROWS]),
        (["column00", "column01", "column02", "column03"], ROWS),
        (["column1", "column2", "column3", "column0"], FEATURES),
    ],
)
def test_version_1_files_from_the_command(run, names, lines):
    original = Path(__file__).parent / "models-v1" / "HalfspaceClassifier.json"
    document = json.loads(original.read_text())
    document["fitted"]["feature_names_in_"] = {"type": "array", "dtype": "|O", "shape": [3], "values": names[:3]}
    document["fitted"]["target_name_"] = names[3]
    document["sha256"] = models._checksum({key: document[key] for key in ("estimator", "parameters", "fitted")})
    Path("model.json").write_text(json.dumps(document))
    write(lines, "new.csv")
    run(PREDICT)
    assert read()[1:] == list(map(str, fp.load(original).predict(X)))
    write([*lines, "1,,2" + ",no" * (lines is not FEATURES)], "new.csv")
    assert "--drop-incomplete" in run(PREDICT, status=1)
