"""The SHA-256 of a file, cached by its inode, size and modification time."""

import hashlib
import time
from pathlib import Path

from starmass.runtime.files import split_source
from starmass.runtime.store import get_or_compute

MIN_CACHED_AGE_SECONDS = 2.0  # a younger file could change without a new timestamp


def hash_file(path: str | Path) -> str:
    """Return a file's SHA-256, or "" if there is no such file."""
    path = split_source(path)[0]
    if not path.is_file():
        return ""

    def compute_digest() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    stat = path.stat()
    if time.time() - max(stat.st_mtime, stat.st_ctime) < MIN_CACHED_AGE_SECONDS:
        return compute_digest()
    signature = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return get_or_compute([path.resolve(), signature], compute_digest).value
