"""Reading the ZIP file of a saved analysis."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from starmass.errors import InputError

MAX_ARCHIVE_MEMBERS = 20


def iter_archive_members(name: str, content: bytes, max_bytes: int) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file in an archive, or else of the file itself.

    A damaged archive yields nothing: every member is checked first.
    """
    if not name.lower().endswith(".zip"):
        yield name, content
        return
    try:
        members = _read_members(name, content, max_bytes)
    except InputError:
        raise
    except Exception as error:  # each decompressor has exceptions of its own for damaged data
        cause = str(error).rstrip(".")[:200] or "it ends too early"
        raise InputError(f"{name} cannot be opened: {cause}.") from error
    yield from members


def _read_members(name: str, content: bytes, max_bytes: int) -> list[tuple[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = [info for info in archive.infolist() if not info.is_dir()]
        if len(files) > MAX_ARCHIVE_MEMBERS or sum(info.file_size for info in files) > max_bytes:
            raise InputError(
                f"{name} holds more than {MAX_ARCHIVE_MEMBERS} files or {max_bytes // 10**6:,} MB."
            )
        return [(Path(info.filename).name, archive.read(info)) for info in files]
