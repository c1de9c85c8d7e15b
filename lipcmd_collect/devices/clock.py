"""Capture times, from a device's own count of time and the times at which its frames arrived."""

import math
from collections import deque

_MAX_DRIFT = 2e-4  # Of a device's clock against the computer's.
_WINDOW_SECONDS = 3  # Longer than any stall that a camera survives.


class FrameClock:
    """Blocks arrive late by varying amounts but never early, so the least delay is the true one."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._frames = 0
        self._first_frame_time = math.inf

    def time_of(self, frames: int, arrived: float, *, gap: bool) -> float:
        """When the first of the next `frames` frames was captured."""
        start, self._frames = self._frames / self._rate, self._frames + frames
        before = math.inf if gap else self._first_frame_time + _MAX_DRIFT * frames / self._rate
        self._first_frame_time = min(before, arrived - self._frames / self._rate)
        return self._first_frame_time + start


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
