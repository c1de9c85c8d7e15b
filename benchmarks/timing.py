"""Timing a command, and printing a table."""

import os
import subprocess
import sys
import time


def measured(*command, cwd=None):
    """The seconds and peak megabytes of one run."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, cwd=cwd)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def timed(*command, runs=1, cwd=None):
    """The least seconds of several runs."""
    return min(measured(*command, cwd=cwd)[0] for _ in range(runs))


def print_table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
