"""The bounded LRU cache of stage results, shared by all threads and visitors."""

import copy
import functools
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from features.design.terms import Term

CAPACITY_BYTES = 1536 * 2**20
# Entry sizes are clamped, so the store holds at most 6,000 small entries or two oversized ones.
MIN_ENTRY_BYTES, MAX_ENTRY_BYTES = CAPACITY_BYTES // 6000, int(0.4 * CAPACITY_BYTES)


@dataclass(frozen=True, eq=False)
class StageResult[T]:
    """A stage's result and its cache key. If the key is None, no later stage is cached."""

    key: Hashable | None
    _value: T = field(repr=False)

    @property
    def value(self) -> T:
        """A copy of the result, so that mutation cannot affect the cache."""
        return _copy_read_only(self._value)


IMMUTABLE_TYPES = (str, float, int, type(None), type, StageResult, Term)


def _get_entry_size(entry: StageResult) -> int:
    return min(max(_estimate_bytes(entry._value), MIN_ENTRY_BYTES), MAX_ENTRY_BYTES)


STORE: LRUCache = LRUCache(CAPACITY_BYTES, _get_entry_size)


@cached(STORE, key=lambda key, _: key, condition=threading.Condition())
def _compute_once[T](key: Hashable, compute: Callable[[], T]) -> StageResult[T]:
    return StageResult(key, compute())


def get_or_compute[T](parts: Sequence[Hashable], compute: Callable[[], T]) -> StageResult[T]:
    """Return the result cached under `parts`. Concurrent callers share one computation."""
    key = build_cache_key(parts)
    return StageResult(None, compute()) if key is None else _compute_once(key, compute)


def build_cache_key(parts: Sequence[Hashable]) -> Hashable | None:
    return None if any(part is None for part in parts) else tuple(parts)


def stage[T](compute: Callable[..., T]) -> Callable[..., StageResult[T]]:
    """Declare a stage. Its arguments are its key, so it can read nothing that the key omits.

    Each is a parent stage, which the function receives as its value, or else anything hashable.
    """

    @functools.wraps(compute)
    def run_stage(*inputs: Any) -> StageResult[T]:
        keys = [each.key if isinstance(each, StageResult) else (each,) for each in inputs]
        values = (each.value if isinstance(each, StageResult) else each for each in inputs)
        return get_or_compute([compute, *keys], lambda: compute(*values))

    return run_stage


def _copy_read_only(value: Any) -> Any:
    """Copy the mutable parts of `value`. Tables copy on write, and arrays are made read-only."""
    if isinstance(value, IMMUTABLE_TYPES):
        return value
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.copy(deep=False)
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, dict):
        return {key: _copy_read_only(item) for key, item in value.items()}
    elif isinstance(value, list):
        return [_copy_read_only(item) for item in value]
    elif isinstance(value, tuple) and not isinstance(next(iter(value), ""), str | float):
        return getattr(value, "_make", tuple)(map(_copy_read_only, value))
    elif is_dataclass(value):
        value = copy.copy(value)
        vars(value).update(_copy_read_only(vars(value)))
    return value


def _estimate_bytes(value: Any) -> int:
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage().sum())
    if hasattr(type(value), "nbytes"):
        return value.nbytes
    parts = vars(value) if is_dataclass(value) else value
    parts = parts.values() if isinstance(parts, dict) else parts
    return (
        sum(map(_estimate_bytes, parts))
        if isinstance(parts, tuple | list | type({}.values()))
        else 0
    )
