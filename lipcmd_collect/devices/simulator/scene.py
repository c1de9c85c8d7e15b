"""What the simulated devices share: one clock, and the talker's mouth."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from lipcmd_collect.devices.simulator.free_talker import POSES_PER_SECOND, Act
from lipcmd_collect.devices.simulator.talker import MovingMouth

_POLL_SECONDS = 0.002
_MAX_IDLE_POLLS = 250
_RECENT_ACTS = 32


class Scene:
    def __init__(self) -> None:
        self.now = time.perf_counter()  # A simulator that is sped up runs ahead of that clock.
        self.filmed_until = math.inf  # The sound waits for a camera that is open.
        self.participant = ""
        self.recent: deque[Act] = deque(maxlen=_RECENT_ACTS)  # With times by its clock.
        self._acts: Iterator[Act] = iter(())
        self._next_act: Act | None = None
        self._poses = np.zeros((4, 1))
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
        self.participant = participant
        self._poses = np.pad(mouth.poses, ((0, 2), (0, 0))) if mouth else np.zeros((4, 1))
        self._times = start + np.arange(self._poses.shape[1]) / rate

    def perform(self, participant: str, acts: Iterable[Act]) -> None:
        """They do these with no prompt. The times count from now."""
        origin, self.participant = self.now, participant
        self._acts = (each._replace(start_seconds=origin + each.start_seconds) for each in acts)
        self._next_act = next(self._acts, None)

    def begin_act(self, before: float) -> Act | None:
        """The next one, if it starts before then. One device asks, and the camera sees it."""
        if not (act := self._next_act) or act.start_seconds >= before:
            return None
        self._next_act, self._poses = next(self._acts, None), act.seen
        self._times = act.start_seconds + np.arange(act.seen.shape[1]) / POSES_PER_SECOND
        self.recent.append(act)
        return act

    def pose_at(self, when: float) -> tuple[float, ...]:
        """As an act's `seen`."""
        return tuple(float(np.interp(when, self._times, each)) for each in self._poses)
