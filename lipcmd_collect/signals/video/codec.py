"""Decoding and encoding video. No other module loads PyAV."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from lipcmd_collect.errors import DataError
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
_BT601 = 6  # FFmpeg's number for it.
_MP4_OPTIONS = {
    "fflags": "+bitexact",
    "movie_timescale": str(_TICKS_PER_SECOND),  # Or the first frame's time is rounded.
    "video_track_timescale": str(_TICKS_PER_SECOND),
}
# A slower preset would not keep up with a camera. With no delay, each frame is one packet at once.
_X264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency"}
_NO_OTHER_FILES = {"protocol_whitelist": "none"}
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
        context.thread_count = 1
        quality = _SMALL_QUALITY if width * height <= _SMALL_PIXELS else _QUALITY
        context.options = {**_X264_OPTIONS, **quality}


class PictureConverter:
    """From any decoded frame to a `Picture`. All come out at the size of the first."""

    def __init__(self, pixel_aspect: float = 1) -> None:
        self._reformatter = VideoReformatter()
        self._pixel_aspect = pixel_aspect
        self._size: tuple[int, int] | None = None

    def __call__(self, frame: av.VideoFrame) -> Picture:
        width, height = self._size = self._size or (
            max(round(frame.width * self._pixel_aspect / 2), 1) * 2,
            max(round(frame.height / 2), 1) * 2,
        )
        usual = frame.format.name == "yuv420p" and frame.colorspace == _BT601
        if not usual or frame.color_range == ColorRange.JPEG or self._size != _size_of(frame):
            converted = self._reformatter.reformat(
                frame,
                *(width, height, "yuv420p"),
                src_color_range=ColorRange(frame.color_range),
                dst_colorspace=Colorspace.ITU601,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
        else:
            converted = frame
        picture = Picture(np.asarray(converted.to_ndarray(), np.uint8))
        return _turned(picture, turns) if (turns := round(frame.rotation / 90) % 4) else picture


def read_frames(path: Path) -> Iterator[Frame]:
    """Of any video file. Times count from the first frame."""
    try:
        # A playlist could name other files, or addresses.
        with path.open("rb") as file, av.open(file, "r", options=_NO_OTHER_FILES) as container:
            if not container.streams.video:
                raise DataError(f"{path} holds no video.", "Give a video file.")
            stream, first = container.streams.video[0], None
            convert = PictureConverter(float(stream.sample_aspect_ratio or 1))
            for number, frame in enumerate(container.decode(stream)):
                time = (
                    number / float(stream.guessed_rate or 25) if frame.time is None else frame.time
                )
                first = time if first is None else first
                yield Frame(convert(frame), time - first)
    except av.FFmpegError as error:
        raise DataError(
            f"{path} cannot be read as video: {error.strerror}.", "Check that it plays."
        ) from None


def picture_of_rgb(rgb: Pixels) -> Picture:
    """From (height, width, 3)."""
    return PictureConverter()(av.VideoFrame.from_ndarray(rgb, "rgb24"))


def _size_of(frame: av.VideoFrame) -> tuple[int, int]:
    return frame.width, frame.height


def _turned(picture: Picture, turns: int) -> Picture:
    luma, chroma = np.rot90(picture.luma, turns), np.rot90(picture.chroma, turns, (1, 2))
    return Picture(np.ascontiguousarray(np.vstack([luma, chroma.reshape(-1, luma.shape[1])])))
