"""What controllers are shown of the audio: as it arrives, and once it is a take."""

import time
from base64 import b64encode
from collections import deque

import numpy as np

from lipcmd_collect.devices.base import Block
from lipcmd_collect.signals.acoustic.doppler import (
    HOPS_PER_SECOND,
    HOPS_PER_WINDOW,
    ROWS,
    doppler_map,
)
from lipcmd_collect.signals.acoustic.image import DopplerImage, doppler_image
from lipcmd_collect.signals.acoustic.stimulus import Stimulus, Tones
from lipcmd_collect.signals.acoustic.units import Samples, decibels, finite
from lipcmd_collect.wire import PICTURE_FRAMES_PER_SECOND, Level, Picture

_EVERY_SECONDS = 0.2
_MAX_SECONDS = 2  # Of audio in one level. Only a sped-up simulator brings more.
_HOPS_PER_FRAME = HOPS_PER_SECOND // PICTURE_FRAMES_PER_SECOND


def picture_of(image: DopplerImage) -> Picture:
    return tuple(b64encode(frame.tobytes()).decode() for frame in image.T[::_HOPS_PER_FRAME])


class LiveView:
    """Its levels' pictures join up into one: no frame is left out or sent twice."""

    def __init__(self, rate: int, stimulus: Stimulus) -> None:
        # At a rate of no whole number of hops, the nearest that has one is off by under 0.2%.
        self._rate = round(rate, -2)
        self._stimulus = Tones((round(sum(stimulus.band_hz) / 2 * self._rate / rate),))
        self._hop = self._rate // HOPS_PER_SECOND
        self._blocks: deque[Samples] = deque()
        self._frames = 0
        self._due = 0.0

    def feed(self, block: Block) -> Level | None:
        self._blocks.append(block.samples[0])
        self._frames += block.frames
        while self._frames - len(self._blocks[0]) > _MAX_SECONDS * self._rate:
            self._frames -= len(self._blocks.popleft())
        if self._frames < HOPS_PER_WINDOW * self._hop or time.monotonic() < self._due:
            return None
        self._due = time.monotonic() + _EVERY_SECONDS
        samples = finite(np.concatenate(self._blocks)).clip(-1, 1)
        picture = picture_of(doppler_image(samples, self._rate, self._stimulus))
        rest = samples[len(picture) * _HOPS_PER_FRAME * self._hop :]
        self._blocks, self._frames = deque([rest]), len(rest)
        tone = 2 * np.median(doppler_map(samples, self._rate, self._stimulus.carrier_hz)[ROWS // 2])
        return Level(tone_dbfs=round(decibels(float(tone)), 1), picture=picture)
