"""Working through many files on every core. Reading, hashing and filtering free the interpreter."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lipcmd_collect.progress import ProgressCallback

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 8  # Keeps memory small; beyond it the disk is the limit.


def in_batches(
    work: Callable[[Sequence[T]], list[R]],
    items: Sequence[T],
    size: int,
    title: str,
    progress: ProgressCallback,
) -> Iterator[R]:
    """The results of `work` on each batch of items, in order."""
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    pool = ThreadPoolExecutor(min(_MAX_THREADS, (os.cpu_count() or 1) + 1))
    try:
        with progress(title, len(items)) as advance:
            for batch, results in zip(batches, pool.map(work, batches), strict=True):
                advance(len(batch))
                yield from results
    finally:
        pool.shutdown(cancel_futures=True)
