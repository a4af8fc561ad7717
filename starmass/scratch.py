"""Temporary directories that a later run deletes if their process was killed."""

import atexit
import platform
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from starmass.locks import lock_file

DIRECTORY_PREFIX = ".starmass-scratch-"
LOCK_NAME = "lock"
# Written once the lock is held. It names the host, as a network file system may not share locks.
MARKER_NAME = f"locked-on-{platform.node()}"


@contextmanager
def open_scratch_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty private directory in `parent`, by default the system's temporary directory.

    It is deleted on exit. Directories that killed processes left in `parent` are deleted first.
    """
    parent = parent or Path(tempfile.gettempdir())
    _delete_abandoned_directories(parent)
    with (
        tempfile.TemporaryDirectory(
            prefix=DIRECTORY_PREFIX, dir=parent, ignore_cleanup_errors=True
        ) as root,
        ExitStack() as stack,
    ):
        with suppress(sqlite3.OperationalError):  # with no lock there is no marker, so it is kept
            stack.enter_context(lock_file(Path(root, LOCK_NAME), timeout=0))
            Path(root, MARKER_NAME).touch()
        (directory := Path(root, "files")).mkdir()
        yield directory


def create_process_directory() -> Path:
    """Return a scratch directory that is deleted when this process exits."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(open_scratch_directory())


def _delete_abandoned_directories(parent: Path) -> None:
    for directory in list(parent.glob(f"{DIRECTORY_PREFIX}*")):
        with suppress(sqlite3.Error, OSError):  # it is in use, or another user's
            if (directory / MARKER_NAME).exists() and not directory.is_symlink():
                with lock_file(directory / LOCK_NAME, timeout=0):
                    pass  # released first, as Windows cannot delete an open file
                shutil.rmtree(directory)
