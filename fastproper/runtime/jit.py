"""Compile flags and the disk cache for every kernel.

Kernels are serial and release the GIL; `Team` runs them on threads. Numba's own threading layers
are avoided because they break under fork or under two Python threads.
"""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from .atomic import replacing

# Enough for sums to vectorise. Full fastmath would also assume that NaN and infinity never occur.
_REORDERING = {"contract", "reassoc", "nsz"}


@functools.cache
def _build_stamp() -> bytes:
    """Digest of all that machine code depends on, so that editing any kernel outdates the cache."""
    here = Path(__file__)
    sources = [here, *sorted((here.parents[1] / "kernels").glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


class _SignatureFiles:
    """One self-checking file for each signature.

    Numba's index file has no lock, so two processes can swap each other's machine code. With no
    index there is nothing to race for: a file is renamed into place whole, and a damaged or
    outdated one fails its checksum and is compiled again.
    """

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name

    def _path(self, key: object) -> Path:
        build = repr((key, numba.__version__, numba.config.BOUNDSCHECK))
        return self._folder / f"{self._name}.{hashlib.sha256(build.encode()).hexdigest()[:20]}.nbc"

    @staticmethod
    def _checksum(payload: bytes) -> bytes:
        return hashlib.sha256(_build_stamp() + payload).digest()

    def load(self, key: object) -> object:
        stored = self._path(key).read_bytes()
        checksum, payload = stored[:32], stored[32:]
        return pickle.loads(payload) if checksum == self._checksum(payload) else None

    def save(self, key: object, data: object) -> None:
        payload = serialize.dumps(data)
        with replacing(self._path(key)) as stream:
            stream.write(self._checksum(payload) + payload)


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _SignatureFiles(self.cache_path, self._impl.filename_base)

    def _guard_against_spurious_io_errors(self) -> contextlib.suppress:
        # A missing file or a full disk costs a compilation, never the fit.
        return contextlib.suppress(OSError)


def _compile(function: Callable[..., Any], fastmath: set[str] | bool) -> Callable[..., Any]:
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
            compiled._cache = _Cache(function)
    return compiled


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, with IEEE arithmetic in the order written."""
    return _compile(function, False)


def simd_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, letting sums be reordered and fused so that they vectorise."""
    return _compile(function, _REORDERING)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A few lines that are pasted into the kernels that call them."""
    return numba.njit(inline="always")(function)
