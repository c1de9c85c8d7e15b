"""Capture times, from a device's own count of time and the times at which its frames arrived."""

import math
from collections import deque
from statistics import median

_MAX_DRIFT = 2e-4  # Of a device's clock against the computer's.
_WINDOW_SECONDS = 3  # Longer than any stall that a camera survives.
_AGES_SECONDS = (-0.1, 30)  # A driver that reports any other is reading two clocks.
_AGED_BLOCKS = 48  # About a second. One report is 20 ms out, and their median 5 ms.


class FrameClock:
    """Blocks arrive late by varying amounts but never early, so the least delay is the true one.

    That fails behind a sound server, where each stall leaves a backlog that makes every later block
    late. So a driver that reports how old its blocks are is believed.
    """

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._frames = 0
        self._first_frame_time = math.inf
        self._reported: deque[float] = deque(maxlen=_AGED_BLOCKS)  # Of the first frame too.

    def time_of(self, frames: int, arrived: float, *, gap: bool, age: float = 0) -> float:
        """When the first of the next `frames` frames was captured. `age` is how long before its
        arrival the driver says that was, or zero."""
        start, self._frames = self._frames / self._rate, self._frames + frames
        before = math.inf if gap else self._first_frame_time + _MAX_DRIFT * frames / self._rate
        self._first_frame_time = min(before, arrived - self._frames / self._rate)
        if gap:
            self._reported.clear()
        if age and _AGES_SECONDS[0] < age < _AGES_SECONDS[1]:
            self._reported.append(arrived - age - start)
        return (median(self._reported) if self._reported else self._first_frame_time) + start


class CameraClock:
    """As `FrameClock`, from a camera's own stamps. Those may jump, or run at quite another rate,
    so only the latest frames count."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque()  # Their stamps and arrivals.
        self._last = -math.inf

    def time_of(self, stamp: float, arrived: float) -> float:
        recent = self._recent
        if recent and stamp <= recent[-1][0]:
            recent.clear()
        recent.append((stamp, arrived))
        while recent[0][1] < arrived - _WINDOW_SECONDS:
            recent.popleft()
        self._last = max(stamp + min(at - then for then, at in recent), self._last + 1e-3)
        return self._last
