"""Doppler maps on screen: a take's, and the live waterfall."""

from base64 import b64decode

import numpy as np
from rich.segment import Segment
from textual.strip import Strip
from textual.widget import Widget

from lipcmd_collect import wire
from lipcmd_collect.signals.acoustic.doppler import ROWS
from lipcmd_collect.signals.acoustic.image import DopplerImage
from lipcmd_collect.tui.widgets.half_blocks import coloured_lines

WATERFALL_SECONDS = 4


def decode_picture(picture: wire.Picture) -> DopplerImage:
    return np.frombuffer(b"".join(map(b64decode, picture)), np.uint8).reshape(-1, ROWS).T


class MapView(Widget):
    """Time runs to the right, and frequency upwards."""

    image: DopplerImage = decode_picture(())
    _lines: list[list[Segment]] | None = None  # Made only once they are seen.

    def show(self, image: DopplerImage) -> None:
        self.image, self._lines = image, None
        self.refresh()

    def clear(self) -> None:
        if self.image.size:
            self.show(decode_picture(()))

    def on_resize(self) -> None:
        self._lines = None

    def render_line(self, y: int) -> Strip:
        width, height = self.content_size
        if self._lines is None or len(self._lines) != height:
            self._lines = coloured_lines(self.image, width, height)
        return Strip(self._lines[y]) if y < height else Strip.blank(width)


class Waterfall(MapView):
    """The last few seconds. New frames come in at the right."""

    def add(self, picture: wire.Picture) -> None:
        frames = WATERFALL_SECONDS * wire.PICTURE_FRAMES_PER_SECOND
        before = self.image if self.image.size else np.zeros((ROWS, frames), np.uint8)
        self.show(np.hstack([before, decode_picture(picture)])[:, -frames:])
