"""Progress reports from long computations to a listener in the same thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

PartialResultFactory = Callable[[], Any] | None  # returns a Result
Listener = Callable[[int, int, PartialResultFactory], object]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report_progress(
    done: int, total: int, build_partial_result: PartialResultFactory = None
) -> None:
    """Report `done` of `total` steps. The listener may call `build_partial_result`."""
    if listener := _listener.get():
        listener(done, total, build_partial_result)


@contextmanager
def use_progress_listener(listener: Listener | None) -> Iterator[None]:
    """Send the reports within the block to `listener`, or discard them if it is None."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
