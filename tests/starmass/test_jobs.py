import subprocess
import sys

import pytest
from joblib.externals.loky import get_reusable_executor

from starmass import jobs
from starmass.errors import InputError
from starmass.jobs import run_tasks

# Workers import the work by name, so it lives in a module that a fixture writes.
WORKER_MODULE_SOURCE = """
import os, time
import numpy as np

class Shared:
    def __init__(self, pause=0.0):
        self.matrix = np.random.default_rng(0).normal(size=(500, 500))
        self.pause, self.calls = pause, 0

def work(shared, task):
    time.sleep(shared.pause)
    shared.calls += 1
    vector = np.random.default_rng(task).normal(size=500)
    return float(vector @ shared.matrix @ vector), os.getpid(), shared.calls
"""


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    directory = tmp_path_factory.mktemp("work")
    (directory / "remote_work.py").write_text(WORKER_MODULE_SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        patch.setenv("PYTHONPATH", str(directory))
        get_reusable_executor().shutdown()  # processes left by other tests lack this path
        yield __import__("remote_work")


def get_values(results):
    return {task: result[0] for task, result in results}


@pytest.fixture
def scheduler():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address=None
    ) as cluster:
        yield cluster


def record_task(calls, task):
    calls.append(task)
    return (task / 3, float("inf"))


@pytest.mark.slow
def test_run_tasks_matches_serial_on_processes_and_threads(remote):
    serial = get_values(run_tasks(remote.work, remote.Shared(), range(8), workers=1))
    assert get_values(run_tasks(remote.work, remote.Shared(), range(8), threads=True)) == serial
    results = list(run_tasks(remote.work, remote.Shared(), range(8), workers=2))
    assert get_values(results) == serial
    # Each process kept one copy of the shared input, which counted its tasks.
    assert len({result[1:] for _, result in results}) == 8


@pytest.mark.slow
def test_run_tasks_survives_killed_cluster_worker(remote, scheduler):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
    command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
    workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    try:
        scheduler.wait_for_workers(2, timeout=90)
        results, pids = [], set()
        for pair in run_tasks(
            remote.work, remote.Shared(pause=0.05), range(60), scheduler=scheduler.scheduler_address
        ):
            results.append(pair)
            pids.add(pair[1][1])
            if len(pids) == 2 and workers[0].poll() is None:
                workers[0].kill()
                workers[0].wait()
                killed_after = len(results)
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    assert pids == {worker.pid for worker in workers}
    assert killed_after < len(results) == 60
    assert get_values(results) == get_values(
        run_tasks(remote.work, remote.Shared(), range(60), workers=1)
    )


@pytest.mark.slow
def test_run_tasks_reports_empty_or_absent_cluster(scheduler, monkeypatch):
    monkeypatch.setattr(jobs, "CONNECT_TIMEOUT_SECONDS", 1)
    address = scheduler.scheduler_address
    with pytest.raises(InputError, match="has no workers"):
        list(run_tasks(record_task, [], [1], scheduler=address))
    scheduler.close()
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        list(run_tasks(record_task, [], [1], scheduler=address))
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"starmass\[dask\]"):
        list(run_tasks(record_task, [], [1], scheduler=address))
