"""From a take's mouth crops to what a model reads: a fixed number of frames, evenly timed."""

import re
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lipcmd_collect.errors import UsageError
from lipcmd_collect.signals.video.picture import MAX_BAR_GREY, Pixels

MIN_SECONDS = 1.16  # Of LRW's clips. No take is trimmed to less.
MARGIN_SECONDS = 0.15  # Of stillness, kept on each side of the movement.

_MOVEMENT_SIDE = 16  # Pixels. So small a picture has little of the camera's noise.
_NOISE_FACTOR = 2  # A change counts once it is so many times that of the stiller frames.
_TRIMMED_SHARE = 0.02  # Of the movement, at each end.


class Mouth(NamedTuple):
    crops: Pixels  # (frames, height, width)
    times: NDArray[np.float64]  # When each was captured.


class ClipSize(NamedTuple):
    frames: int
    height: int
    width: int

    @classmethod
    def parse(cls, typed: str) -> Self:
        if found := re.fullmatch(r"\s*(\d{1,3})[x×, ]+(\d{1,3})[x×, ]+(\d{1,3})\s*", typed.lower()):
            size = cls(*map(int, found.groups()))
            if all(
                low <= n <= high for low, n, high in zip(_SMALLEST, size, _LARGEST, strict=True)
            ):
                return size
        raise UsageError(
            f'--input-size "{typed}" is not a size from {_SMALLEST} to {_LARGEST}.',
            "Give frames, height and width, such as 12x48x48.",
        )

    def __str__(self) -> str:
        return "x".join(map(str, self))


_SMALLEST, _LARGEST = ClipSize(4, 16, 16), ClipSize(128, 256, 256)


def mouth_input(mouth: Mouth, size: ClipSize) -> Pixels:
    """The movement, stretched over the frames. Each is a blend of the two captured nearest to it.

    So neither the frame rate nor a dropped frame changes it, nor one in which the face was lost.
    """
    seen = mouth.crops.any(axis=(1, 2))
    crops, times = (mouth.crops[seen], mouth.times[seen]) if seen.any() else mouth
    wanted = np.linspace(*moving_span(crops, times), size.frames)
    places = np.interp(wanted, times, np.arange(len(times)))
    before, after = (
        _resized(crops[rounded(places).astype(int)], size.width, size.height)
        for rounded in (np.floor, np.ceil)
    )
    shares = (places % 1).astype(np.float32)[:, None, None]
    return np.asarray(np.rint(before + shares * (after - before)), np.uint8)


def without_bars(mouth: Mouth) -> Mouth:
    """What was filmed, of crops that black bars have made square."""
    rows, columns = np.nonzero(mouth.crops.max(axis=0) > MAX_BAR_GREY)
    if not len(rows):
        return mouth
    filmed = mouth.crops[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return mouth._replace(crops=filmed)


def moving_span(crops: Pixels, times: NDArray[np.float64]) -> tuple[float, float]:
    """The take without its still ends. If nothing stands out, that is all of it."""
    first, last = float(times[0]), float(times[-1])
    if last - first <= MIN_SECONDS:
        return first, last
    changes = np.diff(_resized(crops, _MOVEMENT_SIDE, _MOVEMENT_SIDE), axis=0)
    powers = changes.var(axis=(1, 2))  # A flicker of the whole picture is no movement.
    moved = np.cumsum(np.maximum(powers - _NOISE_FACTOR * np.quantile(powers, 0.25), 0))
    if not moved[-1]:
        return first, last
    start, end = np.searchsorted(moved, moved[-1] * np.array([_TRIMMED_SHARE, 1 - _TRIMMED_SHARE]))
    length = np.clip(times[end + 1] - times[start] + 2 * MARGIN_SECONDS, MIN_SECONDS, last - first)
    begins = max(min((times[start] + times[end + 1] - length) / 2, last - length), first)
    return float(begins), float(begins + length)


def _resized(crops: Pixels, width: int, height: int) -> NDArray[np.float32]:
    pictures = (Image.fromarray(each) for each in crops)
    return np.array(
        [each.resize((width, height), Image.Resampling.BILINEAR) for each in pictures], np.float32
    )
