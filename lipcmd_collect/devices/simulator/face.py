"""A drawn face. A test instrument: it says nothing about real lips."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from lipcmd_collect.devices.simulator.talker import seeded
from lipcmd_collect.signals.base import Array

Colour = tuple[int, int, int]

BACKGROUND = (112, 132, 150)
_SIDE = 480  # Of the drawing. Every length below is in its pixels.
MOUTH_BOX = (170, 280, 310, 420)  # Left, top, right and bottom. Nothing else moves.
_MOUTH_X, _MOUTH_Y = 240, 326
_FINE = 3  # The mouth is drawn so much larger, so that it can move by less than a pixel.
_SKINS = np.array([(232, 190, 165), (150, 105, 78)])


def draw_face(participant: str, opening: float, pout: float) -> Image.Image:
    """The pose is as `talker` has it: 0 and 0 at rest."""
    face = _head(participant).copy()
    face.paste(_draw_mouth(participant, opening, pout), MOUTH_BOX[:2])
    return face


def _draw_mouth(participant: str, opening: float, pout: float) -> Image.Image:
    """What lies in `MOUTH_BOX`."""
    image, skin = _around_mouth(participant).copy(), _skin(participant)
    draw, gap = ImageDraw.Draw(image), 34 * max(opening + 0.06, 0.03)
    half_width, thick = 43 - 11 * pout - 3 * opening, 11 + 3 * pout + 12 * min(opening, 0)
    across = np.linspace(-1, 1, 41)
    arch = (1 - across**2) ** 0.7
    bow = 1 - 0.25 * np.exp(-((across / 0.14) ** 2))

    def between(top: Array, bottom: Array, colour: Colour, share: float = 1) -> None:
        x = _MOUTH_X - MOUTH_BOX[0] + share * half_width * across
        y = _MOUTH_Y - MOUTH_BOX[1] + 0.15 * gap + np.concatenate([top, bottom[::-1]])
        draw.polygon((_FINE * np.column_stack([[*x, *x[::-1]], y])).ravel().tolist(), colour)

    upper, lower = -0.3 * gap * arch, 0.7 * gap * arch
    between(upper - 0.85 * thick * arch * bow, upper, _tinted(skin, 0.74, 0.48, 0.53))
    between(lower, lower + 1.2 * thick * arch, _tinted(skin, 0.86, 0.56, 0.62))
    between(upper, lower, (38, 14, 16), 0.96)
    if gap > 8:
        between(upper, upper + min(0.3 * gap, 7) * arch, (215, 208, 195), 0.7)
    return image.reduce(_FINE)


@lru_cache(maxsize=16)
def _around_mouth(participant: str) -> Image.Image:
    part = _head(participant).crop(MOUTH_BOX)
    return part.resize((_FINE * part.width, _FINE * part.height), Image.Resampling.NEAREST)


@lru_cache(maxsize=16)
def _head(participant: str) -> Image.Image:
    skin, hair = _skin(participant), (48, 36, 30)
    shadow, light = _tinted(skin, 0.74, 0.7, 0.68), _tinted(skin, 1.07, 1.07, 1.07)
    image = Image.new("RGB", (_SIDE, _SIDE), BACKGROUND)
    draw = ImageDraw.Draw(image)
    draw.ellipse((40, 430, 440, 640), (60, 70, 96))
    draw.rectangle((180, 330, 300, 460), shadow)
    draw.ellipse((112, 36, 368, 290), hair)
    draw.ellipse((108, 196, 372, 268), shadow)
    draw.ellipse((124, 76, 356, 404), _tinted(skin, 0.9, 0.88, 0.86))
    draw.ellipse((138, 84, 342, 396), skin)
    image = image.filter(ImageFilter.GaussianBlur(2))
    shading = ImageDraw.Draw(shaded := image.copy())
    for side in (-1, 1):
        shading.ellipse(_around(240 + 50 * side, 203, 30, 16), shadow)
        shading.line((240 + 13 * side, 212, 240 + 23 * side, 276), shadow, 7)
    shading.ellipse(_around(240, 287, 24, 7), shadow)
    shading.line((240, 205, 240, 272), light, 12)
    image = Image.blend(image, shaded.filter(ImageFilter.GaussianBlur(5)), 0.9)
    draw = ImageDraw.Draw(image)
    for side in (-1, 1):
        x = 240 + 50 * side
        draw.line((x - 28 * side, 180, x + 6 * side, 173, x + 30 * side, 181), hair, 7, "curve")
        draw.ellipse(_around(x, 206, 22, 9), (228, 224, 218))
        draw.ellipse(_around(x, 205, 9, 9), (62, 44, 32))
        draw.ellipse(_around(x, 205, 4, 4), (10, 10, 10))
        draw.arc(_around(x, 206, 23, 10), 180, 360, hair, 3)
        draw.ellipse(_around(240 + 12 * side, 283, 6, 3), _tinted(skin, 0.35, 0.28, 0.28))
    return image.filter(ImageFilter.GaussianBlur(0.7))


def _around(x: int, y: int, half_width: int, half_height: int) -> tuple[int, int, int, int]:
    return x - half_width, y - half_height, x + half_width, y + half_height


@lru_cache(maxsize=16)
def _skin(participant: str) -> Colour:
    share = seeded("skin", participant).uniform()
    red, green, blue = ((1 - share) * _SKINS[0] + share * _SKINS[1]).astype(int).tolist()
    return red, green, blue


def _tinted(skin: Colour, *gains: float) -> Colour:
    red, green, blue = (min(round(a * b), 255) for a, b in zip(skin, gains, strict=True))
    return red, green, blue
