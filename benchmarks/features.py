"""Workloads for high degrees, few columns, review, annotators and text, from Python and from the command.

Each makes a table, and gives our work on it as Python, as a command, and as the Python that one would otherwise write.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import fastproper as fp

_SPLIT = "X, y = table.drop(columns='y'), table.y\n"
_LOGISTIC = "from sklearn.linear_model import LogisticRegression, LogisticRegressionCV\n"


class Work(NamedTuple):
    """`ours` and `peer` are statements about `table`. The command reads it as t.csv, and any answers as sheet.csv."""

    table: pd.DataFrame
    ours: str
    command: str
    peer_name: str
    peer: str
    verified: dict | None = None


def _table(problem):
    return pd.DataFrame(problem.X).add_prefix("x").assign(y=problem.y)


def degrees(n_rows):
    table = _table(fp.datasets.make_classification("cubic", n_rows, 60, random_state=7))
    ours, peer = _SPLIT + "fp.HalfspaceClassifier().fit(X, y)", _LOGISTIC + _SPLIT + "LogisticRegressionCV().fit(X, y)"
    return Work(table, ours, "fit t.csv --target y --model m.json", "LogisticRegressionCV", peer)


def max_features(n_rows):
    rng = np.random.default_rng(7)
    table = pd.DataFrame(rng.standard_normal((n_rows, 400))).add_prefix("x")
    table["y"] = (table.iloc[:, :8].sum(axis=1) > 0) ^ (rng.random(n_rows) < 0.1)
    ours = _SPLIT + "fp.HalfspaceClassifier(max_features=8).fit(X, y)"
    peer = _LOGISTIC + _SPLIT + "LogisticRegressionCV(l1_ratios=(1,), solver='liblinear').fit(X, y)"
    return Work(table, ours, "fit t.csv --target y --max-features 8 --model m.json", "tuned L1", peer)


def review(n_rows):
    problem = fp.datasets.make_multiclass("one_sided", n_rows, 40, 5, random_state=7)
    verified = {row: problem.y_planted[row] for row in fp.audit_labels(problem.X, problem.y).to_check(100)}
    ours = _SPLIT + "fp.audit_labels(X, y, verified=verified).to_check(25)"
    peer = "from cleanlab.classification import CleanLearning\n" + _LOGISTIC + _SPLIT
    peer += "CleanLearning(LogisticRegression(), find_label_issues_kwargs={'n_jobs': 1}).find_label_issues(X, y)"
    command = "audit t.csv --target y --verified sheet.csv --to-check next.csv"
    return Work(_table(problem), ours, command, "cleanlab", peer, verified)


def crowd(n_answers, n_workers, n_classes):
    """Five answers a task, from workers of uneven skill."""
    rng, task = np.random.default_rng(0), np.arange(n_answers) // 5
    true, worker = rng.integers(n_classes, size=task[-1] + 1), rng.integers(n_workers, size=n_answers)
    knows = rng.random(n_answers) < rng.beta(3, 2, n_workers)[worker]
    label = np.where(knows, true[task], rng.integers(n_classes, size=n_answers))
    return pd.DataFrame({"task": task, "worker": worker, "label": label})


def annotators(n_answers):
    command = "audit t.csv --item task --annotator worker --target label --corrected out.csv"
    peer = "from crowdkit.aggregation import DawidSkene\nDawidSkene().fit_predict(table)"
    return Work(crowd(n_answers, n_answers // 100, 10), "fp.audit_labels(None, table)", command, "Dawid-Skene", peer)


def text(n_rows):
    """Twenty words by Zipf's law, of which three depend on the class."""
    rng = np.random.default_rng(7)
    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghij"), (30_000, 6))], object)
    y, ranks = rng.integers(3, size=n_rows), rng.zipf(1.2, (n_rows, 20))
    ranks[:, :3] += 1000 * y[:, None]
    table = pd.DataFrame({"text": list(map(" ".join, words[ranks % len(words)])), "y": y})
    peer = "from sklearn.feature_extraction.text import TfidfVectorizer\n" + _LOGISTIC
    peer += "LogisticRegression().fit(TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(table.text), table.y)"
    return Work(table, _SPLIT + "fp.TableModel().fit(X, y)", "fit t.csv --target y --model m.json", "TF-IDF", peer)


def categories(n_columns):
    """200 rows of columns that each hold one of three words."""
    table = pd.DataFrame(np.random.default_rng(7).choice(["AA", "AB", "BB"], (200, n_columns))).add_prefix("x")
    peer = "from sklearn.preprocessing import OneHotEncoder\n" + _LOGISTIC + _SPLIT
    peer += "LogisticRegression().fit(OneHotEncoder().fit_transform(X), y)"
    ours, command = _SPLIT + "fp.TableModel().fit(X, y)", "fit t.csv --target y --model m.json"
    return Work(table.assign(y=table.x0 == "AA"), ours, command, "OneHotEncoder", peer)


# A usual size, a small one, and a large one.
SIZES = {
    degrees: (20_000, 2000, 200_000),
    max_features: (2000, 200, 20_000),
    review: (10_000, 1000, 100_000),
    annotators: (100_000, 1000, 1_000_000),
    text: (20_000, 1000, 200_000),
    categories: (500, 50, 5000),
}


def calls(make, size, interface):
    """Our call and the peer's: in this process for "python", or else as whole processes on a CSV file."""
    work = make(size)
    if interface == "python":
        names = {"fp": fp, "table": work.table, "verified": work.verified}
        return lambda: exec(work.ours, dict(names)), {work.peer_name: lambda: exec(work.peer, dict(names))}
    folder = tempfile.TemporaryDirectory()
    work.table.to_csv(Path(folder.name, "t.csv"), index=False, float_format="%.6g")
    answers = [(row + 1, label) for row, label in (work.verified or {}).items()]
    pd.DataFrame(answers, columns=["row", "verified"]).to_csv(Path(folder.name, "sheet.csv"), index=False)

    def run(*arguments):
        subprocess.run([sys.executable, *arguments], cwd=folder.name, check=True, capture_output=True)

    def peer():
        try:
            run("-c", "import pandas\ntable = pandas.read_csv('t.csv')\n" + work.peer)
        except subprocess.CalledProcessError as error:
            if b"ModuleNotFoundError" in error.stderr:
                raise ImportError from None
            raise

    return lambda: run("-m", "fastproper", *work.command.split()), {work.peer_name: peer}
