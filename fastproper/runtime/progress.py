"""The hook behind `verbose`: a bar on a terminal, timed lines in a log."""

import contextlib
import sys
import time
from collections.abc import Callable
from typing import Any

lazy from tqdm import tqdm

# Called with a stage's name and its share done: 0.0 as it starts, 1.0 as it ends, and between.
Hook = Callable[[str, float], None]

# A long stage still shows that it is alive, without flooding a batch job's log.
_SECONDS_BETWEEN_LINES = 10.0


def report(line: str) -> None:
    """Print to standard error. The work matters more than its log, so a full or closed stream is passed over."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(line, file=sys.stderr, flush=True)


class _Lines:
    def __init__(self) -> None:
        self._start = self._last = time.perf_counter()

    def __call__(self, stage: str, done: float) -> None:
        now = time.perf_counter()
        if done in (0.0, 1.0) or now - self._last >= _SECONDS_BETWEEN_LINES:
            state = {0.0: "started", 1.0: "done"}.get(done, f"{done:.0%}")
            report(f"[{now - self._start:8.2f} s] {stage}: {state}")
            self._last = now


class _Bars:
    def __init__(self) -> None:
        self._bars: dict[str, Any] = {}

    def __call__(self, stage: str, done: float) -> None:
        if stage not in self._bars:
            self._bars[stage] = tqdm(total=1.0, desc=f"{stage:<13}", bar_format="{l_bar}{bar}| {elapsed}")
        bar = self._bars[stage]
        bar.update(done - bar.n)
        if done == 1.0:
            self._bars.pop(stage).close()


def progress_hook(verbose: int | Hook) -> Hook | None:
    """The hook that `verbose` asks for: none, a reporter on standard error, or the caller's own."""
    if callable(verbose):
        return verbose
    if not verbose or sys.stderr is None or getattr(sys.stderr, "closed", False):
        return None
    return _Bars() if sys.stderr.isatty() else _Lines()
