"""The camera's live view, with what the checks find wrong in it."""

import io
from base64 import b64decode

import numpy as np
from PIL import Image
from rich.segment import Segment, Segments
from rich.text import Text
from textual.containers import Vertical
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import Static

from lipcmd_collect import wire
from lipcmd_collect.signals.video.thumbnails import fitted
from lipcmd_collect.tui.widgets.half_blocks import grey_lines

_HELD_BRIGHTNESS = 0.4


class CameraImage(Widget):
    jpeg = reactive("")
    held = reactive(False)  # No frames come during a take, and the last one is dimmed.

    def render(self) -> Segments | Text:
        columns, rows = self.content_size
        if not (self.jpeg and columns and rows):
            return Text("no picture", "dim", justify="center")
        grey = np.asarray(Image.open(io.BytesIO(b64decode(self.jpeg))).convert("L"))
        rows = max(min(rows, round(columns * len(grey) / grey.shape[1] / 2)), 1)
        pixels = fitted(grey, columns, 2 * rows) * (_HELD_BRIGHTNESS if self.held else 1)
        lines = grey_lines(pixels.astype(np.uint8))
        return Segments([segment for line in lines for segment in (*line, Segment.line())])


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
