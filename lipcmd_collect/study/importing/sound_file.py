"""Turning a sound file from elsewhere into a take's samples, or saying why not."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from lipcmd_collect.errors import DataError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.carrier import find_carrier
from lipcmd_collect.signals.acoustic.checks import check_take
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.acoustic.voice import find_voice
from lipcmd_collect.signals.verdict import FILE_ADVICE, Verdict

MIN_SECONDS = 0.25  # A Doppler window, and a few hops.
MAX_SECONDS = 60  # One utterance, with room to spare.
_MAX_SAMPLES = 50_000_000  # Of all channels: 200 MB in memory.
_NEAR_STRONGEST_DB = 10  # The first channel within this is used, so that takes agree on one.
_FADE_SECONDS = 0.05  # After digital silence, while a tone comes in.
_UNKNOWN_SIZE = 0x7FFF0000  # And above: what a program that writes to a pipe puts in a header.

# libsndfile reads what it can of these, and tells only its log.
_CUT_SHORT = re.compile(
    r"^ *(?:data|SSND|riff|Riff size|Data Size) *: (\d+) \(should be (\d+)\)", re.M
)
_CONTRADICTION = re.compile(r"^ *(?:Bytes/sec|Block Align) *: \d+ \(should be \d+\)", re.M)

_TIMES = ("movement_start_seconds", "movement_end_seconds")


class UnusableFileError(DataError):
    """Says why a file is left out."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)


class SoundFile(NamedTuple):
    samples: Samples  # One row, at the protocol's rate.
    verdict: Verdict
    rate: int  # The file's own.
    channel: int  # From 1.


def read_sound(
    path: Path, protocol: Protocol, channel: int | None, *, keep_faulty: bool
) -> SoundFile:
    stimulus = protocol.stimulus
    channels, rate = read_channels(path, stimulus)
    chosen, verdict = check_channel(channels, rate, stimulus, channel)
    samples = channels[chosen - 1]
    if verdict.reasons in (("non_finite",), ("silence",)):
        raise UnusableFileError(FILE_ADVICE[verdict.reasons[0]])
    # With no driver to confirm it, a gap is only a doubt: a strong movement can look like one.
    if (faults := [each for each in verdict.reasons if each != "gap"]) and not keep_faulty:
        raise _fault_error(faults[0], samples, rate, stimulus)
    flagged = Verdict((), (*verdict.reasons, *verdict.flags), verdict.figures, imported=True)
    return SoundFile(resample(samples[None], rate, protocol.sample_rate), flagged, rate, chosen)


def check_channel(
    channels: Samples, rate: int, stimulus: Stimulus, channel: int | None
) -> tuple[int, Verdict]:
    """The channel that was asked for, or else the one with the tone. They count from 1."""
    if channel and channel > len(channels):
        raise UnusableFileError(f"It has no channel {channel}.")
    verdicts = {
        number: _check(samples, rate, stimulus)
        for number, samples in enumerate(channels, start=1)
        if channel in (None, number)
    }
    levels = {n: v.figures.get("tone_dbfs", -np.inf) for n, v in verdicts.items()}
    with_tone = {n: level for n, level in levels.items() if "no_tone" not in verdicts[n].reasons}
    levels = with_tone if max(with_tone.values(), default=-np.inf) > -np.inf else levels
    chosen = next(n for n in levels if levels[n] >= max(levels.values()) - _NEAR_STRONGEST_DB)
    return chosen, verdicts[chosen]


def read_channels(
    path: Path, stimulus: Stimulus, most_seconds: float = MAX_SECONDS
) -> tuple[Samples, int]:
    """A row of samples for each channel, and their rate."""
    try:
        # By its bytes on Linux and macOS, where a name need not be valid text.
        with soundfile.SoundFile(str(path) if os.name == "nt" else bytes(path)) as file:
            _check_header(file, stimulus, most_seconds)
            frames = file.read(dtype="float32", always_2d=True)
            if len(frames) < file.frames and file.format != "MP3":  # Its length is an estimate.
                raise UnusableFileError("It is cut short: its header promises more than it holds.")
            return np.ascontiguousarray(frames.T), file.samplerate
    except soundfile.LibsndfileError as error:
        raise UnusableFileError(f"It cannot be read as sound: {error.error_string}") from None
    except TypeError:  # soundfile's answer to a name that ends in .raw.
        raise UnusableFileError("It has no header to give its rate.") from None


def _check_header(file: soundfile.SoundFile, stimulus: Stimulus, most_seconds: float) -> None:
    log = file.extra_info
    sizes = ((int(promised), int(held)) for promised, held in _CUT_SHORT.findall(log))
    if any(held + 1 < promised < _UNKNOWN_SIZE for promised, held in sizes):  # One may be padding.
        raise UnusableFileError("It is cut short: its header promises more than it holds.")
    if _CONTRADICTION.search(log) and file.subtype.startswith(("PCM", "FLOAT", "DOUBLE")):
        raise UnusableFileError(
            "Its header contradicts itself about the rate or the size of a frame."
        )
    if not stimulus.fits(file.samplerate):
        raise UnusableFileError(f"Its rate of {file.samplerate} Hz cannot carry the {stimulus}.")
    if file.frames < MIN_SECONDS * file.samplerate:
        raise UnusableFileError(f"It is shorter than {MIN_SECONDS} s, too short for a Doppler map.")
    if file.frames > most_seconds * file.samplerate or file.frames * file.channels > _MAX_SAMPLES:
        raise UnusableFileError(
            f"It is too long for one take. Cut it to at most {most_seconds:g} s."
        )


def _check(samples: Samples, rate: int, stimulus: Stimulus) -> Verdict:
    if not np.isfinite(samples).all():
        return Verdict(("non_finite",))
    # Many devices open and close on digital silence, which is no gap in the utterance.
    sounding, fade = samples != 0, round(_FADE_SECONDS * rate)
    if not sounding.any():
        return Verdict(("silence",))
    lead, tail = int(sounding.argmax()), int(sounding[::-1].argmax())
    start = lead + fade if lead > rate // 1000 else 0
    end = len(samples) - (tail + fade if tail > rate // 1000 else 0)
    if end - start < MIN_SECONDS * rate:
        start, end = 0, len(samples)
    verdict = check_take(samples[start:end], rate, stimulus)
    figures = {
        name: round(value + start / rate, 3) if name in _TIMES else value
        for name, value in verdict.figures.items()
    }
    # A faulty take has no flags. But a faulty file may be kept, and then its voice must be known.
    voice = verdict.reasons and find_voice(samples[start:end], rate, None)[1]
    return Verdict(verdict.reasons, ("voice",) if voice else verdict.flags, figures)


def _fault_error(reason: str, samples: Samples, rate: int, stimulus: Stimulus) -> UnusableFileError:
    keep = "--keep-faulty brings it in with a flag."
    if reason != "no_tone":
        return UnusableFileError(FILE_ADVICE[reason], keep)
    cause = f"It holds no tone at {stimulus.carrier_hz} Hz."
    if (other_hz := find_carrier(samples, rate)) in (None, stimulus.carrier_hz):
        return UnusableFileError(cause, keep)
    return UnusableFileError(
        cause, f"It has one at {other_hz} Hz: use a protocol with that tone.frequency_hz."
    )
