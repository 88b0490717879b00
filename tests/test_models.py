import dataclasses
import json
import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import fastproper as fp
from fastproper.cli.main import main
from fastproper.tables.schema import Category, Schema

VERSION_1 = Path(__file__).parent / "models-v1"
VERSION_2 = Path(__file__).parent / "models-v2"
EXPECTED_2 = json.loads((VERSION_2 / "expected.json").read_text())
PROBLEM = fp.datasets.make_classification("wedge", 1200, 3)


def assert_same(first, second):
    if dataclasses.is_dataclass(first):
        first, second = vars(first), vars(second)
    if isinstance(first, dict):
        assert first.keys() == second.keys()
        for key in first:
            assert_same(first[key], second[key])
    else:
        np.testing.assert_array_equal(first, second, strict=True)


def output(model, X):
    return next(getattr(model, name) for name in ("decision_function", "predict", "transform") if hasattr(model, name))(
        X
    )


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (fp.HalfspaceClassifier(class_weight={"é": 2.0}), np.array(["é", 'b"'])),
        (fp.PTASClassifier(), np.array([False, True])),
        (fp.ExactHalfspaceClassifier(time_limit=np.inf, class_weight={7: 3}), np.array([7, 2**60])),
        (fp.PolynomialClassifier(), np.array(["x", "y"], object)),
        (fp.NeuronRegressor("tanh"), np.array([-0.5, 2.0])),
        (fp.InfluenceSubspace(), np.array([0, 1])),
        (fp.HermiteFeatures(3), np.array([0, 1])),
    ],
)
def test_round_trip_is_whole_and_exact(tmp_path, model, labels):
    X = pd.DataFrame(PROBLEM.X, columns=["a", "b", "c"])
    fp.save(model.fit(X, labels[(PROBLEM.y > 0) * 1]), tmp_path / "model.json")
    loaded = fp.load(tmp_path / "model.json")
    assert vars(model).keys() - model.get_params().keys() == set(model._saved) - {
        "index_base_",
        "hashed_indices_",
        "spellings_",
        "target_name_",
    }
    assert_same(vars(model), vars(loaded))
    np.testing.assert_array_equal(output(loaded, X), output(model, X))
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([b"no", b"\xff\x00yes"]),
        np.array(["no", "é"], np.dtypes.StringDType()),
        *(np.array(["2020-01", "2021-06"], f"datetime64[{unit}]") for unit in ("M", "D", "s", "ns")),
        *(np.array([-3, 5], f"timedelta64[{unit}]") for unit in ("Y", "D", "us", "ns")),
        np.array([1, 2], np.longdouble) / 3,
        np.array([0.1, 0.2], np.float16),
        np.array([0, 2**64 - 1], np.uint64),
        np.array([Fraction(1, 3), 10**30]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_of_every_type_are_saved(tmp_path, labels):
    X = [[0], [1], [5], [6]]
    model = fp.HalfspaceClassifier(class_weight={labels.tolist()[0]: 2}).fit(X, labels.repeat(2))
    fp.save(model, tmp_path / "model.json")
    loaded = fp.load(tmp_path / "model.json")
    assert_same(vars(model), vars(loaded))
    np.testing.assert_array_equal(loaded.predict(X), labels.repeat(2), strict=True)
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 3


@pytest.mark.parametrize("name", json.loads((VERSION_1 / "expected.json").read_text())["outputs"])
def test_version_1_files_open_and_save_again(tmp_path, monkeypatch, name):
    expected, model = (json.loads((VERSION_1 / "expected.json").read_text()), fp.load(VERSION_1 / f"{name}.json"))
    np.testing.assert_allclose(output(model, expected["X"]), expected["outputs"][name], rtol=1e-10)
    assert json.loads((VERSION_1 / f"{name}.json").read_text())["fitted"].keys() <= vars(model).keys()
    monkeypatch.setattr(type(model), "_saved", (*model._saved, "added_later_"))
    fp.save(model, tmp_path / "model.json")
    assert_same(vars(model), vars(fp.load(tmp_path / "model.json")))


def version_2_model(name, folder):
    """The model in a frozen file, and that model saved again. Both hold all that the file does."""
    document, model = json.loads((VERSION_2 / f"{name}.json").read_text()), fp.load(VERSION_2 / f"{name}.json")
    fp.save(model, folder / "again.json")
    again = fp.load(folder / "again.json")
    assert (document["version"], type(again)) == (2, type(model))
    first, second = (each.estimator if isinstance(each, fp.TableModel) else each for each in (model, again))
    assert type(first).__name__ == document["estimator"]
    assert document["parameters"].keys() | document["fitted"].keys() <= vars(first).keys()
    assert_same(vars(first), vars(second))
    return model, again


def assert_as_before(found, expected):
    if np.asarray(expected).dtype.kind == "f":
        # Levelled probabilities pass through float32.
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-12)
    else:
        assert np.asarray(found).tolist() == expected


@pytest.mark.parametrize("name", EXPECTED_2["arrays"])
def test_version_2_files_give_what_they_gave(tmp_path, name):
    expected = EXPECTED_2["arrays"][name]
    for model in version_2_model(name, tmp_path):
        if "csr" in expected:
            X = sparse.csr_array(tuple(expected["csr"]), (len(expected["csr"][2]) - 1, model.n_features_in_))
        else:
            X = np.array(expected["X"])
        for method, values in expected["outputs"].items():
            assert_as_before(getattr(model, method)(X), values)


@pytest.mark.parametrize("name", EXPECTED_2["tables"])
@pytest.mark.filterwarnings("ignore:.*(with the training median|an unseen category|other spellings):UserWarning")
def test_version_2_files_from_the_command_read_tables_as_they_did(tmp_path, name):
    expected, out = EXPECTED_2["tables"][name], tmp_path / "out.csv"
    data = VERSION_2 / expected["data"]
    frame = pd.read_parquet(data) if data.suffix == ".parquet" else pd.read_csv(data, sep=None, engine="python")
    for model, path in zip(version_2_model(name, tmp_path), (VERSION_2 / f"{name}.json", tmp_path / "again.json")):
        assert main(["predict", str(path), str(data), "--output", str(out), *expected["flags"]]) == 0
        written = pd.read_csv(out)
        assert list(written) == list(expected["columns"])
        for column, values in expected["columns"].items():
            assert_as_before(written[column], values)
        assert isinstance(model, fp.TableModel) == (name != "table-plain")
        if name != "table-plain":
            assert model.get_feature_names_out().tolist() == expected["features"]
            assert_as_before(model.predict(frame), expected["columns"]["prediction"])
            if "--probabilities" in expected["flags"]:
                assert_as_before(model.predict_proba(frame), written.filter(like="probability_").to_numpy())


@pytest.mark.parametrize("name", [name for name in fp.__all__ if name.endswith("Classifier")])
def test_a_constant_fit_sets_the_saved_attributes(name):
    model = getattr(fp, name)().fit(PROBLEM.X, PROBLEM.y, PROBLEM.y > 0)
    assert vars(model).keys() - model.get_params().keys() == set(model._saved) - {
        "index_base_",
        "hashed_indices_",
        "spellings_",
        "target_name_",
        "feature_names_in_",
    }


@pytest.mark.parametrize("dtype", ["f8", ">f8", "f4", "i8", "?"])
def test_large_arrays_are_packed_and_small_ones_readable(tmp_path, rng, dtype):
    model, path = fp.load(VERSION_1 / "HalfspaceClassifier.json"), tmp_path / "model.json"
    model.coef_ = (100 * rng.standard_normal((20_000, 3))).astype(dtype).T
    fp.save(model, path)
    loaded = fp.load(path).coef_
    assert_same(loaded, model.coef_.astype(dtype.lstrip(">")))
    assert loaded.flags.writeable
    assert path.stat().st_size < 1.4 * loaded.nbytes
    assert json.loads(path.read_text())["fitted"]["intercept_"]["values"] == model.intercept_.tolist()


def test_the_schema_is_saved_under_the_checksum_and_stray_attributes_are_not(tmp_path):
    model, path = fp.load(VERSION_1 / "HalfspaceClassifier.json"), tmp_path / "model.json"
    model.schema_, model.stray_ = Schema([Category("colour", ["red"], [])], decimal=","), object()
    fp.save(model, path)
    assert fp.load(path).schema_ == model.schema_
    document = json.loads(path.read_text())
    del document["schema"]
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="checksum"):
        fp.load(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[]", "not a fastproper model"),
        (lambda text: text.replace('"n_features_in_": 3', '"n_features_in_": 4'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 4'), "version 4, newer"),
        (lambda text: text.replace('"version": 1', '"version": 0'), "damaged"),
    ],
)
def test_damaged_or_newer_files(tmp_path, damage, message):
    (tmp_path / "model.json").write_text(damage((VERSION_1 / "HalfspaceClassifier.json").read_text()))
    with pytest.raises(ValueError, match=message):
        fp.load(tmp_path / "model.json")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(NotFittedError):
        fp.save(fp.HalfspaceClassifier(), path)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        fp.save(fp.load(VERSION_1 / "HalfspaceClassifier.json"), path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("model.json", "old")]
