"""An SQLite file of finished tasks, from which a long job resumes."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from starmass.cache import get_cache_directory
from starmass.errors import InputError
from starmass.locks import lock_file
from starmass.runtime.files import translate_write_errors

LOCK_TIMEOUT_SECONDS, MAX_AGE_SECONDS = 60, 30 * 24 * 3600
CREATE_TABLE_SQL = "CREATE TABLE IF NOT EXISTS {} (task TEXT PRIMARY KEY, result TEXT)"


class Checkpoint:
    """The results of one job, by task. Both are stored as JSON, so nothing is unpickled.

    A file that is not a checkpoint of these settings and this version of starmass raises InputError
    and is left unchanged. In the cache, where that implies corruption, the file is recreated.

    Parameters
    ----------
    path : str or Path
        The file. `get_checkpoint_path` gives one that only identical jobs share.
    settings : object
        JSON-serializable values that determine the results.
    """

    def __init__(self, path: str | Path, settings: Any) -> None:
        self.path, self._table = Path(path), f"job_{_hash_settings(settings)}"

    def get(self, task: Any) -> Any:
        """Return the task's result, or None if there is none."""
        rows = self._execute("SELECT result FROM {} WHERE task = ?", task)
        return json.loads(rows[0][0]) if rows else None

    def save(self, task: Any, result: Any) -> Any:
        """Store a result, and return it as `get` would."""
        self._execute("REPLACE INTO {} VALUES (?, ?)", task, result)
        return json.loads(json.dumps(result))

    def delete_by_prefix(self, prefix: str) -> None:
        """Drop the results of the tasks that are strings and begin with `prefix`."""
        self._execute("DELETE FROM {} WHERE instr(task, rtrim(?, '\"')) = 1", prefix)

    def _execute(self, statement: str, *values: Any) -> list[tuple[str]]:
        with _lock_checkpoint(self.path):
            try:
                with closing(
                    sqlite3.connect(self.path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None)
                ) as connection:
                    tables = set(connection.execute("SELECT tbl_name FROM sqlite_master"))
                    if tables <= {(self._table,)}:
                        connection.execute(CREATE_TABLE_SQL.format(self._table))
                        texts = [json.dumps(value) for value in values]
                        return connection.execute(statement.format(self._table), texts).fetchall()
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):  # I/O failure, not corruption
                    raise
        if _is_in_cache(self.path):
            delete_checkpoint(self.path)
            return self._execute(statement, *values)
        raise InputError(
            f"{self.path} is not a checkpoint of these settings and this version of starmass, "
            "so it was left as it is. Name another file, or repeat the earlier settings."
        )


def get_checkpoint_path(settings: Any) -> Path:
    """Return a path in the user's cache that only a job with these settings will use."""
    return get_cache_directory() / "checkpoints" / f"{_hash_settings(settings)}.sqlite"


def delete_checkpoint(path: Path) -> None:
    """Delete a checkpoint in the cache, and those of jobs that stopped over 30 days ago.

    An identical job that is still running continues in a new file.
    """
    with _lock_checkpoint(path):
        path.unlink(missing_ok=True)
        for file in get_cache_directory().glob("checkpoints/*.sqlite"):
            if time.time() - file.stat().st_mtime > MAX_AGE_SECONDS:
                file.unlink()


@contextmanager
def _lock_checkpoint(path: Path) -> Iterator[None]:
    """Serialize access to the cache's checkpoints: SQLite fails if an open file is deleted."""
    with translate_write_errors(path, sqlite3.OperationalError):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = lock_file(get_cache_directory() / "checkpoints.lock", LOCK_TIMEOUT_SECONDS)
        with lock if _is_in_cache(path) else nullcontext():
            yield


def _is_in_cache(path: Path) -> bool:
    return path.suffix == ".sqlite" and path.parent.parent == get_cache_directory()


def _hash_settings(settings: Any) -> str:
    return sha256(json.dumps([version("starmass"), settings]).encode()).hexdigest()[:24]
