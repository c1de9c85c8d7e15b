"""What the microphones hear of each speaker, and where in its loop they start."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import Baseband, rotation
from lipcmd_collect.signals.acoustic.channel import MeasuredChannel
from lipcmd_collect.signals.acoustic.response import Demodulator
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import amplitude

MIN_SPEAKER_DB = -30  # Against the strongest speaker. A real pair differs by 15 dB.
_OWN_SHARE = 0.99  # Of a frequency's power, for it to be one speaker's own.
_MIN_OWN_SHARE = 0.2  # Of a speaker's power, for its own frequencies to stand for it.
MIN_CODE_DB = -22  # Against the strongest. A fit of one code leaves that much to the others.
_MAX_CODE_CORRELATION = 0.5
PATHS_PER_SPEAKER = 6
OVERSAMPLING = 8
START_SECONDS = 0.1
PHASE_WEIGHT = 0.01  # The phase only decides where the envelope cannot, as for a single tone.


def dead_speakers(channels: Sequence[MeasuredChannel], stimulus: Stimulus) -> list[int]:
    """Those that no microphone hears, counted from 1."""
    if stimulus.speakers == 1:
        return []
    played = played_amplitudes(stimulus, channels[0].reader)
    heard = np.any([_heard_speakers(channel, played) for channel in channels], axis=0)
    return [int(speaker) + 1 for speaker in np.flatnonzero(~heard)]


def loop_start_seconds(
    channel: MeasuredChannel, stimulus: Stimulus, before_seconds: float
) -> float:
    """Where in the loop this microphone was, so long before its first frame.

    Tones repeat sooner than their loop does, and this counts from their latest repetition.
    """
    reader = channel.reader
    frames, bins = shortest_loop(reader)
    start = channel.response[:, : reader.points(START_SECONDS)].sum(axis=1)
    spectra = np.zeros((stimulus.speakers, frames), np.complex64)
    spectra[:, bins] = start * played_amplitudes(stimulus, reader).conj()
    matches = np.fft.fft(spectra)
    best = int(np.argmax(np.abs(matches) + PHASE_WEIGHT * matches.real)) % frames
    return (best - round(before_seconds * (1 + channel.drift) * reader.rate)) % frames / reader.rate


def own_frequencies(played: Baseband) -> NDArray[np.bool] | None:
    """Those that each speaker plays alone, if they can stand for every speaker."""
    powers = np.square(np.abs(played))
    own = powers > _OWN_SHARE * powers.sum(axis=0)
    return own if ((powers * own).sum(axis=1) > _MIN_OWN_SHARE * powers.sum(axis=1)).all() else None


def _heard_speakers(channel: MeasuredChannel, played: Baseband) -> list[bool]:
    if (own := own_frequencies(played)) is not None:
        # The median passes over what leaks in from the next band.
        heard = np.array([np.median(channel.powers[each]) * each.sum() for each in own])
        least_db = MIN_SPEAKER_DB
    elif are_alike(codes := played / np.linalg.norm(played, axis=1, keepdims=True), channel.reader):
        return [True] * len(played)
    else:
        heard, least_db = _code_powers(channel, codes), MIN_CODE_DB
    least = amplitude(least_db) ** 2 * heard.max()
    return [power > least and channel.is_heard(power**0.5) for power in heard]


def are_alike(codes: Baseband, reader: Demodulator) -> bool:
    """Whether one could pass for an echo of another, as when two speakers play the same."""
    return any(
        np.abs(_matches(code, codes[:later], reader)).max() > _MAX_CODE_CORRELATION
        for later, code in enumerate(codes[1:], 1)
    )


def _code_powers(channel: MeasuredChannel, codes: Baseband) -> NDArray[np.float64]:
    """Of speakers that share a band. Paths are fitted one by one, the strongest first."""
    bins, heard = shortest_loop(channel.reader)[1], channel.response.mean(axis=1)
    fitted = np.zeros_like(codes)
    for _ in range(PATHS_PER_SPEAKER * len(codes)):
        matches = _matches(heard - fitted.sum(axis=0), codes, channel.reader)
        speaker, delay = divmod(int(np.argmax(np.abs(matches))), matches.shape[1])
        turns = (bins - bins[0]) * delay / matches.shape[1]
        fitted[speaker] += matches[speaker, delay] * codes[speaker] * rotation(turns)
    powers = np.square(np.abs(fitted), dtype=np.float64).sum(axis=1)
    # Movement weakens the mean response, but not the level.
    return np.asarray(powers * channel.amplitude**2 / (powers.sum() or 1))


def _matches(heard: Baseband, codes: Baseband, reader: Demodulator) -> Baseband:
    """(codes, delays): how much of each code is in what is heard."""
    bins = shortest_loop(reader)[1]
    spectra = np.zeros((len(codes), OVERSAMPLING * (bins[-1] - bins[0] + 1)), np.complex64)
    spectra[:, bins - bins[0]] = heard * codes.conj()
    return np.asarray(np.fft.fft(spectra), np.complex64)


@lru_cache(maxsize=8)
def played_amplitudes(stimulus: Stimulus, reader: Demodulator) -> Baseband:
    """(speakers, frequencies), for those that are read."""
    spectrum = stimulus.spectrum
    return spectrum.amplitudes[:, np.isin(spectrum.frequencies_hz, reader.hz)].astype(np.complex64)


@lru_cache(maxsize=8)
def shortest_loop(reader: Demodulator) -> tuple[int, NDArray[np.intp]]:
    """Its frames, and the bin of each frequency in it."""
    turns = [Fraction(hz / reader.rate).limit_denominator(reader.rate) for hz in reader.hz]
    frames = min(math.lcm(*(each.denominator for each in turns)), reader.rate)
    return frames, np.array([round(each * frames) for each in turns])
