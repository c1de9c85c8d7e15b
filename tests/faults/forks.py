"""The real command line, in processes that start fast enough to be killed by the thousand."""

import json
import multiprocessing
import os
import sys
from datetime import datetime, timedelta

import numpy as np

MARK_HZ, MARK_STEP_HZ, MARK_LEVEL = 16500, 100, 3e-4
MARK_SHADE = 40
WORDS = ("help", "play", "good bye", "no", "你好")

_PRELOADED = (
    "tests.faults.forks",
    "lipcmd_collect.cli.app",
    "lipcmd_collect.cli.session_runner",
    "lipcmd_collect.dataset.publish",
    "lipcmd_collect.devices.simulator.camera",
    "lipcmd_collect.recorder.capture.video_sensor",
    "lipcmd_collect.recorder.server.listener",
    "lipcmd_collect.recorder.simulate",
)


class Fork:
    """One command. What it prints goes to the file `log`."""

    def __init__(self, log, *arguments, env=None, days_back=0):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(list(_PRELOADED))
        self.log = log
        log.write_bytes(b"")
        self.process = context.Process(
            target=_run, args=(log, list(map(str, arguments)), env or {}, days_back)
        )
        self.process.start()

    @property
    def running(self):
        return self.process.is_alive()

    def lines(self):
        whole = self.log.read_text("utf-8").split("\n")[:-1]
        return [json.loads(line) for line in whole if line.startswith("{")]

    def kill(self):
        self.process.kill()
        self.wait()

    def wait(self):
        self.process.join(120)
        assert "Traceback" not in (said := self.log.read_text("utf-8", "replace")), said
        return self.process.exitcode


def word_in(samples, rate):
    """The word that the simulated talker was reading, going by the audio alone."""
    hz = MARK_HZ + MARK_STEP_HZ * np.arange(len(WORDS))
    waves = np.exp(-2j * np.pi * np.outer(hz, np.arange(len(samples))) / rate)
    return WORDS[np.argmax(np.abs(waves @ (samples * np.hanning(len(samples)))))]


def word_seen_in(clip):
    """The word that the simulated talker was reading, going by every frame of the video."""
    marks = {round(frame.picture.luma[:4, :4].mean() / MARK_SHADE) for frame in clip.frames()}
    (mark,) = marks
    return WORDS[mark - 1]


def _run(log, arguments, env, days_back):
    from lipcmd_collect.cli import main

    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.stdout = sys.stderr = os.fdopen(descriptor, "w", buffering=1)
    os.environ.update(env)
    _mark_the_simulator()
    _mark_the_camera()
    _set_the_clock_back(days_back)
    sys.argv[1:] = arguments
    main()


def _mark_the_simulator():
    """Add a faint tone for each word, so that a take under another label gives itself away."""
    from lipcmd_collect.devices.simulator.device import Simulator

    on_prompt, capture = Simulator.on_prompt, Simulator.capture
    mark = {"hz": 0, "frame": 0}

    def witness_and_mark(device, participant, word, *more):
        mark["hz"] = MARK_HZ + MARK_STEP_HZ * WORDS.index(word)
        on_prompt(device, participant, word, *more)

    def capture_marked(device, frames):
        block = capture(device, frames)
        at = mark["frame"] + np.arange(block.frames)
        mark["frame"] += len(at)
        block.samples[:] += MARK_LEVEL * np.sin(2 * np.pi * mark["hz"] * at / device.room.rate)
        return block

    Simulator.on_prompt, Simulator.capture = witness_and_mark, capture_marked


def _mark_the_camera():
    """Give a corner of the picture a shade for each word."""
    from lipcmd_collect.devices.simulator.camera import SimulatedCamera

    on_prompt, read = SimulatedCamera.on_prompt, SimulatedCamera.read
    mark = {"shade": 0}

    def witness_and_mark(device, participant, word, *more):
        mark["shade"] = MARK_SHADE * (1 + WORDS.index(word))
        on_prompt(device, participant, word, *more)

    async def read_marked(device):
        frame = await read(device)
        frame.picture.luma[:4, :4] = mark["shade"]
        return frame

    SimulatedCamera.on_prompt, SimulatedCamera.read = witness_and_mark, read_marked


def _set_the_clock_back(days):
    from lipcmd_collect.study import records

    class Wrong(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) - timedelta(days=days)

    records.datetime = Wrong
