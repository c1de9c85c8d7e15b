"""A take's file: 16-bit PCM, from and to (channels, frames)."""

import io
import struct
import wave
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # numpy is loaded on use: checking files needs none, and starts sooner.
    from lipcmd_collect.signals.acoustic.units import Samples

_FULL_SCALE = 32768
_HEADER = struct.Struct("<4sI4s 4sIHHIIHH 4sI")
HEADER_BYTES = _HEADER.size
BYTES_PER_SAMPLE = 2


class WavInfo(NamedTuple):
    channels: int
    bits: int
    rate: int
    frames: int


def header(rate: int, frames: int, channels: int = 1) -> bytes:
    frame_bytes = channels * BYTES_PER_SAMPLE
    return _HEADER.pack(
        *(b"RIFF", HEADER_BYTES - 8 + frames * frame_bytes, b"WAVE"),
        *(b"fmt ", 16, 1, channels, rate, rate * frame_bytes, frame_bytes, 8 * BYTES_PER_SAMPLE),
        *(b"data", frames * frame_bytes),
    )


def encode(samples: "Samples", rate: int) -> bytes:
    import numpy as np

    scaled = samples * np.float32(_FULL_SCALE)
    np.rint(scaled, out=scaled).clip(-_FULL_SCALE, _FULL_SCALE - 1, out=scaled)
    channels, frames = samples.shape
    return header(rate, frames, channels) + scaled.T.astype("<i2", order="C").data


def decode(data: bytes, channels: int = 1) -> "Samples":
    """The samples of a file that `encode` made."""
    import numpy as np

    pcm = np.frombuffer(data, "<i2", offset=HEADER_BYTES)
    samples = pcm.reshape(-1, channels).T.astype(np.float32, order="C")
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
