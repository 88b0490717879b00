"""Imports, threads, forks, the compile cache and Ctrl-C."""

import ast
import importlib.util
import os
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
import threadpoolctl
from processes import finish, python, start

import fastproper as fp
from fastproper.runtime import cores
from fastproper.runtime.team import Team

FEATURES = """
    import numpy as np, fastproper as fp
    from fastproper.kernels.hermite import fill_hermite
    for dtype in {dtypes}:
        assert np.allclose(fp.hermite_features(np.array([[2, 3]], dtype), 2), [1, 2, 3, 3 / 2**0.5, 6, 8 / 2**0.5])
    print(len(fill_hermite.stats.cache_misses))
"""


def test_import_is_light():
    code = "import sys, fastproper; print([name for name in ('sklearn', 'highspy', 'numba') if name in sys.modules])"
    assert finish(start(python(code)))[0] == "[]\n"
    assert all(hasattr(fp, name) for name in fp.__all__)


def test_imports_point_down():
    layers = "__main__ cli tables estimators,datasets audit default paper exact,validation solvers data"
    layers += " checks,plan limits kernels runtime version"
    depth = {name: k for k, layer in enumerate(layers.split()) for name in layer.split(",")}
    root = Path(fp.__file__).parent
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        parts = path.relative_to(root.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            prefix = ""
            if isinstance(node, ast.ImportFrom):
                prefix = importlib.util.resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1])) + "."
            for alias in node.names:
                package, name, *_ = f"{prefix}{alias.name}.".split(".")
                if package == "fastproper" and name != parts[1]:
                    # The package's own names lead to the estimators.
                    assert depth.get(name, depth["estimators"]) > depth[parts[1]], (
                        f"{path}:{node.lineno} imports {name}"
                    )


def test_eight_processes_on_one_empty_cache_and_a_truncated_file(tmp_path):
    def launch(dtypes):
        return start(python(FEATURES.format(dtypes=dtypes)), NUMBA_CACHE_DIR=str(tmp_path))

    for process in [launch(["f4", "f8"] if k % 2 else ["f8", "f4"]) for k in range(8)]:
        finish(process)
    assert finish(launch(["f4", "f8"]))[0] == "0\n"
    first, _ = tmp_path.rglob("*.nbc")
    first.write_bytes(first.read_bytes()[:999])
    assert finish(launch(["f4", "f8"]))[0] == "1\n"
    assert finish(launch(["f4", "f8"]))[0] == "0\n"


@pytest.mark.parametrize(
    "removal",
    [
        "del caching.FunctionCache",
        "del caching.CacheImpl.filename_base",
        "del caching.Cache._index_key",
        "del caching.Cache._save_overload",
    ],
    ids=["import", "decoration", "load", "save"],
)
def test_kernels_compile_without_a_cache_if_numba_changes(tmp_path, removal):
    setup = f"from numba.core import caching, registry; registry.cpu_target.target_context.refresh(); {removal}"
    code = f"\n    {setup}" + FEATURES.format(dtypes=["f8"])
    assert finish(start(python(code), NUMBA_CACHE_DIR=str(tmp_path)))[0] == "1\n"
    assert not list(tmp_path.rglob("*.nb?"))


def test_everything_runs_with_the_jit_off():
    code = """
        import numpy as np, fastproper as fp
        problem = fp.datasets.make_classification("random", 100, 2)
        X, y = problem.X, np.where(np.arange(100) % 10, 1, -1) * np.sign(problem.X[:, 0])
        for model in (fp.HalfspaceClassifier(), fp.PTASClassifier(), fp.PolynomialClassifier()):
            assert model.fit(X, y).score(X, y) > 0.8
        assert fp.ExactHalfspaceClassifier(np.inf).fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]).n_errors_ == 1
        assert fp.NeuronRegressor().fit(X, X[:, 0].clip(0)).score(X, X[:, 0].clip(0)) > 0.99
        assert fp.InfluenceSubspace(1).fit_transform(X, y).shape == (100, 1)
        features = fp.HermiteFeatures(2).fit_transform(X)
        assert np.allclose(features[:, 4], X[:, 0] * X[:, 1])
        fp.l1_regression(features, y)
        fp.influence_subspace(fp.fit_polynomial(X, y, 2))
        fp.search_cover(X, y, 0.2)
        for points in (X, np.tile(X, 20)):
            assert fp.count_errors(points, y, np.eye(points.shape[1])[:1], 0.0) == 10
    """
    finish(start(python(code), NUMBA_DISABLE_JIT="1", PYTHONWARNINGS="error::RuntimeWarning"))


def copy_of_the_package(folder):
    shutil.copytree(Path(fp.__file__).parent, folder / "fastproper", ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def compilations(folder, home, **environment):
    """Of one kernel, by a process that has this home and imports any copy of the package in the folder."""
    places = {"HOME": str(home), "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""} | environment
    return int(finish(start(python(FEATURES.format(dtypes=["f8"])), folder, **places))[0])


def test_the_cache_is_in_the_home_and_two_versions_keep_their_entries(tmp_path):
    old, new, home = copy_of_the_package(tmp_path / "old"), copy_of_the_package(tmp_path / "new"), tmp_path / "home"
    with open(new / "fastproper/kernels/simd.py", "a") as stream:
        stream.write("# Any kernel may call one in this file.\n")
    assert [compilations(each, home, PYTHONDONTWRITEBYTECODE="1") for each in (old, new, old, new)] == [1, 1, 0, 0]
    assert [path.is_relative_to(home) for path in tmp_path.rglob("*.nb?")] == [True, True]
    assert not list(tmp_path.rglob("__pycache__"))


def test_an_unwritable_home_costs_only_a_compilation(tmp_path):
    # Permissions do not bind the superuser, so a file stands where the folder would go.
    (tmp_path / "home").touch()
    assert compilations(copy_of_the_package(tmp_path), tmp_path / "home") == 1
    assert not list(tmp_path.rglob("*.nb?"))


def test_code_that_other_users_could_write_is_not_loaded(tmp_path):
    def compiled():
        return compilations(tmp_path, tmp_path / "home", NUMBA_CACHE_DIR=str(tmp_path))

    tmp_path.chmod(0o777)
    assert [compiled(), compiled()] == [1, 0]
    (entry,) = tmp_path.rglob("*.nbc")
    assert entry.parent.stat().st_mode & 0o777 == 0o700
    for mode in (0o770, 0o707):
        entry.parent.chmod(mode)
        assert compiled() == 1
    entry.parent.chmod(0o700)
    assert compiled() == 0
    if os.geteuid() == 0:  # nobody else can give a file away
        for path in (entry, entry.parent):
            os.chown(path, 1, -1)
            assert compiled() == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_fit_fork_fit_and_64_jobs_on_one_core():
    code = """
        import os, fastproper as fp
        from fastproper.runtime.cores import thread_count
        problem = fp.datasets.make_classification("wedge", 60_000, 10)
        expected = fp.HalfspaceClassifier().fit(problem.X, problem.y).coef_
        child = os.fork()
        if child == 0:
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            assert thread_count(64) == 1
        assert (fp.HalfspaceClassifier(n_jobs=64).fit(problem.X, problem.y).coef_ == expected).all()
        assert child == 0 or os.waitpid(child, 0)[1] == 0
    """
    finish(start(python(code)))


def test_thread_counts(monkeypatch):
    monkeypatch.setattr(cores, "affinity", lambda: frozenset(range(100, 132)))
    monkeypatch.setattr(joblib, "cpu_count", lambda: 12)  # the cgroup's quota
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [cores.thread_count(n_jobs) for n_jobs in (None, -2, 3, 64)] == [12, 11, 3, 12]
    assert cores.thread_count(None, sharers=4) == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "2,1")
    assert [cores.thread_count(n_jobs) for n_jobs in (None, 5)] == [2, 5]


def test_two_python_threads_and_blas_left_as_found():
    def blas_threads():
        return [library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"]

    def fit(name):
        problem = fp.datasets.make_classification(name, 40_000, 10)
        return fp.HalfspaceClassifier().fit(problem.X, problem.y).coef_

    names, before = ["slab", "wedge"] * 2, blas_threads()
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(fit, names)), list(map(fit, names)))
    assert blas_threads() == before
    with Team():
        assert set(blas_threads()) == {1}
    assert blas_threads() == before


def test_ctrl_c_ends_a_long_factorisation_after_polars_is_imported():
    code = """
        import signal, threading, time, polars
        from fastproper.runtime.team import Team
        released = threading.Event()
        def work():
            time.sleep(0.2)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            print(released.wait(20))
        try:
            with Team() as team:
                team.interruptible(10**6, work)
        except KeyboardInterrupt:
            released.set()
    """
    assert finish(start(python(code)))[0] == "True\n"


def test_blocks_fold_in_order_and_errors_surface():
    def work(items):
        time.sleep(0.001 * (items.start % 3))
        return list(range(items.start, items.stop))

    with Team() as team:
        assert team.sum(work, 50, 4) == list(range(50))
        with pytest.raises(ZeroDivisionError):
            team.sum(lambda items: 1 / (items.start - 8), 50, 4)


def long_calls(rng):
    X, y = rng.standard_normal((400_000, 4)), rng.choice([-1, 1], 400_000)
    wide, wedge = rng.standard_normal((40_000, 12)), fp.datasets.make_classification("wedge", 20_000, 5)
    return {
        "count_errors": lambda: fp.count_errors(X, y, fp.sphere_cover(4, 0.03), 0.0),
        "search_cover": lambda: fp.search_cover(X, y, 0.003),
        "l1": lambda: fp.fit_polynomial(wide, y[:40_000], 4),
        "l2": lambda: fp.fit_polynomial(X, y, 14, loss="l2"),
        "boxes": lambda: fp.HalfspaceClassifier(3, "l2", 4, 0.01, refine=False).fit(wedge.X, wedge.y),
        "localisation": lambda: fp.HalfspaceClassifier(loss="l2").fit(wide, y[:40_000]),
        "neuron": lambda: fp.NeuronRegressor("tanh", epsilon=0.003).fit(X, y * X[:, 0]),
    }


# From a kernel's arguments, the steps that it takes, weighted by their cost.
STEPS = {
    "count_clear": lambda tile, axes, planes, *_: tile.shape[1] * len(planes),
    "fill_histograms": lambda points, axes, values, directions, _: points.shape[1] * len(directions),
    "fill_hermite": lambda *arguments: 10 * arguments[-1].size,
    "descend_tiles": lambda _, queue, passes, tiles, *rest: tiles.size * passes[1] / 10 / cores.thread_count(None),
    "explore": lambda *arguments: 10 * arguments[-1],
}


@pytest.mark.parametrize(
    ("stage", "kernel"),
    [
        ("count_errors", "count_clear"),
        ("search_cover", "fill_histograms"),
        ("l1", "descend_tiles"),
        ("l2", "fill_hermite"),
        ("boxes", "explore"),
        ("localisation", "descend_tiles"),
        ("neuron", "fill_histograms"),
    ],
)
def test_ctrl_c_ends_the_call_soon_and_leaves_no_thread(rng, monkeypatch, stage, kernel):
    """Ctrl-C comes as the main thread enters the kernel. That call and all that start later count as delay."""
    for name in fp.__all__:
        getattr(fp, name)
    users = [
        module for name, module in sys.modules.items() if name.startswith("fastproper.") and kernel in vars(module)
    ]
    compiled, late, before = getattr(users[0], kernel), [], threading.active_count()
    most_calls = 100 * cores.thread_count(None)  # a helper ends its block, which may take many

    def counted(*arguments):
        is_first = not late and threading.current_thread() is threading.main_thread()
        if is_first or late:
            late.append(STEPS[kernel](*arguments))
            assert len(late) <= most_calls  # ends a helper that would go on
        if is_first:
            signal.raise_signal(signal.SIGINT)
        return compiled(*arguments)

    for module in users:
        monkeypatch.setattr(module, kernel, counted)
    with pytest.raises(KeyboardInterrupt):
        long_calls(rng)[stage]()
    assert len(late) <= most_calls, "work goes on after Ctrl-C"
    assert max(late) < 2e8, "one call is too long to wait for"
    assert threading.active_count() == before


def test_an_error_in_one_task_ends_the_task_beside_it(monkeypatch):
    monkeypatch.setattr("fastproper.runtime.team.thread_count", lambda n_jobs, sharers: 2)
    started, blocks = threading.Event(), []

    def fail():
        assert started.wait(30)
        raise KeyboardInterrupt

    def block(_):
        started.set()
        blocks.append(time.sleep(0.01))

    with pytest.raises(KeyboardInterrupt), Team() as team:
        team.both(fail, lambda: team.map(block, 2000, 1))
    assert 0 < len(blocks) < 2000
