"""A take's file: mono, 16-bit PCM."""

import io
import wave
from typing import NamedTuple

import numpy as np

from lipcmd_collect.dsp.units import Samples

_FULL_SCALE = 32768
HEADER_BYTES = 44
BYTES_A_FRAME = 2


class Shape(NamedTuple):
    channels: int
    bits: int
    rate: int
    frames: int


def encode(samples: Samples, rate: int) -> bytes:
    scaled = samples * np.float32(_FULL_SCALE)
    np.rint(scaled, out=scaled).clip(-_FULL_SCALE, _FULL_SCALE - 1, out=scaled)
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, BYTES_A_FRAME, rate, len(samples), "NONE", ""))
        file.writeframes(scaled.astype(np.int16).data)
    return buffer.getvalue()


def decode(data: bytes) -> Samples:
    """The samples of a file that `encode` made."""
    pcm = np.frombuffer(data, "<i2", offset=HEADER_BYTES)
    samples = pcm.astype(np.float32)
    samples /= _FULL_SCALE
    return samples


def shape_of(data: bytes) -> Shape | None:
    """What a PCM WAV file holds. Its frames are counted, as a cut file's header overstates them."""
    try:
        with wave.open(buffer := io.BytesIO(data)) as file:
            channels, width, rate, frames, *_ = file.getparams()
            present = (len(data) - buffer.tell()) // (channels * width)
    except (wave.Error, EOFError, RuntimeError):
        return None
    return Shape(channels, 8 * width, rate, min(frames, present))
