"""Working through many items on every core.

A job starts in threads, which cost nothing to start. But they share one interpreter, which holds
them to about three cores. So on a larger machine, a job that proves long moves to worker processes.
Only work that pickles can move: a lambda stays in the threads.
"""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any, TypeVar

from lipcmd_collect.errors import UsageError
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.worker import CORES_VARIABLE, Task, WorkerPool

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 8
_CORES_FOR_THREADS = 2  # On so few, sending items to workers costs about what it gains.
_MIN_JOB_SECONDS = 1  # Of CPU, for workers to pay.
_MIN_SECONDS_PER_WORKER = 0.2  # Starting one takes about as long.
_BYTES_PER_WORKER = 300_000_000  # Of one that tracks faces. Audio needs a fifth of it.
_BATCH_SECONDS = 0.02  # Long beside handing it over, and short beside a person's wait for Ctrl-C.
_MIN_TIMED_BATCHES = 4
_FIRST_POLLS_SECONDS = (0.02,) * 25
_POLL_SECONDS = 0.2  # On Windows, Ctrl-C ends no wait that has no limit.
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

    def keep(start: int, some: list[R]) -> None:
        results[start : start + len(some)] = some

    parallel_batches(work, items, keep, title, progress)
    return results


def parallel_batches(
    work: Callable[[T], R],
    items: Sequence[T],
    receive: Callable[[int, list[R]], None],
    title: str,
    progress: ProgressCallback,
) -> None:
    """For large results. Any thread here may `receive` some in a row, with the first's position."""
    with (progress if items else no_progress)(title, len(items)) as advance:

        def on_step(start: int, results: list[R]) -> None:
            receive(start, results)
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


@contextmanager
def in_workers(
    work: Callable[[T], R], cpu_seconds: float, threads: int
) -> Iterator[Callable[[T], R]]:
    """Gives `work` for a caller that has `threads` of its own, and estimates the whole job."""
    many_cores, first_call = usable_cores() > _CORES_FOR_THREADS, threading.Lock()
    with closing(WorkerPool(partial(_all_at_once, work))) as workers:

        def call(item: T) -> R:
            if many_cores and first_call.acquire(blocking=False):
                workers.start(_worker_count(cpu_seconds, threads), item)
            results: list[list[R]] = list(workers.run([item]))
            return results[0][0]

        yield call


def _worker_count(cpu_seconds: float, at_most: int) -> int:
    count = min(usable_cores(), at_most, int(cpu_seconds / _MIN_SECONDS_PER_WORKER))
    if cpu_seconds < _MIN_JOB_SECONDS or count < 2:
        return 0
    import psutil  # type: ignore[import-untyped]

    return min(count, int(psutil.virtual_memory().available) // _BYTES_PER_WORKER)


def _all_at_once(work: Callable[[T], R], batch: Sequence[T]) -> Generator[list[R], None, None]:
    yield list(map(work, batch))


def _step_by_step(work: Callable[[T], Iterator[R]], batch: Sequence[T]) -> Generator[R, None, None]:
    for item in batch:
        yield from work(item)


class _Job:
    """Each of its threads takes the next batch, until there are none or one has failed."""

    def __init__(
        self, task: Task, items: Sequence[Any], on_step: Callable[[int, Any], None]
    ) -> None:
        self._workers, self._items, self._on_step = WorkerPool(task), items, on_step
        self._cores = usable_cores()
        self._lock = threading.Lock()
        self._taken = 0
        self._timed: list[tuple[float, int]] = []  # The CPU seconds and the size of each batch.
        self._errors: dict[int, BaseException] = {}  # By where their batches start.
        self._stopped = False

    def run(self, cpu_seconds: float = 0) -> None:
        pool, workers = ThreadPoolExecutor(self._cores + 1), self._workers
        with closing(workers):
            try:
                if count := _worker_count(cpu_seconds, self._left):
                    workers.start(count, self._items[0])
                    workers.wait_until_started()
                threads = count or min(_MAX_THREADS, self._cores + 1, self._left)
                running = [pool.submit(self._work) for _ in range(threads)]
                polls = chain(_FIRST_POLLS_SECONDS, repeat(_POLL_SECONDS))
                while wait(running, next(polls)).not_done:
                    if not count and (count := self._workers_needed()):
                        workers.start(count, self._items[0])
                        running += (pool.submit(self._work) for _ in range(threads, count))
            finally:
                self._stop(pool)
        if self._errors:
            raise self._errors[min(self._errors)]

    @property
    def _left(self) -> int:
        return 0 if self._stopped else len(self._items) - self._taken

    def _stop(self, pool: ThreadPoolExecutor) -> None:
        self._stopped = True
        try:
            pool.shutdown()
        except KeyboardInterrupt:  # A second Ctrl-C does not wait for a step to end.
            self._workers.kill()
            raise

    def _workers_needed(self) -> int:
        if self._cores <= _CORES_FOR_THREADS or len(self._timed) < _MIN_TIMED_BATCHES:
            return 0
        # Without the slowest, which may have imported a library.
        seconds, sizes = zip(*sorted(self._timed)[:-1], strict=True)
        return _worker_count(sum(seconds) / sum(sizes) * self._left, self._left)

    def _work(self) -> None:
        size = 1
        while True:
            with self._lock:
                if not (left := self._left):
                    return
                # Smaller towards the end, so that all finish together.
                start, size = self._taken, min(size, left // (2 * self._cores) + 1)
                self._taken += size
            began, cpu_began = time.perf_counter(), time.thread_time()
            try:
                with closing(self._workers.run(self._items[start : start + size])) as steps:
                    for step in steps:
                        self._on_step(start, step)
                        if self._stopped:
                            return
            except BaseException as error:
                self._errors[start], self._stopped = error, True
            self._timed.append((time.thread_time() - cpu_began, size))
            size = 2 * size if time.perf_counter() - began < _BATCH_SECONDS else (size + 1) // 2
