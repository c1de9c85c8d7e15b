"""Images as coloured characters, two pixels to a cell."""

from collections.abc import Callable
from functools import cache
from itertools import groupby

from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from lipcmd_collect.signals.acoustic.image import COLOURS, ByteImage, RowAxis, resize

MARGIN = 7  # Columns, for the labels of an axis.
_STEP = 8  # Levels this close share a colour: the eye cannot tell, and far less is sent.
_INKS = " .:-=+*#%@"


def coloured_lines(image: ByteImage, columns: int, rows: int) -> list[list[Segment]]:
    return _lines(resize(image, 2 * rows, columns)[::-1], _style)


def grey_lines(picture: ByteImage) -> list[list[Segment]]:
    """Pixel for pixel, top row first. Its height is even."""
    return _lines(picture, _grey_style)


def _lines(image: ByteImage, style: Callable[[int, int], Style]) -> list[list[Segment]]:
    pixels = (image // _STEP).tolist()
    return [
        [
            Segment("▀" * len(list(run)), style(*pair))
            for pair, run in groupby(zip(upper, lower, strict=True))
        ]
        for upper, lower in zip(pixels[::2], pixels[1::2], strict=True)
    ]


def plain_lines(image: ByteImage, columns: int, rows: int) -> list[list[Segment]]:
    """For where there is no colour."""
    return [
        [Segment("".join(_INKS[shade * len(_INKS) // 256] for shade in row))]
        for row in resize(image, rows, columns)[::-1].tolist()
    ]


def with_axis(lines: list[list[Segment]], axis: RowAxis) -> list[list[Segment]]:
    """Each label stands on the line that holds its value."""
    if not lines:
        return lines
    labels = {
        min(int((axis.high - value) / (axis.high - axis.low) * len(lines)), len(lines) - 1): text
        for value, text in axis.ticks(min(len(lines) // 2, 6)).items()
    }
    return with_labels(lines, labels)


def with_labels(lines: list[list[Segment]], labels: dict[int, str]) -> list[list[Segment]]:
    return [
        [Segment(f"{labels.get(number, '')} ".rjust(MARGIN), Style(dim=True)), *line]
        for number, line in enumerate(lines)
    ]


@cache
def _style(upper: int, lower: int) -> Style:
    return Style.from_color(*(Color.from_rgb(*COLOURS[each * _STEP]) for each in (upper, lower)))


@cache
def _grey_style(upper: int, lower: int) -> Style:
    return Style.from_color(*(Color.from_rgb(*[each * _STEP] * 3) for each in (upper, lower)))
