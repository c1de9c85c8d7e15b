"""Encoding and decoding a take's video, and turning any decoded frame into a `Picture`."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import cast

import numpy as np

from lipcmd_collect.extras import require_extra
from lipcmd_collect.signals.video.picture import Frame, Picture, Pixels

try:
    import av
    from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
except ImportError:
    require_extra("video", "Video")
    raise

_TICKS_PER_SECOND = 1_000_000
_TICK = Fraction(1, _TICKS_PER_SECOND)
_BT709, _BT601 = 1, 6  # FFmpeg's numbers for the colour matrices.
_SRGB = 13  # And for the transfer curve that a screen shows unchanged.
_BT601_MATRICES = (5, _BT601)
_KNOWN_MATRICES = (_BT709, 4, *_BT601_MATRICES, 7, 9)  # Those that it can convert.
_HD_LINES = 720
_UPRIGHT: tuple[int, ...] = (1, 0, 0, 1)
_MP4_OPTIONS = {
    "fflags": "+bitexact",
    "movie_timescale": str(_TICKS_PER_SECOND),  # Or the first frame's time is rounded.
    "video_track_timescale": str(_TICKS_PER_SECOND),
}
# A slower preset would not keep up with a camera. With no delay, each frame is one packet at once.
_X264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency"}
# A quantiser of 0 would be lossless, but needs a profile that many players lack.
_QUALITY, _SMALL_QUALITY = {"crf": "18"}, {"qp": "2"}
_SMALL_PIXELS = 160 * 120  # In such a picture every pixel counts, and the file is small anyway.


@dataclass(frozen=True)
class Clip:
    """A take's video. It stays encoded, as its frames would take fifty times the room."""

    data: bytes = field(repr=False)

    @property
    def times(self) -> list[float]:
        """When each frame was captured, from the take's start."""
        return self._timing[0]

    @property
    def seconds(self) -> float:
        return self._timing[1]

    def frames(self) -> Iterator[Frame]:
        with av.open(io.BytesIO(self.data), "r") as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1  # Takes are worked on side by side.
            convert = PictureConverter()
            for frame in container.decode(stream):
                yield Frame(convert(frame), frame.time or 0)

    @cached_property
    def _timing(self) -> tuple[list[float], float]:
        with av.open(io.BytesIO(self.data), "r") as container:
            packets = container.demux(container.streams.video[0])
            spans = sorted(
                (float(each.pts * each.time_base), float((each.duration or 0) * each.time_base))
                for each in packets
                if each.pts is not None and each.time_base
            )
        return [start for start, _ in spans], round(sum(spans[-1]), 6)


class Encoder:
    """Makes an MP4 file with no sound track, one frame at a time. Times count from its start."""

    def __init__(self, fps: float) -> None:
        self._file = io.BytesIO()
        self._container = av.open(self._file, "w", format="mp4", options=_MP4_OPTIONS)
        self._stream = self._container.add_stream("libx264", rate=max(round(fps), 1))
        self._packets: list[av.Packet[av.VideoStream]] = []
        self._ticks = -1

    def add(self, frame: Frame) -> None:
        if not self._stream.codec_context.is_open:
            self._configure(*frame.picture.size)
        encoded = av.VideoFrame.from_numpy_buffer(frame.picture.yuv, "yuv420p")
        self._ticks = max(round(frame.time * _TICKS_PER_SECOND), self._ticks + 1)
        encoded.pts, encoded.time_base = self._ticks, _TICK
        self._packets += self._stream.encode(encoded)

    def finish(self, seconds: float) -> Clip:
        """The frames before that time, of which there must be one. The last lasts until then."""
        end = round(seconds * _TICKS_PER_SECOND)
        packets = [p for p in (*self._packets, *self._stream.encode()) if (p.pts or 0) < end]
        starts = [each.pts or 0 for each in packets]
        with self._container:
            for packet, start, stop in zip(packets, starts, [*starts[1:], end], strict=True):
                packet.duration = stop - start
                self._container.mux(packet)
        return Clip(self._file.getvalue())

    def _configure(self, width: int, height: int) -> None:
        context = self._stream.codec_context
        context.width, context.height, context.pix_fmt = width, height, "yuv420p"
        context.time_base = self._stream.time_base = _TICK
        context.colorspace, context.color_range = _BT601, ColorRange.MPEG
        # With either of these left out, Chromium disregards the matrix too.
        context.color_primaries, context.color_trc = _BT709, _SRGB
        context.thread_count = 1
        quality = _SMALL_QUALITY if width * height <= _SMALL_PIXELS else _QUALITY
        context.options = {**_X264_OPTIONS, **quality}


class PictureConverter:
    """From any decoded frame to a `Picture`. All come out at the size and angle of the first."""

    def __init__(self, pixel_aspect: float = 1) -> None:
        self._reformatter = VideoReformatter()
        self._pixel_aspect = pixel_aspect
        self._size: tuple[int, int] | None = None
        self._matrix = _UPRIGHT

    def __call__(self, frame: av.VideoFrame) -> Picture:
        if not self._size:
            self._size = max(round(frame.width * self._pixel_aspect), 1), frame.height
            self._matrix = _display_matrix(frame)
        if frame.colorspace not in _KNOWN_MATRICES and not frame.format.is_rgb:
            frame.colorspace = _usual_matrix(frame)
        usual = frame.format.name == "yuv420p" and frame.colorspace in _BT601_MATRICES
        size = frame.width, frame.height
        if not usual or frame.color_range == ColorRange.JPEG or self._size != size:
            frame = self._reformatter.reformat(
                frame,
                *(*self._size, "yuv420p"),
                src_color_range=ColorRange(frame.color_range),
                dst_colorspace=Colorspace.ITU601,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
        luma, *chroma = map(_pixels_of, frame.planes)
        if frame.height % 2 or frame.width % 2:  # Scaling by one pixel would blur all of them.
            luma = np.pad(luma, ((0, frame.height % 2), (0, frame.width % 2)), "edge")
        planes = [_upright(each, self._matrix) for each in (luma, *chroma)]
        return Picture(np.concatenate(planes, axis=None).reshape(-1, planes[0].shape[1]))


def picture_of_rgb(rgb: Pixels) -> Picture:
    """From (height, width, 3)."""
    return PictureConverter()(av.VideoFrame.from_ndarray(rgb, "rgb24"))


def _usual_matrix(frame: av.VideoFrame) -> int:
    """For a file that does not say, as players guess it."""
    return _BT709 if min(frame.width, frame.height) >= _HD_LINES else _BT601


def _display_matrix(frame: av.VideoFrame) -> tuple[int, ...]:
    """`frame.rotation` would take a mirror image for one that is upside down."""
    if (found := frame.side_data.get("DISPLAYMATRIX")) is None:
        return _UPRIGHT
    return tuple(np.frombuffer(bytes(found), np.int32)[[0, 1, 3, 4]].tolist())


def _upright(plane: Pixels, matrix: tuple[int, ...]) -> Pixels:
    """The matrix shows the pixel (x, y) at (ax + cy, bx + dy)."""
    a, b, c, d = matrix
    if abs(b) > abs(a):
        plane, a, d = plane.T, c, b
    return plane[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _pixels_of(plane: av.video.plane.VideoPlane) -> Pixels:
    return np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
