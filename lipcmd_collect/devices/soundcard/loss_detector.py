"""Counting captured frames against the clock.

A lost buffer may set no flag, and if it held whole periods of the tone it leaves no phase jump.
But every block after it arrives later than its count of frames allows. Load makes blocks late
too, though only some of them, so the earliest of each window is what counts.
"""

import math
from collections import deque

MIN_LOSS_SECONDS = 0.007  # Under the usual buffer of 10 ms.
_STEADY_SECONDS = 0.002  # A loss makes every window late by the same time, and load does not.
_WINDOW_SECONDS = 0.14
_LATE_WINDOWS = 3
_KNOWN_WINDOWS = 20  # Their spread shows how evenly this device delivers.
_MIN_KNOWN_WINDOWS = 7


class LossDetector:
    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._frames = 0
        self._window_end = 0
        self._least_lag = math.inf
        self._lags: deque[float] = deque(maxlen=_KNOWN_WINDOWS + _LATE_WINDOWS)

    def detect_loss(self, frames: int, arrived_seconds: float, *, flagged: bool = False) -> bool:
        """Count a block in. True once for each loss, within 0.6 s, unless it was `flagged`."""
        if flagged:
            self._lags.clear()
            self._least_lag = math.inf
        self._frames += frames
        self._least_lag = min(self._least_lag, arrived_seconds - self._frames / self._rate)
        if self._frames < self._window_end:
            return False
        self._window_end = self._frames + round(_WINDOW_SECONDS * self._rate)
        self._lags.append(self._least_lag)
        self._least_lag = math.inf
        lags = list(self._lags)
        known, late = lags[:-_LATE_WINDOWS], lags[-_LATE_WINDOWS:]
        if len(known) < _MIN_KNOWN_WINDOWS:
            return False
        spread = max(known) - min(known)
        steady = max(late) - min(late) < _STEADY_SECONDS + min(spread, _STEADY_SECONDS)
        if lost := steady and min(late) - max(known) > max(MIN_LOSS_SECONDS, spread):
            self._lags.clear()
        return lost
