"""The small table that the commands are tested on, and ways to write and read its files."""

import numpy as np

import fastproper as fp

PROBLEM = fp.datasets.make_classification("random", 80, 3)
X, LABELS = PROBLEM.X.round(3), np.where(PROBLEM.y > 0, "yes", "no")
ROWS = [f"{a},{b},{c},{label}" for (a, b, c), label in zip(X, LABELS)]
HEADER = "age,income,score,outcome"
CODES = X.argmax(axis=1)
FIT = "fit data.csv --target outcome --model model.json"


def write(lines, name="data.csv", end="\n", encoding="utf-8"):
    with open(name, "w", newline="", encoding=encoding) as stream:
        stream.write(end.join(lines) + end)


def read(name="out.csv"):
    with open(name) as stream:
        return stream.read().splitlines()


def labelled(labels):
    return [HEADER, *(f"{a},{b},{c},{label}" for (a, b, c), label in zip(X, labels))]


def edited(row, column, value):
    cells = ROWS[row].split(",")
    cells[column] = value
    return [HEADER, *ROWS[:row], ",".join(cells), *ROWS[row + 1 :]]
