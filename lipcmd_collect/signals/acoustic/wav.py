"""A take's file: mono, 16-bit PCM."""

import io
import struct
import wave
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # numpy is loaded on use: checking files needs none, and starts sooner.
    from lipcmd_collect.signals.acoustic.units import Samples

_FULL_SCALE = 32768
_HEADER = struct.Struct("<4sI4s 4sIHHIIHH 4sI")
HEADER_BYTES = _HEADER.size
BYTES_PER_FRAME = 2


class WavInfo(NamedTuple):
    channels: int
    bits: int
    rate: int
    frames: int


def header(rate: int, frames: int) -> bytes:
    size = frames * BYTES_PER_FRAME
    return _HEADER.pack(
        *(b"RIFF", HEADER_BYTES - 8 + size, b"WAVE"),
        *(b"fmt ", 16, 1, 1, rate, rate * BYTES_PER_FRAME, BYTES_PER_FRAME, 8 * BYTES_PER_FRAME),
        *(b"data", size),
    )


def encode(samples: "Samples", rate: int) -> bytes:
    import numpy as np

    scaled = samples * np.float32(_FULL_SCALE)
    np.rint(scaled, out=scaled).clip(-_FULL_SCALE, _FULL_SCALE - 1, out=scaled)
    return header(rate, len(samples)) + scaled.astype("<i2").data


def decode(data: bytes) -> "Samples":
    """The samples of a file that `encode` made."""
    import numpy as np

    pcm = np.frombuffer(data, "<i2", offset=HEADER_BYTES)
    samples = pcm.astype(np.float32)
    samples /= _FULL_SCALE
    return samples


def read_info(data: bytes) -> WavInfo | None:
    """What a PCM WAV file holds. Its frames are counted, as a cut file's header overstates them."""
    try:
        with wave.open(buffer := io.BytesIO(data)) as file:
            channels, width, rate, frames, *_ = file.getparams()
            present = (len(data) - buffer.tell()) // (channels * width)
    except (wave.Error, EOFError, RuntimeError):
        return None
    return WavInfo(channels, 8 * width, rate, min(frames, present))
