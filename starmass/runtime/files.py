"""Path parsing, and atomic writes that never overwrite an input."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from starmass.errors import InputError
from starmass.published import PUBLISHED_CATALOGS
from starmass.scratch import open_scratch_directory


def split_source(source: str | Path) -> tuple[Path, str | None]:
    """Split ``FILE[N]`` into the path and the table selector, unless a file has that name."""
    path = Path(source).expanduser()
    match = re.fullmatch(r"(.+)\[([^\[\]]+)\]", str(path))
    return (Path(match[1]), match[2]) if match and not os.path.exists(path) else (path, None)  # noqa: PTH110


def get_readme_path(path: Path) -> Path:
    """Return the ReadMe, present or not, that would describe a CDS table."""
    names = [path.with_name(name) for name in ("ReadMe", "ReadMe.txt", "README", "readme")]
    return next(filter(Path.is_file, names), names[0])


def check_writable(path: str | Path, *other_paths: str | Path | None) -> None:
    """Raise InputError if `path` is unwritable, a cached catalogue or in `other_paths`."""
    target = Path(path).expanduser().resolve()
    protected = {entry.path: "is a cached catalogue" for entry in PUBLISHED_CATALOGS.values()}
    protected |= {split_source(o)[0]: "is an input, or another output" for o in other_paths if o}
    for other, reason in protected.items():
        if target == other.resolve() or (
            target.exists() and other.exists() and target.samefile(other)
        ):
            raise InputError(f"{path} {reason}. Choose another name.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device.")
    with translate_write_errors(path):
        if target.exists():
            target.open("ab").close()
        tempfile.TemporaryFile(dir=next(filter(Path.exists, target.parents))).close()


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    check_writable(path)
    target = Path(path).expanduser().resolve()
    with translate_write_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with open_scratch_directory(target.parent) as directory:
            yield (temporary_path := directory / f"output{target.suffix}")
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)


@contextmanager
def translate_write_errors(
    path: str | Path, extra_error: type[Exception] = OSError
) -> Iterator[None]:
    """Convert an OSError or `extra_error` raised while writing `path` to an InputError."""
    try:
        yield
    except (OSError, extra_error) as error:
        raise InputError(
            f"Cannot write {path}: {getattr(error, 'strerror', 0) or error}."
        ) from error
