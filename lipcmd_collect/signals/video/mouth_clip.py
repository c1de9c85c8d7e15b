"""All that is kept of a take's video in a release: the square crops, and the lips within them."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np

from lipcmd_collect.signals.base import Files
from lipcmd_collect.signals.video.codec import Clip, Encoder
from lipcmd_collect.signals.video.crops import (
    CROP_SIZES,
    CropKind,
    crop,
    mouth_crops,
    mouth_region,
    track_landmarks,
)
from lipcmd_collect.signals.video.landmarks import EYES, LIPS
from lipcmd_collect.signals.video.picture import Frame, Picture, Pixels, grey_of
from lipcmd_collect.signals.video.video import LANDMARKS, MOUTH, Video
from lipcmd_collect.signals.video.warp import Points, Region

_SIDE = CROP_SIZES["square"][0]
_FRAMES_SEARCHED = 3


@dataclass(frozen=True, eq=False)
class MouthClip:
    clip: Clip  # Of the square crops, with the take's own times.
    lips: Points | None  # (frames, 40, 2) in the crop's pixels. None where no face is looked for.

    @classmethod
    def of(cls, clip: Clip, video: Video) -> Self | None:
        """None if a face is needed, and no frame shows one."""
        landmarks = lips = None
        if not video.fixed_box:
            if np.isnan(landmarks := track_landmarks(clip)).all():
                return None
            lips = np.stack([_in_square(points) for points in landmarks])
        encoder = Encoder(video.fps)
        for grey, time in zip(
            mouth_crops(clip, video, landmarks=landmarks), clip.times, strict=True
        ):
            encoder.add(Frame(Picture.of_grey(grey), time))
        return cls(encoder.finish(clip.seconds), lips)

    @classmethod
    def decode(cls, files: Files) -> Self:
        lips = np.load(io.BytesIO(files[LANDMARKS])) if LANDMARKS in files else None
        return cls(Clip(files[MOUTH]), lips)

    def encode(self) -> Files:
        if self.lips is None:
            return {MOUTH: self.clip.data}
        np.save(landmarks := io.BytesIO(), self.lips)
        return {MOUTH: self.clip.data, LANDMARKS: landmarks.getvalue()}

    def crops(self, kind: CropKind = "square") -> Pixels:
        """Grey, as (frames, height, width). The lip box is cut out of the square."""
        pictures = [frame.picture for frame in self.clip.frames()]
        if kind == "square":
            return grey_of(np.stack([picture.luma for picture in pictures]))
        whole = np.tile([[0.0], [_SIDE]], (len(pictures), 1, 2))
        points = whole if self.lips is None else self.lips
        low, high = points.min(axis=1), points.max(axis=1)
        boxes, seen = np.hstack([(low + high) / 2, high - low]), ~np.isnan(low[:, 0])
        bridged = (np.interp(range(len(seen)), np.flatnonzero(seen), x) for x in boxes[seen].T)
        regions = map(Region, *bridged)
        return np.stack([crop(*pair, kind) for pair in zip(pictures, regions, strict=True)])

    def shows_face(self) -> bool:
        """Whether a face is found, with an eye in view, in the first, middle or last crop."""
        frames, encoder = list(self.clip.frames()), Encoder(1)
        for second, at in enumerate(np.linspace(0, len(frames) - 1, _FRAMES_SEARCHED)):
            encoder.add(Frame(frames[round(at)].picture, second))
        eyes = track_landmarks(encoder.finish(_FRAMES_SEARCHED))[:, EYES]
        return bool(((eyes > 0) & (eyes < _SIDE)).all(axis=-1).any())


def _in_square(points: Points) -> Points:
    """One frame's lips, from the picture's pixels to those of its square crop."""
    if np.isnan(points).any():
        return points[LIPS]
    corner, right, down = mouth_region(points).to_picture(np.array([[0, 0], [1, 0], [0, 1.0]]))
    shares = (points[LIPS] - corner) @ np.linalg.inv([right - corner, down - corner])
    return np.asarray(shares * _SIDE, np.float32)
