"""A word in block characters, as large as its space allows."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from lipcmd_collect.tui.widgets.fonts import SIZE, Font, font_for

_QUADRANTS = np.array(list(" ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"))
_MIN_ROWS = 2.5  # To the em. Any smaller, and the terminal's own letters are clearer.
_MIN_SENTENCE_ROWS = 5  # It is read at a glance, not letter by letter.
_SENTENCE_CHARACTERS = 20
_MAX_ROWS = 22


@lru_cache(maxsize=256)
def big_lines(text: str, columns: int, rows: int) -> list[str]:
    """No lines if the word cannot be drawn legibly."""
    if len(text) > columns or not (font := font_for(text)):
        return []

    def fit(picture: Image.Image) -> float:
        # In columns a pixel. A cell is about twice as tall as it is wide.
        return min(columns / picture.width, 2 * rows / picture.height, 2 * _MAX_ROWS / SIZE)

    picture = max((_draw(lines, font) for lines in _wrappings(text)), key=fit)
    scale = fit(picture)
    sentence = len(text) > _SENTENCE_CHARACTERS
    if scale * SIZE / 2 < (_MIN_SENTENCE_ROWS if sentence else _MIN_ROWS):
        return []
    width, height = max(1, int(picture.width * scale)), max(1, round(picture.height * scale / 2))
    ink = np.asarray(picture.resize((2 * width, 2 * height), Image.Resampling.BOX)) > 110
    cells = ink[::2, ::2] + 2 * ink[::2, 1::2] + 4 * ink[1::2, ::2] + 8 * ink[1::2, 1::2]
    return ["".join(row) for row in _QUADRANTS[cells]]


def _wrappings(text: str) -> list[list[str]]:
    """On one line, or on two at the space nearest the middle."""
    spaces = [index for index, letter in enumerate(text) if letter == " "]
    if not spaces:
        return [[text]]
    at = min(spaces, key=lambda index: abs(2 * index - len(text)))
    return [[text], [text[:at], text[at + 1 :]]]


def _draw(lines: list[str], font: Font) -> Image.Image:
    boxes = [font.getbbox(line, anchor="ms") for line in lines]
    # Every word gets room for ascenders and descenders, so the baseline does not jump about.
    above = max(0.78 * SIZE, *(-box[1] for box in boxes))
    pitch = above + max(0.22 * SIZE, *(box[3] for box in boxes))
    half_width = max(1, *(max(-box[0], box[2]) for box in boxes))
    picture = Image.new("L", (round(2 * half_width), round(pitch * len(lines))))
    for number, line in enumerate(lines):
        ImageDraw.Draw(picture).text((half_width, above + number * pitch), line, 255, font, "ms")
    return picture
