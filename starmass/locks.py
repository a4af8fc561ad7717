"""A file lock that holds across threads and processes, and that a killed process releases."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def lock_file(path: Path, timeout: float) -> Iterator[None]:
    """Hold an exclusive lock on `path`, which is created empty if it is absent.

    It is an SQLite transaction, which works alike on every platform. `sqlite3.OperationalError` is
    raised if the lock is not free within `timeout` seconds, or the file system has no locks.
    """
    with closing(sqlite3.connect(path, timeout=timeout, check_same_thread=False)) as connection:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
        yield
