"""What controllers are shown of the audio as it arrives."""

import time

import numpy as np

from lipcmd_collect.dsp.quality import baseband
from lipcmd_collect.dsp.units import decibels
from lipcmd_collect.recorder.ends.base import Block
from lipcmd_collect.wire import Level

_EVERY_SECONDS = 0.2


class LiveView:
    def __init__(self, rate: int, carrier_hz: int) -> None:
        self._rate = rate
        self._carrier_hz = carrier_hz
        self._due = 0.0

    def feed(self, block: Block) -> Level | None:
        if time.monotonic() < self._due or len(block.samples) < self._rate // 200:
            return None
        self._due = time.monotonic() + _EVERY_SECONDS
        samples = np.nan_to_num(block.samples, posinf=0, neginf=0)
        tone = np.median(np.abs(baseband(samples, self._rate, self._carrier_hz)))
        return Level(tone_dbfs=round(decibels(float(tone)), 1))
