"""The camera's live view, with what the checks find wrong in it."""

import io
from base64 import b64decode

import numpy as np
from PIL import Image
from rich.segment import Segment
from rich.style import Style
from textual.containers import Vertical
from textual.reactive import reactive
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from lipcmd_collect import wire
from lipcmd_collect.signals.video.thumbnails import letterboxed
from lipcmd_collect.tui.widgets.half_blocks import grey_lines

_HELD_BRIGHTNESS = 0.4


class CameraImage(Widget):
    jpeg = reactive("")
    held = reactive(False)  # No frames come during a take, and the last one is dimmed.
    _lines: list[list[Segment]] | None = None  # Made only once they are seen.

    def _redraw(self) -> None:
        self._lines = None

    watch_jpeg = watch_held = on_resize = _redraw

    def render_line(self, y: int) -> Strip:
        columns, rows = self.content_size
        if self._lines is None:
            self._lines = self._draw(columns, rows)
        line = Strip(self._lines[y] if y < len(self._lines) else [])
        return line.adjust_cell_length(columns).apply_style(self.rich_style)

    def _draw(self, columns: int, rows: int) -> list[list[Segment]]:
        if not (self.jpeg and columns and rows):
            return [[Segment("no picture".center(columns), Style(dim=True))]]
        grey = np.asarray(Image.open(io.BytesIO(b64decode(self.jpeg))).convert("L"))
        rows = max(min(rows, round(columns * len(grey) / grey.shape[1] / 2)), 1)
        pixels = letterboxed(grey, columns, 2 * rows) * (_HELD_BRIGHTNESS if self.held else 1)
        return grey_lines(pixels.astype(np.uint8))


class CameraPanel(Vertical):
    def __init__(self) -> None:
        self._image, self._caption, self._advice = CameraImage(), Static(markup=False), ""
        super().__init__(self._image, self._caption)
        self.border_title = "camera"

    def show(self, view: wire.CameraView | None) -> None:
        self._image.jpeg = view.image if view else ""
        if (advice := view.advice if view else "") != self._advice:
            self._advice = advice
            self._caption.update(advice)
            self.set_class(bool(advice), "wrong")

    def hold(self, held: bool) -> None:
        self._image.held = held
        self.border_subtitle = "held in a take" if held else ""
