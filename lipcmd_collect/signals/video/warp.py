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

    def scaled(self, factor: float) -> "Region":
        return Region(*(factor * each for each in self[:4]))._replace(angle=self.angle)

    def to_picture(self, shares: Points) -> Points:
        """From shares of its own width and height."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        offsets = (shares - 0.5) * (self.width, self.height)
        return np.asarray(offsets @ [[cos, sin], [-sin, cos]] + (self.x, self.y), np.float32)


def warp(plane: Pixels, region: Region, size: tuple[int, int], fill: int = 0) -> Pixels:
    """The region of one plane, at that width and height."""
    image = Image.fromarray(plane)
    if (factor := int(min(region.width / size[0], region.height / size[1]))) > 1:
        image, region = image.reduce(factor), region.scaled(1 / factor)
    corner, right, down = region.to_picture(np.array([[0, 0], [1, 0], [0, 1]], np.float32))
    steps = np.column_stack([(right - corner) / size[0], (down - corner) / size[1], corner])
    affine, bilinear = Image.Transform.AFFINE, Image.Resampling.BILINEAR
    return np.asarray(
        image.transform(size, affine, steps.ravel().tolist(), bilinear, fillcolor=fill)
    )
