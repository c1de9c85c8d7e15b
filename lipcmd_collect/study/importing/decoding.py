"""Reading the samples of a sound file from elsewhere."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import soundfile

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.extras import require_extra
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.importing.sources import Stretch

MIN_SECONDS = 0.25  # A Doppler window, and a few hops.
MAX_SECONDS = 60  # One utterance, with room to spare.
ADD_CONTEXT = "Give a longer stretch, or add to each side with --context."
_END_TOLERANCE_SECONDS = 0.05  # A table's times are rounded.
_MAX_SAMPLES = 50_000_000  # Of all channels: 200 MB in memory.
_UNKNOWN_SIZE = 0x7FFF0000  # And above: what a program that writes to a pipe puts in a header.
_HEADER_BYTES = 44  # Some programs count the header into the size that it gives.

# libsndfile reads what it can of these, and tells only its log.
_CUT_SHORT = re.compile(
    r"^ *(?:data|SSND|riff|Riff size|Data Size) *: (\d+) \(should be (\d+)\)", re.M
)
_CUT_SHORT_CAUSE = "It is cut short: its header promises more than it holds."

# Raw samples can pass for an MP3 frame, so libsndfile is not asked whether there is a header.
_SIGNATURES = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b".snd", b"caff", b"fLaC", b"OggS")
# MP4 and MOV, Matroska and WebM, AVI, and MPEG's program stream. FFmpeg reads their sound.
_CONTAINER = re.compile(
    rb"....(ftyp|moov|wide|mdat)|\x1aE\xdf\xa3|RIFF....AVI |\0\0\x01\xba[!-\x7f]", re.S
)
_HEAD_BYTES = 12
_RAW_SUFFIXES = (".pcm", ".raw")
_RAW_REMEDY = "`import` and `inspect` read bare samples with --raw, as in --raw 48000,1,s16le."
_UNRECOGNISED = 1  # Of libsndfile's errors.
_SUBTYPES = {"s16": "PCM_16", "s24": "PCM_24", "s32": "PCM_32", "f32": "FLOAT", "f64": "DOUBLE"}
_RAW = re.compile(rf"([1-9]\d{{3,5}}),([1-9]\d?),({'|'.join(_SUBTYPES)})(le|be)", re.A)


class UnusableFileError(DataError):
    """Says why a file is left out."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)


class NoSoundTrackError(UnusableFileError):
    pass


class RawFormat(NamedTuple):
    """What a header would say, by soundfile's names."""

    samplerate: int
    channels: int
    subtype: str
    endian: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _RAW.fullmatch(text.replace(" ", "").lower())):
            raise UsageError(
                f'--raw "{text}" is not RATE,CHANNELS,FORMAT.',
                "Write it as in 48000,2,s16le. The formats are "
                f"{', '.join(f'{name}le' for name in _SUBTYPES)}, and the same with be.",
            )
        rate, channels, name, order = found.groups()
        return cls(int(rate), int(channels), _SUBTYPES[name], "LITTLE" if order == "le" else "BIG")


def read_channels(
    path: Path, raw: RawFormat | None = None, most_seconds: float = MAX_SECONDS
) -> tuple[Samples, int]:
    """A row of samples for each channel, and their rate. A file's own header overrules `raw`."""
    with open_sound(path, raw) as sound:
        return _cut(sound, None, most_seconds), sound.rate


def cut_sound(
    path: Path, stretches: Iterable[Stretch | None], raw: RawFormat | None = None
) -> Iterator[tuple[Samples, int] | UnusableFileError]:
    """As `read_channels`, for each stretch. They come in the order of their starts."""
    with open_sound(path, raw) as sound:
        for stretch in stretches:
            try:
                yield _cut(sound, stretch, MAX_SECONDS), sound.rate
            except UnusableFileError as error:
                yield error.with_traceback(None)  # Which would keep its samples.


def past_the_end(stretch: Stretch, seconds: float) -> UnusableFileError | None:
    """For a file that lasts so long."""
    if stretch.end <= seconds + _END_TOLERANCE_SECONDS:
        return None
    return UnusableFileError(
        "Its stretch ends after the file does.", "Give times in seconds from the file's start."
    )


class Sound(NamedTuple):
    rate: int
    channels: int
    read: Callable[[int, int], Samples]  # From one frame to another, or as far as there are any.
    frames: int | None = None  # By its header.

    def blocks(self, frames: int) -> Iterator[Samples]:
        """All of it, however long, so many frames at a time."""
        for start in count(0, frames):
            if not (block := self.read(start, start + frames)).size:
                return
            yield block


@contextmanager
def open_sound(path: Path, raw: RawFormat | None = None) -> Iterator[Sound]:
    with path.open("rb", buffering=0) as file:
        head = file.read(_HEAD_BYTES)
    if _CONTAINER.match(head):
        with _open_sound_track(path) as sound:
            yield sound
        return
    # By its bytes on Linux and macOS, where a name need not be valid text.
    name = str(path) if os.name == "nt" else bytes(path)
    try:
        try:
            opened = soundfile.SoundFile(name, **_format_of(path, head, raw))
        except TypeError:  # soundfile's answer to a name that ends in .raw.
            raise UnusableFileError("It has a header, but is named .raw.", "Rename it.") from None
        with opened:
            _require_whole(opened)
            yield Sound(opened.samplerate, opened.channels, partial(_read, opened), opened.frames)
    except soundfile.LibsndfileError as error:
        remedy = _RAW_REMEDY if error.code == _UNRECOGNISED else ""
        raise UnusableFileError(
            f"It cannot be read as sound: {error.error_string}", remedy
        ) from None


@contextmanager
def _open_sound_track(path: Path) -> Iterator[Sound]:
    try:
        require_extra("video", "Reading a sound track")
    except UsageError as error:
        raise UnusableFileError(error.cause, error.remedy) from None
    from lipcmd_collect.signals.video.codec import MediaError
    from lipcmd_collect.signals.video.sound_track import SoundTrack

    try:
        with closing(SoundTrack(path)) as track:
            if not track.channels:
                raise NoSoundTrackError("It has no sound track.")
            yield Sound(track.rate, track.channels, track.read)
    except MediaError as error:
        raise UnusableFileError(f"It {error.problem}", error.remedy) from None


def _read(file: soundfile.SoundFile, start: int, stop: int) -> Samples:
    start, stop = min(start, file.frames), min(stop, file.frames)
    if start != file.tell():
        file.seek(start)
    frames = file.read(stop - start, dtype="float32", always_2d=True)
    if len(frames) < stop - start and file.format != "MP3":  # Its length is an estimate.
        raise UnusableFileError(_CUT_SHORT_CAUSE)
    return np.asarray(frames.T)


def _cut(sound: Sound, stretch: Stretch | None, most_seconds: float) -> Samples:
    most = int(min(most_seconds * sound.rate, _MAX_SAMPLES // sound.channels))
    if stretch:
        start, stop = (round(each * sound.rate) for each in stretch.with_context)
    else:
        start, stop = 0, most if sound.frames is None else sound.frames
    # One frame more than is allowed shows that a file with no stated length is too long.
    samples = sound.read(start, stop + (not stretch)) if stop - start <= most else None
    if samples is None or samples.shape[1] > most:
        seconds = min(most_seconds, _MAX_SAMPLES // (sound.channels * sound.rate))
        raise UnusableFileError(f"It is too long for one take. Cut it to at most {seconds:g} s.")
    length = (start + samples.shape[1]) / sound.rate if samples.size else 0
    if stretch and (error := past_the_end(stretch, length)):
        raise error
    if samples.shape[1] < MIN_SECONDS * sound.rate:
        raise UnusableFileError(
            f"It is shorter than {MIN_SECONDS} s, too short for a Doppler map.",
            ADD_CONTEXT if stretch else "",
        )
    return np.ascontiguousarray(samples)


def _format_of(path: Path, head: bytes, raw: RawFormat | None) -> dict[str, Any]:
    if head.startswith(_SIGNATURES) or not (raw or path.suffix.lower() in _RAW_SUFFIXES):
        return {}
    if not raw:
        raise UnusableFileError("It has no header to give its rate.", _RAW_REMEDY)
    return {"format": "RAW", **raw._asdict()}


def _require_whole(file: soundfile.SoundFile) -> None:
    sizes = ((int(promised), int(held)) for promised, held in _CUT_SHORT.findall(file.extra_info))
    if any(held + _HEADER_BYTES < promised < _UNKNOWN_SIZE for promised, held in sizes):
        raise UnusableFileError(_CUT_SHORT_CAUSE)
