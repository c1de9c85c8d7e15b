"""Work for `parallel`, where a worker process can import it."""

import os
import time
from pathlib import Path

from lipcmd_collect import parallel
from lipcmd_collect.errors import DataError


def require_workers(monkeypatch):
    """Every job of several items goes to one worker at once, and fails if it cannot."""
    run = parallel._Job.run

    def work_here(job):
        assert len(job._items) == 1, "The work did not reach a worker."
        job._work(job._task, until=lambda: False)

    monkeypatch.setenv(parallel.CORES_VARIABLE, "1")
    monkeypatch.setattr(parallel, "_CORES_FOR_THREADS", 0)
    monkeypatch.setattr(parallel._Job, "run", lambda job, cpu_seconds=0: run(job, 1))
    monkeypatch.setattr(parallel._Job, "_work_here", work_here)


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
