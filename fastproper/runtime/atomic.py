"""Writing a file so that a reader, or a crash, never sees half of it."""

import contextlib
import os
import shutil
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    """A name for a file that is gone after the block.

    A SIGTERM that would kill the process on the spot raises SystemExit within the block, with the same status.
    """
    draft = path.with_name(f".fastproper-{uuid.uuid4().hex}.tmp")
    with contextlib.ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            cleanup.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        cleanup.callback(draft.unlink, missing_ok=True)
        yield draft


def named_descriptor(path: str | os.PathLike[str]) -> int | None:
    """The open file descriptor that a path such as /dev/stdout or /dev/fd/3 stands for, if any."""
    name = Path(path)
    while name.exists():
        if name.name.isdigit() and name.parent.resolve() == Path("/dev/fd").resolve():
            return int(name.name)
        if not name.is_symlink():
            break
        name = name.parent / name.readlink()
    return None


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise ValueError now if `replacing` would fail later."""
    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise ValueError(f"Cannot write {path}: it is a folder")
    if (descriptor := named_descriptor(path)) is not None:
        try:
            os.write(descriptor, b"")
        except OSError:
            raise ValueError(f"Cannot write {path}: it is not open for writing") from None
    elif target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission denied")
    elif target.is_file() or not target.exists():
        target = target.resolve()
        try:
            with _draft_beside(target) as draft:
                draft.touch()
        except OSError as error:
            reason = error.strerror if target.parent.is_dir() else f"the folder {target.parent} does not exist"
            raise ValueError(f"Cannot write {path}: {reason}") from None


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose content replaces the file once the block ends without error.

    An open descriptor, a pipe or a device is not replaced, but written where it stands.
    """
    target, descriptor = Path(path), named_descriptor(path)
    if descriptor is not None or (target.exists() and not target.is_file()):
        with open(target if descriptor is None else os.dup(descriptor), "wb") as stream:
            yield stream
        return
    target = target.resolve()
    with _draft_beside(target) as draft:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
