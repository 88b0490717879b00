"""The command on raw business tables: its accuracy beside a scikit-learn pipeline, and its growth with the file.

    python -m benchmarks.business FOLDER [accuracy] [growth]

FOLDER holds telco.csv, adult-train.csv.gz and adult-test.csv.gz. `growth` writes about 1 GB to a temporary folder.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .timing import print_header, print_row


def command(*arguments):
    """Run fastproper, and give its CPU seconds and peak megabytes."""
    words = [sys.executable, "-m", "fastproper", *map(str, arguments), "--quiet"]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def our_predictions(train, target, test, scratch):
    command("fit", train, "--target", target, "--model", scratch / "model.json")
    command("predict", scratch / "model.json", test, "--output", scratch / "out.csv")
    return pd.read_csv(scratch / "out.csv").prediction.to_numpy()


def pipeline_predictions(X, y, X_test):
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=OneHotEncoder(handle_unknown="ignore")
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(X, y).predict(X_test)


def accuracy(folder, scratch):
    print_header("table", "fastproper", "pipeline")
    raw = pd.read_csv(folder / "telco.csv", dtype=str, keep_default_na=False)
    X = pd.read_csv(folder / "telco.csv", na_values=" ").drop(columns="customerID")
    y, right = X.pop("Churn").to_numpy(), np.zeros((2, len(X)))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        raw.iloc[train].to_csv(scratch / "train.csv", index=False)
        raw.iloc[test].to_csv(scratch / "test.csv", index=False)
        right[0, test] = our_predictions(scratch / "train.csv", "Churn", scratch / "test.csv", scratch) == y[test]
        right[1, test] = pipeline_predictions(X.iloc[train], y[train], X.iloc[test]) == y[test]
    print_row("telco, 5 folds", *(f"{each:.2%}" for each in right.mean(axis=1)))

    paths = folder / "adult-train.csv.gz", folder / "adult-test.csv.gz"
    X, X_test = (pd.read_csv(path, header=None, skipinitialspace=True).rename(columns=str) for path in paths)
    y, y_test = X.pop("14"), X_test.pop("14").str.removesuffix(".").to_numpy()
    predictions = our_predictions(paths[0], -1, paths[1], scratch), pipeline_predictions(X, y, X_test)
    print_row("adult, its test file", *(f"{np.mean(each == y_test):.2%}" for each in predictions))


def write_table(path, n_rows, n_shops):
    """An ID, four numbers of which one has gaps, a date, two columns of categories, and the label."""
    rng = np.random.default_rng(0)
    x, shop, plan = (
        rng.normal(size=(4, n_rows)).round(4),
        rng.integers(n_shops, size=n_rows),
        rng.integers(3, size=n_rows),
    )
    score = x[0] - x[1] + (plan == 0) + rng.normal(size=n_shops)[shop] + rng.logistic(size=n_rows)
    columns = {
        "id": np.arange(n_rows),
        **{f"x{j}": pa.array(x[j], mask=(j == 3) & (rng.random(n_rows) < 0.05)) for j in range(4)},
        "joined": np.datetime64("2020-01-01") + rng.integers(2000, size=n_rows),
        "plan": pa.array(["basic", "plus", "pro"]).take(plan),
        "shop": pa.array([f"shop{k}" for k in range(n_shops)]).take(shop),
        "label": pa.array(["no", "yes"]).take((score > 0).astype(int)),
    }
    pyarrow.csv.write_csv(pa.table(columns), path)


def growth(folder, scratch):
    print_header("rows", "categories", "file", "fit CPU", "fit peak", "predict CPU", "predict peak")
    path, model = scratch / "table.csv", scratch / "model.json"
    for n_rows, n_shops in ((10**6, 10), (10**7, 10), (10**6, 10**5)):
        # In a process of its own, because a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_table, args=(path, n_rows, n_shops))
        writer.start()
        writer.join()
        fit = command("fit", path, "--target", "label", "--model", model)
        predict = command("predict", model, path, "--output", scratch / "out.csv")
        costs = (text for cpu, peak in (fit, predict) for text in (f"{cpu:.1f} s", f"{peak:,.0f} MB"))
        print_row(f"{n_rows:,}", f"{n_shops:,}", f"{path.stat().st_size / 2**20:,.0f} MB", *costs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for part in sys.argv[2:] or ("accuracy", "growth"):
            {"accuracy": accuracy, "growth": growth}[part](Path(sys.argv[1]), Path(name))
