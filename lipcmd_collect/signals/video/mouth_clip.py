"""All that is kept of a take's video in a release: the square crops, and the lips within them."""

import io
from dataclasses import dataclass
from itertools import tee
from typing import Literal, Self

import numpy as np

from lipcmd_collect.signals.base import Files
from lipcmd_collect.signals.video.codec import Clip, Encoder
from lipcmd_collect.signals.video.crops import CROP_SIZES, CropKind, box_region, crop, regions_of
from lipcmd_collect.signals.video.landmarks import EYES, LIPS, FaceTracker
from lipcmd_collect.signals.video.picture import MAX_BAR_GREY, Frame, Picture, Pixels, grey_of
from lipcmd_collect.signals.video.track import track_frames
from lipcmd_collect.signals.video.video import LANDMARKS, MOUTH, Video
from lipcmd_collect.signals.video.warp import Points, Region

_SIDE = CROP_SIZES["square"][0]
_FRAMES_SEARCHED = 3
# Shown only a nose and a mouth, the model squeezes eyes into the picture, but seldom eyebrows.
_EYEBROWS = [105, 334]


@dataclass(frozen=True, eq=False)
class MouthClip:
    clip: Clip  # Of the square crops, with the take's own times.
    lips: Points | None  # (frames, 40, 2) in the crop's pixels. None where no face is looked for.

    @classmethod
    def of(cls, clip: Clip, video: Video) -> Self | None:
        """None if a face is needed, and no frame shows one."""
        encoder = Encoder(video.fps)
        if box := video.fixed_box:
            for picture, time in clip.frames():
                encoder.add(Frame(Picture.of_grey(crop(picture, box_region(box, picture))), time))
            return cls(encoder.finish(clip.seconds), None)
        lips = np.full((len(clip.times), len(LIPS), 2), np.nan, np.float32)
        tracked, for_squares = tee(track_frames(clip.frames()))
        pairs = zip(regions_of(for_squares), tracked, strict=True)
        for at, ((frame, square), (_, points)) in enumerate(pairs):
            grey = crop(frame.picture, square) if square else np.zeros((_SIDE, _SIDE), np.uint8)
            if square and points is not None:
                lips[at] = _in_square(points[LIPS], square)
            encoder.add(Frame(Picture.of_grey(grey), frame.time))
        return None if np.isnan(lips).all() else cls(encoder.finish(clip.seconds), lips)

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
        squares = grey_of(np.stack([picture.luma for picture in pictures]))
        if kind == "square":
            return squares
        if self.lips is None:
            boxes: list[Region | None] = [_between_bars(squares)] * len(pictures)
        else:
            boxes = [None if np.isnan(each[0, 0]) else Region.around(each, 0) for each in self.lips]
        black = np.zeros(CROP_SIZES[kind][::-1], np.uint8)
        pairs = zip(pictures, boxes, strict=True)
        return np.stack([crop(picture, box, kind) if box else black for picture, box in pairs])

    def find_face(self) -> Literal["whole", "partly"] | None:
        """`whole` if the first, middle and last crops all show a face up to its eyebrows, and
        `partly` if any seems to show an eye."""
        frames = list(self.clip.frames())
        frames = [frames[round(at)] for at in np.linspace(0, len(frames) - 1, _FRAMES_SEARCHED)]
        filmed = _between_bars(grey_of(np.stack([frame.picture.luma for frame in frames])))
        centre, reach = np.array(filmed[:2]), np.array(filmed[2:4]) / 2
        faces = (FaceTracker().track(frame) for frame in frames)
        inside = [(abs(each - centre) < reach).all(axis=1) for each in faces if each is not None]
        if sum(each[_EYEBROWS].all() for each in inside) == _FRAMES_SEARCHED:
            return "whole"
        return "partly" if any(each[EYES].any() for each in inside) else None


def _in_square(points: Points, square: Region) -> Points:
    """From the picture's pixels to the crop's."""
    corner, right, down = square.to_picture(np.array([[0, 0], [1, 0], [0, 1.0]]))
    return np.asarray(_SIDE * (points - corner) @ np.linalg.inv([right - corner, down - corner]))


def _between_bars(squares: Pixels) -> Region:
    """What was filmed, of a picture that black bars have made square."""
    lit = squares.max(axis=0) > MAX_BAR_GREY
    if not lit.any():
        return Region(_SIDE / 2, _SIDE / 2, _SIDE, _SIDE)
    pixels = np.argwhere(lit)[:, ::-1].astype(float)
    return Region.around(np.array([pixels.min(axis=0), pixels.max(axis=0) + 1]), 0)
