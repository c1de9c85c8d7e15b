"""How long `train` takes to reach its first step, beside `features` and PyTorch's import."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.study import fill
from tests.support.processes import COMMAND


def seconds(*command, until=None):
    """On the clock and of CPU, up to its end or a line of its standard error."""
    began, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        reached = any(until and line.startswith(until) for line in process.stderr)
        if reached:
            process.kill()
    assert reached or not process.returncode, command
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return time.perf_counter() - began, cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=30_000)
    with tempfile.TemporaryDirectory() as scratch:
        study = ("--study", fill(Path(scratch), parser.parse_args().takes).root)
        rows = {
            "`features`": seconds(*COMMAND, "features", *study),
            "Importing PyTorch and torchvision": seconds(
                sys.executable, "-c", "import torchvision"
            ),
            "`train`, to its first step": seconds(*COMMAND, "train", *study, until="Training"),
        }
    features, importing, _ = rows.values()
    rows["The target"] = [2 * f + i for f, i in zip(features, importing, strict=True)]
    print("| Simulated takes | Seconds | CPU seconds |\n| --- | --- | --- |")
    for job, (clock, cpu) in rows.items():
        print(f"| {job} | {clock:.1f} | {cpu:.1f} |")


if __name__ == "__main__":
    main()
