"""Growth with rows, threads and ranks, and start-up: python -m benchmarks.scaling [NAME ...]

Linux only. `batch` needs mpiexec, and 4.2 GB in the temporary folder.
"""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import fastproper as fp

from .speed import FIRST_FIT
from .timing import print_header, print_row, seconds, shown
from .workloads import data


def print_rows():
    print_header("default fit", "time", "peak allocation")
    for n in (20_000, 200_000, 2_000_000):
        fit = functools.partial(fp.HalfspaceClassifier().fit, *data(n, 50))
        duration = seconds(fit)
        tracemalloc.start()
        fit()
        print_row(f"{n:,} x 50", shown(duration), f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


def print_threads():
    counts = [count for count in (1, 2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]
    print_header("default fit, on threads", *map(str, counts), "serial share, by Amdahl's law")
    for n, d in ((1000, 10), (100_000, 20), (2_000_000, 100), (10_000_000, 20), (50_000, 768)):
        X, y = data(n, d)
        one, *more = (seconds(functools.partial(fp.HalfspaceClassifier(n_jobs=k).fit, X, y), 3) for k in counts)
        serial = [f"{(counts[-1] * more[-1] / one - 1) / (counts[-1] - 1):.0%}"] if more else []
        print_row(f"{n:,} x {d}", shown(one), *(f"{shown(each)} ({one / each:.2f}x)" for each in more), *serial)


def print_exact():
    fp.ExactHalfspaceClassifier(time_limit=1).fit(*data(100, 6, name="random"))  # load the kernels
    print_header("proof time", *(f"d = {d}" for d in range(2, 7)))
    for n in (100, 1000, 10_000, 100_000):
        cells, model = [], fp.ExactHalfspaceClassifier(time_limit=15)
        for d in range(2, 7):
            if cells and "over" in cells[-1]:
                cells.append(cells[-1])
                continue
            model.fit(*data(n, d, name="random"))
            cells.append(shown(model.timings_["search"]) if model.is_optimal_ else "over 15 s")
        print_row(f"n = {n:,}", *cells)


def small_grid(seed):
    """About 75 rows and 5 or 6 columns of 2 to 4 values; a third have one column of ages. Labels are mostly noise."""
    rng = np.random.default_rng([seed, 1])
    n, d = rng.integers(70, 81), 5 + seed % 2
    X = rng.integers(0, rng.integers(2, 5, d), (n, d))
    if seed % 3 == 0:
        X[:, 0] = rng.integers(20, 70, n)
    return X, (X - X.mean(axis=0)) / X.std(axis=0) @ rng.normal(0, 0.4, d) + rng.logistic(size=n) > 0


def print_limits():
    fp.ExactHalfspaceClassifier(0.1).fit(*data(100, 3))  # compile
    fits = [fp.ExactHalfspaceClassifier(10).fit(*small_grid(seed)) for seed in range(30)]
    durations = [fit.timings_["search"] for fit in fits]
    print_header("small grids", "proved in 10 s", "median", "slowest")
    print_row(len(fits), sum(fit.is_optimal_ for fit in fits), shown(np.median(durations)), shown(max(durations)))
    print_header("`time_limit=1`", "whole fit", "mistakes")
    for n, d in ((5000, 2000), (5_000_000, 10)):
        X, y = data(n, d, name="random")
        start = time.perf_counter()
        model = fp.ExactHalfspaceClassifier(1).fit(X, y)
        print_row(f"{n:,} x {d:,}", shown(time.perf_counter() - start), f"{model.n_errors_:,}")


def print_startup():
    def process(code, **environment):
        return lambda: subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)

    print_header("whole process", "time")
    print_row("`import numpy, numba`", shown(seconds(process("import numpy, numba"))))
    print_row("`import fastproper`", shown(seconds(process("import fastproper"))))
    with tempfile.TemporaryDirectory() as cache:
        print_row("first fit, compiling", shown(seconds(process(FIRST_FIT, NUMBA_CACHE_DIR=cache))))
        print_row("first fit, from the cache", shown(seconds(process(FIRST_FIT, NUMBA_CACHE_DIR=cache), 3)))


def _fit(folder, ranks, threads, *options):
    """The fit's seconds as it reports them, and the peak private memory of a process without MPI."""
    command = ["fastproper", "fit", "X.npy", "--labels", "y.npy", "--model", "m.json", "--json", "--quiet", *options]
    command += ["--n-jobs", str(threads)]
    if ranks > 1:
        command = ["mpiexec", "-n", str(ranks), *command, "--mpi"]
    process, peak = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE), 0
    while process.poll() is None:
        private = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = max(peak, int(private[1]) if private else 0)
        time.sleep(0.02)
    return json.loads(process.stdout.read())["seconds"], peak * 1024


def print_batch():
    def row(work, folder, *options):
        runs = [min(_fit(folder, *shape, *options) for _ in range(2)) for shape in ((1, 1), (1, 2), (2, 1))]
        (one, _), (threads, memory), (ranks, _) = runs
        print_row(
            work,
            shown(one),
            *(f"{shown(each)} ({one / each:.2f}x)" for each in (threads, ranks)),
            f"{memory / 1e6:.0f} MB",
        )

    print_header("`fastproper fit X.npy`", "one thread", "two threads", "two one-thread ranks", "private memory")
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(Path(folder, "X.npy"), "w+", np.float32, (20_000_000, 50))
        rng = np.random.default_rng(0)
        rng.standard_normal(dtype=np.float32, out=X)
        np.save(Path(folder, "y.npy"), np.where((X[:, 0] + X[:, 1] > 0) ^ (rng.random(len(X)) < 0.2), 1, -1))
        X.flush()
        del X
        row("default, 20,000,000 x 50 float32", folder)
        for name, array in zip(("X.npy", "y.npy"), data(4000, 6, name="random")):
            np.save(Path(folder, name), array)
        row("exact, 4,000 x 6", folder, "--learner", "exact", "--time-limit", "600")


if __name__ == "__main__":
    for table in sys.argv[1:] or ["rows", "threads", "exact", "limits", "startup", "batch"]:
        globals()[f"print_{table}"]()
