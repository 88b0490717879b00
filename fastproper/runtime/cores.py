"""How many threads to run, and keeping BLAS from adding its own."""

import functools
import numbers
import os
import threading
from typing import Any

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
import threadpoolctl


def affinity() -> frozenset[int]:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


@functools.cache
def _allowed_cores(cores: frozenset[int]) -> int:
    """Affinity and cgroup quota together. Cached by affinity, as reading the quota is slow."""
    return min(len(cores), joblib.cpu_count())


def thread_count(n_jobs: int | None, sharers: int = 1) -> int:
    """Threads for `n_jobs`, when `sharers` processes compete for this one's cores.

    None or -1 is every allowed core, up to OMP_NUM_THREADS; -2 is one fewer. A positive count
    overrides OMP_NUM_THREADS, but never exceeds the allowed cores.
    """
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    cores = max(1, _allowed_cores(affinity()) // sharers)
    if n_jobs > 0:
        return min(n_jobs, cores)
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdigit() and int(requested) > 0:
        cores = min(cores, int(requested))
    return max(1, cores + 1 + n_jobs)


class _SerialBlas:
    """Holds BLAS at one thread while any call of ours runs, in any Python thread.

    Our threads then do not multiply with BLAS's, and sums do not depend on its thread count.
    """

    def __init__(self) -> None:
        self._libraries = threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._saved: list[Any] = []

    def _set(self, counts: list[Any]) -> None:
        # threadpoolctl heeds only the first thread to ask. The count of users does that job here.
        release = threadpoolctl.OpenBLASController.clear_controlling_thread
        for library, count in zip(self._libraries, counts):
            if library.num_threads != count:
                release(force=True)
                library.set_num_threads(count)
                release(force=True)

    def limit_this_thread(self) -> None:
        """For a BLAS built on OpenMP, whose limit is each thread's own."""
        with self._lock:
            self._set([1] * len(self._libraries))

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._saved = [library.num_threads for library in self._libraries]
            self._users += 1
        self.limit_this_thread()

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._set(self._saved)


serial_blas = _SerialBlas()
