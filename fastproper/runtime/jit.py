"""Compile flags and the disk cache for every kernel.

Kernels are serial and release the GIL; `Team` runs them on threads. Numba's own threading layers
are avoided because they break under fork or under two Python threads.
"""

import contextlib
import functools
import hashlib
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numba.extending
import numpy as np
import platformdirs
from numba.core.codegen import get_host_cpu_features

from .atomic import replacing

# Whether the code that Numba makes may use 32 registers of 16 floats.
HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES)
# Enough for sums to vectorise. Full fastmath would also assume that NaN and infinity never occur.
_REORDERING = {"contract", "reassoc", "nsz"}
# A missing file, a full disk, no writable folder, or a change in Numba's internals: each costs only a compilation.
_CACHE_FAILURES = (OSError, RuntimeError, ImportError, AttributeError, TypeError)
# Windows has neither user numbers nor modes: it gives every file the owner 0.
_USER, _OTHERS_MAY_WRITE = (os.geteuid(), 0o022) if os.name == "posix" else (0, 0)


@functools.cache
def _cache_folder() -> Path:
    """One for each user and each text of the kernels, so that versions and checkouts do not evict each other.

    It is outside the package, where `pip uninstall` would leave it behind.
    """
    here = Path(__file__)
    sources = [here, *sorted((here.parents[1] / "kernels").glob("*.py"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("fastproper", appauthor=False))
    return root.expanduser() / f"fastproper-{_USER}-{digest[:20]}"


class _SignatureFiles:
    """One self-checking file for each signature.

    Numba's index file has no lock, so two processes can swap each other's machine code. With no
    index there is nothing to race for: a file is renamed into place whole, and a damaged one
    fails its checksum and is compiled again.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def _path(self, key: object) -> Path:
        """Loading runs the file's code, so the folder must be this user's alone."""
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        status = self._folder.lstat()
        if status.st_uid != _USER or status.st_mode & _OTHERS_MAY_WRITE:
            raise PermissionError(f"Other users can write to {self._folder}")
        build = repr((key, numba.__version__, np.__version__, numba.config.BOUNDSCHECK))
        return self._folder / f"{self._name}.{hashlib.sha256(build.encode()).hexdigest()[:20]}.nbc"

    def load(self, key: object) -> object:
        with self._path(key).open("rb") as stream:
            is_ours = os.fstat(stream.fileno()).st_uid == _USER  # the folder may have been swapped since its check
            checksum, payload = stream.read(32), stream.read()
        return pickle.loads(payload) if is_ours and checksum == hashlib.sha256(payload).digest() else None

    def save(self, key: object, data: object) -> None:
        payload = numba.core.serialize.dumps(data)
        with replacing(self._path(key)) as stream:
            stream.write(hashlib.sha256(payload).digest() + payload)


def _or_none(step: Callable[..., Any], *arguments: Any) -> Any:
    with contextlib.suppress(*_CACHE_FAILURES):
        return step(*arguments)


@functools.cache
def _cache_class() -> type:
    """Numba's cache of a function, less its search for a writable folder, which starts in the package."""
    from numba.core import caching

    class Locator(caching._SourceFileBackedLocatorMixin, caching._CacheLocator):
        def __init__(self, function: Callable[..., Any], path: str) -> None:
            self._py_file, self._lineno = path, function.__code__.co_firstlineno

        def get_cache_path(self) -> str:
            return str(_cache_folder())

        def ensure_cache_path(self) -> None:
            """`_SignatureFiles` makes the folder, for this user alone."""

    class Implementation(caching.CompileResultCacheImpl):
        _locator_classes = [Locator]

    class Cache(caching.FunctionCache):
        _impl_class = Implementation

    return Cache


def _attach_cache(compiled: Any) -> None:
    cache = _cache_class()(compiled.py_func)
    del cache._cache_file  # fails if Numba keeps its index elsewhere, where ours would not replace it
    cache._cache_file = _SignatureFiles(Path(cache.cache_path), cache._impl.filename_base)
    cache.load_overload = functools.partial(_or_none, cache.load_overload)
    cache.save_overload = functools.partial(_or_none, cache.save_overload)
    compiled._cache = cache


def _compile(function: Callable[..., Any], fastmath: set[str] | bool, **options: Any) -> Callable[..., Any]:
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # machine code overflows and divides by zero in silence
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True, **options)(
        function
    )
    _or_none(_attach_cache, compiled)
    return compiled


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, with IEEE arithmetic in the order written."""
    return _compile(function, False)


def simd_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, letting sums be reordered and fused so that they vectorise."""
    return _compile(function, _REORDERING)


def plain_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `simd_kernel` that allocates nothing, and so counts no references: threads would contend for the counts."""
    return _compile(function, _REORDERING, _nrt=False)


def pasted_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `plain_kernel` whose text is pasted into its one calling kernel, so that it is not optimised twice."""
    return _compile(function, _REORDERING, _nrt=False, inline="always")


def callee(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `plain_kernel` that only kernels call. With no entry for Python, it compiles faster."""
    return numba.extending.register_jitable(error_model="numpy", fastmath=_REORDERING, _nrt=False)(function)


def formula(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `callee` on numbers, which LLVM pastes into loops so that they vectorise."""
    return numba.extending.register_jitable(error_model="numpy", fastmath=_REORDERING, forceinline=True)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A few lines that are pasted into the kernels that call them, and take on their flags."""
    return numba.njit(inline="always")(function)


def intrinsic(meaning: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a generator of LLVM code. With the JIT off, `meaning` runs in its place."""
    return (lambda _: meaning) if numba.config.DISABLE_JIT else numba.extending.intrinsic(prefer_literal=True)
