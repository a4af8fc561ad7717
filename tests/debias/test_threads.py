import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

from debias.threads import SharedCache


def test_shared_cache_computes_once_and_pickles():
    cache, calls, barrier = SharedCache(2), [], threading.Barrier(8)

    def get_value(_):
        barrier.wait()
        return cache.get_or_compute("key", lambda: calls.append(threading.Event().wait(0.02)) or 3)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(get_value, range(8))) == {3} and len(calls) == 1
    assert pickle.loads(pickle.dumps(cache)).get_or_compute("key", lambda: 4) == 3
