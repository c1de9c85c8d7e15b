"""Capture times, from counts of frames and the times at which they arrived."""

import math

_MAX_DRIFT = 2e-4  # Of a device's clock against the computer's.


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
