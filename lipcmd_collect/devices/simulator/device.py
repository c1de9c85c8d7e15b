"""The simulator: a room with a talker in it, and faults on demand. A test instrument."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from lipcmd_collect.devices.base import AudioDevice, Block
from lipcmd_collect.devices.mixer import Mixer
from lipcmd_collect.devices.simulator import talker
from lipcmd_collect.devices.simulator.room import Room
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
_MOVEMENT_HOP = 64  # Frames between the talker's poses.
_VOICE_DBFS = -35


class Simulator(AudioDevice):
    """`faults` spoils one take each, in order; None leaves a take clean."""

    simulated = True

    def __init__(self, room: Room, speed: float = 1, faults: Iterable[Fault | None] = ()) -> None:
        self.room = room
        self.info = DeviceInfo(end="simulated", name="simulator", rate=room.rate)
        self.faults = deque(faults)
        self.movement_end_seconds = 0.0  # Of the last word, from its take's start.
        self._speed = speed
        self._rng = talker.seeded("room", room.seed)
        self._reset()

    def _reset(self) -> None:
        self._mixer = Mixer(self.room.rate)
        self._in_flight = np.zeros(
            round(self.room.latency_seconds * self.room.rate) + 1, np.float32
        )
        self._carrier_hz = 0.0
        self._frame = 0
        self._beep_frame = 0
        self._echo = np.zeros((2, 0), np.float32)
        self._voice = np.zeros(0, np.float32)
        self._last_heard = np.zeros(1, np.float32)
        self._fault: Fault | None = None
        self._due = time.monotonic()

    async def open(self) -> DeviceInfo:
        self._reset()
        return self.info

    async def close(self) -> None:
        self.loop(None)

    async def read(self) -> Block:
        speed = self._speed if self._carrier_hz else 1  # Silence is not worth a busy core.
        seconds = min(max(0.02, speed * 0.002), 0.2)
        self._due = max(self._due + seconds / speed, time.monotonic() - 0.05)
        await asyncio.sleep(self._due - time.monotonic())
        return self.capture(round(seconds * self.room.rate))

    def loop(self, samples: Samples | None) -> None:
        self._carrier_hz = 0.0
        if samples is not None:
            peak = int(np.argmax(np.abs(np.fft.rfft(samples))))
            self._carrier_hz = peak * self.room.rate / len(samples)
            samples = samples * np.float32(self.room.response(self._carrier_hz))
        self._mixer.loop(samples)

    def play(self, samples: Samples) -> None:
        if self._fault != "no_beep":
            self._mixer.play(samples)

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
        self._beep_frame = self._frame + len(self._in_flight) - 1
        change = talker.echo_change(
            participant,
            word,
            attributes,
            carrier_hz=self._carrier_hz,
            rate=room.rate / _MOVEMENT_HOP,
            take_seconds=room.take_seconds,
            rng=self._rng,
            onset_seconds=room.onset_seconds,
            pause_seconds=room.pause_seconds,
        )
        if fault in ("starts_early", "ends_late"):
            edge = BEEP_SECONDS + GUARD_SECONDS + room.take_seconds * (fault == "ends_late")
            change = _fastest_at(round(edge * room.rate / _MOVEMENT_HOP), change)
        change *= 0 if fault == "no_movement" or mode == "still" else amplitude(room.echo_db)
        self._echo = _stretch(self._weights(change))
        self.movement_end_seconds = self._echo.shape[1] / room.rate - BEEP_SECONDS - GUARD_SECONDS
        self._voice = np.zeros(0, np.float32)
        if fault == "voice" or mode == "voiced":
            vowel = talker.voice(room.rate, min(0.4, room.take_seconds / 2), self._rng)
            lead = round(_FAULT_SECONDS * room.rate)
            self._voice = np.pad(amplitude(_VOICE_DBFS) * vowel, (lead, 0)).astype(np.float32)

    def capture(self, frames: int) -> Block:
        """The next `frames` frames, with no regard to the clock."""
        sound = np.concatenate([self._in_flight, self._mixer.render(frames)])
        self._in_flight = sound[frames:]
        heard = sound[1 : frames + 1].copy()
        since_beep = self._frame - self._beep_frame
        first = max(0, -since_beep)
        since = slice(since_beep + first, max(0, since_beep + frames))
        echo = self._echo[:, since]
        moving = slice(first, first + echo.shape[1])
        heard[moving] += echo[0] * heard[moving] + echo[1] * sound[moving]
        if (wobble := self.room.wobble(self._frame, frames, self._carrier_hz)) is not None:
            now, before = self._weights(wobble)
            joined = np.concatenate([self._last_heard, heard])
            heard, self._last_heard = now * heard + before * joined[:-1], joined[-1:]
        heard *= amplitude(self.room.gain_db)
        for tone in self.room.other_tones(self._frame, frames):
            heard += tone
        self._frame += frames
        heard += self.room.noise(frames, self._rng)
        heard[first : first + len(self._voice[since])] += self._voice[since]
        heard, gap = self._inject_fault(heard, since_beep) if self._fault else (heard, False)
        return Block(heard[None], time.perf_counter() - frames / self.room.rate, gap)

    def _weights(self, change: np.ndarray) -> Samples:
        """Weights on a sample and the one before it, which give the carrier any gain and phase."""
        radians = 2 * np.pi * self._carrier_hz / self.room.rate
        before = -change.imag / (np.sin(radians) or 1)
        return np.array([change.real - before * np.cos(radians), before], np.float32)

    def _inject_fault(self, heard: Samples, since_beep: int) -> tuple[Samples, bool]:
        rate, fault = self.room.rate, self._fault
        if fault == "no_tone":
            quiet = np.clip([0.07 * rate, (self.room.take_seconds + 0.15) * rate], since_beep, None)
            heard[slice(*(quiet.astype(int) - since_beep))] *= 1e-5
        at = round(_FAULT_SECONDS * rate) - since_beep
        if not 0 <= at < len(heard):
            return heard, False
        if fault == "unplugged":
            raise DeviceError("The simulated device was unplugged.", "It comes back by itself.")
        if fault == "clipping":
            heard[at : at + 200] = np.clip(heard[at : at + 200] * 1000, -1, 1)
        elif fault == "non_finite":
            heard[at] = np.nan
        elif fault == "unflagged_gap":
            heard = np.delete(heard, at)
        return heard, fault == "gap"


def _fastest_at(point: int, change: np.ndarray) -> np.ndarray:
    """The word, shifted so that `point` cuts it where it is fast and leaves some on each side."""
    speeds = np.abs(np.diff(change))
    first, last = np.quantile(np.flatnonzero(speeds) if speeds.any() else 0, [0.25, 0.75]).astype(
        int
    )
    delay = point - first - int(np.argmax(speeds[first : last + 1]))
    return np.pad(change, (max(delay, 0), 0))[max(-delay, 0) :]


def _stretch(rows: Samples) -> Samples:
    """Straight lines from each of the talker's poses to the next."""
    rise = np.arange(_MOVEMENT_HOP, dtype=np.float32) / _MOVEMENT_HOP
    pairs = np.stack([rows[:, :-1], rows[:, 1:]], axis=-1)
    return np.asarray((pairs @ np.stack([1 - rise, rise])).reshape(len(rows), -1))
