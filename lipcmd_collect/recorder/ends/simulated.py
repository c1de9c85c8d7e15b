"""The simulated end: a room with a talker in it, and faults on demand. A test instrument."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from lipcmd_collect.dsp.stimulus import Mixer
from lipcmd_collect.dsp.units import Samples, amplitude
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.recorder.ends import talker
from lipcmd_collect.recorder.ends.base import Block, End
from lipcmd_collect.study.protocol import Attributes
from lipcmd_collect.study.records import Device

Fault = Literal["no_beep", "no_tone", "gap", "unflagged_gap", "clipping", "non_finite", "unplugged"]

_FAULT_SECONDS = 0.25  # After the beep: inside the shortest take.
_NOISE_FRAMES = 1 << 20


@dataclass(frozen=True)
class Room:
    rate: int = 44100
    latency_seconds: float = 0.06
    gain_db: float = -9
    noise_dbfs: float = -60
    take_seconds: float = 2.5  # The talker keeps within it.
    onset_seconds: float | None = None  # From the beep's start to the first movement.
    seed: str = ""


class SimulatedEnd(End):
    """`faults` spoils one take each, in order; None leaves a take clean."""

    simulated = True

    def __init__(self, room: Room, speed: float = 1, faults: Iterable[Fault | None] = ()) -> None:
        self.room = room
        self.device = Device(end="simulated", name="simulator", rate=room.rate)
        self.faults = deque(faults)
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
        self._fault: Fault | None = None
        self._due = time.monotonic()

    async def open(self) -> Device:
        self._reset()
        return self.device

    async def close(self) -> None:
        self.loop(None)

    async def read(self) -> Block:
        speed = self._speed if self._carrier_hz else 1  # Silence is not worth a busy core.
        seconds = min(max(0.02, speed * 0.002), 0.2)
        self._due = max(self._due + seconds / speed, time.monotonic() - 0.05)
        await asyncio.sleep(self._due - time.monotonic())
        return self.capture(round(seconds * self.room.rate))

    def loop(self, samples: Samples | None) -> None:
        self._mixer.loop(samples)
        self._carrier_hz = 0.0
        if samples is not None:
            peak = int(np.argmax(np.abs(np.fft.rfft(samples))))
            self._carrier_hz = peak * self.room.rate / len(samples)

    def play(self, samples: Samples) -> None:
        if self._fault != "no_beep":
            self._mixer.play(samples)

    def witness(self, participant: str, word: str, attributes: Attributes) -> None:
        room = self.room
        self._fault = self.faults.popleft() if self.faults else None
        self._beep_frame = self._frame + len(self._in_flight) - 1
        change = talker.echo_change(
            participant,
            word,
            attributes,
            self._carrier_hz,
            room.take_seconds,
            self._rng,
            room.onset_seconds,
        )
        # Weights on a sample and the one before it can give the carrier any gain and phase.
        radians = 2 * np.pi * self._carrier_hz / room.rate
        before = -change.imag / np.sin(radians)
        self._echo = _stretch(np.stack([change.real - before * np.cos(radians), before]), room.rate)

    def capture(self, frames: int) -> Block:
        """The next `frames` frames, with no regard to the clock."""
        sound = np.concatenate([self._in_flight, self._mixer.render(frames)])
        self._in_flight = sound[frames:]
        heard = sound[1 : frames + 1].copy()
        since_beep = self._frame - self._beep_frame
        self._frame += frames
        first = max(0, -since_beep)
        echo = self._echo[:, since_beep + first : max(0, since_beep + frames)]
        moving = slice(first, first + echo.shape[1])
        heard[moving] += echo[0] * heard[moving] + echo[1] * sound[moving]
        heard *= amplitude(self.room.gain_db)
        heard += amplitude(self.room.noise_dbfs) * self._noise(frames)
        return self._spoil(heard, since_beep) if self._fault else Block(heard)

    def _noise(self, frames: int) -> Samples:
        # Drawing fresh noise would take longer than everything else that a take needs.
        start = self._rng.integers(_NOISE_FRAMES)
        head = _noise_pool()[start : start + frames]
        return np.concatenate([head, np.resize(_noise_pool()[:frames], frames - len(head))])

    def _spoil(self, heard: Samples, since_beep: int) -> Block:
        rate, fault = self.room.rate, self._fault
        if fault == "no_tone":
            quiet = np.clip([0.07 * rate, (self.room.take_seconds + 0.15) * rate], since_beep, None)
            heard[slice(*(quiet.astype(int) - since_beep))] *= 1e-5
        at = round(_FAULT_SECONDS * rate) - since_beep
        if not 0 <= at < len(heard):
            return Block(heard)
        if fault == "unplugged":
            raise DeviceError("The simulated device was unplugged.", "It comes back by itself.")
        if fault == "clipping":
            heard[at : at + 200] = np.clip(heard[at : at + 200] * 1000, -1, 1)
        elif fault == "non_finite":
            heard[at] = np.nan
        elif fault == "unflagged_gap":
            heard = np.delete(heard, at)
        return Block(heard, gap=fault == "gap")


def _stretch(rows: np.ndarray, rate: int) -> Samples:
    """From the talker's rate to the room's."""
    coarse = np.arange(rows.shape[1]) * rate / talker.RATE
    fine = np.arange(int(coarse[-1]), dtype=np.float64)
    return np.array([np.interp(fine, coarse, row) for row in rows], np.float32)


@cache
def _noise_pool() -> Samples:
    return np.random.default_rng(0).standard_normal(_NOISE_FRAMES, np.float32) * np.float32(
        0.5**0.5
    )
