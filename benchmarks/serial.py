"""How much of a one-thread run more cores could not share: python -m benchmarks.serial [FOLDER]

A compiled thread looks at the run again and again. A look counts as serial if the GIL is held, or if the run is outside
the team's blocks; inside fewer blocks than there are cores, it counts in part. The step that ends each pass of a
compiled descent counts as shared, and the memory's bandwidth is not modelled. It needs Python 3.11 and two cores.
"""

import ctypes
import sys
import threading
import time
from unittest import mock

import numba
import numpy as np

import fastproper as fp
from fastproper.runtime.team import Team

from . import labelled, workloads
from .timing import print_header, print_row, shown

CORES = 16
# Up to Python 3.11 this is the thread that holds the GIL, whichever thread asks.
_gil_holder = ctypes.CFUNCTYPE(ctypes.c_size_t)(("_PyThreadState_UncheckedGet", ctypes.pythonapi))


@numba.njit(nogil=True)
def _watch(width, looks):
    """looks[k] counts the looks at which k threads could have worked, until width[0] is zero."""
    while width[0]:
        looks[1 if _gil_holder() else width[0]] += 1
        for _ in range(200):
            _gil_holder()


def serial_share(call):
    """The run's seconds, and the serial share that would give the same speed-up on CORES cores by Amdahl's law."""
    width, looks = np.zeros(1, np.int64), np.zeros(CORES + 1)

    def widened(method, count):
        def wrapper(team, *arguments):
            before = width[0]
            width[0] = min(before * max(count(*arguments), 1), CORES)
            try:
                return method(team, *arguments)
            finally:
                width[0] = before

        return wrapper

    call()
    _watch(width, looks)
    width[0], watcher = 1, threading.Thread(target=_watch, args=(width, looks))
    reduce = widened(Team.reduce, lambda work, n_items, block, combine: -(-n_items // max(block, 1)))
    run_on_threads = widened(Team.run_on_threads, lambda kernel, arguments, most, close: most)
    with mock.patch.multiple(Team, reduce=reduce, run_on_threads=run_on_threads):
        watcher.start()
        start = time.perf_counter()
        call()
        duration, width[0] = time.perf_counter() - start, 0
    watcher.join()
    left = looks[1:] @ (1 / np.arange(1, CORES + 1)) / looks.sum()
    return duration, (left - 1 / CORES) / (1 - 1 / CORES)


def _fit(X, y):
    return lambda: fp.HalfspaceClassifier(n_jobs=1).fit(X, y)


def _l1():
    X, y = workloads.data(100_000, 10, name="random")
    A = fp.hermite_features(X, 3)
    return lambda: fp.l1_regression(A, y, n_jobs=1)


def _cover():
    X, y = workloads.data(100_000, 3)
    return lambda: fp.search_cover(X, y, 0.05, n_jobs=1)


def calls(folder):
    yield "2,000,000 x 100", _fit(*workloads.data(2_000_000, 100))
    yield "10,000,000 x 20", _fit(*workloads.data(10_000_000, 20))
    yield "50,000 x 768", _fit(*workloads.data(50_000, 768, "f4"))
    yield "sparse 1,000,000 x 1,000,000", _fit(*workloads.words(1_000_000, 1_000_000, 50, 2))
    if folder:
        yield "fashion", _fit(*labelled.case(folder, "fashion")[:2])
    yield "`l1_regression`, 100,000 x 286", _l1()
    yield "`search_cover`, 100,000 x 3", _cover()


if __name__ == "__main__":
    print_header("work", "one thread", "serial share", f"speed-up that it allows on {CORES} cores")
    for name, call in calls(sys.argv[1] if len(sys.argv) > 1 else None):
        duration, share = serial_share(call)
        print_row(name, shown(duration), f"{share:.1%}", f"{1 / (share + (1 - share) / CORES):.1f}x")
