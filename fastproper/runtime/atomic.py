"""Writing a file so that a reader, or a crash, never sees half of it."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".fastproper-{uuid.uuid4().hex}.tmp")


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise ValueError now if `replacing` would fail later."""
    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise ValueError(f"Cannot write {path}: it is a folder")
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission denied")
    if target.is_file() or not target.exists():
        draft = _draft_beside(target.resolve())
        try:
            draft.touch()
        except OSError as error:
            reason = error.strerror if draft.parent.is_dir() else f"the folder {draft.parent} does not exist"
            raise ValueError(f"Cannot write {path}: {reason}") from None
        draft.unlink()


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose content replaces the file once the block ends without error."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = _draft_beside(target)
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
