"""Timing a command, and printing a table."""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import lipcmd_collect

# As pip does. Under PYTHONDONTWRITEBYTECODE, a clone would be compiled anew by every command.
compileall.compile_dir(Path(lipcmd_collect.__file__).parent, quiet=1)


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # The peak of its largest process.
    cpu_seconds: float  # With those of its workers.


def usage_of(*command, cwd=None, **options):
    began = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, cwd=cwd, **options
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Usage(time.perf_counter() - began, megabytes, usage.ru_utime + usage.ru_stime)


def measured(*command, cwd=None):
    """The seconds and peak megabytes of one run."""
    return usage_of(*command, cwd=cwd)[:2]


def timed(*command, runs=1, cwd=None):
    """The least seconds of several runs."""
    return min(measured(*command, cwd=cwd)[0] for _ in range(runs))


def print_table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
