"""What the simulated devices share: one clock, and the talker's mouth."""

import asyncio
import math
import time
from collections.abc import Callable

import numpy as np

from lipcmd_collect.devices.simulator.talker import MovingMouth

_POLL_SECONDS = 0.002
_MAX_IDLE_POLLS = 250


class Scene:
    def __init__(self) -> None:
        self.now = time.perf_counter()  # A simulator that is sped up runs ahead of that clock.
        self.filmed_until = math.inf  # The sound waits for a camera that is open.
        self.participant = ""
        self._poses = np.zeros((2, 1))
        self._times = np.zeros(1)
        self._due = 0.0

    def catch_up(self) -> None:
        """Only between takes, so that none has a hole in it."""
        self.now = max(self.now, time.perf_counter())

    async def pace(self, real_seconds: float) -> None:
        """Wait until so long after the last call was due."""
        self._due = max(self._due + real_seconds, time.monotonic() - 0.05)
        await asyncio.sleep(self._due - time.monotonic())

    async def wait_while(self, behind: Callable[[], bool]) -> None:
        """For the other device to catch up, unless nobody reads that any more."""
        idle = 0
        while behind() and idle < _MAX_IDLE_POLLS:
            before = self.now, self.filmed_until
            await asyncio.sleep(_POLL_SECONDS)
            idle = idle + 1 if before == (self.now, self.filmed_until) else 0

    def speak(self, participant: str, mouth: MovingMouth | None, start: float, rate: float) -> None:
        """With no mouth, they keep still. It has `rate` poses a second."""
        self.participant, self._poses = participant, mouth.poses if mouth else np.zeros((2, 1))
        self._times = start + np.arange(self._poses.shape[1]) / rate

    def pose_at(self, when: float) -> tuple[float, float]:
        opening, pout = (float(np.interp(when, self._times, each)) for each in self._poses)
        return opening, pout
