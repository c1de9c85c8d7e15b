"""Bare samples: those of a file with no header, or with one that cannot be believed."""

import re
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.errors import UsageError
from lipcmd_collect.signals.acoustic.units import Samples

_NAMES = ("s16", "s24", "s32", "f32", "f64")
_RAW = re.compile(rf"([1-9]\d{{3,5}}),([1-9]\d?),({'|'.join(_NAMES)})(le|be)", re.A)
_PIECES, _PIECE_FRAMES = 16, 1024  # How much of a file shows what its numbers are.
_INTEGER_SCALES = (2.0**15, 2.0**23, 2.0**31)
_FAINTEST_FLOAT = 1e-9

ByteOrder = Literal["<", ">"]


class RawFormat(NamedTuple):
    """What a header would say."""

    rate: int
    channels: int
    width: int  # Of one sample, in bytes.
    is_float: bool = False
    order: ByteOrder = "<"

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _RAW.fullmatch(text.replace(" ", "").lower())):
            raise UsageError(
                f'--raw "{text}" is not RATE,CHANNELS,FORMAT.',
                "Write it as in 48000,2,s16le. The formats are "
                f"{', '.join(f'{name}le' for name in _NAMES)}, and the same with be.",
            )
        rate, channels, name, order = found.groups()
        width, is_float = int(name[1:]) // 8, name[0] == "f"
        return cls(int(rate), int(channels), width, is_float, "<" if order == "le" else ">")

    @property
    def frame_bytes(self) -> int:
        return self.channels * self.width


class Pcm(NamedTuple):
    data: NDArray[np.uint8]  # Mapped from its file.
    format: RawFormat
    gain: float = 1
    padding_bits: int = 0  # Above each integer sample.

    @property
    def frames(self) -> int:
        return len(self.data) // self.format.frame_bytes

    def read(self, start: int, stop: int) -> Samples:
        _, channels, width, is_float, order = self.format
        size = self.format.frame_bytes
        data = np.asarray(self.data[start * size : min(stop, self.frames) * size])
        if is_float:
            values, gain = data.view(f"{order}f{width}"), self.gain
        elif width == 2:  # By far the most usual.
            values, gain = data.view(f"{order}i2"), self.gain / 2**15
        else:
            wide = np.zeros((len(data) // width, 8), np.uint8)
            wide[:, -width:] = data.reshape(-1, width)[:, :: 1 if order == "<" else -1]
            if width == 1:  # WAV's 8 bits have no sign.
                wide[:, -1] ^= 0x80
            values, gain = wide.view("<i8") << self.padding_bits, self.gain / 2**63
        with np.errstate(all="ignore"):  # The checks find what is no number.
            return np.asarray((values * gain).astype(np.float32).reshape(-1, channels).T)

    def sizes(self) -> Samples:
        """Of some samples from all over it, without the zeros."""
        starts = range(0, self.frames + 1, max(self.frames // _PIECES, _PIECE_FRAMES))
        some = np.concatenate([self.read(at, at + _PIECE_FRAMES) for at in starts], axis=None)
        return np.asarray(np.abs(some[some != 0]))

    def with_true_type(self) -> Self:
        """Python's `wave` calls floats integers. Of real integers, many would be no floats."""
        if self.format.width not in (4, 8) or self.format.is_float:
            return self
        floats = self._replace(format=self.format._replace(is_float=True))
        sizes = floats.sizes()
        plain = sizes.size and (sizes < 2).all() and np.median(sizes) > _FAINTEST_FLOAT
        return floats if plain else self

    def with_true_scale(self) -> Self:
        """Scripts save 16-bit values as floats, or as wider integers, without scaling them."""
        if self.format.width < 4 or not (sizes := self.sizes()).size:
            return self
        if self.format.is_float and np.median(sizes) <= 2:
            return self
        unit = 1 if self.format.is_float else 2.0 ** (8 * self.format.width - 1)
        # 24 bits in 32 could as well be a quiet recording.
        scales = _INTEGER_SCALES[:1] if unit == _INTEGER_SCALES[-1] else _INTEGER_SCALES
        scale = next((each for each in scales if float(sizes.max()) * unit <= each), unit)
        return self._replace(gain=unit / scale)
