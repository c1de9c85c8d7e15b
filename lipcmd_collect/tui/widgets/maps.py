"""Pictures of movement on screen: a take's, and the live waterfall."""

from base64 import b64decode

import numpy as np
from rich.segment import Segment
from textual.binding import Binding
from textual.strip import Strip
from textual.widget import Widget

from lipcmd_collect import wire
from lipcmd_collect.signals.acoustic.doppler import ROWS
from lipcmd_collect.signals.acoustic.image import ByteImage, RowAxis
from lipcmd_collect.tui.widgets.half_blocks import MARGIN, coloured_lines, with_axis

WATERFALL_SECONDS = 4
MICROPHONE_KEYS = [Binding(str(n + 1), f"microphone({n})", show=False) for n in range(8)]
_MIN_COLUMNS_WITH_AXIS = 3 * MARGIN  # In a narrower one, the labels would leave no picture.
_NOTHING = np.zeros((1, ROWS, 0), np.uint8)


def decode_pictures(event: wire.Pictured) -> tuple[ByteImage, RowAxis]:
    pictures = (event.picture, *event.other_pictures)
    data = b"".join(b64decode(frame) for picture in pictures for frame in picture)
    images = np.frombuffer(data, np.uint8).reshape(len(pictures), -1, ROWS).swapaxes(1, 2)
    return images, RowAxis(event.axis.low, event.axis.high, event.axis.unit)


class MapView(Widget):
    """One microphone's picture. Time runs to the right, and frequency or distance upwards."""

    images: ByteImage = _NOTHING
    axis: RowAxis | None = None
    _microphone = 0
    _lines: list[list[Segment]] | None = None  # Made only once they are seen.

    def __init__(
        self, caption: str = "", id: str | None = None, names_microphone: bool = True
    ) -> None:
        super().__init__(id=id)
        self.caption = self.border_title = caption
        self._names_microphone = names_microphone

    @property
    def microphone(self) -> int:
        return self._microphone if self._microphone < len(self.images) else 0

    @property
    def image(self) -> ByteImage:
        return np.asarray(self.images[self.microphone])

    def show(self, images: ByteImage, axis: RowAxis | None) -> None:
        self.images, self.axis, self._lines = images, axis, None
        title = self.caption
        if len(images) > 1 and self._names_microphone:
            title = f"mic {self.microphone + 1}/{len(images)} · {title}".removesuffix(" · ")
        if title != self.border_title:
            self.border_title = title
        self.refresh()

    def choose(self, microphone: int) -> None:
        self._microphone = microphone
        self.show(self.images, self.axis)

    def clear(self) -> None:
        self.show(self.images[..., :0], None)

    def on_resize(self) -> None:
        self._lines = None

    def render_line(self, y: int) -> Strip:
        width, height = self.content_size
        if self._lines is None or len(self._lines) != height:
            self._lines = self._draw(width, height)
        line = Strip(self._lines[y]).extend_cell_length(width) if y < height else Strip.blank(width)
        return line.apply_style(self.rich_style)

    def _draw(self, width: int, height: int) -> list[list[Segment]]:
        if self.axis and self.image.size and width >= _MIN_COLUMNS_WITH_AXIS:
            return with_axis(coloured_lines(self.image, width - MARGIN, height), self.axis)
        return coloured_lines(self.image, width, height)


class Waterfall(MapView):
    """The last few seconds. New frames come in at the right."""

    def add(self, images: ByteImage, axis: RowAxis) -> None:
        frames, before = WATERFALL_SECONDS * wire.PICTURE_FRAMES_PER_SECOND, self.images
        if not before.size or len(before) != len(images):
            before = np.zeros((len(images), ROWS, frames), np.uint8)
        self.show(np.concatenate([before, images], axis=2)[..., -frames:], axis)
