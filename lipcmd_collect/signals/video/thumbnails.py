"""Small grey pictures, for people to look at."""

import numpy as np
from PIL import Image, ImageOps

from lipcmd_collect.signals.video.picture import Picture, Pixels, grey_of


def thumbnail(picture: Picture, longest_side: int) -> Pixels:
    """The whole picture."""
    image = Image.fromarray(picture.luma)
    image.thumbnail((longest_side, longest_side), Image.Resampling.BOX, reducing_gap=1)
    return grey_of(np.asarray(image))


def letterboxed(grey: Pixels, width: int, height: int) -> Pixels:
    """At exactly that size, with black bars where the shapes differ."""
    scale = min(width / grey.shape[1], height / len(grey))
    size = max(round(grey.shape[1] * scale), 1), max(round(len(grey) * scale), 1)
    canvas = Image.new("L", (width, height))
    image = Image.fromarray(grey).resize(size, Image.Resampling.HAMMING)
    canvas.paste(image, ((width - size[0]) // 2, (height - size[1]) // 2))
    return np.asarray(canvas)


def filled(grey: Pixels, width: int, height: int) -> Pixels:
    """At exactly that size, trimmed where the shapes differ."""
    return np.asarray(
        ImageOps.fit(Image.fromarray(grey), (width, height), Image.Resampling.HAMMING)
    )
