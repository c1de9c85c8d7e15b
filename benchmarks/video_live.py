"""What a camera costs a live session: python -m benchmarks.video_live [--takes N]

`collect` runs hands-free in a terminal, on the virtual card, with and without a file of 640 x 480
at 30 frames a second as its camera. The file is of the simulator's drawn face. In real time.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil

from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.take_index import read_index
from tests.support.contract import envelope
from tests.support.footage import write_footage
from tests.support.sound_card import VirtualCard
from tests.support.studies import LOOPBACK, edit_protocol, make_study
from tests.support.terminal import Terminal

SECONDS = 2.5


def has_gap(samples):
    """By a plain demodulation, whatever the checks made of it."""
    tone = envelope(samples, 44100, 20000, 0.004)
    return np.abs(tone - tone[0]).max() > 0.05 * np.abs(tone).max()


def session(folder, card, takes, footage):
    pacing = f"[session]\npractice_takes = 0\nbreak_every = 0\n{LOOPBACK}"
    study = make_study(folder, repetitions=takes, seconds=SECONDS, extra=pacing)
    options = ["--study", folder, "--protocol", study.name, "--participant", "p01", "--hands-free"]
    if footage:
        study = edit_protocol(study, "[take]", 'signals = ["audio", "video"]\n[take]')
        options += ["--camera", footage]
    enrol(study, "p01", "record", covers=("video",))
    began = time.monotonic()
    with Terminal("collect", *options, env=card.env | {"COLUMNS": "130", "LINES": "40"}) as tui:
        tui.ignore_output()
        while len(taken := read_index(study, "p01").takes) < takes:
            assert time.monotonic() < began + 5 * takes + 30, (
                f"It stopped after {len(taken)} takes."
            )
            time.sleep(1)
        recorder = psutil.Process(tui.process.pid)
        cpu = sum(sum(each.cpu_times()[:2]) for each in (recorder, *recorder.children()))
        cores = cpu / (time.monotonic() - began)
    cut = [take for take in taken if take.files]
    # From a take's last sample until its last file is on the disk. The next prompt waits for that.
    waits = [
        max((folder / file.path).stat().st_mtime for file in take.files)
        - datetime.fromisoformat(take.record.start).timestamp()
        - SECONDS
        for take in cut
    ]
    starts = [datetime.fromisoformat(take.record.start).timestamp() for take in cut]
    return (
        len(taken),
        sum(not take.usable for take in taken),
        sum(has_gap(take.files[0].load(folder)[0]) for take in cut),
        f"{np.median(np.diff(starts)):.3f}",
        f"{np.median(waits):.3f} ({max(waits):.3f})",
        min(take.files[1].frames for take in cut) if footage else "-",
        f"{cores:.2f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=40)
    takes = parser.parse_args().takes
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((card := VirtualCard(48000)).remove)
        card.start()
        footage = write_footage(folder / "face.mp4", seconds=SECONDS, size=(640, 480))
        print(
            "| Signals | Takes | Rejected | With an audio gap | Seconds a take | Seconds from its "
            "end to the disk (most) | Fewest frames | Cores busy |\n" + "| --- " * 8 + "|"
        )
        for name, camera in {"Audio": None, "Audio and video": footage}.items():
            print(
                "|",
                name,
                "|",
                " | ".join(map(str, session(folder / name, card, takes, camera))),
                "|",
            )


if __name__ == "__main__":
    main()
