"""Running a command, and its exit status."""

import gc
import importlib
import signal
import sys
from typing import Any

from ..runtime.progress import report
from .arguments import UsageError, build_parser
from .output import one_line
lazy from ..runtime.checkpoint import Preempted

# New objects between two collections: more than the imports make.
_GARBAGE_OBJECTS = 1_000_000


def _world() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise ValueError(f"--mpi needs mpi4py and an MPI library (the extra 'mpi'): {error}") from None
    return MPI.COMM_WORLD


def main(arguments: list[str] | None = None) -> int:
    """Returns 0 on success, 1 for bad data or files, 2 for bad usage, 130 on Ctrl-C and 143 on SIGTERM."""
    options = build_parser().parse_args(arguments)
    options.comm = None

    def fail(message: object, status: int) -> int:
        if options.comm is None or options.comm.rank == 0:
            report(one_line(f"fastproper: {message}"))
        return status

    try:
        if getattr(options, "mpi", False):
            options.comm = _world()
        importlib.import_module(f".{options.command}", __package__).run(options)
    except UsageError as error:
        return fail(f"error: {error}", 2)
    except OSError as error:
        return fail(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}", 1)
    except (ValueError, RuntimeError, MemoryError) as error:
        return fail(f"error: {error or 'out of memory'}", 1)
    except KeyboardInterrupt:
        return fail("interrupted", 128 + signal.SIGINT)
    except Preempted:
        return fail("terminated; the same command resumes from the checkpoint", 128 + signal.SIGTERM)
    return 0


def launch() -> int:
    """`main` as a whole process. Looking for garbage among the libraries' objects would take a fifth of a short run."""
    gc.set_threshold(_GARBAGE_OBJECTS)
    status = main()
    gc.freeze()
    sys.stderr = None  # or a log that cannot be flushed would turn the status into 120
    return status
