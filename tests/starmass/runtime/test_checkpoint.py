import os
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

from starmass.errors import InputError
from starmass.jobs import run_tasks
from starmass.runtime.checkpoint import Checkpoint, delete_checkpoint, get_checkpoint_path


def record_task(calls, task):
    calls.append(task)
    return (task / 3, float("inf"))


def test_checkpoint_resumes_without_repeating_tasks(tmp_path):
    checkpoint, calls = Checkpoint(tmp_path / "runs.sqlite", {"seed": 1}), []
    first = list(
        islice(run_tasks(record_task, calls, range(6), workers=1, checkpoint=checkpoint), 2)
    )
    resumed = list(run_tasks(record_task, calls, range(6), workers=1, checkpoint=checkpoint))
    assert resumed[:2] == first
    assert resumed == [(task, [task / 3, np.inf]) for task in range(6)]
    assert calls == list(range(6))


@pytest.mark.parametrize("size", [0, 50, 4096, 5000])
def test_checkpoint_recreates_corrupt_cache_file(size):
    def run(calls):
        checkpoint = Checkpoint(get_checkpoint_path(size), size)
        return dict(run_tasks(record_task, calls, range(2), workers=1, checkpoint=checkpoint))

    expected, path = run([]), get_checkpoint_path(size)
    path.write_bytes(path.read_bytes()[:size])
    assert run(calls := []) == expected and calls == [0, 1]
    assert run(calls := []) == expected and not calls
    path.unlink()


@pytest.mark.parametrize("content", [None, b"id,mass\n1,2\n", b"\xff\xfe\x00"])
def test_checkpoint_rejects_and_preserves_foreign_file(tmp_path, content):
    path = tmp_path / "runs.sqlite"
    list(run_tasks(record_task, [], [1], checkpoint=Checkpoint(path, {"seed": 1})))
    before = content or path.read_bytes()
    path.write_bytes(before)
    with pytest.raises(InputError, match="not a checkpoint of these settings"):
        list(run_tasks(record_task, [], [1], checkpoint=Checkpoint(path, {"seed": 2})))
    assert path.read_bytes() == before


def test_checkpoint_rejects_unwritable_path_before_any_task(tmp_path):
    calls = []
    with pytest.raises(InputError, match="Cannot write"):
        list(run_tasks(record_task, calls, [1], checkpoint=Checkpoint(tmp_path, {})))
    assert not calls


def test_identical_jobs_share_a_checkpoint_that_each_deletes():
    path = get_checkpoint_path("shared")

    def run_job(_):
        checkpoint = Checkpoint(path, "shared")
        results = dict(run_tasks(record_task, [], range(4), workers=1, checkpoint=checkpoint))
        delete_checkpoint(path)
        return results

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run_job, range(30)))
    assert results == [{task: [task / 3, np.inf] for task in range(4)}] * 30
    assert not path.exists()


def test_delete_checkpoint_removes_expired_ones_and_keeps_recent_ones():
    finished, recent, expired = paths = [get_checkpoint_path(name) for name in "abc"]
    for path in paths:
        Checkpoint(path, {}).save(1, 1)
    os.utime(expired, (0, 0))
    delete_checkpoint(finished)
    assert [path for path in paths if path.exists()] == [recent]
    delete_checkpoint(recent)
