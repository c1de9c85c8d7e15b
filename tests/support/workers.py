"""Work for `parallel`, where a worker process can import it."""

import os
import time
from pathlib import Path

from lipcmd_collect import parallel
from lipcmd_collect.errors import DataError
from lipcmd_collect.worker import WorkerPool


def require_workers(monkeypatch):
    """Every job goes to one worker at once, and fails if it cannot."""
    start = WorkerPool.start

    def start_and_wait(pool, count, item):
        start(pool, count, item)
        pool.wait_until_started()
        assert [each.ready for each in pool._workers] == [True], "No worker could load the work."

    monkeypatch.setattr(parallel, "_worker_count", lambda _, at_most: min(at_most, 1))
    monkeypatch.setattr(WorkerPool, "start", start_and_wait)


def slow_until_moved(parent, folder, item):
    """In the parent it costs CPU and time, until a worker has shown that it is there."""
    mark = Path(folder, "moved")
    if os.getpid() != parent:
        print("A library may print.", flush=True)
        mark.touch()
    elif not mark.exists():
        end = time.thread_time() + 0.002
        while time.thread_time() < end:
            pass
        time.sleep(0.03)
    return item, os.getpid()


class AwkwardError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


def fail(item):
    if item == "die":
        os._exit(9)
    if item == "awkward":
        raise AwkwardError("cannot be", "unpickled")
    if item:
        raise DataError(f"{item} is wrong.", "Put it right.")


def endless(path):
    try:
        while True:
            yield os.getpid()
            time.sleep(0.01)
    finally:
        time.sleep(0.1)
        Path(path).touch()


def stuck(_):
    yield os.getpid()
    time.sleep(600)
