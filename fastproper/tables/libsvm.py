"""LIBSVM (svmlight) text: a label, then index:value pairs, on each line."""

import contextlib
import dataclasses
import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ..checks import refuse_nonfinite
from ..estimators.labels import whole_if_possible
from .cells import matches
from .data import Data
from .delimited import Source

_HEAD_LINES, _HEAD_BYTES, _BLOCK_BYTES = 200, 1 << 16, 1 << 24
# A weight for every index up to a larger one would take over 250 MB a class.
_MAX_PLAIN_INDEX = 1 << 25
_LABEL = rb"[-+]?[\d.,]+(?:[eE][-+]?\d+)?"
# Comments, blank lines and rows of zeros may come before the first pair. Each matches in one way, so failing is quick.
_NO_PAIRS = rb"[ \t]*(?:%b[ \t]*)?(?:#[^\r\n]*)?[\r\n]" % _LABEL
_START = re.compile(rb"(?:%b)*[ \t]*%b[ \t]+(?:qid|\d+):[-+.\w]+(?!\S)" % (_NO_PAIRS, _LABEL))
# scikit-learn writes this above the rows.
_STATED_BASE = re.compile(rb"(?m)^# Column indices are (zero|one)-based")


@contextlib.contextmanager
def _opened(path: str, failure: str) -> Iterator[Any]:
    try:
        with io.BufferedReader(Source(path).open()) as stream:
            yield stream
    except (ValueError, OverflowError, OSError) as error:
        raise ValueError(f"{failure}: {error}") from None


def is_libsvm(path: str) -> bool:
    """Whether the file begins as LIBSVM text does. The format has no suffix of its own."""
    with _opened(path, f"Cannot read {path}") as stream:
        return bool(_START.match(stream.read(_HEAD_BYTES)))


def _index_base(
    path: str, indices: np.ndarray, stated: int | None, n_features: int | None, fitted_base: int | None
) -> int:
    """The index of the first column. For a model, a file that leaves it in doubt is refused."""
    apparent = 0 if 0 in indices else stated
    if n_features is None:
        return 1 if apparent is None else apparent
    # A fit may have read this very file from 1, whatever it states.
    if indices.max() == n_features and 0 not in indices and (stated is None or fitted_base == 1):
        apparent = 1
    bases = {apparent, fitted_base} - {None}
    if len(bases) == 1:
        return int(1 in bases)
    doubt = "does not show whether its indices count from 0 or 1"
    if bases:
        doubt = f"seems to count its indices from {apparent}, but the training file was read from {fitted_base}"
    raise ValueError(f"{path} {doubt}. Pass --index-base 0 or 1: the index of the model's first column")


def _converted(words: pa.Array, kind: pa.DataType, lines: np.ndarray) -> np.ndarray:
    """Raises ValueError with the line of the first word that is no such number."""
    words = pc.ascii_ltrim(words, "+")
    try:
        return words.cast(kind).to_numpy()
    except pa.ArrowInvalid:
        pattern = r"^\d{1,19}$" if kind == pa.uint64() else r"(?i)^-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)$"
        first = matches(words, pattern).argmin()
        raise ValueError(f"line {lines[first]} holds {words[first].as_py()!r}") from None


def _parse(lines: list[bytes], first: int) -> tuple[np.ndarray, ...]:
    """The labels, as written and as numbers; each row's count of pairs; and their indices and values.

    scikit-learn's reader refuses indices that do not rise, or that pass 2^31 as hashed ones do.
    """
    text = pc.list_element(pc.split_pattern(pa.array(lines, pa.large_binary()), "#", max_splits=1), 0)
    text = pc.ascii_trim_whitespace(pc.replace_substring_regex(text.cast(pa.large_string()), r"\sqid:\S*", ""))
    numbers = first + np.flatnonzero(is_filled := pc.not_equal(text, ""))
    words = pc.ascii_split_whitespace(text.filter(is_filled))
    labels, counts = pc.list_element(words, 0), pc.list_value_length(words).to_numpy() - 1
    pairs, lines_of_pairs = pc.split_pattern(pc.list_slice(words, 1).flatten(), ":"), numbers.repeat(counts)
    if (is_odd := pc.list_value_length(pairs).to_numpy() != 2).any():
        raise ValueError(f"line {lines_of_pairs[is_odd.argmax()]} holds {':'.join(pairs[is_odd.argmax()].as_py())!r}")
    indices = _converted(pc.list_element(pairs, 0), pa.uint64(), lines_of_pairs)
    values = _converted(pc.list_element(pairs, 1), pa.float64(), lines_of_pairs)
    return labels.to_numpy(False), _converted(labels, pa.float64(), numbers), counts, indices, values


def read_libsvm(path: str, base: int | None, model: Any) -> Data:
    """Sparse X, whose first column is the index `base`, and y. For a fitted model, X has that model's columns.

    Where indices are hashed, X has a column only for each that the training file uses.
    """
    with _opened(path, f"Cannot read {path} as LIBSVM text, one label and then index:value pairs") as stream:
        comment, parts, n_lines = None, list[tuple[np.ndarray, ...]](), 0
        while lines := stream.readlines(_BLOCK_BYTES):
            comment = comment if parts else _STATED_BASE.search(b"".join(lines[:_HEAD_LINES]))
            parts.append(_parse(lines, n_lines + 1))
            n_lines += len(lines)
    written, y, counts, indices, values = map(np.concatenate, zip(*parts))
    width, hashed = getattr(model, "n_features_in_", None), getattr(model, "hashed_indices_", None)
    if width is None and indices.max() > _MAX_PLAIN_INDEX:
        hashed = np.unique(indices)
    if hashed is not None:
        columns, width, base, place = np.searchsorted(hashed[:-1], indices), len(hashed), None, "the model's indices"
        is_kept = hashed[columns] == indices
    else:
        if base is None:
            stated = int(comment[1] == b"one") if comment else None
            base = _index_base(path, indices, stated, width, getattr(model, "index_base_", None))
        columns, width = indices.astype(np.int64) - base, width or int(indices.max()) + 1 - base
        is_kept, place = (columns >= 0) & (columns < width), f"indices {base} to {base + width - 1}"
    small = np.int32 if max(len(values), width) < 2**31 else np.int64
    ends = np.append(0, is_kept.cumsum())[np.append(0, counts.cumsum())].astype(small)
    X = sparse.csr_array((values[is_kept], columns[is_kept].astype(small), ends), (len(y), width))
    X.sum_duplicates()
    refuse_nonfinite(X, path, 1)
    refuse_nonfinite(y, path, 1)
    notes = [] if is_kept.all() else [f"passed over {np.sum(~is_kept):,} value(s) outside {place}"]
    spellings = {float(word): word for word in reversed(dict.fromkeys(written))}
    data = Data(X, whole_if_possible(y), range(1, len(y) + 1), f"{path}: the label column", notes=notes)
    return dataclasses.replace(data, index_base=base, hashed_indices=hashed, spellings=spellings)
