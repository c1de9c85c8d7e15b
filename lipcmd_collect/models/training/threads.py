"""How many threads train on the CPU.

They wait for each other by spinning, inside the kernels. So where other programs hold the cores,
two threads are many times slower than one.
"""

import os
from functools import cache

import psutil  # type: ignore[import-untyped]
import torch

_LOOK_SECONDS = 0.25
_BUSY = 0.6  # Idle cores for each thread. Above it nothing changes, as the count affects rounding.


@cache
def fit_threads() -> str:
    """Use only the idle cores of a busy machine, and say so. It looks once in a process."""
    if _is_chosen() or (threads := torch.get_num_threads()) == 1:
        return ""
    loads = dict(enumerate(psutil.cpu_percent(_LOOK_SECONDS, percpu=True)))
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else loads
    if (idle := sum(1 - loads.get(core, 0) / 100 for core in cores)) >= _BUSY * threads:
        return ""
    torch.set_num_threads(fewer := max(round(idle), 1))
    return (
        f"The machine is busy, so it uses {fewer} of {threads} threads. OMP_NUM_THREADS sets them."
    )


def resume_threads(threads: int) -> None:
    """As many as before, or the sums would round differently."""
    if not _is_chosen() and 0 < threads <= (os.cpu_count() or 1):
        torch.set_num_threads(threads)


def _is_chosen() -> bool:
    return "OMP_NUM_THREADS" in os.environ
