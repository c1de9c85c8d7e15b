"""A long hands-free session through the TUI: do its memory, or the cost of a take, grow?

python -m benchmarks.soak                 a whole simulated participant, hurried
python -m benchmarks.soak --minutes 30    real time, on the virtual card
"""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.take_index import read_index
from tests.support.sound_card import VirtualCard
from tests.support.studies import LOOPBACK
from tests.support.terminal import Terminal

PARTS = 5


def usage(pid):
    """Megabytes resident and seconds of CPU, of a process and its children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    megabytes = int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    own = np.array([megabytes, (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")])
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
    return own + sum(usage(int(child)) for child in children)


def watch(study, options, env, seconds):
    """Samples of (takes, seconds, megabytes, CPU seconds) while `collect` runs in a terminal."""
    command = ("collect", "--study", study.root, "--participant", "p01", "--hands-free")
    terminal = Terminal(*command, *options, env={**env, "COLUMNS": "130", "LINES": "40"})
    terminal.ignore_output()
    process = terminal.process
    samples, began = [], time.monotonic()
    while process.poll() is None and time.monotonic() < began + seconds:
        takes = sum(1 for _ in study.recordings.rglob("*.wav"))
        with suppress(OSError):
            if takes and (used := usage(process.pid))[0]:
                samples.append((takes, time.monotonic() - began, *used))
        time.sleep(2)
    process.terminate()
    process.wait()
    return np.array(samples[:-1])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--minutes", type=float)
    minutes = parser.parse_args().minutes
    with ExitStack() as stack:
        study = Study.create(Path(stack.enter_context(tempfile.TemporaryDirectory())), "lipcmd")
        with study.protocol_path.open("a") as protocol:
            protocol.write(f"\n[session]\nbreak_every = 0\n{LOOPBACK}")
        enrol(study, "p01", "record")
        if minutes:
            stack.callback((card := VirtualCard(48000)).remove)
            card.start()
            samples = watch(study, [], card.env, 60 * minutes)
        else:
            samples = watch(
                study, ["--audio", "simulated", "--speed", "40", "--takes", "1500"], {}, 3600
            )
        takes, problems = read_index(study, "p01").takes, validate(study).problems
    print("| Takes | Memory, MB | Seconds a take | CPU seconds a take |\n| --- | --- | --- | --- |")
    for part in np.array_split(samples, PARTS):
        count, seconds, _, cpu = part[-1] - part[0]
        span, megabytes = f"{part[0, 0]:.0f}-{part[-1, 0]:.0f}", part[:, 2].mean()
        print(f"| {span} | {megabytes:.0f} | {seconds / count:.3f} | {cpu / count:.3f} |")
    rejected = sum(not take.usable for take in takes)
    print(f"\n{len(takes)} takes, {rejected} rejected; {len(problems)} problems in `validate`.")


if __name__ == "__main__":
    main()
