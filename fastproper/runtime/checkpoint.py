"""Saving a long search as it runs and on SIGTERM, so that the same job can resume it."""

import contextlib
import hashlib
import os
import signal
import threading
import time
import zipfile
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from ..version import __version__
from .atomic import check_writable, replacing
from .team import Team

State = dict[str, ArrayLike]

# A save is due after a quarter of the time run so far, within these bounds.
_LEAST_SECONDS, _MOST_SECONDS = 1.0, 60.0


class Preempted(SystemExit):
    """SIGTERM arrived and the search was saved. Uncaught, it exits with SIGTERM's usual status."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class Checkpoint:
    """One job's file, with the state of each of its searches. Rank 0 reads and writes it."""

    def __init__(self, path: str | os.PathLike[str], job: str, team: Team) -> None:
        self.path, self._identity = path, {"version": __version__, "job": job}
        self.arrays: dict[str, np.ndarray] = team.share(self._read() if team.rank == 0 else {})

    def _read(self) -> dict[str, np.ndarray]:
        check_writable(self.path)
        if not os.path.exists(self.path):
            return {}
        remedy = "It was left untouched; remove it or name another file."
        try:
            with open(self.path, "rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
                arrays = dict(stored)
            version, job = str(arrays.pop("version")), str(arrays.pop("job"))
        except zipfile.BadZipFile, KeyError, ValueError, EOFError:
            raise ValueError(f"{self.path} is damaged or is not a checkpoint. {remedy}") from None
        if version != __version__:
            raise ValueError(f"The checkpoint {self.path} is from fastproper {version}, not {__version__}. {remedy}")
        if job != self._identity["job"]:
            raise ValueError(f"The checkpoint {self.path} is from other data or other options. {remedy}")
        return arrays

    def write(self) -> None:
        """Replace the file."""
        with replacing(self.path) as stream:
            np.savez(stream, **self._identity, **self.arrays)  # type: ignore[arg-type]


class Resumable:
    """One search's place in the team's checkpoint. `saved` is its last state, or empty."""

    def __init__(self, team: Team, inputs: tuple[ArrayLike, ...]) -> None:
        self._team, self._checkpoint = team, team.checkpoint
        self.saved: dict[str, np.ndarray] = {}
        self.terminating = False
        self._start = self._last_save = time.perf_counter()
        if self._checkpoint is not None:
            digest = hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in inputs)).hexdigest()
            self._prefix = team.share(digest[:16]) + "_"
            mine = [name for name in self._checkpoint.arrays if name.startswith(self._prefix)]
            self.saved = {name.removeprefix(self._prefix): self._checkpoint.arrays[name] for name in mine}
            if self.saved:
                team.announce("resumed from the checkpoint")

    def offer(self, state: Callable[[], State], last: bool = False) -> None:
        """Save `state()` if that is due. Every rank calls this at the same points."""
        if self._checkpoint is None:
            return
        now, team = time.perf_counter(), self._team
        interval = min(max((now - self._start) / 4, _LEAST_SECONDS), _MOST_SECONDS)
        is_stale = last and (self._last_save > self._start or bool(self.saved))
        due, terminating = np.any(team.gather((is_stale or now - self._last_save > interval, self.terminating)), 0)
        if due or terminating:
            self._checkpoint.arrays |= {self._prefix + name: np.asarray(value) for name, value in state().items()}
            if team.rank == 0:
                self._checkpoint.write()
            team.gather(None)  # no rank may exit before the file is whole
            self._last_save = time.perf_counter()
        if terminating:
            raise Preempted


@contextlib.contextmanager
def resumable(team: Team, *inputs: ArrayLike) -> Iterator[Resumable]:
    """The search that `inputs` identify. Within the block, SIGTERM waits for its next `offer`."""
    search = Resumable(team, inputs)
    if team.checkpoint is None or threading.current_thread() is not threading.main_thread():
        yield search
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: setattr(search, "terminating", True))
    try:
        yield search
    finally:
        signal.signal(signal.SIGTERM, previous)
    if search.terminating:
        raise Preempted
