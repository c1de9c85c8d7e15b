"""Finding a face's 468 landmarks, frame after frame."""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from lipcmd_collect.signals.video.face_models import Tensor, load_face_models
from lipcmd_collect.signals.video.picture import Frame, Picture
from lipcmd_collect.signals.video.warp import Points, Region, warp

EYES = [33, 263]  # Their outer corners. Left and right are as the picture has them.
EYE_CORNERS = [[33, 133], [362, 263]]
MOUTH_CORNERS = [61, 291]
INNER_LIPS = [13, 14]  # The middle of the upper one, and of the lower one.
OUTER_LIPS = [0, 17]
# Round the outer edge from the left corner, over the top. Then the inner edge in the same way.
LIPS = [
    *(61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146),
    *(78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95),
]

_DETECTOR_SIDE, _MESH_SIDE = 128, 192
_MARGIN = 1.5  # The mesh wants this much room round the face.
_MIN_TILE_PIXELS = 300  # A face that only a smaller tile would show has too few pixels to use.
_TILTS = (-1.1, 1.1)  # In radians. The detector alone finds a head that leans half as far.
_TILES_PER_FRAME = 2  # Once a search of them all has failed, so that a camera is kept up with.
_RECHECK_SECONDS = 1  # How often a nearer face is looked for.
_MEMORY_SECONDS = 5  # For so long, a far smaller face is not taken for one that was lost.
_OTHER_SIZE = 1.35  # A face that is so much larger or smaller is another person's.
# The mesh's logit is about 25 for a clear face, and under 10 for one that is upside down.
_SURE, _DOUBTFUL, _SURER = 20, 14, 8
_NEAR_EDGE, _SAME_PLACE = 1.5, 0.25  # In eye distances.
# From luma, blue chroma, red chroma and 1, to red, green and blue between 0 and 1.
_RGB_OF_YUV = np.array([[1.164] * 3, [0, -0.392, 2.017], [1.596, -0.813, 0]]) / 255
_RGB_OF_YUV = np.vstack([_RGB_OF_YUV, [-16, -128, -128] @ _RGB_OF_YUV]).astype(np.float32)
_ANCHORS = np.concatenate(
    [
        np.repeat((np.indices((side, side)).reshape(2, -1).T[:, ::-1] + 0.5) / side, boxes, axis=0)
        for side, boxes in ((16, 2), (8, 6))
    ]
)


class _Detection(NamedTuple):
    region: Region
    mouth: Points


class FaceTracker:
    """It follows the largest face. It looks where that last was, and searches once that fails."""

    def __init__(self) -> None:
        self._models = load_face_models()
        self._region: Region | None = None  # Of the face when it was last seen.
        self._seen = self._searched = -math.inf
        self._misses = 0  # Frames in a row with no face.

    def track(self, frame: Frame) -> Points | None:
        picture, time = frame
        last = self._region if abs(time - self._seen) < _MEMORY_SECONDS else None
        points = self._fit(picture, last) if last else None
        if points is None:
            points = self._search(
                frame, self._tiles(picture), last.width / _OTHER_SIZE if last else 0
            )
        elif last and abs(time - self._searched) >= _RECHECK_SECONDS:
            nearer = self._search(frame, _tiles_of(*picture.size)[:1], last.width * _OTHER_SIZE)
            points = points if nearer is None else nearer
        if points is None:
            self._misses += 1
        else:
            self._region, self._seen, self._misses = _region_of(points), time, 0
        return points

    def _tiles(self, picture: Picture) -> list[Region]:
        whole, *others = _tiles_of(*picture.size)
        if not self._misses:
            return [whole, *others]
        first = (self._misses - 1) * _TILES_PER_FRAME
        return [whole, *(others[(first + n) % len(others)] for n in range(_TILES_PER_FRAME))]

    def _search(self, frame: Frame, tiles: list[Region], min_width: float) -> Points | None:
        self._searched = frame.time
        for tile in tiles:
            found = self._detect(frame.picture, tile)
            # The detector's box is rough, and so are the landmarks that are fitted to it.
            if not found or found.region.width * _OTHER_SIZE**0.5 < min_width:
                continue
            if (rough := self._fit(frame.picture, found.region)) is None:
                continue
            points = self._fit(frame.picture, _region_of(rough))
            if points is not None and _region_of(points).width >= min_width:
                return points
        return None

    def _detect(self, picture: Picture, tile: Region) -> _Detection | None:
        """The largest face in it."""
        pixels = 2 * _rgb(picture, tile, _DETECTOR_SIDE) - 1
        boxes, scores = self._models.run("face_detection_short_range.tflite", pixels)
        if not len(faces := np.flatnonzero(scores > 0)):
            return None
        sizes = boxes[0, faces, 2]
        faces = faces[sizes > sizes.max() / _OTHER_SIZE**0.5]
        best = faces[scores[0, faces, 0].argmax()]
        box = boxes[0, best] / _DETECTOR_SIDE
        centre, _, left, right, _, mouth = tile.to_picture(box[:12].reshape(6, 2) + _ANCHORS[best])
        size = _MARGIN * tile.width * float(box[2:4].max())
        return _Detection(Region.square(centre, size, angle_of(left, right)), mouth)

    def _fit(self, picture: Picture, region: Region) -> Points | None:
        points, presence = self._mesh(picture, region)
        if 0 < presence < _DOUBTFUL:  # On a face that is upside down, it takes the eyes for lips.
            turned, other = self._mesh(picture, region._replace(angle=region.angle + math.pi))
            if other > presence + _SURER:
                points, presence = self._mesh(picture, _region_of(turned))
        sure = presence >= _SURE
        return points if sure or (presence > 0 and self._confirms(picture, points)) else None

    def _mesh(self, picture: Picture, region: Region) -> tuple[Points, float]:
        """The landmarks, and the logit that a face is there."""
        pixels = _rgb(picture, region, _MESH_SIDE)
        points, presence = self._models.run("face_landmark.tflite", pixels)
        return region.to_picture(points.reshape(-1, 3)[:, :2] / _MESH_SIDE), presence.item()

    def _confirms(self, picture: Picture, points: Points) -> bool:
        """Once the mouth has left the picture, the mesh may draw one on the nose or the eyes."""
        mouth, scale = points[MOUTH_CORNERS].mean(axis=0), eye_distance(points)
        if not 0 < room_around(points[LIPS], picture) < _NEAR_EDGE * scale:
            return True
        found = self._detect(picture, _region_of(points, _MARGIN**2))
        return found is not None and math.dist(found.mouth, mouth) < _SAME_PLACE * scale


def angle_of(left: Points, right: Points) -> float:
    return math.atan2(right[1] - left[1], right[0] - left[0])


def eye_distance(points: Points) -> float:
    """Between the eyes' centres."""
    left, right = points[EYE_CORNERS].sum(axis=1).tolist()
    return math.dist(left, right) / 2


def room_around(points: Points, picture: Picture) -> float:
    """The pixels between them and the nearest edge. Negative if one is outside."""
    return float(min(points.min(), (picture.size - points).min()))


def _region_of(points: Points, margin: float = _MARGIN) -> Region:
    face = Region.around(points, angle_of(*points[EYES]))
    side = margin * max(face.width, face.height)
    return face._replace(width=side, height=side)


@cache
def _tiles_of(width: int, height: int) -> list[Region]:
    """Where to search: the whole picture, the same tilted, then its halves and quarters."""
    longest = max(width, height)
    tiles = [Region(width / 2, height / 2, longest, longest, angle) for angle in (0, *_TILTS)]
    for side in (longest / 2, longest / 4):
        if side >= _MIN_TILE_PIXELS:
            centres = product(_centres(width, side), _centres(height, side))
            middle_first = sorted(centres, key=lambda xy: math.dist(xy, (width / 2, height / 2)))
            tiles += [Region(x, y, side, side) for x, y in middle_first]
    return tiles


def _centres(length: int, side: float) -> list[float]:
    """Of tiles that overlap by a third or more."""
    spare = max(length - side, 0)
    count = math.ceil(1.5 * spare / side) + 1
    return [(length - spare) / 2 + spare * n / max(count - 1, 1) for n in range(count)]


def _rgb(picture: Picture, region: Region, side: int) -> Tensor:
    planes = np.ones((4, side, side), np.float32)
    planes[0] = warp(picture.luma, region, (side, side), 16)
    for number, chroma in enumerate(picture.chroma, 1):
        planes[number] = warp(chroma, region.scaled(0.5), (side, side), 128, rough=True)
    rgb: Tensor = planes.reshape(4, -1).T @ _RGB_OF_YUV
    return rgb.clip(0, 1, out=rgb).reshape(side, side, 3)
