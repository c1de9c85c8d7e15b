"""Reading the samples of a sound file from elsewhere."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import soundfile

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.signals.acoustic.units import Samples

MIN_SECONDS = 0.25  # A Doppler window, and a few hops.
MAX_SECONDS = 60  # One utterance, with room to spare.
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
_RAW_SUFFIXES = (".pcm", ".raw")
_RAW_REMEDY = "`import` and `inspect` read bare samples with --raw, as in --raw 48000,1,s16le."
_UNRECOGNISED = 1  # Of libsndfile's errors.
_SUBTYPES = {"s16": "PCM_16", "s24": "PCM_24", "s32": "PCM_32", "f32": "FLOAT", "f64": "DOUBLE"}
_RAW = re.compile(rf"([1-9]\d{{3,5}}),([1-9]\d?),({'|'.join(_SUBTYPES)})(le|be)", re.A)


class UnusableFileError(DataError):
    """Says why a file is left out."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)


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
    try:
        # By its bytes on Linux and macOS, where a name need not be valid text.
        name = str(path) if os.name == "nt" else bytes(path)
        with soundfile.SoundFile(name, **_format_of(path, raw)) as file:
            _check_size(file, most_seconds)
            frames = file.read(file.frames, dtype="float32", always_2d=True)
            if len(frames) < file.frames and file.format != "MP3":  # Its length is an estimate.
                raise UnusableFileError(_CUT_SHORT_CAUSE)
            return np.ascontiguousarray(frames.T), file.samplerate
    except soundfile.LibsndfileError as error:
        remedy = _RAW_REMEDY if error.code == _UNRECOGNISED else ""
        raise UnusableFileError(
            f"It cannot be read as sound: {error.error_string}", remedy
        ) from None
    except TypeError:  # soundfile's answer to a name that ends in .raw.
        raise UnusableFileError("It has a header, but is named .raw.", "Rename it.") from None


def _format_of(path: Path, raw: RawFormat | None) -> dict[str, Any]:
    if not raw and path.suffix.lower() not in _RAW_SUFFIXES:
        return {}
    with path.open("rb") as file:
        if file.read(4) in _SIGNATURES:
            return {}
    if not raw:
        raise UnusableFileError("It has no header to give its rate.", _RAW_REMEDY)
    return {"format": "RAW", **raw._asdict()}


def _check_size(file: soundfile.SoundFile, most_seconds: float) -> None:
    sizes = ((int(promised), int(held)) for promised, held in _CUT_SHORT.findall(file.extra_info))
    if any(held + _HEADER_BYTES < promised < _UNKNOWN_SIZE for promised, held in sizes):
        raise UnusableFileError(_CUT_SHORT_CAUSE)
    if file.frames < MIN_SECONDS * file.samplerate:
        raise UnusableFileError(f"It is shorter than {MIN_SECONDS} s, too short for a Doppler map.")
    if file.frames > most_seconds * file.samplerate or file.frames * file.channels > _MAX_SAMPLES:
        most_seconds = min(most_seconds, _MAX_SAMPLES // (file.channels * file.samplerate))
        raise UnusableFileError(
            f"It is too long for one take. Cut it to at most {most_seconds:g} s."
        )
