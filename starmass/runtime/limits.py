"""Resource limits of one analysis, by default and in classroom mode."""

import os
from typing import NamedTuple

CLASSROOM_ENV_VAR = "STARMASS_CLASSROOM"
MB, GB = 10**6, 10**9


class Limits(NamedTuple):
    upload_bytes: int
    visitor_bytes: int  # on disk, of one visitor's uploads and pulls
    server_bytes: int  # on disk, of all visitors
    table_bytes: int  # after decompression
    rows: int
    columns: int
    cells: int
    features: int
    design_cells: int  # of 8 bytes each
    workers: int  # tasks or methods that one request runs concurrently


DEFAULT_LIMITS = Limits(
    upload_bytes=500 * MB,
    visitor_bytes=2 * GB,
    server_bytes=10 * GB,
    table_bytes=4 * GB,
    rows=3_000_000,
    columns=2_000,
    cells=300_000_000,
    features=6_000,
    design_cells=1_000_000_000,
    workers=4096,
)
CLASSROOM_LIMITS = Limits(
    upload_bytes=50 * MB,
    visitor_bytes=150 * MB,
    server_bytes=4 * GB,
    table_bytes=100 * MB,
    rows=100_000,
    columns=500,
    cells=5_000_000,
    features=500,
    design_cells=10_000_000,
    workers=1,
)


def is_classroom_mode() -> bool:
    return bool(os.environ.get(CLASSROOM_ENV_VAR))


def get_limits() -> Limits:
    return CLASSROOM_LIMITS if is_classroom_mode() else DEFAULT_LIMITS


def get_limit_label() -> str:
    """Return the name of the active limits, for an error message."""
    return "the classroom limit" if is_classroom_mode() else "the limit"
