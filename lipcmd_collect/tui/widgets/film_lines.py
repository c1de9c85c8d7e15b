"""A filmstrip and the lips' opening as lines of text, on the time axis of a map."""

import math

from rich.segment import Segment
from rich.style import Style

from lipcmd_collect.dataset.filmstrip import Filmstrip
from lipcmd_collect.tui.widgets.half_blocks import grey_lines, plain_lines, with_labels
from lipcmd_collect.tui.widgets.verdicts import GOOD

_BARS = " ▁▂▃▄▅▆▇█"


def strip_lines(
    film: Filmstrip, seconds: float, columns: int, rows: int, *, coloured: bool = True
) -> list[list[Segment]]:
    if min(columns, rows) < 1:
        return []
    tiles = max(round(columns / (2 * rows + 1)), 1)
    strip = film.strip(seconds, tiles, columns, 2 * rows, close_up=True)
    lines = grey_lines(strip) if coloured else plain_lines(strip[::-1], columns, rows)
    return with_labels(lines, {rows // 2: "mouth"})


def opening_lines(film: Filmstrip, seconds: float, columns: int, rows: int) -> list[list[Segment]]:
    """Bars, with a blank where there is no frame or no mouth."""
    if min(columns, rows) < 1:
        return []
    steps = len(_BARS) - 1
    shares = film.openings(seconds, columns) / film.full_opening
    heights = [0 if math.isnan(each) else max(round(each * rows * steps), 1) for each in shares]
    bars = (
        "".join(_BARS[min(max(height - row * steps, 0), steps)] for height in heights)
        for row in reversed(range(rows))
    )
    lines = [[Segment(each, Style(color=GOOD))] for each in bars]
    return with_labels(lines, {rows - 1: "shut", 0: "open"})
