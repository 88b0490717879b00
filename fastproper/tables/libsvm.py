"""LIBSVM (svmlight) text: a label, then index:value pairs, on each line."""

import bz2
import contextlib
import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scipy import sparse
lazy from sklearn.datasets import load_svmlight_file

from ..checks import refuse_nonfinite
from .data import Data, whole_if_possible

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_HEAD_BYTES = 1 << 16
_LABEL = rb"[-+]?[\d.,]+(?:[eE][-+]?\d+)?"
_FIRST_WORD = re.compile(rb"\s*([^\s#]+)")
# Comments, blank lines and rows of zeros may come before the first pair. Each matches in one way, so failing is quick.
_NO_PAIRS = rb"[ \t]*(?:%b[ \t]*)?(?:#[^\r\n]*)?[\r\n]" % _LABEL
_START = re.compile(rb"(?:%b)*[ \t]*%b[ \t]+(?:qid|\d+):[-+.\w]+(?!\S)" % (_NO_PAIRS, _LABEL))
# scikit-learn writes this above the rows.
_STATED_BASE = re.compile(rb"(?m)^# Column indices are (zero|one)-based")


@contextlib.contextmanager
def _opened(path: str, failure: str) -> Iterator[Any]:
    with _OPENERS.get(Path(path).suffix.lower(), open)(path, "rb") as stream:
        try:
            yield stream
        except (ValueError, OverflowError, OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{failure}: {error}") from None


def is_libsvm(path: str) -> bool:
    """Whether the file begins as LIBSVM text does. The format has no suffix of its own."""
    with _opened(path, f"Cannot read {path}") as stream:
        return bool(_START.match(stream.read(_HEAD_BYTES)))


def _index_base(path: str, X: Any, stated: int | None, n_features: int | None, fitted_base: int | None) -> int:
    """The index of the first column. For a model, a file that leaves it in doubt is refused."""
    apparent = 0 if 0 in X.indices else stated
    if n_features is None:
        return 1 if apparent is None else apparent
    # A fit may have read this very file from 1, whatever it states.
    if X.shape[1] - 1 == n_features and 0 not in X.indices and (stated is None or fitted_base == 1):
        apparent = 1
    bases = {apparent, fitted_base} - {None}
    if len(bases) == 1:
        return int(1 in bases)
    doubt = "does not show whether its indices count from 0 or 1"
    if bases:
        doubt = f"seems to count its indices from {apparent}, but the training file was read from {fitted_base}"
    raise ValueError(f"{path} {doubt}. Pass --index-base 0 or 1: the index of the model's first column")


def read_libsvm(path: str, base: int | None, n_features: int | None = None, fitted_base: int | None = None) -> Data:
    """Sparse X, whose first column is the index `base`, and y.

    For a model of `n_features` columns, whose training file had `fitted_base`, X is cut or padded to that width.
    """
    with _opened(path, f"Cannot read {path} as LIBSVM text, one label and then rising index:value pairs") as stream:
        comment = _STATED_BASE.search(stream.read(_HEAD_BYTES))
        stream.seek(0)
        X, y = load_svmlight_file(stream, zero_based=True)
        stream.seek(0)
        written = dict.fromkeys(found[1] for line in stream if (found := _FIRST_WORD.match(line)))
    refuse_nonfinite(X, path, 1)
    refuse_nonfinite(y, path, 1)
    if base is None:
        base = _index_base(path, X, int(comment[1] == b"one") if comment else None, n_features, fitted_base)
    n_values, width = X.nnz, n_features or X.shape[1] - base
    X = sparse.csr_array(X)[:, base : base + width]
    X.resize(len(y), width)
    notes = [f"passed over {n_values - X.nnz:,} value(s) outside indices {base} to {base + width - 1}"]
    rows, y = range(1, len(y) + 1), whole_if_possible(y)
    spellings = {float(word): word.decode() for word in reversed(written)}
    notes = notes if X.nnz < n_values else []
    return Data(X, y, rows, f"{path}: the label column", index_base=base, notes=notes, spellings=spellings)
