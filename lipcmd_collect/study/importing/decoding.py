"""Reading the samples of a sound file from elsewhere."""

import io
import mmap
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from lipcmd_collect.errors import UsageError
from lipcmd_collect.extras import require_extra
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.importing.errors import (
    COPY_AGAIN,
    OPEN_AS_RAW,
    IncompleteFileError,
    NoSoundTrackError,
    TooLongError,
    UnusableFileError,
)
from lipcmd_collect.study.importing.header_repair import (
    HEADER_BYTES,
    UNKNOWN_SIZE,
    WAV,
    Bytes,
    beyond_stated_size,
    repair_wav,
)
from lipcmd_collect.study.importing.pcm import ByteOrder, Pcm, RawFormat
from lipcmd_collect.study.importing.sources import Stretch

MIN_SECONDS = 0.25  # A Doppler window, and a few hops.
MAX_SECONDS = 60  # One utterance, with room to spare.
ADD_CONTEXT = "Give a longer segment, or add to each side with --context."
_END_TOLERANCE_SECONDS = 0.05  # A table's times are rounded.
_MAX_SAMPLES = 50_000_000  # Of all channels: 200 MB in memory.

# libsndfile reads what it can of these, and tells only its log.
_CUT_SHORT = re.compile(
    r"^ *(?:data|SSND|riff|Riff size|Data Size) *: (\d+) \(should be (\d+)\)", re.M
)
_HAS_SIZE = re.compile(rb"FORM|\.snd|dns\.|caff")  # AIFF, AU and CAF, in which it may be too small.
_WIDTHS = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_NO_LENGTH = 2**63 - 1  # libsndfile's count of the frames of a FLAC file that was piped.
_LOSSY = {"OPUS": "Opus", "VORBIS": "Vorbis", "MPEG_LAYER_III": "MP3", "MPEG_LAYER_II": "MP2"}

# Raw samples can pass for an MP3 frame, so libsndfile is not asked whether there is a header.
_SIGNATURES = re.compile(rb"RIFF|RIFX|RF64|BW64|riff|FORM|\.snd|dns\.|caff|fLaC|OggS|ID3[\2-\4]\0")
# MP4 and MOV, Matroska and WebM, AVI, MPEG's program stream, WMA, AMR and WavPack.
_FOR_FFMPEG = re.compile(
    rb"....(ftyp|moov|wide|mdat)|\x1aE\xdf\xa3|RIFF....AVI |\0\0\x01\xba[!-\x7f]"
    rb"|0&\xb2u|#!AMR|wvpk",
    re.S,
)
# What it may read when libsndfile cannot: bare AAC, MPEG's transport stream, and other codecs.
_ALSO_FOR_FFMPEG = re.compile(rb"\xff[\xf1\xf9]|G@|\0{4}G@|ID3|caff|fLaC|OggS")
_HEAD_BYTES = 12
_RAW_SUFFIXES = (".pcm", ".raw")
_RAW_REMEDY = "If it is bare samples, say what they are with --raw, as in --raw 48000,1,s16le."
_UNRECOGNISED = 1  # Of libsndfile's errors.


class DecodedSound(NamedTuple):
    channels: Samples  # A row for each.
    rate: int
    lossy_codec: str = ""


def read_sound(
    path: Path, raw: RawFormat | None = None, max_seconds: float = MAX_SECONDS
) -> DecodedSound:
    with open_sound(path, raw) as sound:
        return _cut(sound, None, max_seconds)


def cut_sound(
    path: Path, stretches: Iterable[Stretch | None], raw: RawFormat | None, *, by_pictures: bool
) -> Iterator[DecodedSound | UnusableFileError]:
    """As `read_sound`, for each stretch. They come in the order of their starts."""
    with open_sound(path, raw, by_pictures=by_pictures) as sound:
        for stretch in stretches:
            try:
                yield _cut(sound, stretch, MAX_SECONDS)
            except UnusableFileError as error:
                yield error.with_traceback(None)  # Which would keep its samples.


def past_the_end(stretch: Stretch, seconds: float) -> UnusableFileError | None:
    """For a file that lasts so long."""
    if stretch.end <= seconds + _END_TOLERANCE_SECONDS:
        return None
    return UnusableFileError(
        "Its segment ends after the file does.", "Give times in seconds from the file's start."
    )


class Sound(NamedTuple):
    rate: int
    channels: int
    read: Callable[[int, int], Samples]  # From one frame to another, or as far as there are any.
    frames: int | None = None  # By its header.
    lossy_codec: str = ""

    def blocks(self, frames: int) -> Iterator[Samples]:
        """All of it, however long, so many frames at a time."""
        for start in count(0, frames):
            if not (block := self.read(start, start + frames)).size:
                return
            yield block


@contextmanager
def open_sound(
    path: Path, raw: RawFormat | None = None, *, by_pictures: bool = True
) -> Iterator[Sound]:
    """By its content, not its name. A file's own header overrules `raw`.

    `by_pictures`: the sound of a video starts with its first picture.
    """
    with ExitStack() as stack:
        file = stack.enter_context(io.FileIO(path))
        if not (head := file.read(_HEAD_BYTES)):
            raise UnusableFileError("It is empty.", COPY_AGAIN)
        if _FOR_FFMPEG.match(head):
            yield stack.enter_context(_open_with_ffmpeg(path, by_pictures))
        elif pcm := _bare_samples(file, head, path.suffix, raw):
            yield Sound(pcm.format.rate, pcm.format.channels, pcm.read, pcm.frames)
        else:
            try:
                sound = stack.enter_context(_open_with_libsndfile(path, file, head))
            except _NotDecodedError:
                if not _ALSO_FOR_FFMPEG.match(head):
                    raise
                sound = stack.enter_context(_open_with_ffmpeg(path, by_pictures))
            yield sound


class _NotDecodedError(UnusableFileError):
    pass


def _bare_samples(file: io.FileIO, head: bytes, suffix: str, raw: RawFormat | None) -> Pcm | None:
    if WAV.match(head):
        return repair_wav(_mapped_bytes(file))
    if _SIGNATURES.match(head):
        return None
    if not raw and suffix.lower() in _RAW_SUFFIXES:
        raise UnusableFileError("It has no header to give its rate.", _RAW_REMEDY)
    return raw and Pcm(_mapped_bytes(file), raw).with_true_scale()


def _mapped_bytes(file: io.FileIO) -> Bytes:
    return np.frombuffer(_mapped(file), np.uint8)


def _mapped(file: io.FileIO) -> mmap.mmap | bytes:
    try:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError:  # Some network drives cannot.
        return Path(file.name).read_bytes()


@contextmanager
def _open_with_libsndfile(path: Path, file: io.FileIO, head: bytes) -> Iterator[Sound]:
    # By its bytes on Linux and macOS, where a name need not be valid text.
    source: str | bytes | io.FileIO = str(path) if os.name == "nt" else bytes(path)
    # soundfile would go by the name .raw. Of the others, it must show where the samples start.
    if path.suffix.lower() == ".raw" or _HAS_SIZE.match(head):
        file.seek(0)
        source = io.FileIO(file.fileno(), closefd=False)
    try:
        opened = soundfile.SoundFile(source)
    except soundfile.LibsndfileError as error:
        if error.code == _UNRECOGNISED:
            raise _NotDecodedError(
                "It cannot be read as sound: it has no known header.", _RAW_REMEDY
            ) from None
        cause = f"It cannot be read as sound: {error.error_string}"
        raise _NotDecodedError(cause, OPEN_AS_RAW) from None
    with opened:
        if opened.frames == _NO_LENGTH:
            raise _NotDecodedError("Its header does not give its length.")
        _require_whole(opened)
        if _HAS_SIZE.match(head) and (width := _WIDTHS.get(opened.subtype)):
            order: ByteOrder = "<" if opened.endian == "LITTLE" else ">"
            is_float = not opened.subtype.startswith("PCM")
            form = RawFormat(opened.samplerate, opened.channels, width, is_float, order)
            if pcm := beyond_stated_size(_mapped_bytes(file), file.tell(), opened.frames, form):
                yield Sound(form.rate, form.channels, pcm.read, pcm.frames)
                return
        codec = _LOSSY.get(opened.subtype, "")
        yield Sound(
            opened.samplerate, opened.channels, partial(_read, opened), opened.frames, codec
        )


@contextmanager
def _open_with_ffmpeg(path: Path, by_pictures: bool) -> Iterator[Sound]:
    try:
        require_extra("video", "Reading this kind of file")
    except UsageError as error:
        raise UnusableFileError(error.cause, error.remedy) from None
    from lipcmd_collect.signals.video.media_file import CutShortError, MediaError
    from lipcmd_collect.signals.video.sound_track import SoundTrack

    def read(start: int, stop: int) -> Samples:
        with explained():
            return track.read(start, stop)

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except CutShortError:
            raise IncompleteFileError from None
        except MediaError as error:
            if _lacks_index(path):
                cause = "It is cut short, or its recording was never finished: it has no index."
                raise UnusableFileError(cause, COPY_AGAIN) from None
            raise UnusableFileError(f"It {error.problem}", error.remedy) from None

    with explained():
        track = SoundTrack(path, by_pictures=by_pictures)
    with closing(track):
        if not track.channels:
            raise NoSoundTrackError("It has no sound track.")
        yield Sound(track.rate, track.channels, read, None, track.lossy_codec)


def _lacks_index(path: Path) -> bool:
    """An MP4 or M4A file's is written last."""
    with io.FileIO(path) as file:
        return (data := _mapped(file))[4:8] == b"ftyp" and data.rfind(b"moov") < 0


def _read(file: soundfile.SoundFile, start: int, stop: int) -> Samples:
    start, stop = min(start, file.frames), min(stop, file.frames)
    try:
        if start != file.tell():
            file.seek(start)
        if file.subtype == "PCM_16":  # numpy scales them three times as fast.
            frames = file.read(stop - start, dtype="int16", always_2d=True) * np.float32(2**-15)
        else:
            frames = file.read(stop - start, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError:
        raise IncompleteFileError("It is cut short or damaged: its decoder stops midway.") from None
    if len(frames) < stop - start and file.format != "MP3":  # Its length is an estimate.
        raise IncompleteFileError
    return np.asarray(frames.T)


def _cut(sound: Sound, stretch: Stretch | None, max_seconds: float) -> DecodedSound:
    most = int(min(max_seconds * sound.rate, _MAX_SAMPLES // sound.channels))
    if stretch:
        start, stop = (round(each * sound.rate) for each in stretch.with_context)
    else:
        start, stop = 0, most if sound.frames is None else sound.frames
    # One frame more than is allowed shows that a file with no stated length is too long.
    samples = sound.read(start, stop + (not stretch)) if stop - start <= most else None
    if samples is None or samples.shape[1] > most:
        seconds = min(max_seconds, _MAX_SAMPLES // (sound.channels * sound.rate))
        raise TooLongError(
            f"It is too long for one take. Cut it to at most {seconds:g} s.",
            "Or import it with the times of its takes in a --table.",
        )
    length = (start + samples.shape[1]) / sound.rate if samples.size else 0
    if stretch and (error := past_the_end(stretch, length)):
        raise error
    if samples.shape[1] < MIN_SECONDS * sound.rate:
        raise UnusableFileError(
            f"It is shorter than {MIN_SECONDS} s, too short for a Doppler map.",
            ADD_CONTEXT if stretch else "",
        )
    return DecodedSound(np.ascontiguousarray(samples), sound.rate, sound.lossy_codec)


def _require_whole(file: soundfile.SoundFile) -> None:
    sizes = ((int(promised), int(held)) for promised, held in _CUT_SHORT.findall(file.extra_info))
    if any(held + HEADER_BYTES < promised < UNKNOWN_SIZE for promised, held in sizes):
        raise IncompleteFileError
