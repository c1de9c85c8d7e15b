"""A session on the virtual card: what it adds to the participant's time, and where takes start."""

import argparse
import asyncio
import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.signal import correlate

from benchmarks.timing import print_table
from lipcmd_collect.devices.soundcard.device import SoundCard
from lipcmd_collect.devices.soundcard.selection import SoundCardOptions
from lipcmd_collect.recorder.capture.capture import Capture, CapturedTake
from lipcmd_collect.recorder.capture.cutter import Cutter
from lipcmd_collect.recorder.session import Session
from lipcmd_collect.signals.acoustic.beep import BEEP_SECONDS, GUARD_SECONDS, beep
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import enrol
from tests.support.processes import COMMAND
from tests.support.recorder import recorder_on
from tests.support.sound_card import VirtualCard
from tests.support.studies import LOOPBACK

RATE = 48000
MARK = np.random.default_rng(0).normal(0, 0.02, 2000).astype(np.float32)
# The beep, then a burst of noise at a known time: where that lies in a take shows where it was cut.
CUE = np.concatenate([beep(RATE), np.zeros(RATE // 2, np.float32), MARK])


async def hands_free(folder, takes):
    """The real recorder and headless controller, with a stopwatch on the session's calls."""
    study = Study.create(folder, "lipcmd")
    with study.protocol_path.open("a") as protocol:
        protocol.write(f"\n{LOOPBACK}")
    enrol(study, "p01", "record")
    starts, last_blocks = [], []
    start, feed = Session.start, Capture.feed

    def timed_start(*given, **named):
        starts.append(time.perf_counter())
        return start(*given, **named)

    def timed_feed(*given):
        arrived = time.perf_counter()
        if isinstance(event := feed(*given), CapturedTake):
            last_blocks.append(arrived)
        return event

    with patch.object(Session, "start", timed_start), patch.object(Capture, "feed", timed_feed):
        async with recorder_on(study, SoundCard(SoundCardOptions(rate=RATE))) as recorder:
            arguments = ("--participant", "p01", "--headless", "--takes", str(takes + 1))
            controller = await asyncio.create_subprocess_exec(
                *COMMAND, "controller", recorder.url, *arguments, stdout=asyncio.subprocess.DEVNULL
            )
            assert await controller.wait() == 0
    timing = study.protocol.take
    floor = timing.prompt_seconds + BEEP_SECONDS + GUARD_SECONDS + timing.seconds
    whole = (starts[takes] - starts[0]) / takes
    own = np.mean(np.subtract(starts[1:], last_blocks[:takes]))
    return whole, floor, own


def mark_ms(take):
    correlation = correlate(take, MARK, "valid") / (MARK @ MARK)
    assert correlation.max() > 0.5, "the take does not hold the mark"
    return 1000 * np.argmax(correlation) / RATE


async def our_take():
    card = SoundCard(SoundCardOptions(rate=RATE))
    await card.open()
    cutter = Cutter(RATE, RATE, RATE)
    card.play(CUE)
    while not (cut := cutter.feed(await card.read())):
        pass
    await card.close()
    return cut.samples[0]


def playrec_take():
    import sounddevice

    played = np.concatenate([CUE, np.zeros(RATE, np.float32)])
    heard = sounddevice.playrec(played, RATE, channels=1, blocking=True)
    return heard[round((BEEP_SECONDS + GUARD_SECONDS) * RATE) :, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=30)
    parser.add_argument("--openings", type=int, default=30)
    given = parser.parse_args()
    card = VirtualCard(RATE)
    try:
        card.start()
        os.environ.update(card.env)
        with tempfile.TemporaryDirectory() as folder:
            whole, floor, own = asyncio.run(hands_free(Path(folder), given.takes))
        ours = np.ptp([mark_ms(asyncio.run(our_take())) for _ in range(given.openings)])
        theirs = np.ptp([mark_ms(playrec_take()) for _ in range(given.openings)])
    finally:
        card.remove()
    share = f"{ours / theirs:.3f} of it" if theirs else "the rival has none here"
    rows = [
        (
            "A hands-free take",
            f"{whole:.3f} s",
            f"its parts: {floor:.2f} s",
            f"{whole / floor:.3f}x",
            "within 1.08x",
        ),
        (
            "Checks, fsync and wire",
            f"{own * 1000:.1f} ms",
            "the take",
            f"{own / whole:.2%}",
            "under 1%",
        ),
        (
            "Spread of a take's start",
            f"{ours:.2f} ms",
            f"playrec: {theirs:.1f} ms",
            share,
            "a tenth; 1 ms",
        ),
    ]
    print_table(("Work", "Ours", "Against", "Result", "Target"), rows)


if __name__ == "__main__":
    main()
