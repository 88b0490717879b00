"""MPI, checkpoints and the example job scripts, with real processes and real signals."""

import importlib.util
import json
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from processes import ENVIRONMENT, finish, python, start

import fastproper as fp
from fastproper.paper import cover_search, subspace_search
from fastproper.runtime import checkpoint

EXAMPLES = Path(__file__).parents[1] / "examples"
needs_mpi = pytest.mark.skipif(
    importlib.util.find_spec("mpi4py") is None and not os.environ.get("CI"), reason="needs mpi4py and an MPI library"
)


def save_problem(folder, n_samples, n_features, name="random"):
    problem = fp.datasets.make_classification(name, n_samples, n_features)
    np.save(folder / "X.npy", problem.X)
    np.save(folder / "y.npy", problem.y)
    header = ",".join([*(f"x{j}" for j in range(n_features)), "label"])
    np.savetxt(folder / "table.csv", np.column_stack([problem.X, problem.y]), delimiter=",", header=header, comments="")
    return problem


def stand_in(folder, name):
    """A command that only prints how it was called."""
    (folder / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
    (folder / name).chmod(0o755)


def wait_for_save(path, process):
    before = path.stat().st_mtime_ns if path.exists() else None
    while not path.exists() or path.stat().st_mtime_ns == before:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)


@needs_mpi
def test_every_learner_on_two_ranks():
    command = ["mpiexec", "-n", "2", sys.executable, "-m", "mpi4py", Path(__file__).with_name("ranks.py")]
    assert finish(start(command))[0].count("agreed") == 2


@needs_mpi
def test_mpi_example_and_a_failure_on_one_rank(tmp_path):
    problem = save_problem(tmp_path, 20_000, 6, "slab")
    command = ["bash", EXAMPLES / "mpi.sbatch", "X.npy", "y.npy"]
    assert finish(start(command, tmp_path, SLURM_NTASKS="2"))[0].count("20,000") == 1
    model = fp.load(tmp_path / "model.json")
    assert problem.excess(model.coef_, model.intercept_) < 0.002
    problem.X[-1, 2] = np.nan
    np.save(tmp_path / "X.npy", problem.X)
    errors = finish(start(command, tmp_path, SLURM_NTASKS="2"), status=1)[1]
    assert "rank 1: X contains NaN" in errors
    assert "Traceback" not in errors


@needs_mpi
def test_a_mismatched_launcher_is_refused(tmp_path):
    command = ["fastproper", "fit", "X.npy", "--labels", "y.npy", "--model", "m.json", "--mpi"]
    assert "each sees only itself" in finish(start(command, tmp_path, OMPI_COMM_WORLD_SIZE="4"), status=1)[1]
    code = """
        import fastproper as fp
        from mpi4py import MPI
        fp.HalfspaceClassifier().fit([[0], [1]], [0, 1], comm=MPI.COMM_WORLD)
    """
    assert "each sees only itself" in finish(start(python(code), OMPI_COMM_WORLD_SIZE="4"), status=1)[1]


@needs_mpi
def test_a_message_past_2_gib():
    code = """
        import numpy as np
        from mpi4py import MPI
        from fastproper.runtime.team import Team
        with Team(comm=MPI.COMM_WORLD) as team:
            message = np.zeros(2**31 + 8, np.uint8)
            message[-1] = 7
            received = team.share(message)
            assert (len(received), received[-1]) == (len(message), 7)
    """
    finish(start(python(code)))


def test_mpi_example_leaves_ranks_unbound(tmp_path):
    stand_in(tmp_path, "mpiexec")
    command = ["bash", EXAMPLES / "mpi.sbatch", "X.npy", "y.npy"]
    output = finish(start(command, tmp_path, SLURM_NTASKS="4", PATH=f"{tmp_path}:{ENVIRONMENT['PATH']}"))[0]
    assert output.startswith("mpiexec --bind-to none -n 4 fastproper")


def test_sweep_example(tmp_path):
    save_problem(tmp_path, 1200, 4)
    finish(start(["bash", EXAMPLES / "sweep.sbatch", "table.csv", "label"], tmp_path, SLURM_ARRAY_TASK_ID="2"))
    assert (
        json.loads((tmp_path / "summary-2.json").read_text())["degree"]
        == fp.load(tmp_path / "degree-2.json").degree_
        == 2
    )


def submit(folder, job, **environment):
    stand_in(folder, "scontrol")
    command = ["bash", EXAMPLES / "requeue.sbatch", "table.csv", "label"]
    return start(command, folder, SLURM_JOB_ID=job, PATH=f"{folder}:{ENVIRONMENT['PATH']}", **environment)


def test_requeue_example_at_the_wall_limit(tmp_path):
    save_problem(tmp_path, 3000, 20)
    for restarts in ("0", "1"):
        process = submit(tmp_path, "7", SLURM_RESTART_COUNT=restarts, RUNS="2")
        wait_for_save(tmp_path / "model.json.checkpoint", process)
        process.send_signal(signal.SIGUSR1)
        output, errors = finish(process)
        is_last = restarts == "1"
        assert ("scontrol requeue 7" in output) != is_last
        assert ("resumed from the checkpoint" in errors) == (tmp_path / "model.json").exists() == is_last
    assert fp.load(tmp_path / "model.json").n_errors_ < 700


def test_requeue_example_resumes_in_a_new_job_after_sigterm_and_sigkill(tmp_path):
    save_problem(tmp_path, 3000, 20)  # far beyond any proof, so that only a signal ends the search
    for job, send, stop, status in (("7", os.kill, signal.SIGTERM, 143), ("8", os.killpg, signal.SIGKILL, -9)):
        process = submit(tmp_path, job, OMP_NUM_THREADS="1")
        wait_for_save(tmp_path / "model.json.checkpoint", process)
        send(process.pid, stop)
        output, errors = finish(process, status)
        assert ("same command resumes" if stop == signal.SIGTERM else "resumed from the checkpoint") in errors
        assert "scontrol" not in output
        assert not (tmp_path / "model.json").exists()
    process = submit(tmp_path, "9", RUNS="1")
    wait_for_save(tmp_path / "model.json.checkpoint", process)
    process.send_signal(signal.SIGUSR1)
    assert "resumed from the checkpoint" in finish(process)[1]
    assert fp.load(tmp_path / "model.json").n_errors_ < 700


@pytest.mark.parametrize(("shape", "tree"), [((1000, 4), "prove"), ((70, 9), "branch")])
def test_a_proof_resumes_to_the_same_optimum(tmp_path, monkeypatch, shape, tree):
    problem, model = fp.datasets.make_classification("random", *shape), fp.ExactHalfspaceClassifier(np.inf)
    expected, offer = model.fit(problem.X, problem.y).n_errors_, checkpoint.Resumable.offer

    def terminate_with_nodes_open(run, state, last=False):
        if len(state().get(f"{tree}.nodes", ())) > 1:
            signal.raise_signal(signal.SIGTERM)
        offer(run, state, last)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Resumable, "offer", terminate_with_nodes_open)
        patch.setattr("fastproper.exact.search._MAX_WORK", 10_000)  # so that rounds end inside a pass
        for _ in range(2):
            with pytest.raises(checkpoint.Preempted):
                model.fit(problem.X, problem.y, checkpoint=tmp_path / "saved")
            with np.load(tmp_path / "saved") as saved:
                assert any(name.endswith(f"{tree}.nodes") and len(saved[name]) > 1 for name in saved)
    model.fit(problem.X, problem.y, checkpoint=tmp_path / "saved")
    assert (model.n_errors_, model.is_optimal_) == (expected, True)


@pytest.mark.parametrize("method", ["enumeration", "boxes"])
def test_cover_search_resumes_to_the_same_model(tmp_path, monkeypatch, method):
    monkeypatch.setattr(cover_search, "_ROUND_TASKS", 16)
    monkeypatch.setattr(subspace_search, "_ROUNDS_PER_LEG", 1)
    monkeypatch.setattr(subspace_search, "_CHEAP_PAIRS", 1e30 if method == "enumeration" else 1e6)
    problem, events = fp.datasets.make_classification("wedge", 20_000, 5), []

    def terminate_midway(stage, done):
        events.append(stage)
        if stage == "cover" and 0 < done < 1:
            signal.raise_signal(signal.SIGTERM)

    model = fp.HalfspaceClassifier(3, "l2", 4, epsilon=0.05, refine=False)
    expected = model.fit(problem.X, problem.y).coef_
    for _ in range(2):
        with pytest.raises(checkpoint.Preempted):
            model.set_params(verbose=terminate_midway).fit(problem.X, problem.y, checkpoint=tmp_path / "saved")
    assert events.count("resumed from the checkpoint") == 1
    model.set_params(verbose=0).fit(problem.X, problem.y, checkpoint=tmp_path / "saved")
    np.testing.assert_array_equal(model.coef_, expected)


def test_another_jobs_checkpoint_is_refused_and_untouched(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_MOST_SECONDS", 0.0)
    problem, saved = fp.datasets.make_classification("random", 500, 3), tmp_path / "saved"
    model, changed = fp.ExactHalfspaceClassifier(), problem.X.copy()
    model.fit(problem.X, problem.y, checkpoint=saved)
    content = saved.read_bytes()
    changed[7, 1] += 1e-9
    with pytest.raises(ValueError, match="other data"):
        model.fit(changed, problem.y, checkpoint=saved)
    monkeypatch.setattr(checkpoint, "__version__", "99")
    with pytest.raises(ValueError, match="not 99"):
        model.fit(problem.X, problem.y, checkpoint=saved)
    assert saved.read_bytes() == content
    saved.write_text("notes")
    with pytest.raises(ValueError, match="not a checkpoint"):
        model.fit(problem.X, problem.y, checkpoint=saved)
    assert saved.read_text() == "notes"
