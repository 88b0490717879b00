"""Which row and which class each answer in a reviewer's sheets stands for."""

import contextlib
import difflib
import hashlib
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..estimators.labels import listed
from ..tables.cells import MISSING, look, loosely
from ..tables.data import Data
from ..tables.spellings import class_finder, plain_labels, spelt_labels
from .sheets import Line, read_sheet

_CANNOT_TELL = r"\?+|(can(not|.?t)tell|do(not|n.?t)know|unsure|notsure)"
# A whole number, which a spreadsheet may have given separators of thousands or decimals.
_ROW_NUMBER = r"(\d+|\d{1,3}(?:[.,']\d{3})+)(?:[.,]00?)?"


def _value(cell: str, decimal: str | None) -> str:
    """A cell apart from how it is spelt. Programs that save a number again may change its last digits."""
    with contextlib.suppress(ValueError):
        ungrouped = look(cell).replace("." if decimal == "," else ",", "")
        return f"{float(ungrouped.replace(',', '.')):.10g}"
    return loosely(cell)


def fingerprints(data: Data, numbers: Sequence[int]) -> list[str]:
    """A digest of the values and label in each of these rows of the file. The prefix keeps it text in a spreadsheet."""
    rows = np.array(numbers, int) - data.first_row
    if data.table is None:
        assert data.y is not None
        X = sparse.csr_array(data.X[rows], dtype=float).tolil()
        labels = [] if data.answers else [plain_labels(data.y[rows])]
        contents = [list(each) for each in zip(X.rows, X.data, *labels)]
    else:
        contents = [[] for _ in rows]
        for name in sorted(data.table.names, key=look):
            for content, cell in zip(contents, data.table[name].shown(rows)):
                if cell.strip().lower() not in MISSING:
                    content += [look(name), _value(cell, data.table.dialect.decimal)]
    return [f"fp_{hashlib.sha256(ascii(content).encode()).hexdigest()[:10]}" for content in contents]


def _with_new_classes(data: Data, names: list[str]) -> np.ndarray:
    """The recorded classes, and those of --new-class in the same type."""
    classes = data.classes
    for name in names:
        if class_finder(classes, data.spellings)(name) < 0:
            kind = classes.dtype.kind
            if kind not in "OUS" and not (kind in "iuf" and re.fullmatch(r"[-+]?\d{1,15}", name)):
                raise ValueError(f"--new-class {name!r} is not of the same type as {listed(plain_labels(classes))}")
            label = int(name) if kind in "iuf" else name
            classes = np.append(classes, np.array([label], kind if kind in "OS" else None))
    return classes


def _row_numbers(path: str, lines: list[Line], data: Data) -> list[int]:
    """The row of the file that each line is about, if that row is as it was."""
    numbers, last = [], data.table.n_rows if data.table else data.row_numbers[-1]
    for line in lines:
        found = re.fullmatch(_ROW_NUMBER, look(line.row))
        numbers.append(int(re.sub(r"\D", "", found[1])) if found else -1)
        if not data.first_row <= numbers[-1] <= last:
            raise ValueError(
                f"{path}: the answer {line.verified!r} is for row {line.row or '(blank)'}, "
                f"but the data has rows {data.first_row} to {last}"
            )
    for line, number, fingerprint in zip(lines, numbers, fingerprints(data, numbers)):
        if line.fingerprint and line.fingerprint.lower() != fingerprint:
            raise ValueError(
                f"{path}: row {number} of the data has changed since the sheet was written, as its fingerprint "
                "differs. Audit the file as it was, with its labels uncorrected; or if only its columns changed, "
                "delete the sheet's fingerprint column"
            )
    if n_unchecked := sum(not line.fingerprint for line in lines):
        data.notes.append(f"{path}: {n_unchecked} answer(s) have no fingerprint, so a changed row would go unnoticed")
    return numbers


def _class_code(answer: str, find: Callable[[object], int]) -> int:
    """As it is written; or without the apostrophes that guard formulas; or with a decimal point for a comma."""
    unguarded = re.sub(r"(^|[;\s\"])'", r"\1", answer)
    forms = [answer, unguarded, re.sub(r"^([-+]?\d+),(\d\d?)$", r"\1.\2", unguarded)]
    return next((code for code in map(find, forms) if code >= 0), -1)


def _unknown_label(place: str, answer: str, labels: list[str]) -> ValueError:
    close = difflib.get_close_matches(answer, labels, 1)
    problem = f"looks like a slip for {close[0]!r}" if close else f"is none of the classes ({listed(labels)})"
    return ValueError(
        f"{place} has the answer {answer!r}, which {problem}. Write the true label, or ? if you cannot tell; "
        f"or if it is a class that the data lacks, pass --new-class={shlex.quote(answer)}"
    )


def read_answers(paths: list[str], new_classes: list[str], data: Data) -> dict[int, Any]:
    """The true label by the file's row number, or None where nobody could tell. Adds notes on the sheets."""
    classes = _with_new_classes(data, new_classes)
    labels, find = list(map(str, spelt_labels(classes, data.spellings))), class_finder(classes, data.spellings)
    answers: dict[int, Any] = {}
    firsts: dict[int, tuple[int, str]] = {}
    for path in paths:
        lines = read_sheet(path)
        codes = {answer: _class_code(answer, find) for answer in {line.verified for line in lines}}
        blanks = {"", *(answer for answer, code in codes.items() if code < 0 and answer.lower() in MISSING)} - {"?"}
        answered = [line for line in lines if line.verified not in blanks]
        if len(answered) < len(lines):
            data.notes.append(f"{path}: {len(lines) - len(answered)} blank row(s) count as not checked")
        for line, number in zip(answered, _row_numbers(path, answered, data)):
            if (code := codes[line.verified]) >= 0:
                first, source = firsts.setdefault(number, (code, path))
                if first != code:
                    both = f"{labels[first]!r} in {source}, but {labels[code]!r} in {path}"
                    raise ValueError(f"The answers for row {number} disagree: {both}. Correct one, or leave it blank")
                answers[number] = classes[code]
            elif re.fullmatch(_CANNOT_TELL, look(line.verified)):
                answers.setdefault(number, None)
            else:
                raise _unknown_label(f"{path}: row {number}", line.verified, labels)
    return answers
