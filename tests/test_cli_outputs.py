"""Text from the data stays text in every output, and a log that fails costs nothing else."""

import csv
import io
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from commands import CODES, FIT, LABELS, X
from processes import finish, start

import fastproper as fp
from fastproper.cli.main import main
from fastproper.cli.output import as_text, csv_lines

AWKWARD = np.array(["a\r=1", 'b;"=2;@c', "\uff1d3\t-4\x1b"])


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("-1.5e3", "-1.5e3"),
        ("a=b; c-d", "a=b; c-d"),
        (" =1", " '=1"),
        ("\uff0b1", "'\uff0b1"),
        ("\tx", "'\tx"),
        ("a; =1", "a; '=1"),
        ("a\rb", '"a\rb"'),
        ("a\r\n@b\r\n", '"a\r\n\'@b\r\n"'),
    ],
)
def test_a_cell_as_it_is_written(cell, written):
    assert csv_lines([[as_text(cell), 1]]).decode() == f"{written},1\n"


@pytest.fixture
def awkward(run):
    y = AWKWARD[np.where(np.arange(80) % 9, CODES, (CODES + 1) % 3)]
    columns = {"=id": [f"{k};=5\r" for k in range(80)], "a\nb": X[:, 0], "c": X[:, 1], "d": X[:, 2], "e\x1b[2J": None}
    pd.DataFrame(columns | {"outcome": y}).to_parquet("data.parquet")
    return "data.parquet --target outcome"


def test_no_row_is_split_and_no_cell_is_a_formula(run, awkward):
    run(f"fit {awkward} --model model.json")
    n_suspects = run(f"audit {awkward} --output suspects.csv")["suspects"]
    run(f"predict model.json {awkward} --output wide.csv --scores --probabilities")
    run(f"predict model.json {awkward} --output narrow.csv")
    for name, shape in (("suspects.csv", (1 + n_suspects, 5)), ("wide.csv", (81, 7)), ("narrow.csv", (81, 1))):
        text = Path(name).read_bytes().decode()
        rows = {mark: list(csv.reader(io.StringIO(text, newline=""), delimiter=mark)) for mark in ",;\t"}
        assert np.shape(rows[","]) == shape and shape[0] > 1
        cells = [cell for each in rows.values() for row in each for cell in row]
        assert [cell for cell in cells if cell.startswith(("=", "@", "\uff1d", "-4\x1b"))] == []


def test_summaries_messages_and_plots_escape_control_characters(awkward, capsys):
    assert main(f"fit {awkward} --model model.json --plot fit.svg --quiet".split()) == 0
    assert main(f"audit {awkward} --output out.csv --plot flips.svg --quiet".split()) == 0
    assert main(f"fit {awkward} --model model.json --ignore absent --quiet".split()) == 1
    summary, message = capsys.readouterr()
    assert r"a\nb" in summary and r"e\x1b[2J" in summary and summary.replace("\n", "").isprintable()
    assert r"a\nb" in message and message.removesuffix("\n").isprintable()
    for name in ("fit.svg", "flips.svg"):
        assert r"a\r=1" in Path(name).read_text()
        assert ElementTree.parse(name).getroot().tag.endswith("svg")


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_failing_log_costs_neither_the_model_nor_the_status(run, redirection):
    if not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    command = f"{sys.executable} -m fastproper {FIT} --model /dev/stdout >model.json {redirection}"
    finish(start(["bash", "-c", command]))
    np.testing.assert_allclose(fp.load("model.json").coef_, fp.HalfspaceClassifier().fit(X, LABELS).coef_)


def test_a_closed_log_in_python(run, monkeypatch):
    monkeypatch.setattr(sys, "stderr", closed := io.StringIO())
    closed.close()
    assert main(FIT.split()) == 0
    assert main(f"{FIT} --target absent".split()) == 1
    assert fp.load("model.json").classes_.tolist() == ["no", "yes"]
