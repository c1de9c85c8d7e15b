"""Mouth crops, as the two video papers cut them."""

from typing import Literal

import numpy as np

from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.video.codec import Clip
from lipcmd_collect.signals.video.landmarks import (
    EYES,
    LIPS,
    MOUTH_CORNERS,
    FaceTracker,
    angle_of,
    eye_distance,
)
from lipcmd_collect.signals.video.picture import Picture, Pixels, grey_of
from lipcmd_collect.signals.video.video import Box, Video
from lipcmd_collect.signals.video.warp import Points, Region, warp

CropKind = Literal["square", "lips"]
CROP_SIZES: dict[CropKind, tuple[int, int]] = {"square": (96, 96), "lips": (140, 46)}

_SQUARE_EYE_DISTANCES = 1.4


def track_landmarks(clip: Clip) -> Points:
    """(frames, 468, 2). A frame with no face is NaN."""
    tracker, missing = FaceTracker(), np.full((468, 2), np.nan, np.float32)
    found = (tracker.track(frame.picture) for frame in clip.frames())
    return np.stack([missing if each is None else each for each in found])


def mouth_crops(
    clip: Clip, video: Video, kind: CropKind = "square", landmarks: Points | None = None
) -> Pixels:
    """Grey, as (frames, height, width). `landmarks` saves `track_landmarks` from being run."""
    if box := video.fixed_box:
        return np.stack([crop(p, box_region(box, p), kind) for p, _ in clip.frames()])
    landmarks = track_landmarks(clip) if landmarks is None else landmarks
    seen = np.flatnonzero(~np.isnan(landmarks[:, 0, 0]))
    if not len(seen):
        raise DataError("No face is seen in the video.", 'For a mouth alone, set view = "mouth".')
    regions = np.array([mouth_region(each, kind) for each in landmarks[seen]])
    bridged = np.column_stack([np.interp(range(len(landmarks)), seen, each) for each in regions.T])
    pairs = zip(clip.frames(), bridged, strict=True)
    return np.stack([crop(frame.picture, Region(*region), kind) for frame, region in pairs])


def crop(picture: Picture, region: Region, kind: CropKind = "square") -> Pixels:
    return grey_of(warp(picture.luma, region, CROP_SIZES[kind]))


def box_region(box: Box, picture: Picture) -> Region:
    left, top, width, height = np.multiply(box, picture.size * 2).tolist()
    return Region(left + width / 2, top + height / 2, width, height)


def mouth_region(points: Points, kind: CropKind = "square") -> Region:
    if kind == "lips":
        low, high = points[LIPS].min(axis=0), points[LIPS].max(axis=0)
        return Region(*((low + high) / 2).tolist(), *(high - low).tolist())
    side, angle = _SQUARE_EYE_DISTANCES * eye_distance(points), angle_of(*points[EYES])
    # The mouth's corners lie a third of the way down.
    on_mouth = Region.square(points[MOUTH_CORNERS].mean(axis=0), side, angle)
    return Region.square(on_mouth.to_picture(np.array([0.5, 2 / 3])), side, angle)
