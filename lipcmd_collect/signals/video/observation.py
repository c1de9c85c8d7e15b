"""What is seen of the mouth in each frame, as it comes. The checks read nothing else."""

import math
import zlib
from typing import NamedTuple

from lipcmd_collect.signals.video.crops import box_region, crop, mouth_region
from lipcmd_collect.signals.video.landmarks import (
    INNER_LIPS,
    MOUTH_CORNERS,
    FaceTracker,
    eye_distance,
)
from lipcmd_collect.signals.video.picture import Frame, Pixels
from lipcmd_collect.signals.video.video import Video


class Observation(NamedTuple):
    time: float
    checksum: int  # Of the whole picture.
    mouth: Pixels | None = None  # The square crop. None: no face was found.
    in_frame: bool = False  # All of the lips are.
    width_pixels: float = 0  # Of the mouth, or of the fixed box.
    opening: float = 0  # Between the lips, in eye distances. With no face, by the dark pixels.


class Observer:
    def __init__(self, video: Video) -> None:
        self._box = video.fixed_box
        self._tracker = None if self._box else FaceTracker()

    def observe(self, frame: Frame) -> Observation:
        picture, checksum = frame.picture, zlib.crc32(frame.picture.yuv.data)
        if self._box:
            mouth = crop(picture, region := box_region(self._box, picture))
            opening = float((mouth < mouth.mean() / 2).mean())
            return Observation(frame.time, checksum, mouth, True, region.width, opening)
        if not self._tracker or (points := self._tracker.track(picture)) is None:
            return Observation(frame.time, checksum)
        lips = points[[*MOUTH_CORNERS, *INNER_LIPS]]
        return Observation(
            frame.time,
            checksum,
            crop(picture, mouth_region(points)),
            bool(((lips > 0) & (lips < picture.size)).all()),
            math.dist(*points[MOUTH_CORNERS]),
            math.dist(*points[INNER_LIPS]) / eye_distance(points),
        )
