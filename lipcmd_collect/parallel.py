"""Working through many items on every core.

A job starts in threads, which cost nothing to start. But they share one interpreter, which holds
them to about three cores. So on a larger machine, a job that proves long moves to worker processes.
Only work that pickles can move: a lambda stays in the threads.
"""

import os
import pickle
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from lipcmd_collect.errors import UsageError
from lipcmd_collect.progress import ProgressCallback, no_progress

if TYPE_CHECKING:
    from lipcmd_collect.worker import Worker

T = TypeVar("T")
R = TypeVar("R")
Task = Callable[[Sequence[Any]], Generator[Any, None, None]]  # Yields after each step of a batch.

CORES_VARIABLE = "LIPCMD_COLLECT_CORES"

_MAX_THREADS = 8
_CORES_FOR_THREADS = 2  # So few are kept busy without workers.
_MIN_SECONDS_PER_WORKER = 0.2  # Of CPU. Starting one takes about as long.
_BYTES_PER_WORKER = 300_000_000  # Of one that tracks faces. Audio needs a fifth of it.
_BATCH_SECONDS = 0.02  # Long beside handing it over, and short beside a person's wait for Ctrl-C.
_MIN_TIMED_BATCHES = 4
_POLL_SECONDS = 0.02
_KEPT_BYTES = 4_000_000
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """Those that the user, a cluster's scheduler or a container allows."""
    if chosen := os.environ.get(CORES_VARIABLE, "").strip():
        if not (chosen.isdecimal() and int(chosen)):
            raise UsageError(
                f'{CORES_VARIABLE} is "{chosen}", which is no number of cores.',
                "Set it to a whole number from 1, or unset it to use every core.",
            )
        return int(chosen)
    allowed = getattr(os, "sched_getaffinity", None)
    cores = len(allowed(0)) if allowed else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


def parallel_map(
    work: Callable[[T], R], items: Sequence[T], title: str, progress: ProgressCallback
) -> list[R]:
    """The results, in order. If items fail, the error is that of the first."""
    results: list[Any] = [None] * len(items)
    parallel_each(work, items, results.__setitem__, title, progress)
    return results


def parallel_each(
    work: Callable[[T], R],
    items: Sequence[T],
    receive: Callable[[int, R], None],
    title: str,
    progress: ProgressCallback,
) -> None:
    """For large results. Any thread of this process may `receive` one, with its position."""
    with (progress if items else no_progress)(title, len(items)) as advance:

        def on_step(start: int, results: list[R]) -> None:
            for position, result in enumerate(results, start):
                receive(position, result)
            advance(len(results))

        _Job(partial(_all_at_once, work), items, on_step).run()


def parallel_steps(
    work: Callable[[T], Iterator[R]],
    items: Sequence[T],
    receive: Callable[[R], None],
    cpu_seconds: float,
) -> None:
    """For a few long items, which can be stopped wherever `work` yields.

    An item cannot move once it has begun, so the caller estimates the whole job's `cpu_seconds`.
    """
    _Job(partial(_step_by_step, work), items, lambda _, step: receive(step)).run(cpu_seconds)


def keep_freed_memory() -> None:
    """Once glibc has freed a block of this size, it stops returning each take's memory to the
    system: see mallopt(3). Without it `split` takes a quarter longer."""
    bytes(_KEPT_BYTES)


def _all_at_once(work: Callable[[T], R], batch: Sequence[T]) -> Generator[list[R], None, None]:
    yield list(map(work, batch))


def _step_by_step(work: Callable[[T], Iterator[R]], batch: Sequence[T]) -> Generator[R, None, None]:
    for item in batch:
        yield from work(item)


class _Job:
    """Each of its threads takes the next batch, and runs it or has its own worker run it."""

    def __init__(
        self, task: Task, items: Sequence[Any], on_step: Callable[[int, Any], None]
    ) -> None:
        self._task, self._items, self._on_step = task, items, on_step
        self._cores = usable_cores()
        self._lock = threading.Lock()
        self._taken = 0
        self._timed: list[tuple[float, int]] = []  # The CPU seconds and the size of each batch.
        self._errors: dict[int, BaseException] = {}  # By where their batches start.
        self._stopped = False
        self._workers: list[Worker] = []

    def run(self, cpu_seconds: float = 0) -> None:
        keep_freed_memory()
        threads = min(_MAX_THREADS, self._cores + 1, len(self._items))
        pool = ThreadPoolExecutor(threads + self._cores)
        try:
            if count := self._workers_for(cpu_seconds):
                self._wait(self._start_workers(pool, count))
            running = [pool.submit(self._work_here) for _ in range(threads if self._left else 0)]
            while not count and wait(running, _POLL_SECONDS).not_done:
                if count := self._workers_for(self._seconds_left()):
                    running += self._start_workers(pool, count)
            self._wait(running)
        finally:
            self._stop(pool)
        if self._errors:
            raise self._errors[min(self._errors)]

    @property
    def _left(self) -> int:
        return 0 if self._stopped else len(self._items) - self._taken

    def _wait(self, running: list[Future[None]]) -> None:
        while wait(running, _POLL_SECONDS).not_done:  # On Windows, Ctrl-C ends no endless wait.
            if not self._left:
                self._kill_unused_workers()
        for each in running:
            each.result()

    def _stop(self, pool: ThreadPoolExecutor) -> None:
        """Nothing is written once this has returned. A second Ctrl-C does not wait for a step."""
        self._stopped = True
        try:
            self._kill_unused_workers()
            pool.shutdown()
        finally:
            for worker in self._workers:
                worker.kill()

    def _kill_unused_workers(self) -> None:
        for worker in self._workers:
            if not worker.ready:
                worker.kill()

    def _seconds_left(self) -> float:
        if len(timed := sorted(self._timed)) < _MIN_TIMED_BATCHES:
            return 0
        seconds, sizes = zip(*timed[:-1], strict=True)  # The slowest may have imported a library.
        return float(sum(seconds) / sum(sizes) * self._left)

    def _workers_for(self, cpu_seconds: float) -> int:
        worthwhile = min(self._cores, int(cpu_seconds / _MIN_SECONDS_PER_WORKER))
        if worthwhile <= _CORES_FOR_THREADS or self._left < 2:
            return 0
        import psutil  # type: ignore[import-untyped]

        fitting: int = psutil.virtual_memory().available // _BYTES_PER_WORKER
        return min(worthwhile, self._left, fitting)

    def _start_workers(self, pool: ThreadPoolExecutor, count: int) -> list[Future[None]]:
        """If none can be started, or can load the task, the threads do it all."""
        from lipcmd_collect.worker import Worker

        with suppress(pickle.PicklingError, AttributeError, TypeError, OSError):
            greeting = pickle.dumps((self._task, self._items[0]))
            for _ in range(count):
                self._workers.append(Worker(greeting))
        return [pool.submit(self._work_in, worker) for worker in self._workers]

    def _work_here(self) -> None:
        self._work(self._task, until=lambda: any(worker.ready for worker in self._workers))

    def _work_in(self, worker: "Worker") -> None:
        with closing(worker):
            if worker.start():
                self._work(worker.run, until=lambda: False)

    def _work(self, task: Task, until: Callable[[], bool]) -> None:
        size = 1
        while not until():
            with self._lock:
                if not (left := self._left):
                    return
                # Smaller towards the end, so that all finish together.
                start, size = self._taken, min(size, left // (2 * self._cores) + 1)
                self._taken += size
            began, cpu_began = time.perf_counter(), time.thread_time()
            try:
                with closing(task(self._items[start : start + size])) as steps:
                    for step in steps:
                        self._on_step(start, step)
                        if self._stopped:
                            return
            except BaseException as error:
                self._errors[start], self._stopped = error, True
            self._timed.append((time.thread_time() - cpu_began, size))
            size = 2 * size if time.perf_counter() - began < _BATCH_SECONDS else (size + 1) // 2
