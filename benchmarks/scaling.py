"""How the long jobs use a large machine, on simulated takes.

With more than two cores, on Linux, it times each job on two of them and on all. With two, it
projects a time on 16 from where the CPU time goes. 30,000 takes need 17 GB of disk.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import print_table, usage_of
from lipcmd_collect.parallel import usable_cores
from lipcmd_collect.study.folder import Study
from lipcmd_collect.worker import CORES_VARIABLE
from tests.support.processes import COMMAND

PEOPLE, WORDS = 16, 25
PROJECTED_CORES = 16
WORKERS = 4  # When projecting.
WITH_CPU_TIMES = """
import atexit, os, sys, time
from lipcmd_collect.cli import main
def tell():
    print([time.thread_time(), time.process_time(), sum(os.times()[2:4])], file=sys.stderr)
atexit.register(tell)
main()
"""


def jobs(root, takes):
    """Each command, once the one before it has run."""
    shutil.rmtree(root, ignore_errors=True)
    words = [f"word{number}" for number in range(WORDS)]
    (Study.create(root).protocols / "lipcmd.toml").write_text(
        f"words = {words}\nrepetitions = {takes // (PEOPLE * WORDS)}\n"
    )
    yield "simulate", "--participants", str(PEOPLE)
    yield from (("validate",), ("features",), ("split",))


def seconds_on(cores, root, takes):
    def confine():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])

    for job in jobs(root, takes):
        os.sync()
        usage = usage_of(*COMMAND, *job, cwd=root, preexec_fn=confine, stderr=subprocess.DEVNULL)
        yield job[0], usage.seconds


def measure(root, takes, cores):
    few, many = (dict(seconds_on(count, root, takes)) for count in (2, cores))
    print_table(
        ("Job", "Seconds on 2 cores", f"On {cores}", "As fast"),
        ((f"`{j}`", f"{few[j]:.2f}", f"{many[j]:.2f}", f"{few[j] / many[j]:.1f}x") for j in few),
    )


def projections(root, takes):
    """The range is from the main process's other threads taking turns, to their running side by
    side. Waiting for the disk does not count."""
    for job in jobs(root, takes):
        done = subprocess.run(
            [sys.executable, "-c", WITH_CPU_TIMES, *job],
            cwd=root,
            env=os.environ | {CORES_VARIABLE: str(WORKERS)},
            capture_output=True,
            check=True,
        )
        serial, process, workers = json.loads(done.stderr.splitlines()[-1])
        threads = process - serial
        two = serial + (threads + workers) / 2
        spread = (threads + workers) / PROJECTED_CORES
        least, most = (two / (serial + each) for each in (max(threads, spread), spread))
        cells = (f"{seconds:.2f}" for seconds in (serial, threads, workers))
        yield (
            f"`{job[0]}`",
            *cells,
            f"{serial / (process + workers):.0%}",
            f"{least:.1f}x to {most:.1f}x",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=30_000, help="a multiple of 400, from 2,000")
    takes, cores = parser.parse_args().takes, usable_cores()
    print(f"{takes:,} simulated takes.\n")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "study")
        if cores > 2 and hasattr(os, "sched_setaffinity"):
            measure(root, takes, cores)
            return
        headings = ["Job", "CPU seconds, main thread", "Its other threads", "Workers"]
        headings += ["Serial share", f"Projected: {PROJECTED_CORES} cores against 2"]
        print_table(headings, list(projections(root, takes)))


if __name__ == "__main__":
    main()
