"""The mouth's shape in one frame, and how far two shapes are apart, wherever the head is.

Distances are scaled so that 1 is the least that counts as a movement of the lips.
"""

import math
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lipcmd_collect.signals.base import Array
from lipcmd_collect.signals.video.landmarks import (
    INNER_LIPS,
    MOUTH_CORNERS,
    OUTER_LIPS,
    eye_distance,
)
from lipcmd_collect.signals.video.picture import Pixels
from lipcmd_collect.signals.video.warp import Points

_MIN_LANDMARK_CHANGE = 0.035  # In eye distances: about 2 mm.
_MIN_PIXEL_CHANGE = 0.3  # Against what a shift by one of the thumbnail's pixels changes.
_SIDE = 32  # Of a thumbnail.
_BLACK_LEVEL = 10  # Keeps the noise of dark pixels from counting as change.
_MAX_ZOOM = 0.06  # More would pass lips that part for a head that comes closer.
_ALIGNED, _FAR_PIXELS = 0.6, 3  # A worse fit is tried again from their best shift, if that is far.
_MAX_STEPS = 6  # Of an alignment.
_SETTLED_PIXELS = 0.15
_MIN_OVERLAP = 0.4
_MAX_DISTANCE = 20.0  # Of two pictures that cannot be aligned.


class MouthShape(Protocol):
    def distance(self, other: Any) -> float:
        """To another of its kind."""


class FaceShape:
    """The lips' opening, height and width, scaled by the face, and the crop that they are in."""

    def __init__(self, points: Points, grey: Pixels) -> None:
        self._pixels = PixelShape(grey)
        spans, scale = points[[INNER_LIPS, OUTER_LIPS, MOUTH_CORNERS]], eye_distance(points)
        self.sizes = [math.dist(*ends) / scale for ends in spans.tolist()]

    def distance(self, other: "FaceShape") -> float:
        """Noise shakes the landmarks, and a turn of the head changes the pixels. Lips move both."""
        by_landmarks = math.dist(self.sizes, other.sizes) / _MIN_LANDMARK_CHANGE
        return math.sqrt(by_landmarks * self._pixels.distance(other._pixels))


class PixelShape:
    """A thumbnail of a mouth with no face. What differs once two are aligned is the lips' doing."""

    def __init__(self, grey: Pixels) -> None:
        width, height = (max(_SIDE * n // max(grey.shape), _SIDE // 2) for n in grey.shape[::-1])
        small = (
            Image.fromarray(grey).convert("F").resize((width, height), Image.Resampling.BILINEAR)
        )
        logs = np.log(np.asarray(small) + _BLACK_LEVEL)  # So a change of light only adds to it.
        for _ in range(2):
            padded = np.concatenate([logs[:1], logs, logs[-1:]])
            logs = (padded[:-2] + 2 * logs + padded[2:]).T / 4
        self._thumbnail = np.ascontiguousarray(logs - logs.mean())
        self.contrast = float(logs.std())  # As a share of the brightness.

    def distance(self, other: "PixelShape") -> float:
        shape = self._thumbnail.shape
        if other._thumbnail.shape != shape:  # The camera was opened again, at another size.
            return _MAX_DISTANCE
        least = self._misfit(other, 0, 0)
        if least > _ALIGNED:
            correlation = np.fft.irfft2(self._spectrum.conj() * other._spectrum, shape)
            peak = np.unravel_index(correlation.argmax(), shape)
            down, right = (
                int((at + n // 2) % n - n // 2) for at, n in zip(peak, shape, strict=True)
            )
            if math.hypot(right, down) >= _FAR_PIXELS:
                return min(least, self._misfit(other, right, down))
        return least

    def _misfit(self, other: "PixelShape", right: int, down: int) -> float:
        """From that shift, they are aligned by the method of Lucas and Kanade."""
        pose, least = np.array([right, down, 0, 0], float), math.inf
        for _ in range(_MAX_STEPS):
            change = (self._thumbnail - other._moved(*pose))[1:-1, 1:-1].ravel()
            if (inside := ~np.isnan(change)).mean() < _MIN_OVERLAP:
                break
            effects, change = self._effects[inside], change[inside]
            damping = 1e-4 * np.eye(effects.shape[1])
            step = np.linalg.solve(effects.T @ effects + damping, effects.T @ change)
            step[2] = np.clip(pose[2] + step[2], -_MAX_ZOOM, _MAX_ZOOM) - pose[2]
            least = min(least, float((change - effects @ step).std()))
            pose += step[:4]
            if math.hypot(*step[:2]) < _SETTLED_PIXELS:
                break
        slope = math.sqrt((self._effects[:, :2] ** 2).sum() / len(self._effects)) + 1e-3
        return min(least / slope / _MIN_PIXEL_CHANGE, _MAX_DISTANCE)

    def _moved(self, right: float, down: float, zoom: float, turn: float) -> Array:
        """About its middle. What comes from outside it is NaN."""
        image = Image.fromarray(self._thumbnail)
        x, y = image.width / 2, image.height / 2
        to_x = (1 + zoom, -turn, right - zoom * x + turn * y)
        to_y = (turn, 1 + zoom, down - turn * x - zoom * y)
        affine, bilinear = Image.Transform.AFFINE, Image.Resampling.BILINEAR
        return np.asarray(image.transform(image.size, affine, to_x + to_y, bilinear, 1, math.nan))

    @cached_property
    def _spectrum(self) -> NDArray[np.complexfloating[Any, Any]]:
        """Of its level edges."""
        return np.fft.rfft2(np.gradient(self._thumbnail, axis=0))

    @cached_property
    def _effects(self) -> Array:
        """(pixels, causes): what each of `_moved`'s arguments changes, then what the light can."""
        down, right = np.gradient(self._thumbnail)
        y, x = np.indices(down.shape) - (np.reshape(down.shape, (2, 1, 1)) - 1) / 2
        head = [right, down, right * x + down * y, down * x - right * y]
        light = [np.ones_like(x), x, y, self._thumbnail]
        return np.stack(head + light, axis=-1)[1:-1, 1:-1].reshape(-1, len(head + light))
