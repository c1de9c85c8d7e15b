"""Simulated devices that misbehave as real ones do."""

from dataclasses import replace

import numpy as np

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room


class ProcessedSimulator(Simulator):
    """Passes what it captures through `process(samples, seconds since the sound last changed)`."""

    def __init__(self, process=lambda samples, _: samples, speed=10, **room):
        super().__init__(Room(**room), speed=speed)
        self._process, self._seconds = process, 0

    def loop(self, samples):
        super().loop(samples)
        self._seconds = 0

    def capture(self, frames):
        seconds = self._seconds + np.arange(frames) / self.room.rate
        self._seconds += frames / self.room.rate
        block = super().capture(frames)
        return block._replace(samples=self._process(block.samples, seconds).astype(np.float32))


class WrongRateSimulator(Simulator):
    """Claims 44100 Hz, and drops a frame every so often at any rate but its true one."""

    def __init__(self, true_rate=48000, every_seconds=0.05, **room):
        super().__init__(Room(**room), speed=10)
        self.openings = []
        self._true_rate, self._every_seconds, self._seconds = true_rate, every_seconds, 0

    @property
    def other_rates(self):
        return tuple({44100, 48000} - {self.room.rate})

    def try_rate(self, rate):
        self.room = replace(self.room, rate=rate)
        self.info = self.info.model_copy(update={"rate": rate})

    def stall(self, seconds):
        """From now on, everything is heard so much later."""
        more = self._acoustics.render(round(seconds * self.room.rate))
        self._in_flight = np.concatenate([self._in_flight, more], axis=1)

    async def open(self):
        self.openings.append(self.room.rate)
        self._seconds = 0
        return await super().open()

    def capture(self, frames):
        block, before = super().capture(frames), self._seconds
        self._seconds += frames / self.room.rate
        due = self._seconds // self._every_seconds > before // self._every_seconds
        return block._replace(
            samples=block.samples[:, int(due and self.room.rate != self._true_rate) :]
        )


class ResamplingSimulator(WrongRateSimulator):
    """As MME, it never skips, but loses the top of the band at any rate but its true one."""

    def __init__(self, true_rate=48000, cutoff_hz=19000, given_rate=None, **room):
        super().__init__(true_rate, every_seconds=1e9, **room)
        self._cutoff_hz, self._given_rate, self._speed = cutoff_hz, given_rate, 100
        self.try_rate(given_rate or 44100)

    @property
    def other_rates(self):
        return () if self._given_rate else super().other_rates

    def try_rate(self, rate):
        super().try_rate(rate)
        self.room = replace(
            self.room, cutoff_hz=None if rate == self._true_rate else self._cutoff_hz
        )


class ZerosSimulator(Simulator):
    """Gives exact zeros until it has been opened so often."""

    def __init__(self, until_opening, faults=()):
        super().__init__(Room(), speed=100, faults=faults)
        self.until_opening, self.openings = until_opening, 0

    async def open(self):
        self.openings += 1
        return await super().open()

    def capture(self, frames):
        block = super().capture(frames)
        return block._replace(samples=block.samples * (self.openings >= self.until_opening))
