"""The commands on LIBSVM and .npz files."""

import bz2
import gzip
import importlib.util
import json
import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from commands import CODES, FIT, X, read, write
from processes import finish, start
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import fastproper as fp


def libsvm(matrix, base):
    pairs = (" ".join(f"{j + base}:{value}" for j, value in enumerate(row) if value) for row in matrix)
    return ["# a comment", *(f"{code} {each}" for code, each in zip(CODES, pairs))]


@pytest.mark.parametrize("data", ["zero.txt", "one.csv", "one.gz", "one.bz2", "X.npz --labels y.npy", "both.npz"])
def test_libsvm_and_npz_with_weights(run, data):
    write(libsvm(X, 0), "zero.txt")
    write(libsvm(X, 1), "one.csv", end="\r\n")
    for name, module in (("one.gz", gzip), ("one.bz2", bz2)):
        with module.open(name, "wt") as stream:
            stream.write("\n".join(libsvm(X, 1)))
    sparse.save_npz("X.npz", sparse.coo_array(X))
    np.savez("both.npz", X=X, y=CODES)
    np.save("y.npy", CODES)
    np.save("w.npy", weight := np.arange(80) % 3)
    fitted = run(f"fit {data} --weights w.npy --model m.json --plot fit.png")
    expected = fp.HalfspaceClassifier().fit(X if data == "both.npz" else sparse.csr_array(X), CODES, weight)
    np.testing.assert_allclose(fitted["coef"], expected.coef_)
    assert run(f"predict m.json {data} --output out.csv")["class_errors"] == fitted["class_errors"]
    assert read()[1:] == list(map(str, expected.predict(X)))


@pytest.mark.parametrize("base", [0, 1])
def test_libsvm_columns_do_not_shift(run, base):
    write(libsvm(X, base), "train.txt")
    run("fit train.txt --model m.json")
    model, command = fp.load("m.json"), "predict m.json new.txt --output out.csv"
    for kept, written in ((X * [0, 1, 0], X * [0, 1, 0]), (X, np.hstack([X, X]))):
        write(libsvm(written, base), "new.txt")
        assert len(run(command)["notes"]) == (written.shape[1] > 3)
        assert read()[1:] == list(map(str, model.predict(kept)))
    write(libsvm(X, 1 - base), "new.txt")
    assert "--index-base" in run(command, status=1)
    run(f"{command} --index-base {1 - base}")
    assert read()[1:] == list(map(str, model.predict(X)))


def test_libsvm_labels_keep_their_spelling(run):
    write(["# a comment", *["+1 1:2", "-1 1:-2"] * 5], "signs.txt")
    run("fit signs.txt --model model.json")
    run("predict model.json signs.txt --output out.csv")
    assert read()[1:3] == ["+1", "-1"]


def test_libsvm_for_a_model_from_elsewhere(run):
    fp.save(model := fp.HalfspaceClassifier().fit(X, CODES), "m.json")
    for base in (0, 1):
        write(libsvm(X, base), "new.txt")
        run("predict m.json new.txt --output out.csv")
        assert read()[1:] == list(map(str, model.predict(X)))
    write(["0 1:1"], "new.txt")
    assert "--index-base" in run("predict m.json new.txt --output out.csv", status=1)


@pytest.mark.parametrize("base", [0, 1])
def test_libsvm_that_states_its_base(run, base):
    dump_svmlight_file(X * [0, 1, 1], CODES, "train.txt", zero_based=base == 0, comment="the first column is empty")
    assert run("fit train.txt --model m.json")["columns"] == 3
    fp.save(model := fp.HalfspaceClassifier().fit(X[:, :2], CODES), "other.json")
    run("predict other.json train.txt --output out.csv")
    assert read()[1:] == list(map(str, model.predict(X[:, :2] * [0, 1])))


def test_libsvm_is_known_behind_comments_and_rows_of_zeros(run):
    write([*["# 1 # 2", "", "0", " 1  # none"] * 20, *libsvm(X, 1)], "train.txt")
    assert run("fit train.txt --model m.json")["rows"] == 120


@pytest.mark.parametrize(("old", "new"), [(b"}", b" "), (b"'descr'", b"      7"), (b"'<f8'", b"'8,,'")])
def test_a_damaged_array_header_gets_a_message(run, old, new):
    np.save("X.npy", X)
    np.save("y.npy", CODES)
    Path("X.npy").write_bytes(Path("X.npy").read_bytes().replace(old, new, 1))
    with zipfile.ZipFile("X.npz", "w") as archive:
        archive.write("X.npy")
    for name in ("X.npy", "X.npz"):
        assert f"Cannot read {name} as" in run(f"fit {name} --labels y.npy --model m.json", status=1)


def test_sparse_mistakes_get_a_message(run):
    write(["0 1:1", "1 2:1 3000:1"], "wide.txt")
    write(["0 1:1", "1 2:x"], "bad.txt")
    write(["0 1:1"], "bad.npz")
    np.savez("other.npz", features=X)
    run(f"{FIT} --learner polynomial")
    for command, expected in (
        ("fit wide.txt --model m.json --learner neuron", "--learner halfspace"),
        ("predict model.json wide.txt --output out.csv --index-base 1", "--learner halfspace"),
        ("fit wide.txt --model m.json --plot fit.png", "2,000 columns"),
        ("fit bad.txt --model m.json", "Cannot read bad.txt as LIBSVM"),
        ("fit bad.npz --model m.json", "Cannot read bad.npz"),
        ("fit other.npz --model m.json", "it holds features"),
    ):
        assert expected in run(command, status=1)
    assert "its own labels" in run("fit wide.txt --target 0 --model m.json", status=2)
    assert not os.path.exists("m.json")


@pytest.mark.skipif(importlib.util.find_spec("mpi4py") is None, reason="needs mpi4py and an MPI library")
def test_ranks_share_sparse_rows_of_many_classes(run):
    write(libsvm(X, 1), "train.txt")
    command = ["mpiexec", "-n", "2", sys.executable, "-m", "fastproper", "fit", "train.txt", "--model", "m.json"]
    fitted = json.loads(finish(start([*command, "--mpi", "--json"]))[0])
    assert fitted["ranks"] == 2
    assert run("predict m.json train.txt --output out.csv")["class_errors"] == fitted["class_errors"]
