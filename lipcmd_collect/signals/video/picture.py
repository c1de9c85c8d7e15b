"""One picture, in the form that cameras and codecs share."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

MAX_BAR_GREY = 3  # Black, but for the codec's error.

# Video keeps black at 16 and white at 235. Grey pictures use the whole range.
_BLACK, _RANGE = 16, 219
_GREY_OF_LUMA = ((np.arange(256) - _BLACK) * 255 / _RANGE).round().clip(0, 255).astype(np.uint8)
_LUMA_OF_GREY = (np.arange(256) * _RANGE / 255 + _BLACK).round().astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Picture:
    """Upright, with square pixels and even sides."""

    yuv: Pixels  # yuv420p in BT.601, as (height * 3 / 2, width).

    @classmethod
    def of_grey(cls, grey: Pixels) -> Self:
        colourless = np.full((len(grey) // 2, grey.shape[1]), 128, np.uint8)
        return cls(np.vstack([_LUMA_OF_GREY[grey], colourless]))

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self.yuv.shape[1], len(self.yuv) * 2 // 3

    @property
    def luma(self) -> Pixels:
        return self.yuv[: self.size[1]]

    @property
    def chroma(self) -> Pixels:
        """(2, height / 2, width / 2)."""
        width, height = self.size
        return self.yuv[height:].reshape(2, height // 2, width // 2)


class Frame(NamedTuple):
    picture: Picture
    time: float  # Of its capture: by `time.perf_counter` from a camera, or from a clip's start.


def grey_of(luma: Pixels) -> Pixels:
    return _GREY_OF_LUMA[luma]
