"""What is seen of the mouth in each frame, as it comes. The checks read nothing else."""

import math
from typing import NamedTuple

import numpy as np

from lipcmd_collect.signals.video.crops import box_region, fitted, mouth_region, squared
from lipcmd_collect.signals.video.landmarks import (
    LIPS,
    MOUTH_CORNERS,
    FaceTracker,
    eye_distance,
    room_around,
)
from lipcmd_collect.signals.video.mouth_shape import FaceShape, MouthShape, PixelShape
from lipcmd_collect.signals.video.picture import Frame, Picture, Pixels, grey_of
from lipcmd_collect.signals.video.video import Box, Video

_SAMPLED_ROWS = 72  # About so many of a picture's rows stand for all of it.
_MIN_CONTRAST = 0.02  # A box with less shows a wall, or a covered lens.
_EDGE_EYE_DISTANCES = 0.05  # Lips that the picture's edge cuts are often placed just inside it.
_FINE, _COARSE, _STRIP = 2, 6, 8  # In the crop's pixels.


class Observation(NamedTuple):
    time: float
    changed: float = 1  # The share of the picture's pixels that differ from the frame before.
    highlights: int = 0  # The grey level of the picture's brightest hundredth.
    mouth: Pixels | None = None  # The square crop. None: no face was found, and the rest is unset.
    in_frame: bool = False  # All of the lips are.
    width_pixels: float = 0  # Of the mouth, or of the fixed box.
    opening: float = 0  # Between the lips, in eye distances. With no face, by the dark pixels.
    shape: MouthShape | None = None
    brightness: float = 0  # The crop's mean grey level.
    sharpness: float = 0


class Observer:
    """For one stream of frames. It loads no model if the mouth has a fixed box."""

    def __init__(self, video: Video) -> None:
        self._finder = video.fixed_box or FaceTracker()
        self._sample: Pixels | None = None

    def observe(self, frame: Frame) -> Observation:
        step = max(min(frame.picture.size) // _SAMPLED_ROWS, 1)
        last, sample = self._sample, frame.picture.luma[::step, ::step].flatten()
        comparable = last is not None and last.size == sample.size
        changed = np.count_nonzero(sample != last) / sample.size if comparable else 1
        counts = np.bincount(sample).cumsum()
        highlights = int(grey_of(np.asarray(counts.searchsorted(0.99 * sample.size), np.uint8)))
        self._sample, seen = sample, Observation(frame.time, float(changed), highlights)
        if isinstance(self._finder, FaceTracker):
            return _by_face(seen, frame, self._finder)
        return _by_box(seen, frame.picture, self._finder)


def _by_face(seen: Observation, frame: Frame, tracker: FaceTracker) -> Observation:
    if (points := tracker.track(frame)) is None:
        return seen
    grey = fitted(frame.picture, mouth_region(points))
    room = room_around(points[LIPS], frame.picture)
    shape = FaceShape(points, grey)
    return _with_crop(seen, grey)._replace(
        in_frame=room > _EDGE_EYE_DISTANCES * eye_distance(points),
        width_pixels=math.dist(*points[MOUTH_CORNERS]),
        opening=shape.sizes[0],
        shape=shape,
    )


def _by_box(seen: Observation, picture: Picture, box: Box) -> Observation:
    grey = fitted(picture, region := box_region(box, picture))
    if (shape := PixelShape(grey)).contrast < _MIN_CONTRAST:
        return seen
    opening = float((grey < grey.mean() / 2).mean())
    return _with_crop(seen, grey)._replace(
        in_frame=True, width_pixels=region.width, opening=opening, shape=shape
    )


def _with_crop(seen: Observation, grey: Pixels) -> Observation:
    return seen._replace(
        mouth=squared(grey), brightness=float(grey.mean()), sharpness=_sharpness(grey)
    )


def _sharpness(grey: Pixels) -> float:
    """The fine detail of level edges against the coarse, whatever the contrast. Neighbouring
    strips share an edge but not their noise, so their product leaves the noise out."""
    height, width = grey.shape
    middle = grey[height // 8 : height - height // 4, width // 8 : width - width // 8]
    if len(middle) <= 2 * _COARSE or (count := middle.shape[1] // _STRIP) < 2:
        return 0
    strips = middle[:, : count * _STRIP].reshape(-1, count, _STRIP) @ np.ones(_STRIP, np.float32)

    def power(step: int) -> float:
        bends = strips[2 * step :] + strips[: -2 * step] - 2 * strips[step:-step]
        return max(float((bends[:, 1:] * bends[:, :-1]).mean()), 0)

    return math.sqrt(power(_FINE) / (power(_COARSE) + 1))
