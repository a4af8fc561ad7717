"""Storage for the files that are private to one visitor."""

import hashlib
import os
import re
import secrets
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from streamlit.typing import UploadedFile

from starmass.errors import InputError
from starmass.runtime.hashing import hash_file
from starmass.runtime.limits import MB, get_limits
from starmass.settings.saved import strip_table_selector
from starmass.ui.visitor import get_visitor

MAX_NAME_BYTES = 200

_write_lock = threading.RLock()  # makes the quota check and the write atomic


def allocate_private_path(name: str, size: int = 0, directory_key: object = None) -> Path:
    """Return a path ending in `name` in the visitor's directory, if `size` bytes fit the quotas.

    Equal values of `directory_key` give the same subdirectory, and None gives a new one.
    """
    visitor_directory, limits = get_visitor().directory, get_limits()
    digest = hashlib.sha256(repr(directory_key or secrets.token_hex()).encode()).hexdigest()
    directory = visitor_directory / digest[:16]
    safe_name = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", Path(name).name).lstrip(".") or "file"
    path = directory / safe_name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
    if not path.exists() and _count_bytes(visitor_directory) + size > limits.visitor_bytes:
        raise InputError(
            f"Your files would take up over {limits.visitor_bytes // MB:,} MB. "
            "Delete them on the Data page to start afresh."
        )
    if not path.exists() and _count_bytes(visitor_directory.parent) + size > limits.server_bytes:
        raise InputError("The server has no room for more files. Try again in a few minutes.")
    directory.mkdir(parents=True, exist_ok=True)
    return path


def store_file(name: str, content: bytes | memoryview, directory_key: object = None) -> Path:
    """Store a file until the visitor expires. The same name and content give the same path."""
    with _write_lock:
        directory_key = directory_key or {name: hashlib.sha256(content).hexdigest()}
        if not (path := allocate_private_path(name, len(content), directory_key)).exists():
            path.write_bytes(content)
    return path


def store_upload(upload: UploadedFile) -> str:
    return str(store_file(upload.name, upload.getbuffer()))


def collect_in_directory(files: Mapping[str, Path]) -> Path:
    """Return a directory that contains `files` under their keys, copying them if necessary."""
    directories = {path.parent for path in files.values()}
    if len(directories) == 1 and all(name == path.name for name, path in files.items()):
        directory = directories.pop()
        if not is_private_path(str(directory)) or {p.name for p in directory.iterdir()} == {*files}:
            return directory
    directory_key = {name: hash_file(path) for name, path in files.items()}
    copies = [store_file(name, path.read_bytes(), directory_key) for name, path in files.items()]
    return copies[0].parent


def is_private_path(path: str) -> bool:
    return Path(strip_table_selector(path)).resolve().is_relative_to(get_visitor().directory)


def list_stored_files() -> list[Path]:
    """Return this visitor's files, the newest first."""
    return sorted(get_visitor().directory.glob("*/*"), key=lambda path: -path.stat().st_mtime_ns)


def _count_bytes(directory: Path) -> int:
    size = 0
    for parent, _, names in os.walk(directory):
        with suppress(FileNotFoundError):  # deleted concurrently, when its visitor expired
            size += sum(Path(parent, name).stat().st_size for name in names)
    return size
