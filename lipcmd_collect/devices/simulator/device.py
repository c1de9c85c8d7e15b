"""The simulator: a room with a talker in it, and faults on demand. A test instrument."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.devices.base import AudioDevice, Block
from lipcmd_collect.devices.clock import FrameClock
from lipcmd_collect.devices.simulator import talker
from lipcmd_collect.devices.simulator.acoustics import HOP, Acoustics
from lipcmd_collect.devices.simulator.free_talker import POSES_PER_SECOND, Act
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.devices.simulator.scene import Scene
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.signals.acoustic.beep import BEEP_SECONDS, GUARD_SECONDS
from lipcmd_collect.signals.acoustic.units import Samples, amplitude
from lipcmd_collect.signals.verdict import Mode
from lipcmd_collect.study.records import DeviceInfo

Fault = Literal[
    "no_beep", "no_tone", "gap", "unflagged_gap", "clipping", "non_finite", "unplugged",
    "no_movement", "starts_early", "ends_late", "voice",
]  # fmt: skip

_FAULT_SECONDS = 0.25  # After the beep: inside the shortest take.
_VOICE_DBFS = -35
_MAX_LEAD_SECONDS = 0.5  # Of the sound over a simulated camera's frames.


class Simulator(AudioDevice):
    """`faults` spoils one take each, in order; None leaves a take clean."""

    simulated = True

    def __init__(self, room: Room, speed: float = 1, faults: Iterable[Fault | None] = ()) -> None:
        self.room = room
        self.info = DeviceInfo(end="simulated", name="simulator", rate=room.rate)
        self.speakers = room.speakers
        self.faults = deque(faults)
        self.movement_end_seconds = 0.0  # Of the last word, from its take's start.
        self.scene = Scene()
        self._read_at = time.perf_counter()
        self._speed = speed
        self._rng = talker.seeded("room", room.seed)
        self._jitter_rng = talker.seeded("jitter", room.seed)
        self._reset()

    def _reset(self) -> None:
        room = self.room
        self._acoustics = Acoustics(room)
        self._in_flight = np.zeros(
            (room.microphones, round(room.latency_seconds * room.rate)), np.float32
        )
        self._clock = FrameClock(room.rate)
        self._playing = False
        self._frame = 0
        self._beep_frame = 0
        self._echo = np.zeros((room.microphones, 0), np.float32)
        self._voice = np.zeros(0, np.float32)
        self._fault: Fault | None = None
        self.scene.catch_up()

    @property
    def now(self) -> float:
        return self.scene.now + time.perf_counter() - self._read_at

    async def open(self) -> DeviceInfo:
        self._reset()
        return self.info

    async def close(self) -> None:
        self.loop(None)

    async def read(self) -> Block:
        speed = self._speed if self._playing else 1  # Silence is not worth a busy core.
        seconds = min(max(0.02, speed * 0.002), 0.2)
        scene = self.scene
        await scene.pace(seconds / speed)
        await scene.wait_while(lambda: scene.filmed_until < scene.now - _MAX_LEAD_SECONDS)
        self._read_at = time.perf_counter()
        return self.capture(round(seconds * self.room.rate))

    def loop(self, samples: Samples | None) -> None:
        self._playing, self._acoustics.room = samples is not None, self.room
        self._acoustics.loop(samples)
        self._echo = self._echo[:, :0]

    def play(self, samples: Samples) -> None:
        if self._fault != "no_beep":
            self._acoustics.play(samples)

    def on_prompt(
        self,
        participant: str,
        word: str,
        attributes: Attributes,
        mode: Mode = "silent",
        seconds: float | None = None,
    ) -> None:
        self.room = room = replace(self.room, take_seconds=seconds or self.room.take_seconds)
        self._fault = fault = self.faults.popleft() if self.faults else None
        self._beep_frame = self._frame + self._in_flight.shape[1]
        mouth = talker.mouth_of(
            participant,
            word,
            attributes,
            rate=room.rate / HOP,
            take_seconds=room.take_seconds,
            rng=self._rng,
            onset_seconds=room.onset_seconds,
            pause_seconds=room.pause_seconds,
        )
        if fault in ("starts_early", "ends_late"):
            edge = BEEP_SECONDS + GUARD_SECONDS + room.take_seconds * (fault == "ends_late")
            shifts_m = _fastest_at(round(edge * room.rate / HOP), mouth.shifts_m)
            mouth = mouth._replace(shifts_m=shifts_m)
        gain = 0 if fault == "no_movement" or mode == "still" else amplitude(room.echo_db)
        self.scene.catch_up()
        beep_heard = self.scene.now + self._in_flight.shape[1] / room.true_rate
        self.scene.speak(participant, mouth if gain else None, beep_heard, room.true_rate / HOP)
        self._echo = self._acoustics.echo_of(mouth._replace(echoes=gain * mouth.echoes))
        self.movement_end_seconds = self._echo.shape[1] / room.rate - BEEP_SECONDS - GUARD_SECONDS
        self._voice = np.zeros(0, np.float32)
        if fault == "voice" or mode == "voiced":
            vowel = talker.voice(room.rate, min(0.4, room.take_seconds / 2), self._rng)
            lead = round(_FAULT_SECONDS * room.rate)
            self._voice = np.pad(amplitude(_VOICE_DBFS) * vowel, (lead, 0)).astype(np.float32)

    def capture(self, frames: int) -> Block:
        """The next `frames` frames, with no regard to the clock."""
        room = self.room
        if act := self.scene.begin_act(self.scene.now + room.latency_seconds + frames / room.rate):
            self._begin(act)
        sound = np.concatenate([self._in_flight, self._acoustics.render(frames)], axis=1)
        heard, self._in_flight = sound[:, :frames], sound[:, frames:].copy()
        since_beep = self._frame - self._beep_frame
        first = max(0, -since_beep)
        since = slice(since_beep + first, max(0, since_beep + frames))
        echo, voice = self._echo[:, since], self._voice[since]
        heard[:, first : first + echo.shape[1]] += echo
        heard *= amplitude(room.gain_db) * room.spurs(self._frame, frames)
        for tone in room.other_tones(self._frame, frames):
            heard += tone
        self._frame += frames
        for channel in heard:
            channel += room.noise(frames, self._rng)
        heard[:, first : first + len(voice)] += voice
        heard, gap = self._inject_fault(heard, since_beep) if self._fault else (heard, False)
        self.scene.now += frames / room.true_rate
        return Block(heard, self._time_of(frames), gap)

    def _begin(self, act: Act) -> None:
        """The sound that is played now is the first that can meet it."""
        room, poses = self.room, np.arange(act.seen.shape[1]) / POSES_PER_SECOND
        self._beep_frame = self._frame + self._in_flight.shape[1]
        wait = act.start_seconds - self.scene.now - room.latency_seconds
        times = np.arange(-wait, poses[-1] + 2 * HOP / room.rate, HOP / room.true_rate)
        if len(times) > 1:  # Or it passed while the device was closed.
            shifts_m = np.array([np.interp(times, poses, each) for each in act.echo.shifts_m])
            echoes = amplitude(room.echo_db) * act.echo.echoes
            self._echo = self._acoustics.echo_of(
                act.echo._replace(echoes=echoes, shifts_m=shifts_m)
            )

    def _time_of(self, frames: int) -> float:
        """Of the block that ends now, as a sound card's clock would work it out."""
        room = self.room
        streamed = self._frame / room.true_rate  # The scene's clock may jump between takes.
        jitter = self._jitter_rng.exponential(room.capture_jitter_seconds)
        arrived = streamed + room.capture_latency_seconds + jitter
        return self.scene.now - streamed + self._clock.time_of(frames, arrived, gap=False)

    def _inject_fault(self, heard: Samples, since_beep: int) -> tuple[Samples, bool]:
        rate, fault = self.room.rate, self._fault
        if fault == "no_tone":
            quiet = np.clip([0.07 * rate, (self.room.take_seconds + 0.15) * rate], since_beep, None)
            heard[:, slice(*(quiet.astype(int) - since_beep))] *= 1e-5
        at = round(_FAULT_SECONDS * rate) - since_beep
        if not 0 <= at < heard.shape[1]:
            return heard, False
        if fault == "unplugged":
            raise DeviceError("The simulated device was unplugged.", "It comes back by itself.")
        if fault == "clipping":
            heard[:, at : at + 200] = np.clip(heard[:, at : at + 200] * 1000, -1, 1)
        elif fault == "non_finite":
            heard[:, at] = np.nan
        elif fault == "unflagged_gap":
            heard = np.delete(heard, at, axis=1)
        return heard, fault == "gap"


def _fastest_at(pose: int, shifts_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """The word, shifted so that `pose` cuts it where it is fast and leaves some on each side."""
    speeds = np.abs(np.diff(shifts_m)).sum(axis=0)
    first, last = np.quantile(np.flatnonzero(speeds), [0.25, 0.75]).astype(int)
    delay = pose - first - int(np.argmax(speeds[first : last + 1]))
    return np.pad(shifts_m, ((0, 0), (max(delay, 0), 0)))[:, max(-delay, 0) :]
