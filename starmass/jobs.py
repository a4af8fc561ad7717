"""Run many independent tasks, on local cores or a Dask cluster, with the same numbers on both."""

import pickle
import threading
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from typing import Any

import cachetools
import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from debias.threads import limit_blas_threads
from starmass.errors import InputError
from starmass.runtime.checkpoint import Checkpoint
from starmass.runtime.limits import get_limits

CONNECT_TIMEOUT_SECONDS = 10


def run_tasks(
    work: Callable[[Any, Any], Any],
    shared: Any,
    tasks: Iterable[Any],
    *,
    workers: int | None = None,
    threads: bool = False,
    scheduler: str | None = None,
    checkpoint: Checkpoint | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Generator[tuple[Any, Any]]:
    """Run ``work(shared, task)`` for each task, with one BLAS thread each.

    Parameters
    ----------
    work : callable
        A module-level function; with `threads`, any function.
    shared : object
        Sent to each worker once and kept there, so later tasks reuse what it caches.
    tasks : iterable
        With a `checkpoint`, tasks and results must be JSON-serializable.
    workers : int, optional
        Local cores to use; all by default. With 1, everything runs in the caller's thread.
    threads : bool
        Use local threads, not processes: for short jobs whose time is spent in kernels.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers replace the local cores.
    checkpoint : Checkpoint, optional
        Its results come first, and new ones are added to it.
    progress : callable
        Called with the number of finished tasks and the total.

    Yields
    ------
    task, result
        In the order that they finish. Closing the generator cancels the tasks that remain.
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}.")
    tasks, pending = list(tasks), []
    for task in tasks:
        if checkpoint and (result := checkpoint.get(task)) is not None:
            yield task, result
        else:
            pending.append(task)
    if not pending:
        return
    progress(done := len(tasks) - len(pending), len(tasks))
    worker_count = min(
        workers or len(pending), joblib.cpu_count(), get_limits().workers, len(pending)
    )
    token = uuid.uuid4().hex if scheduler or (worker_count > 1 and not threads) else None
    if token:  # as an array, which joblib writes to disk once for every process to map
        shared = np.frombuffer(pickle.dumps(shared, protocol=5), np.uint8)
    with limit_blas_threads():
        if scheduler:
            results = _run_on_cluster(scheduler, work, shared, token, pending)
        else:
            backend = "loky" if token else "threading"
            pool = joblib.Parallel(
                worker_count, backend, return_as="generator_unordered", batch_size=1
            )
            results = pool(
                joblib.delayed(_run_task)(work, shared, token, t) for t in enumerate(pending)
            )
        try:
            for index, result in results:
                result = checkpoint.save(pending[index], result) if checkpoint else result
                progress(done := done + 1, len(tasks))
                yield pending[index], result
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of cancelled tasks
                results.close()


def map_tasks[T, R](
    function: Callable[[T], R],
    tasks: Sequence[T],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[R]:
    """Return `function` of each task, in order, as computed by `run_tasks` in threads."""
    indices = range(len(tasks))
    results = run_tasks(
        lambda _, index: function(tasks[index]), None, indices, threads=True, progress=progress
    )
    with closing(results):
        by_index = dict(results)
    return [by_index[index] for index in indices]


def _run_on_cluster(
    address: str, work: Any, packed: Any, token: Any, tasks: list[Any]
) -> Generator:
    """Submit to Dask directly: joblib's backend for it blocks indefinitely on a lost task."""
    try:
        import distributed
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'starmass[dask]'.") from None
    with ExitStack() as stack:
        problem = f"No Dask scheduler answers at {address}"
        try:
            client = distributed.Client(
                address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
            stack.callback(client.close)
            problem = f"The Dask scheduler at {address} has no workers"
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"{problem}: {error}") from error
        # As a task, unlike scattered data, the input outlives every worker that holds it.
        with warnings.catch_warnings(action="ignore"):  # Dask warns of large arguments
            shared_future = client.submit(np.asarray, packed, pure=False)
        futures = [
            client.submit(_run_task, work, shared_future, token, t, pure=False)
            for t in enumerate(tasks)
        ]
        try:
            yield from (f.result() for f in distributed.as_completed(futures, loop=client.loop))
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise InputError(f"The cluster at {address} lost the job: {error}") from error


def _run_task(
    work: Callable, shared: Any, token: str | None, task: tuple[int, Any]
) -> tuple[int, Any]:
    return task[0], work(_unpickle_shared(token, shared) if token else shared, task[1])


@cachetools.cached(cachetools.LRUCache(4), lambda token, _: token, condition=threading.Condition())
def _unpickle_shared(token: str, packed: np.ndarray) -> Any:
    """Unpickle a job's shared input once per worker process. The caller caches no copy."""
    threadpool_limits(1)  # tasks already occupy every core, and the summation order stays fixed
    return pickle.loads(packed.data)
