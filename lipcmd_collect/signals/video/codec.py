"""Decoding and encoding video."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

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

MAX_SIDE, MAX_PIXELS = 4096, 4096 * 3072

_TICKS_PER_SECOND = 1_000_000
_TICK = Fraction(1, _TICKS_PER_SECOND)
_COARSEST_TICK = Fraction(1, 600)  # QuickTime's. Matroska rounds times to 1 ms.
_END_TOLERANCE_FRAMES = 3
_BT709, _BT601 = 1, 6  # FFmpeg's numbers for the colour matrices.
_SRGB = 13  # And for the transfer curve that a screen shows unchanged.
_BT601_TWINS = (5, _BT601)
_KNOWN_MATRICES = (_BT709, 4, *_BT601_TWINS, 7, 9)  # Those that it can convert.
_HD_LINES = 720
_UPRIGHT: tuple[int, ...] = (1, 0, 0, 1)
_MP4_OPTIONS = {
    "fflags": "+bitexact",
    "movie_timescale": str(_TICKS_PER_SECOND),  # Or the first frame's time is rounded.
    "video_track_timescale": str(_TICKS_PER_SECOND),
}
# A slower preset would not keep up with a camera. With no delay, each frame is one packet at once.
_X264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency"}
# FFmpeg would also show a text file as video, and follow a playlist to other files or addresses.
_OPEN_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,h264,hevc,m4v,mjpeg,flv,asf,ogg,"
    "mxf,nut,dv,ivf,yuv4mpegpipe,gif,apng,aac,amr,caf,flac,wv,"
    + ",".join(f"{name}_pipe" for name in ("png", "jpeg", "bmp", "tiff", "webp", "pgm", "ppm")),
    "protocol_whitelist": "none",
}
# Before version 19, PyAV refuses a file with a tag that is not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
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
        usual = frame.format.name == "yuv420p" and frame.colorspace in _BT601_TWINS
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


class DecodedFrame(NamedTuple):
    picture: Callable[[], Picture]  # Converted only if it is wanted.
    time: float
    damaged: bool  # It, or a frame that it is built on, could not be decoded in full.


class MediaError(DataError):
    """`problem` reads on from the file's name."""

    def __init__(self, path: Path, problem: str, remedy: str = "Check that it plays.") -> None:
        super().__init__(f"{path} {problem}", remedy)
        self.path, self.problem = path, problem


class CutShortError(MediaError):
    """It comes after the last frame that there is."""


def read_frames(path: Path) -> Iterator[Frame]:
    """Of any video file, as far as it can be decoded. Times count from the first frame."""
    with suppress(CutShortError):
        for frame in decode_frames(path):
            yield Frame(frame.picture(), frame.time)


def decode_frames(path: Path, convert: PictureConverter | None = None) -> Iterator[DecodedFrame]:
    """Times count from the first frame, and always rise."""
    with open_media(path) as container:
        if not (stream := _video_stream(container)):
            raise MediaError(path, "holds no video.", "Give a video file.")
        if (context := stream.codec_context) is None:
            raise MediaError(path, "is in a codec that FFmpeg lacks.", "Convert it to H.264.")
        aspect = float(stream.sample_aspect_ratio or 1)
        width, height = context.width * max(aspect, 1), context.height
        if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
            raise MediaError(
                path,
                f"has pictures of {width:.0f} x {height}, which is over the limit.",
                "Scale it down to 4K or less.",
            )
        convert, clock = convert or PictureConverter(aspect), _FileClock(stream)
        for frame, damaged in _decode(path, stream):
            yield DecodedFrame(partial(_convert, path, convert, frame), clock(frame), damaged)


def decode_pictures(paths: Iterable[Path], times: Iterable[float]) -> Iterator[DecodedFrame]:
    """Of a file for each frame."""
    convert = PictureConverter()
    for path, time in zip(paths, times, strict=True):
        if not (frame := next(decode_frames(path, convert), None)):
            raise MediaError(path, "holds no picture that can be read.", "")
        yield frame._replace(time=time)


def first_picture_time(path: Path) -> float | None:
    """On the file's own clock. A stream's `start_time` may be that of its sound."""
    with open_media(path) as container:
        if (stream := _video_stream(container)) is None or stream.codec_context is None:
            return None
        return next((frame.time for frame, _ in _decode(path, stream)), None)


def stated_seconds(path: Path) -> float:
    """Without decoding it. 0 if its header does not say."""
    with open_media(path) as container:
        stream = _video_stream(container)
        return (
            _promised_seconds(stream) - (container.start_time or 0) / av.time_base if stream else 0
        )


@contextmanager
def open_media(path: Path) -> Iterator[av.container.InputContainer]:
    # By its number, so that FFmpeg goes by what the file holds and not by its name.
    with (
        _media_errors(path),
        path.open("rb") as named,
        io.FileIO(named.fileno(), closefd=False) as file,
        av.open(file, "r", container_options=_OPEN_OPTIONS, **_ANY_TAGS) as container,
    ):
        yield container


def _video_stream(container: av.container.InputContainer) -> av.VideoStream | None:
    """The first that is no cover picture."""
    cover = av.stream.Disposition.attached_pic
    return next((each for each in container.streams.video if not each.disposition & cover), None)


def picture_of_rgb(rgb: Pixels) -> Picture:
    """From (height, width, 3)."""
    return PictureConverter()(av.VideoFrame.from_ndarray(rgb, "rgb24"))


class _FileClock:
    """Gives the same frames the same times, whichever container holds them."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._period = 1 / _fraction(stream.guessed_rate or stream.average_rate or 25)
        self._tick = _fraction(stream.time_base or _TICK)
        self._in_decoding_order = stream.container.format.name == "avi"  # It has no other times.
        self._origin: Fraction | None = None
        self._time = -self._period

    def __call__(self, frame: av.VideoFrame) -> float:
        time = self._time + self._period
        if (ticks := frame.dts if self._in_decoding_order else frame.pts) is not None:
            if self._origin is None or ticks * self._tick - self._origin <= self._time:
                self._origin = ticks * self._tick - time  # Also where two files were joined.
            time = ticks * self._tick - self._origin
            steady = round(time / self._period) * self._period
            if abs(steady - time) <= min(self._tick, _COARSEST_TICK) and steady > self._time:
                time = steady
        self._time = time
        return float(time)


def _decode(path: Path, stream: av.VideoStream) -> Iterator[tuple[av.VideoFrame, bool]]:
    context = stream.codec_context
    context.thread_count = 1  # Files are worked on side by side.
    context.options = {"max_pixels": str(2 * MAX_PIXELS)}  # If they grow midway. It counts padding.
    damaged = False
    for packet in packets_of(
        path, stream, _END_TOLERANCE_FRAMES / float(stream.guessed_rate or 25)
    ):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            damaged = True
            continue
        for frame in frames:
            damaged = frame.is_corrupt or (damaged and not frame.key_frame)
            yield frame, damaged


def packets_of(path: Path, stream: av.stream.Stream, tolerance: float) -> Iterator[av.Packet[Any]]:
    """After the last, the file is refused if it ended over `tolerance` seconds early."""
    container, end = stream.container, 0.0
    assert isinstance(container, av.container.InputContainer)
    for packet in container.demux():
        if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((ticks + (packet.duration or 0)) * (packet.time_base or 0)))
        if packet.stream is stream:
            yield packet
    if end + tolerance < _promised_seconds(stream):
        raise CutShortError(path, "is cut short: its header promises more than it holds.", "")


def _promised_seconds(stream: av.stream.Stream) -> float:
    """Other containers state no length, and FFmpeg's is an estimate."""
    container = stream.container
    assert isinstance(container, av.container.InputContainer)
    if container.format.name == "avi" and stream.type == "video":
        return float(stream.frames * (stream.time_base or 0))
    if container.format.name.startswith(("mov", "matroska", "flac")):
        return (container.duration or 0) / av.time_base
    return 0


@contextmanager
def _media_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError:  # Its own words are "Invalid argument", whatever the cause.
        raise MediaError(path, "cannot be read: it is damaged, or in no known format.") from None


def _convert(path: Path, convert: PictureConverter, frame: av.VideoFrame) -> Picture:
    with _media_errors(path):
        return convert(frame)


def _fraction(rational: Any) -> Fraction:
    """PyAV has a class of its own for them, from version 19."""
    return Fraction(rational.numerator, rational.denominator)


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
