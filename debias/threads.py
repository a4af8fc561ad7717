"""Threading utilities: a worker pool, a thread-safe cache and a BLAS thread limit."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from cachetools import LRUCache, cached
from threadpoolctl import threadpool_limits

_lock, _exit_stack = threading.Lock(), ExitStack()
_holder_count = 0


def map_in_threads[T](function: Callable[..., T], items: Iterable) -> list[T]:
    """Apply `function` to each item, on all cores. It should release the GIL."""
    if len(items := list(items)) < 2:
        return [function(item) for item in items]
    from joblib import Parallel, delayed  # slow to import, and one query needs no pool

    return Parallel(-1, require="sharedmem")(map(delayed(function), items))


class SharedCache:
    """An LRU cache of `size` results. Concurrent requests for one key compute it once."""

    def __init__(self, size: int = 32, results: Sequence[tuple] = ()) -> None:
        self._results, self._condition = LRUCache[Hashable, object](size), threading.Condition()
        self._results.update(results)
        memoize = cached(self._results, lambda key, _: key, condition=self._condition)
        self._get = memoize(lambda _, compute: compute())

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value under `key`, calling `compute` if it is absent."""
        return self._get(key, compute)

    def __reduce__(self) -> tuple[type, tuple]:
        with self._condition:  # the results can be pickled; the lock cannot
            return SharedCache, (self._results.maxsize, list(self._results.items()))


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Fix the summation order. The limit is process-wide, so it is reference-counted."""
    global _holder_count
    with _lock:
        if not _holder_count:
            _exit_stack.enter_context(threadpool_limits(1))
        _holder_count += 1
    try:
        yield
    finally:
        with _lock:
            _holder_count -= 1
            if not _holder_count:
                _exit_stack.close()
