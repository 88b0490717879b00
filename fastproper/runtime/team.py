"""The one block reduction. Threads, MPI ranks, progress and Ctrl-C all live here."""

import contextlib
import copy
import functools
import operator
import os
import platform
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Self

import numpy as np
lazy from mpi4py import MPI
lazy from mpi4py.util import pkl5

from .cores import affinity, serial_blas, thread_count
from .progress import Hook, progress_hook

# Values in a block of rows: few enough to stay in cache, enough to hide Python's cost per block.
BLOCK_VALUES = 1 << 17
# Factorising a matrix of this side takes about a quarter of a second.
_LARGE_SIDE = 1000
# What launchers call the number of ranks that they started.
_LAUNCHED = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def block_rows(width: int, least: int = 1) -> int:
    """Rows in a cache-sized block of `width` columns."""
    return max(least, BLOCK_VALUES // max(width, 1))


def result_of[T](future: Future[T]) -> T:
    """Waits in short spells. Under a signal handler such as polars', Ctrl-C does not end an unbounded wait."""
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


def _connect(comm: Any) -> Any:
    """`comm`, able to carry messages past 2 GiB. Refuses ranks that another library's launcher started."""
    launched = next((int(os.environ[name]) for name in _LAUNCHED if os.environ.get(name, "").isdigit()), 1)
    if MPI.COMM_WORLD.size == 1 and launched > 1:
        raise ValueError(
            f"The launcher started {launched} processes, but each sees only itself. "
            "Use the launcher of the MPI library that mpi4py loads"
        )
    return pkl5.Intracomm(comm)


class RankError(RuntimeError):
    """Another MPI rank failed; the message is that rank's."""


class DeadlineError(TimeoutError):
    """A team's time is up."""


class Team:
    """The threads and ranks that share one call. Use it as a context manager.

    Blocks have fixed bounds and are combined in fixed order, so a result does not depend on the
    number of threads. The calling thread takes blocks too, and sees Ctrl-C between them.

    Ranks talk through `gather` alone. A rank that leaves the context with an exception sends its
    message to whichever `gather` the others reach next, so that none is left waiting.
    """

    def __init__(self, n_jobs: int | None = None, comm: Any = None, verbose: int | Hook = 0) -> None:
        self.comm = None if comm is None else _connect(comm)
        self.rank: int = 0 if comm is None else comm.rank
        self.size: int = 1 if comm is None else comm.size
        self.timings: dict[str, float] = {}
        # A `Checkpoint`, if long searches are to be saved.
        self.checkpoint: Any = None
        self._n_jobs = n_jobs
        self._hook = progress_hook(verbose) if self.rank == 0 else None
        self._stage: str | None = None
        self._deadline: float | None = None

    def __enter__(self) -> Self:
        sharers = 1
        if self.comm is not None:
            host, cores = platform.node(), affinity()
            sharers = sum(other == host and bool(cores & used) for other, used in self.gather((host, cores)))
        self.threads = thread_count(self._n_jobs, sharers)
        # A pool for each call: no thread outlives it, so the process can fork afterwards.
        self._pool = ThreadPoolExecutor(max(self.threads - 1, 1), initializer=serial_blas.limit_this_thread)
        self._is_over = threading.Event()
        serial_blas.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._is_over.set()  # after an error or Ctrl-C, a task on another thread ends at its next block
        try:
            self._pool.shutdown()
        finally:
            serial_blas.__exit__()
        if error is None:
            self.gather(None)
        elif self.comm is not None and not isinstance(error, RankError):
            self.comm.allgather((f"rank {self.rank}: {str(error) or type(error).__name__}", None))

    def alone(self, seconds: float | None = None) -> Team:
        """This rank's threads only, for work on data that every rank holds.

        After `seconds`, the next block that it is given raises DeadlineError.
        """
        local = copy.copy(self)
        if seconds is not None:
            local._deadline = time.perf_counter() + seconds
        local.comm, local.rank, local.size, local.checkpoint = None, 0, 1, None
        return local

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value, in rank order."""
        if self.comm is None:
            return [value]
        replies = self.comm.allgather((None, value))
        for failure, _ in replies:
            if failure is not None:
                raise RankError(failure)
        return [value for _, value in replies]

    def offset(self, count: int) -> int:
        """Where this rank's `count` items start, when every rank's are concatenated."""
        return sum(self.gather(count)[: self.rank])

    def share[T](self, value: T) -> T:
        """Rank 0's value. Unlike processors round differently, and ranks must not drift apart."""
        return self.gather(value if self.rank == 0 else None)[0]  # type: ignore[return-value]

    def total[T](self, value: T) -> T:
        """The sum of every rank's value."""
        return functools.reduce(operator.add, self.gather(value))

    def concatenate(self, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each array with every rank's rows."""
        if self.comm is None:
            return arrays
        return tuple(np.concatenate(parts) for parts in zip(*self.gather(arrays)))

    def sum[T](self, work: Callable[[slice], T], n_items: int, block: int) -> T:
        """The sum of `work(items)` over blocks of every rank's items."""
        local = self.reduce(work, n_items, block, operator.add)
        return local if self.comm is None else self.total(local)

    def map[T](self, work: Callable[[slice], T], n_items: int, block: int) -> list[T]:
        """`work(items)` for each block of this rank's items."""
        return self.reduce(lambda items: [work(items)], n_items, block, operator.iadd)

    def each[T](self, work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """`work(item)` for each item, side by side. Each may use the team in turn, and gets whatever threads are idle.

        Ranks must meet in one order, so with MPI they run one after another.
        """
        listed = list(items)
        if self.comm is not None or len(listed) < 2:
            return list(map(work, listed))
        return self.map(lambda some: work(listed[some.start]), len(listed), 1)

    def both[T, U](self, first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
        """`each` for two unlike tasks. Only the first may report progress."""
        if self.comm is not None or self.threads == 1:
            return first(), second()
        helper = self._pool.submit(second)
        return first(), second() if helper.cancel() else result_of(helper)

    def reduce[T](self, work: Callable[[slice], T], n_items: int, block: int, combine: Callable[[T, T], T]) -> T:
        """Fold `work(items)` over blocks of this rank's items. No items make one empty block."""
        self._check_deadline()
        if n_items <= block:
            return work(slice(0, n_items))
        n_blocks = -(-n_items // block)
        waiting = iter(range(n_blocks))
        finished: dict[int, T] = {}
        lock = threading.Lock()
        result: Any = None
        folded, stopped = 0, False

        def take_blocks() -> None:
            nonlocal result, folded, stopped
            try:
                while not stopped and (index := next(waiting, None)) is not None:
                    self._check_deadline()
                    finished[index] = work(slice(index * block, min((index + 1) * block, n_items)))
                    with lock:
                        while folded in finished:
                            part = finished.pop(folded)
                            result = combine(result, part) if folded else part
                            folded += 1
            finally:
                stopped = True

        helpers = [self._pool.submit(take_blocks) for _ in range(min(self.threads, n_blocks) - 1)]
        take_blocks()
        for helper in helpers:
            if not helper.cancel():
                result_of(helper)
        return result

    def run_on_threads(
        self, kernel: Callable[..., None], arguments: tuple[Any, ...], most: int, close: Callable[[Any], None]
    ) -> None:
        """Run `kernel(0, *arguments)`, and beside it the same with 1, 2, ..., on `most` threads at most.

        They share the queue `arguments[0]`, and are not waited for: they leave once it is given to `close`.
        """
        self._check_deadline()
        try:
            for thread in range(1, min(self.threads, most)):
                self._pool.submit(kernel, thread, *arguments)
            kernel(0, *arguments)
        finally:
            close(arguments[0])

    def interruptible[T](self, side: int, work: Callable[..., T], *arguments: Any) -> T:
        """`work(*arguments)`, a factorisation of a matrix of this side that cannot be cut into blocks.

        A large one runs on its own thread, which Ctrl-C leaves to finish unheeded.
        """
        self._check_deadline()
        if side < _LARGE_SIDE:
            return work(*arguments)
        pool = ThreadPoolExecutor(1, initializer=serial_blas.limit_this_thread)
        try:
            return result_of(pool.submit(work, *arguments))
        finally:
            pool.shutdown(wait=False)

    def _check_deadline(self) -> None:
        if self._is_over.is_set() or (self._deadline is not None and time.perf_counter() > self._deadline):
            raise DeadlineError

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage and report its start and end. A stage inside another counts as the outer one."""
        if self._stage is not None:
            yield
            return
        self._stage, start = name, time.perf_counter()
        if self._hook:
            self._hook(name, 0.0)
        yield
        self._stage = None
        self.timings[name] = self.timings.get(name, 0.0) + time.perf_counter() - start
        if self._hook:
            self._hook(name, 1.0)

    def announce(self, event: str) -> None:
        """Tell the progress hook of something that took no time."""
        if self._hook:
            self._hook(event, 1.0)

    def report(self, done: float) -> None:
        """Tell the progress hook what share of the current stage is done."""
        if self._hook and self._stage and 0.0 < done < 1.0:
            self._hook(self._stage, done)
