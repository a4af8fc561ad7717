"""Numba compilation with the options that all kernels share."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compile_kernel(function: Callable, fastmath: Any = ("reassoc", "contract", "nsz")) -> Any:
    """Compile a serial kernel that releases the GIL, cached on disk if that is writable."""
    options: Any = {"nogil": True, "error_model": "numpy", "fastmath": set(fastmath)}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)
