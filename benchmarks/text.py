"""A CSV of texts and labels: python -m benchmarks.text {accuracy,time} FOLDER

labelled.py and annotators.py describe FOLDER. The peer is pandas, TF-IDF and logistic regression. Times and peak memory
are of whole processes, on texts that are cut from agnews.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import fastproper as fp

from . import labelled
from .timing import print_header, print_row, shown

PIPELINE = """
import sys, pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
table = pandas.read_csv(sys.argv[1])
LogisticRegression().fit(TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(table.text), table.y)
"""


def texts(folder, name):
    """Training and test tables. The test labels are true."""
    if name == "sms_rules":
        stored = np.load(Path(folder, "annotators", f"{name}.npz"))
        parts = ("text", "y_gold"), ("text_test", "y_test")
        return [pd.DataFrame({"text": stored[text], "y": stored[y]}) for text, y in parts]
    table = pd.read_csv(Path(folder, "text", f"{name}.csv.gz"))
    return table[table.split == "train"], table.assign(y=table.get("y_gold", table.y))[table.split != "train"]


def print_accuracy(folder):
    print_header("texts", "fastproper", "TF-IDF and tuned logistic regression")
    for name in "agnews", "r8", "sms_rules":
        train, test = texts(folder, name)
        models = (fp.TableModel(fp.HalfspaceClassifier(random_state=seed)) for seed in range(3))
        ours = np.mean([model.fit(train[["text"]], train.y).score(test, test.y) for model in models])
        words = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(train.text)
        chances = labelled.tuned_logistic(
            words.transform(train.text), train.y.to_numpy(), words.transform(test.text), False
        )
        print_row(
            name, f"{100 * ours:.1f}", f"{100 * np.mean(np.unique(train.y)[chances.argmax(axis=1)] == test.y):.1f}"
        )


def short_texts(folder, n_rows):
    """Each is twelve words from two articles of one class."""
    table, rng = pd.concat(texts(folder, "agnews")).sort_values("y"), np.random.default_rng(0)
    words, labels = table.text.str.split().tolist(), table.y.to_numpy()
    first = rng.integers(len(table), size=n_rows)
    second = rng.integers(*(np.searchsorted(labels, labels[first], side) for side in ("left", "right")))

    def piece(row, place):
        start = int(place * max(len(words[row]) - 6, 0))
        return " ".join(words[row][start : start + 6])

    pieces = [map(piece, rows.tolist(), rng.random(n_rows).tolist()) for rows in (first, second)]
    return pd.DataFrame({"text": list(map("{} {}".format, *pieces)), "y": labels[first]})


def _measured(*arguments):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-W", "ignore", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{shown(time.perf_counter() - start)}, {usage.ru_maxrss / 1e6:.2f} GB"


def print_time(folder):
    print_header("texts", "fastproper fit", "TF-IDF and untuned logistic regression")
    with tempfile.TemporaryDirectory() as scratch:
        data, model = f"{scratch}/data.csv", f"{scratch}/model.json"
        for n_rows in 1000, 1000, 100_000, 1_000_000:  # the first run may compile
            short_texts(folder, n_rows).to_csv(data, index=False)
            ours = _measured("-m", "fastproper", "fit", data, "--target", "y", "--model", model, "--quiet")
            print_row(f"{n_rows:,}", ours, _measured("-c", PIPELINE, data))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[f"print_{sys.argv[1]}"](sys.argv[2])
