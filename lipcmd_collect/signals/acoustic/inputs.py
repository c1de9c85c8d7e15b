"""From a take's samples to what a model reads."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from lipcmd_collect.errors import UsageError
from lipcmd_collect.signals.acoustic import doppler
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.baseband import Baseband, baseband, baseband_rate
from lipcmd_collect.signals.acoustic.doppler import (
    COLUMNS,
    HALF_BAND_HZ,
    HOPS_PER_SECOND,
    HOPS_PER_WINDOW,
    ROW_OFFSETS_HZ,
    ROWS,
)
from lipcmd_collect.signals.acoustic.interference import without_other_tones
from lipcmd_collect.signals.acoustic.sound_paths import layout_of, read_paths
from lipcmd_collect.signals.acoustic.units import Samples

Extractor = Callable[[Samples, Audio], Samples]  # Given a take's (channels, frames).

BINS = 241  # A third of a hertz apart, over the carrier ± 40 Hz.
FREQUENCY_FEATURES = 3 + 2 * BINS
BASEBAND_HZ = 200
BASEBAND_STEPS = COLUMNS * BASEBAND_HZ // HOPS_PER_SECOND

_OFFSETS_HZ = tuple(np.linspace(-HALF_BAND_HZ, HALF_BAND_HZ, BINS))
_SEGMENT_STEPS = BASEBAND_HZ // 2  # Of Welch's method: half a second.
DRIFT_STEPS = BASEBAND_HZ // 10  # Tells a drift of up to 5 Hz, or 250 parts in a million.
FLOOR = 1e-9  # Under the noise of 16 bits; it only keeps a logarithm or a ratio finite.


def gradient_input(samples: Samples, audio: Audio) -> Samples:
    """The change of each path's Doppler map or echo profile: its signed square root, scaled."""
    if is_lipcmd(audio):
        gradient = doppler.signal_gradient(samples, audio.rate, audio.stimulus.carrier_hz)
    else:
        gradient = doppler.centred(_pictures(samples, audio), COLUMNS, differential=True)
    # Left as they are, a few peaks dwarf the rest, and equation 4, which takes their fourth
    # power, drowns the other losses.
    return _scaled(np.copysign(np.sqrt(np.abs(gradient)), gradient))


def baseband_input(samples: Samples, audio: Audio) -> Samples:
    """The change of each complex signal, as a real and an imaginary row, scaled and centred."""
    signals = _signals(samples, audio)
    if is_lipcmd(audio):
        signals = _without_drift(signals[0])[None]
    elif signals.size:
        # Real clocks wander, so a little drift is left. Lips end where they began, and it does not.
        signals = signals - np.linspace(signals[:, 0], signals[:, -1], signals.shape[1], axis=1)
    parts = np.stack([signals.real, signals.imag], axis=1)
    change = doppler.centred(parts, BASEBAND_STEPS, differential=True)
    return _scaled(change.reshape(-1, BASEBAND_STEPS).astype(np.float32))


def frequency_vector(samples: Samples, audio: Audio) -> Samples:
    """Mean and variance of the log DFT, Doppler shift in hertz, the log DFT and the log PSD.

    Each spectrum is the mean power of all the complex signals.
    """
    signals = _signals(samples, audio)
    signals = np.pad(signals, ((0, 0), (0, max(0, _SEGMENT_STEPS - signals.shape[1]))))
    dft = np.log10(np.sqrt(_mean_power(signals)) + FLOOR)
    segments = sliding_window_view(signals, _SEGMENT_STEPS, axis=1)[:, :: _SEGMENT_STEPS // 2]
    density = _mean_power(segments) + FLOOR**2
    moving = _mean_power(signals - signals.mean(axis=1, keepdims=True)) + FLOOR**2
    shift_hz = moving @ np.array(_OFFSETS_HZ) / moving.sum()
    return np.concatenate(
        [[dft.mean(), dft.var(), shift_hz], dft, np.log10(density)], dtype=np.float32
    )


def gradient_shape(audio: Audio) -> tuple[int, ...]:
    return len(layout_of(audio).paths), ROWS, COLUMNS


def baseband_shape(audio: Audio) -> tuple[int, ...]:
    paths, _, taps = layout_of(audio)
    return 2 * len(paths) * len(taps), BASEBAND_STEPS


def one_take(samples: ArrayLike, channels: int) -> Samples:
    """A caller's samples as (channels, frames) of float32, with full scale at 1."""
    if channels == 1:
        return doppler.one_channel(samples)[None]
    audio = doppler.checked_audio(samples)
    if audio.shape[:-1] != (channels,):
        raise UsageError(
            f"The model reads {channels} microphones, and the samples have shape {audio.shape}.",
            f"Give one take as ({channels}, frames), with the microphones in the protocol's order.",
        )
    return np.asarray(np.divide(audio, doppler.full_scale(audio), dtype=np.float32))


def is_lipcmd(audio: Audio) -> bool:
    """One tone into one microphone. Stored models depend on how exactly that is read."""
    return bool(audio.stimulus.one_tone_hz) and audio.channels == 1


def _pictures(samples: Samples, audio: Audio) -> Samples:
    """(paths, rows, hops): the Doppler maps of tones, or else the echo profiles."""
    paths, rows, _ = layout_of(audio)
    if _is_too_short(samples, audio):
        return np.zeros((len(paths), ROWS, 0), np.float32)
    if rows:
        return np.abs(read_paths(samples, audio, rows, HOPS_PER_SECOND))
    signals, hop = _signals(samples, audio), BASEBAND_HZ // HOPS_PER_SECOND
    windows = sliding_window_view(signals, hop * HOPS_PER_WINDOW, axis=1)[:, ::hop]
    return np.abs(_spectra(windows, tuple(ROW_OFFSETS_HZ))).swapaxes(1, 2)


def _signals(samples: Samples, audio: Audio) -> Baseband:
    """(signals, steps): the amplitude and phase of each path, at each of its taps."""
    paths, _, taps = layout_of(audio)
    if _is_too_short(samples, audio):
        return np.zeros((len(paths) * len(taps), 0), np.complex64)
    if is_lipcmd(audio):
        return _slow_baseband(samples[0], audio)[None]
    return read_paths(samples, audio, taps, BASEBAND_HZ).reshape(len(paths) * len(taps), -1)


def _is_too_short(samples: Samples, audio: Audio) -> bool:
    return len(samples[0]) < audio.rate * HOPS_PER_WINDOW // HOPS_PER_SECOND


def _without_drift(echo: Baseband) -> Baseband:
    """Two clocks turn the direct path, which then moves more than any lip."""
    if len(echo) <= DRIFT_STEPS:
        return echo
    turns = np.sort(np.angle(echo[DRIFT_STEPS:] * echo[:-DRIFT_STEPS].conj()))
    drift = (turns[(len(turns) - 1) // 2] + turns[len(turns) // 2]) / 2  # np.median is slow.
    return np.asarray(echo * np.exp(-1j * drift / DRIFT_STEPS * np.arange(len(echo))))


def _slow_baseband(samples: Samples, audio: Audio) -> Baseband:
    """The carrier's amplitude and phase, 200 times a second at any sample rate."""
    rate, carrier_hz = audio.rate, audio.stimulus.carrier_hz
    fast = baseband(without_other_tones(samples, rate, carrier_hz), rate, carrier_hz)
    ratio = baseband_rate(rate) / BASEBAND_HZ
    smooth = np.convolve(fast, smoothing_window(round(ratio)), "valid")
    places = np.arange(0, len(smooth) - 1, ratio)
    return np.asarray(np.interp(places, np.arange(len(smooth)), smooth), np.complex64)


@lru_cache(maxsize=4)
def smoothing_window(reach: int) -> NDArray[np.float64]:
    window = np.hanning(2 * reach + 1)
    return np.asarray(window / window.sum())


def _mean_power(signals: Baseband) -> Samples:
    powers = np.square(np.abs(_spectra(signals, _OFFSETS_HZ)))
    return np.asarray(powers.reshape(-1, BINS).mean(axis=0))


def _spectra(signals: Baseband, offsets_hz: tuple[float, ...]) -> Baseband:
    return np.ascontiguousarray(signals) @ spectrum_kernels(signals.shape[-1], offsets_hz)


@lru_cache(maxsize=4)
def spectrum_kernels(steps: int, offsets_hz: tuple[float, ...]) -> Baseband:
    window = np.hanning(steps + 1)[:-1, None]
    waves = np.exp(-2j * np.pi * np.outer(np.arange(steps) / BASEBAND_HZ, offsets_hz))
    return np.asarray(waves * window / window.sum(), np.complex64)


def _scaled(values: Samples) -> Samples:
    """To a mean square of 1, since the echo's level differs by 30 dB between devices."""
    return values / np.float32(np.sqrt(np.mean(np.square(values))) + FLOOR)
