"""Cutting a turned rectangle out of a picture."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lipcmd_collect.signals.video.picture import Pixels

Points = NDArray[np.floating[Any]]  # (..., 2): x and y, in pixels from the top left corner.


class Region(NamedTuple):
    """A rectangle, in pixels."""

    x: float  # Of its centre.
    y: float
    width: float
    height: float
    angle: float = 0  # Clockwise, in radians.

    @classmethod
    def square(cls, centre: Points, side: float, angle: float) -> "Region":
        return cls(float(centre[0]), float(centre[1]), side, side, angle)

    @classmethod
    def around(cls, points: Points, angle: float) -> "Region":
        """The smallest at that angle."""
        cos, sin = math.cos(angle), math.sin(angle)
        levelled = [[cos, sin], [-sin, cos]] @ points.T
        low, high = levelled.min(axis=1), levelled.max(axis=1)
        x, y = ((low + high) / 2).tolist()
        width, height = (high - low).tolist()
        return cls(cos * x - sin * y, sin * x + cos * y, width, height, angle)

    def scaled(self, factor: float) -> "Region":
        return Region(*(factor * each for each in self[:4]))._replace(angle=self.angle)

    def to_picture(self, shares: Points) -> Points:
        """From shares of its own width and height."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        offsets = (shares - 0.5) * (self.width, self.height)
        return np.asarray(offsets @ [[cos, sin], [-sin, cos]] + (self.x, self.y), np.float32)


def warp(
    plane: Pixels, region: Region, size: tuple[int, int], fill: int = 0, *, rough: bool = False
) -> Pixels:
    """The region of one plane, at that width and height. `rough` is five times as fast: it takes
    the nearest pixel."""
    image, (x, y, width, height, angle) = Image.fromarray(plane), region
    cos, sin = math.cos(angle), math.sin(angle)
    shrink = [max(int(width / size[0]), 1), max(int(height / size[1]), 1)]
    if angle:
        shrink = [min(shrink)] * 2
    if rough:
        shrink = [1, 1]
    elif max(shrink) > 1:  # Or most pixels would be skipped, and the noise of the rest kept.
        reach = math.hypot(width, height) / 2 + max(shrink)
        box = np.clip([x - reach, y - reach, x + reach, y + reach], 0, image.size * 2).astype(int)
        left, top, right, bottom = box.tolist()
        if left == right or top == bottom:
            return np.full(size[::-1], fill, np.uint8)
        image = image.reduce((shrink[0], shrink[1]), (left, top, right, bottom))
        x, y = x - left, y - top
    across, down = width / size[0], height / size[1]
    to_x = (cos * across, -sin * down, x - (cos * width - sin * height) / 2)
    to_y = (sin * across, cos * down, y - (sin * width + cos * height) / 2)
    steps = [each / shrink[0] for each in to_x] + [each / shrink[1] for each in to_y]
    sampling = Image.Resampling.NEAREST if rough else Image.Resampling.BILINEAR
    return np.asarray(
        image.transform(size, Image.Transform.AFFINE, steps, sampling, fillcolor=fill)
    )
