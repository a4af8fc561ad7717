"""Decompression of gzip, bzip2, xz and zstd files, within the size limits."""

import re
from collections.abc import Callable
from compression import bz2, gzip, lzma, zstd
from functools import partial
from pathlib import Path
from typing import Any

from starmass.catalog.io.size_limits import check_table_size, iter_text_blocks

HEAD_BYTES = 2**16
ZSTD_SIGNATURE = b"\x28\xb5\x2f\xfd"
OPENERS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    re.escape(ZSTD_SIGNATURE) + rb"|[\x50-\x5f]\x2a\x4d\x18": zstd.open,  # or a skippable frame
}


def strip_compression_suffix(name: str) -> str:
    return re.sub(r"(?i)\.(gz|bz2|xz|zstd?)$", "", name)


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def decompress_file(path: Path, output_path: Path, is_text: Callable[[bytes], bool]) -> Path:
    """Return `path` if it is not compressed; otherwise write `output_path` and return that.

    If `is_text` is true of the first decompressed bytes, the limits on lines apply while writing.
    """
    check_table_size(path.name, byte_count=path.stat().st_size)
    head = read_head(path)
    opener = next((OPENERS[pattern] for pattern in OPENERS if re.match(pattern, head)), None)
    if opener is None:
        return path
    if head.startswith(ZSTD_SIGNATURE):  # the only one whose header can declare the size
        check_table_size(path.name, byte_count=zstd.get_frame_info(head).decompressed_size or 0)
    with opener(path) as stream, output_path.open("wb") as output:
        output.write(content_head := stream.read(HEAD_BYTES))
        binary_blocks = iter(partial(stream.read, 2**24), b"")
        for block in (
            iter_text_blocks(stream, path.name) if is_text(content_head) else binary_blocks
        ):
            check_table_size(path.name, byte_count=output.tell() + len(block))
            output.write(block)
    return output_path
