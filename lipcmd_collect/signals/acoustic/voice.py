"""Hearing a voice in a take that is meant to be silent."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipcmd_collect.signals.acoustic.baseband import quantile
from lipcmd_collect.signals.acoustic.units import Samples, amplitude, decibels

# Over the thud of a breath, and under the beep, which may still be ringing.
VOICE_HZ = (150, 1100)
QUIETEST_ROOM_DBFS = -75  # No fainter sound is a voice at a few centimetres.
VOICED_OVER_ROOM_DB = 10  # For a sound with a pitch.
VOICED_SECONDS = 0.1  # The shortest vowel.
LOUD_OVER_ROOM_DB = 25  # For a sound with none, such as a stage whisper.
LOUD_SECONDS = 0.25  # Longer than the puff of a "p".

_PITCH_HZ = (70, 400)
_MIN_PERIODICITY = 0.4  # Noise measures about 0.2, and vowels over 0.5.
_LOW_RATE = 4000
_TAPS = 6  # In samples at the low rate. Keeps the tone from folding into the band.
_FRAME = 192  # 48 ms: three periods of a deep voice.
_HOP = 96


def room_dbfs(samples: Samples, rate: int) -> float:
    """The usual level in the voice's band."""
    return decibels(quantile(_levels(_spectra(samples, rate)), 0.5))


def find_voice(samples: Samples, rate: int, baseline_dbfs: float | None) -> tuple[float, bool]:
    """The band's loudest moment in dB over the room, and whether that was a voice."""
    spectra = _spectra(samples, rate)
    heard = _levels(spectra)
    own_dbfs = decibels(quantile(heard, 0.1)) + 2
    room = max(
        own_dbfs if baseline_dbfs is None else min(own_dbfs, baseline_dbfs), QUIETEST_ROOM_DBFS
    )
    over = heard / amplitude(room)
    frames_per_second = _LOW_RATE / _HOP
    voice = np.sum(over > amplitude(LOUD_OVER_ROOM_DB)) >= LOUD_SECONDS * frames_per_second
    if not voice and (raised := over > amplitude(VOICED_OVER_ROOM_DB)).any():
        voiced = _periodicity(spectra[raised]) > _MIN_PERIODICITY
        voice = voiced.sum() >= int(VOICED_SECONDS * frames_per_second)
    return max(decibels(float(over.max())), 0), bool(voice)


def _spectra(samples: Samples, rate: int) -> Samples:
    """The power in the voice's band, frame by frame."""
    step = round(rate / _LOW_RATE)
    parts = _low_pass(step) @ samples[: len(samples) // step * step].reshape(-1, step).T
    count = parts.shape[1] - _TAPS + 1
    low = sum(parts[tap, tap : tap + count] for tap in range(_TAPS))
    frames = np.ascontiguousarray(sliding_window_view(low, _FRAME)[::_HOP])
    return np.asarray(np.abs((frames @ _band()[0]).view(np.complex64)) ** 2)


def _levels(spectra: Samples) -> Samples:
    return np.asarray(np.sqrt(spectra.sum(axis=1)))


def _periodicity(spectra: Samples) -> Samples:
    """Each frame's best correlation with itself one pitch period later, from 0 to about 1."""
    # The square root flattens the spectrum, so that a rumble does not pass for a pitch.
    flattened = np.sqrt(spectra)
    return np.asarray((flattened @ _band()[1]).max(axis=1) / flattened.sum(axis=1))


@cache
def _low_pass(step: int) -> Samples:
    window = np.kaiser(_TAPS * step, 11)
    return np.asarray(window / window.sum(), np.float32).reshape(_TAPS, step)


@cache
def _band() -> tuple[Samples, Samples]:
    """From a frame to its spectrum, and from a spectrum to its autocorrelation."""
    turns = np.arange(*VOICE_HZ, _LOW_RATE / _FRAME) / _LOW_RATE
    window = np.hanning(_FRAME)
    scale = 2 / np.sqrt(_FRAME * np.sum(window**2))
    waves = scale * window[:, None] * np.exp(-2j * np.pi * np.outer(np.arange(_FRAME), turns))
    lags = np.arange(_LOW_RATE / _PITCH_HZ[1], _LOW_RATE / _PITCH_HZ[0], 0.5)
    return (
        np.ascontiguousarray(waves, np.complex64).view(np.float32),
        np.cos(2 * np.pi * np.outer(turns, lags)).astype(np.float32),
    )
