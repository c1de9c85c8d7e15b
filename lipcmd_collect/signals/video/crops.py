"""Mouth crops, as the two video papers cut them."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.video.landmarks import EYES, LIPS, MOUTH_CORNERS, angle_of, eye_distance
from lipcmd_collect.signals.video.picture import Frame, Picture, Pixels, grey_of
from lipcmd_collect.signals.video.track import Tracked, track_frames
from lipcmd_collect.signals.video.video import Box, Video
from lipcmd_collect.signals.video.warp import Points, Region, warp

CropKind = Literal["square", "lips"]
Placed = tuple[Frame, Region | None]

CROP_SIZES: dict[CropKind, tuple[int, int]] = {"square": (96, 96), "lips": (140, 46)}
STEP_SECONDS = 0.15  # The square is smoothed, so it needs landmarks no more often.

_SQUARE_EYE_DISTANCES = 1.4
_SMOOTHING_SECONDS = 0.2  # On each side of a frame.
# A neighbour counts for nothing once it lies this share of the square away, so that a quick
# movement of the head, or a cut, never drags the square off the mouth.
_MAX_SMOOTHED_SHIFT = 0.15


def crop_frames(frames: Iterable[Frame], video: Video, kind: CropKind = "square") -> Pixels:
    """Grey, as (frames, height, width), and black where the face is lost. It makes one pass, which
    holds under a second of frames."""
    if box := video.fixed_box:
        return np.stack([crop(each, box_region(box, each), kind) for each, _ in frames])
    placed = mouth_regions(frames, kind)
    crops = [region and crop(frame.picture, region, kind) for frame, region in placed]
    if all(each is None for each in crops):
        raise DataError("No face is seen in the video.", 'For a mouth alone, set view = "mouth".')
    black = np.zeros(CROP_SIZES[kind][::-1], np.uint8)
    return np.stack([black if each is None else each for each in crops])


def crop(picture: Picture, region: Region, kind: CropKind = "square") -> Pixels:
    """The lip box is stretched, as in its paper. The square keeps shapes, with black bars."""
    width, height = CROP_SIZES[kind]
    if kind == "lips" or region.width == region.height:
        return grey_of(warp(picture.luma, region, (width, height)))
    return squared(fitted(picture, region))


def fitted(picture: Picture, region: Region) -> Pixels:
    """The region in its own shape, as large as fits in the square crop."""
    scale = CROP_SIZES["square"][0] / max(region.width, region.height)
    size = max(round(scale * region.width), 1), max(round(scale * region.height), 1)
    return grey_of(warp(picture.luma, region, size))


def squared(grey: Pixels) -> Pixels:
    (height, width), side = grey.shape, max(grey.shape)
    square, top, left = np.zeros((side, side), np.uint8), (side - height) // 2, (side - width) // 2
    square[top : top + height, left : left + width] = grey
    return square


def box_region(box: Box, picture: Picture) -> Region:
    left, top, width, height = np.multiply(box, picture.size * 2).tolist()
    return Region(left + width / 2, top + height / 2, width, height)


def mouth_region(points: Points, kind: CropKind = "square") -> Region:
    """In one frame by itself, levelled by the eyes."""
    angle = angle_of(*points[EYES])
    if kind == "lips":
        return Region.around(points[LIPS], angle)
    side = _SQUARE_EYE_DISTANCES * eye_distance(points)
    x, y = (points[MOUTH_CORNERS].sum(axis=0) / 2).tolist()
    down = side / 6  # The mouth's corners lie a third of the way down.
    return Region(x - down * math.sin(angle), y + down * math.cos(angle), side, side, angle)


def mouth_regions(frames: Iterable[Frame], kind: CropKind = "square") -> Iterator[Placed]:
    """Where each frame is cropped. A rough track is enough for the square."""
    return regions_of(track_frames(frames, STEP_SECONDS if kind == "square" else 0), kind)


def regions_of(tracked: Iterable[Tracked], kind: CropKind = "square") -> Iterator[Placed]:
    """The square is smoothed, and the lip box follows the lips."""
    placed = ((frame, None if p is None else mouth_region(p, kind)) for frame, p in tracked)
    return _smoothed(placed) if kind == "square" else placed


def _smoothed(placed: Iterable[Placed]) -> Iterator[Placed]:
    waiting: deque[Placed] = deque()
    near: deque[tuple[float, Region]] = deque()

    def first() -> Placed:
        frame, region = waiting.popleft()
        while near and near[0][0] < frame.time - _SMOOTHING_SECONDS:
            near.popleft()
        return frame, region and _mean_square(frame.time, region, near)

    for frame, region in placed:
        waiting.append((frame, region))
        if region:
            near.append((frame.time, region))
        while waiting[0][0].time < frame.time - _SMOOTHING_SECONDS:
            yield first()
    while waiting:
        yield first()


def _mean_square(time: float, own: Region, near: Iterable[tuple[float, Region]]) -> Region:
    total = x = y = side = turn = 0.0
    for when, other in near:
        shift = math.dist(own[:3], other[:3]) / own.width
        weight = max(1 - abs(when - time) / _SMOOTHING_SECONDS, 0)
        weight *= max(1 - shift / _MAX_SMOOTHED_SHIFT, 0)
        total, side = total + weight, side + weight * other.width
        x, y = x + weight * other.x, y + weight * other.y
        turn += weight * math.remainder(other.angle - own.angle, math.tau)
    if not total:  # The frames' times are out of order.
        return own
    return Region(x / total, y / total, side / total, side / total, own.angle + turn / total)
