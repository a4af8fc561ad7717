"""The check of a table's size against the configured limits, before its data are read."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

from starmass.errors import InputError
from starmass.runtime.limits import get_limit_label, get_limits

MAX_VECTOR_LENGTH = 16  # a longer vector column is not read
MAX_LINE_LENGTH = 100_000
MAX_HEADER_LINES = 20_000
TEXT_BLOCK_BYTES = 2**20


class TableSize(NamedTuple):
    """The size that a file declares for one table; 0 where it declares none."""

    row_count: int = 0
    column_count: int = 0
    byte_count: int = 0


def count_columns(vector_lengths: Iterable[int]) -> int:
    """Return the number of columns after vectors are split. A scalar has length 1."""
    return sum(length for length in vector_lengths if length <= MAX_VECTOR_LENGTH)


def check_table_size(
    name: str, *, row_count: int = 0, column_count: int = 0, byte_count: int = 0
) -> None:
    """Raise `InputError` if a count exceeds its limit."""
    check_total_size(name, [TableSize(row_count, column_count, byte_count)])


def check_total_size(name: str, sizes: Sequence[TableSize]) -> None:
    """Raise `InputError` if one table exceeds a limit, or the cells or bytes of all do."""
    limits = get_limits()
    for amount, limit, unit in (
        (sum(size.byte_count for size in sizes), limits.table_bytes, "bytes"),
        (max((size.row_count for size in sizes), default=0), limits.rows, "rows"),
        (max((size.column_count for size in sizes), default=0), limits.columns, "columns"),
        (sum(size.row_count * size.column_count for size in sizes), limits.cells, "cells"),
    ):
        if amount > limit:
            raise InputError(
                f"{name} is past {get_limit_label()} of {limit:,} {unit}. "
                "Keep only the redshift range and the columns that you need."
            )


def iter_text_blocks(file: IO[bytes], name: str) -> Iterator[bytes]:
    """Yield blocks that end with a line; raise `InputError` on too many lines or too long a one."""
    line_count = 0
    while block := file.read(TEXT_BLOCK_BYTES):
        line_count += (line_ends := block.count(b"\n") or block.count(b"\r"))
        if len(block) == TEXT_BLOCK_BYTES and not line_ends:
            raise build_long_line_error(name)
        # A lower bound on the rows, since a blank line may follow each.
        check_table_size(name, row_count=(line_count - MAX_HEADER_LINES) // 2)
        yield block + file.readline(MAX_LINE_LENGTH)


def build_long_line_error(name: str) -> InputError:
    return InputError(f"{name} has a line past the limit of {MAX_LINE_LENGTH:,} characters.")
