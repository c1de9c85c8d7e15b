"""Simulated devices with wrong clocks, and the true times of what a session stored from them."""

import asyncio
from collections import deque
from contextlib import closing
from dataclasses import replace

import numpy as np

from lipcmd_collect.devices.base import Block
from lipcmd_collect.devices.simulator.camera import SimulatedCamera
from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.recorder.doctor.checkup import check_up
from lipcmd_collect.recorder.doctor.synchrony import echo_change
from lipcmd_collect.recorder.runner import SessionRunner
from lipcmd_collect.recorder.simulate import enrol_simulated
from lipcmd_collect.signals.acoustic.stimulus import Tones
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.wire import Open

_BITS, _BIT_PIXELS = 20, 8
_BLOCK_FRAMES = 2048


class LoggedSimulator(Simulator):
    """Keeps its latest blocks, with the times at which they really began."""

    def __init__(self, room):
        super().__init__(room, speed=100)
        self.log = deque(maxlen=200)

    def capture(self, frames):
        began, block = self.scene.now, super().capture(frames)
        self.log.append((began, block.samples[0].copy()))
        return block

    def true_start(self, stored):
        """Its noise tells one stretch of a steady sound from any other."""
        stream = np.concatenate([samples for _, samples in self.log])
        found = np.arange(len(stream) - stored.shape[1] + 1)
        for offset in range(0, stored.shape[1], 500):
            found = found[np.abs(stream[found + offset] - stored[0, offset]) < 2**-14]
        (at,) = found
        rate = self.room.true_rate
        return np.concatenate([began + np.arange(len(each)) / rate for began, each in self.log])[at]


class NumberingCamera(SimulatedCamera):
    """Once `numbers` is set, a row of bars in each frame says which it is."""

    live = True  # So its delay is kept, as a real camera's is.
    numbers = idle = False

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.exposures = []

    def _picture(self, when, fault):
        if self.idle:
            return self._last
        picture = super()._picture(when, fault)
        if self.numbers:
            bits = len(self.exposures) >> np.arange(_BITS) & 1
            picture.luma[:_BIT_PIXELS, : _BITS * _BIT_PIXELS] = (70 + 100 * bits).repeat(
                _BIT_PIXELS
            )
            self.exposures.append(when)
        return picture

    def true_time(self, picture):
        bars = picture.luma[_BIT_PIXELS // 2, _BIT_PIXELS // 2 :: _BIT_PIXELS][:_BITS]
        return self.exposures[(bars > 120) @ (1 << np.arange(_BITS))]


def devices(protocol, timing, seed="", **room):
    sound = LoggedSimulator(replace(Room.for_protocol(protocol, seed), **room))
    return sound, NumberingCamera(Video.of(protocol), sound.scene, seed=seed, timing=timing)


def doctor(protocol, sound, camera):
    return asyncio.run(check_up(protocol, sound, camera, lambda _: None))


def session(study, sound, camera, *, minutes=0, participant="sim01"):
    """Fills every slot, with the takes spread over so long. Gives the warnings at the first prompt,
    and for each take how much too late each frame of its stored file is against its stored WAV."""
    enrol_simulated(study, [participant])
    capture = Capture(sound, study.protocol, {"video": camera})
    for name, device in (("audio", sound), ("video", camera)):
        capture.attach(asyncio.run(device.open()), capture.sensors[name])
    camera.numbers, warnings, errors = True, None, []
    began, between = sound.scene.now, 60 * minutes / max(len(study.protocol.slots) - 1, 1)
    with closing(SessionRunner(study, capture, Open(participant=participant))) as runner:
        runner.update()
        while (running := runner.session).phase != "done":
            assert not running.paused_for, running.paused_for
            if write := running.due:
                result = runner.write(write)
                running.saved()
                if result and result.counts:
                    errors.append(_errors(study, participant, result.id, sound, camera))
            elif running.phase == "prompt" and running.prompt:
                warnings = runner.warnings if warnings is None else warnings
                _idle(sound, camera, began + between * running.progress.filled)
                running.start(running.prompt)
            else:
                blocks = [("audio", sound.capture(_BLOCK_FRAMES))]
                for name, block in blocks + [("video", each) for each in camera.capture(0)]:
                    if event := capture.feed(block, capture.sensors[name]):
                        runner.update(event)
    return warnings, errors


def _idle(sound, camera, until):
    """Both clocks run on, but nothing is drawn."""
    camera.idle = True
    while sound.scene.now < until:
        sound.capture(8 * _BLOCK_FRAMES)
        camera.capture(0)
    camera.idle = False


def _errors(study, participant, take_id, sound, camera):
    (take,) = (each for each in read_index(study, participant).takes if each.id == take_id)
    samples, clip = (file.load(study.root) for file in take.files)
    start = sound.true_start(samples)
    return np.array([time - (camera.true_time(picture) - start) for picture, time in clip.frames()])


def echo_of(times, movements, rng, echo=0.02):
    """The change in an echo that owes nothing to the simulator. Each movement, from 0 to 1, takes a
    reflector of any phase up to 25 mm either way and changes its strength. The head sways too."""
    at = np.arange(0, times[-1], 1 / 44100)
    response = 1 + 0.05 * np.exp(1j * np.sin(2 * np.pi * 0.3 * at))
    for movement in movements:
        moved, metres = (
            np.interp(at, times, movement),
            rng.choice([-1, 1]) * rng.uniform(4e-3, 25e-3),
        )
        turns = rng.uniform() + 2 * metres * moved * 20000 / 343
        response += echo * (1 + rng.uniform(-0.6, 1) * moved) * np.exp(2j * np.pi * turns)
    tone = (response * np.exp(2j * np.pi * 20000 * (1 + rng.uniform(-5e-5, 5e-5)) * at)).real
    return change_in(0.09 * tone + rng.normal(0, 1.5e-3, len(at)))


def change_in(samples):
    """Of a 20 kHz tone at 44.1 kHz."""
    return echo_change([Block(samples[None].astype(np.float32), 0)], 44100, Tones((20000,)))
