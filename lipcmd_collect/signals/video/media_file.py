"""Reading a video or sound file from elsewhere, through FFmpeg."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from lipcmd_collect.errors import DataError
from lipcmd_collect.extras import require_extra
from lipcmd_collect.signals.video.codec import PictureConverter
from lipcmd_collect.signals.video.picture import Frame, Picture

try:
    import av
except ImportError:
    require_extra("video", "Video")
    raise

MAX_SIDE, MAX_PIXELS = 4096, 4096 * 3072

_FINEST_TICK = Fraction(1, 1_000_000)
_COARSEST_TICK = Fraction(1, 600)  # QuickTime's. Matroska rounds times to 1 ms.
_END_TOLERANCE_FRAMES = 3
# FFmpeg would also show a text file as video, and follow a playlist to other files or addresses.
_OPEN_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,h264,hevc,m4v,mjpeg,flv,asf,ogg,"
    "mxf,nut,dv,ivf,yuv4mpegpipe,gif,apng,aac,amr,caf,flac,wv,"
    + ",".join(f"{name}_pipe" for name in ("png", "jpeg", "bmp", "tiff", "webp", "pgm", "ppm")),
    "protocol_whitelist": "none",
}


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
        av.open(file, "r", container_options=_OPEN_OPTIONS) as container,
    ):
        yield container


def _video_stream(container: av.container.InputContainer) -> av.VideoStream | None:
    """The first that is no cover picture."""
    cover = av.stream.Disposition.attached_pic
    return next((each for each in container.streams.video if not each.disposition & cover), None)


class _FileClock:
    """Gives the same frames the same times, whichever container holds them."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._period = 1 / _fraction(stream.guessed_rate or stream.average_rate or 25)
        self._tick = _fraction(stream.time_base or _FINEST_TICK)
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
    """PyAV has a class of its own for them."""
    return Fraction(rational.numerator, rational.denominator)
