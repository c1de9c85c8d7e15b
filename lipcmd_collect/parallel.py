"""Working through many files on every core. Reading, hashing and filtering free the interpreter."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lipcmd_collect.progress import ProgressCallback, no_progress

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 8  # Keeps memory small; beyond it the disk is the limit.
_BATCH = 32
_KEPT_BYTES = 4_000_000


def parallel_map(
    work: Callable[[T], R],
    items: Sequence[T],
    title: str,
    progress: ProgressCallback,
    batch: int = _BATCH,
) -> list[R]:
    # Once glibc has freed a block of this size, it stops returning each take's memory to the
    # system: see mallopt(3). Without this line `split` takes a quarter longer.
    bytes(_KEPT_BYTES)
    batches = [items[start : start + batch] for start in range(0, len(items), batch)]
    pool, results = ThreadPoolExecutor(min(_MAX_THREADS, (os.cpu_count() or 1) + 1)), []
    try:
        with (progress if items else no_progress)(title, len(items)) as advance:
            for done in pool.map(lambda some: list(map(work, some)), batches):
                advance(len(done))
                results += done
    finally:
        pool.shutdown(cancel_futures=True)
    return results
