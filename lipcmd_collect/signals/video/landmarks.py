"""Finding a face's 468 landmarks, frame after frame."""

import math

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.video.face_models import load_face_models
from lipcmd_collect.signals.video.picture import Picture
from lipcmd_collect.signals.video.warp import Points, Region, warp

EYES = [33, 263]  # Their outer corners. Left and right are as the picture has them.
EYE_CORNERS = [[33, 133], [362, 263]]
MOUTH_CORNERS = [61, 291]
INNER_LIPS = [13, 14]  # The middle of the upper one, and of the lower one.
# Round the outer edge from the left corner, over the top. Then the inner edge in the same way.
LIPS = [
    *(61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146),
    *(78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95),
]

_DETECTOR_SIDE, _MESH_SIDE = 128, 192
_MARGIN = 1.5  # The mesh wants this much room round the face.
_RGB_OF_YUV = np.array([[1.164] * 3, [0, -0.392, 2.017], [1.596, -0.813, 0]], np.float32) / 255
_ANCHORS = np.concatenate(
    [
        np.repeat((np.indices((side, side)).reshape(2, -1).T[:, ::-1] + 0.5) / side, boxes, axis=0)
        for side, boxes in ((16, 2), (8, 6))
    ]
)


class FaceTracker:
    """It looks where the face last was, and searches the whole picture once that fails."""

    def __init__(self) -> None:
        self._models = load_face_models()
        self._region: Region | None = None

    def track(self, picture: Picture) -> Points | None:
        points = self._fit(picture, self._region) if self._region else None
        if points is None and (found := self._detect(picture)):
            points = self._fit(picture, found)
        self._region = None if points is None else _region_of(points)
        return points

    def _detect(self, picture: Picture) -> Region | None:
        (width, height), side = picture.size, max(picture.size)
        whole = Region(width / 2, height / 2, side, side)
        boxes, scores = self._models.run(
            "face_detection_short_range.tflite", 2 * _rgb(picture, whole, _DETECTOR_SIDE) - 1
        )
        if scores.max() < 0:
            return None
        box, anchor = boxes[0, scores.argmax()] / _DETECTOR_SIDE, _ANCHORS[scores.argmax()]
        centre, _, left, right = whole.to_picture(box[:8].reshape(4, 2) + anchor)
        size = _MARGIN * side * float(box[2:4].max())
        return Region.square(centre, size, angle_of(left, right))

    def _fit(self, picture: Picture, region: Region) -> Points | None:
        points, presence = self._models.run(
            "face_landmark.tflite", _rgb(picture, region, _MESH_SIDE)
        )
        if presence.item() < 0:
            return None
        return region.to_picture(points.reshape(-1, 3)[:, :2] / _MESH_SIDE)


def angle_of(left: Points, right: Points) -> float:
    return math.atan2(right[1] - left[1], right[0] - left[0])


def eye_distance(points: Points) -> float:
    """Between the eyes' centres."""
    return math.dist(*points[EYE_CORNERS].mean(axis=1))


def _region_of(points: Points) -> Region:
    low, high = points.min(axis=0), points.max(axis=0)
    size = _MARGIN * float((high - low).max())
    return Region.square((low + high) / 2, size, angle_of(*points[EYES]))


def _rgb(picture: Picture, region: Region, side: int) -> NDArray[np.float32]:
    planes = [warp(picture.luma, region, (side, side), 16)]
    planes += [warp(each, region.scaled(0.5), (side, side), 128) for each in picture.chroma]
    yuv = np.stack(planes, axis=-1) - np.array([16, 128, 128], np.float32)
    return np.asarray((yuv @ _RGB_OF_YUV).clip(0, 1), np.float32)
