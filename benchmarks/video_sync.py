"""Whether stored video and audio agree: `python -m benchmarks.video_sync [--data FOLDER]`.

The devices are simulated, and each error is against the times at which they really took each frame
and sample. FOLDER has `grid/` and `gestures/`, for real faces and real echoes.
"""

import argparse
import asyncio
import os
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.timing import print_table
from lipcmd_collect.devices.clock import FrameClock
from lipcmd_collect.devices.simulator.camera import CameraTiming
from lipcmd_collect.home import HOME_VARIABLE
from lipcmd_collect.recorder.doctor.synchrony import lip_change, match_delay
from lipcmd_collect.signals.video.landmarks import INNER_LIPS, MOUTH_CORNERS, FaceTracker
from lipcmd_collect.signals.video.media_file import read_frames
from lipcmd_collect.signals.video.observation import Observer
from lipcmd_collect.signals.video.video import Video
from tests.support.backlog import RATE, beep_time, onset, opened_card, stall
from tests.support.footage import make_video_study
from tests.support.sound_card import VirtualCard
from tests.support.synchrony import change_in, devices, doctor, echo_of, session


def ms(seconds):
    return f"{1000 * seconds:.0f} ms"


def stored_errors(view, delay, takes, rng, *, measured=True):
    """Each device is opened anew for the session, and the clocks then drift at other speeds."""
    latency = rng.uniform(0, 0.1)

    def opened():
        timing = CameraTiming(delay, 0.008, rng.uniform(-500, 500), dropped_share=0.05)
        card = {"capture_ppm": rng.uniform(-150, 150), "capture_jitter_seconds": 0.004}
        seed = str(rng.integers(1 << 30))
        return devices(study.protocol, timing, seed, capture_latency_seconds=latency, **card)

    with tempfile.TemporaryDirectory() as folder:
        os.environ[HOME_VARIABLE] = f"{folder}/home"
        study = make_video_study(Path(folder), repetitions=takes // 2, video=f'view = "{view}"')
        found = doctor(study.protocol, *opened()).camera.delay.seconds if measured else None
        errors = [np.abs(each).max() for each in session(study, *opened(), minutes=30)[1]]
    by_doctor = "none" if found is None else ms(found)
    ends = errors[0], errors[-1], max(errors)
    return view, ms(delay), ms(latency), by_doctor, len(errors), *map(ms, ends)


def real_lips(paths):
    """The clips one after another, with a gap for each cut, and the lips' height and width."""
    seen, shapes = [], []
    for path in paths:
        observer, tracker = Observer(Video()), FaceTracker()
        start = seen[-1].time + 0.2 if seen else 0
        for frame in read_frames(path):
            if (points := tracker.track(frame)) is not None:
                seen.append(observer.observe(frame)._replace(time=start + frame.time))
                shapes.append(
                    [np.hypot(*np.subtract(*points[at])) for at in (INNER_LIPS, MOUTH_CORNERS)]
                )
    shapes = np.transpose(shapes)
    return seen, (shapes - shapes.min(axis=1, keepdims=True)) / np.ptp(shapes[0])


def print_real(data, sets, rng):
    clips = sorted((data / "grid" / "speaker-1").glob("*.mp4"))[: 4 * sets]
    people = [real_lips(clips[at : at + 4]) for at in range(0, len(clips), 4)]
    hands = [soundfile.read(path)[0] for path in sorted((data / "gestures").glob("*/*.wav"))]
    own, other, real = [], [], []
    for number, (seen, shapes) in enumerate(people):
        for _ in range(5):
            delay = rng.uniform(-0.15, 0.55)
            lips = lip_change([each._replace(time=each.time + delay) for each in seen])
            echo = echo_of([each.time for each in seen], shapes, rng)
            own.append((match_delay(echo, lips).seconds, delay))
            other.append(match_delay(echo, lip_change(people[number - 1][0])).seconds)
            gestures = np.concatenate([hands[at] for at in rng.permutation(len(hands))])
            real.append(match_delay(change_in(gestures[: 13 * 44100]), lips).seconds)
    errors = [abs(found - delay) for found, delay in own if found is not None]
    worst = f"{ms(np.median(errors))}, at worst {ms(max(errors))}" if errors else ""
    rows = [("A simulated echo of their landmarks", f"{len(errors)} of {len(own)}", worst)]
    for name, found in (("That of other sentences", other), ("Real echoes of hands", real)):
        rows.append((name, f"{len(found) - found.count(None)} of {len(found)}", ""))
    print_table(("Real faces, against", "A delay is given", "Median error"), rows)


def note_beeps(stream, times):
    """A second, short way from the virtual microphone tells when each beep really came."""
    clock, frames = FrameClock(RATE), 240
    while len(data := stream.read(4 * frames)) == 4 * frames:
        began = clock.time_of(frames, time.perf_counter(), gap=False)
        at = onset(np.frombuffer(data, np.float32))
        if at is not None and not (times and began - times[-1] < 0.5):
            times.append(began + at)


async def print_backlog(openings):
    command = f"parec --raw --format=float32le --rate={RATE} --channels=1 --latency-msec=5"
    true, rows = [], {seconds: [] for seconds in (0, 0.15, 0.6)}
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE) as listener:
        threading.Thread(target=note_beeps, args=[listener.stdout, true], daemon=True).start()
        try:
            await asyncio.sleep(2)
            for _ in range(openings):
                async with opened_card() as card:
                    for seconds, row in rows.items():
                        if seconds:
                            await stall(card, seconds)
                        _, captured, arrived = await beep_time(card)
                        await asyncio.sleep(0.05)
                        row.append((arrived - true[-1], captured - true[-1]))
        finally:
            listener.kill()
    print_table(
        ("After a stall of", "A block arrives late by", "Its time is out by"),
        [
            (ms(seconds), *(f"{ms(min(each))} to {ms(max(each))}" for each in np.transpose(row)))
            for seconds, row in rows.items()
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=20, help="in each session of 30 minutes")
    parser.add_argument("--data", type=Path)
    arguments, rng = parser.parse_args(), np.random.default_rng(1)
    rows = [
        stored_errors(view, delay, arguments.takes, rng)
        for view in ("mouth", "face")
        for delay in (0, 0.05, 0.1, 0.2, 0.3)
    ]
    rows.append(stored_errors("mouth", 0.3, arguments.takes, rng, measured=False))
    headings = "View", "Camera late by", "Card late by", "`doctor` found", "Takes"
    print_table((*headings, "Error in the first", "In the last", "Worst"), rows)
    if arguments.data:
        print_real(arguments.data, 10, rng)
    card = VirtualCard(RATE)
    try:
        card.start()
        os.environ.update(card.env)
        asyncio.run(print_backlog(5))
    finally:
        card.remove()


if __name__ == "__main__":
    main()
