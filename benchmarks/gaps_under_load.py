"""Takes on the virtual card, with the TUI's live view on and every core busy. In real time.

`python -m benchmarks.gaps_under_load [--takes N]`. Now and then the sound process is frozen, so
that there are gaps to report. A second program plays a faint witness tone, of which no buffer
holds whole periods: with it, any lost audio shows in the file, whatever the checks made of it.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import soundfile

from lipcmd_collect.signals.acoustic.stimulus import Tones
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.take_index import read_index
from tests.support.contract import envelope
from tests.support.sound_card import VirtualCard
from tests.support.studies import LOOPBACK, make_study
from tests.support.terminal import Terminal

WITNESS_HZ = 7037
FREEZE_SECONDS = (0.02, 0.4)
TAKES_A_FREEZE = 12


def has_gap(path):
    samples, rate = soundfile.read(path)
    for frequency_hz in (20000, WITNESS_HZ):
        tone = envelope(samples, rate, frequency_hz, 0.004)
        if np.abs(tone - tone[0]).max() > 0.05 * np.abs(tone).max():
            return True
    return False


def freeze_children(pid, seconds):
    for child in subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split():
        with suppress(ProcessLookupError):  # The device is being opened again.
            os.kill(int(child), signal.SIGSTOP)
            time.sleep(seconds)
            os.kill(int(child), signal.SIGCONT)


def record(study, card, takes, stack):
    def start(*command):
        process = stack.enter_context(subprocess.Popen(command, env=os.environ | card.env))
        stack.callback(process.kill)
        return process

    on_prompt = study.root / "witness.wav"
    soundfile.write(
        on_prompt, np.tile(Tones((WITNESS_HZ,), level_dbfs=-40).loop(48000), 3 * takes + 60), 48000
    )
    start("paplay", "--latency-msec=4000", on_prompt)
    for _ in range(os.cpu_count()):
        start(sys.executable, "-c", "while True: pass")
    options = ("--study", study.root, "--protocol", study.name, "--participant", "p01")
    tui = stack.enter_context(Terminal("collect", *options, "--hands-free", env=card.env))
    tui.ignore_output()
    rng, frozen_at, deadline = random.Random(0), 0, time.monotonic() + 3 * takes + 30
    while len(taken := read_index(study, "p01").takes) < takes:
        assert time.monotonic() < deadline, f"The session stopped after {len(taken)} takes."
        time.sleep(rng.uniform(0.5, 1.5))
        if len(taken) >= frozen_at + TAKES_A_FREEZE:
            frozen_at = len(taken)
            freeze_children(tui.process.pid, rng.uniform(*FREEZE_SECONDS))
    return taken[:takes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=200)
    takes = parser.parse_args().takes
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pacing = "[session]\npractice_takes = 0\nbreak_every = 0\n"
        study = make_study(folder, repetitions=takes, seconds=0.5, extra=pacing + LOOPBACK)
        enrol(study, "p01", "record")
        stack.callback((card := VirtualCard(48000)).remove)
        card.start()
        counts = Counter(
            (take.path is None or has_gap(folder / take.path), take.record.status)
            for take in record(study, card, takes, stack)
        )
    print(f"| Of {takes} takes under load | Rejected | Accepted |\n| --- | --- | --- |")
    print(f"| With a gap | {counts[True, 'rejected']} | {counts[True, 'accepted']} (target 0) |")
    print(f"| With none | {counts[False, 'rejected']} | {counts[False, 'accepted']} |")


if __name__ == "__main__":
    main()
