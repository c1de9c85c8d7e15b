"""Each stimulus as a spectrum, from which its loop is made exactly at any rate."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.stimulus import (
    MIN_HZ,
    Sweep,
    Sweeps,
    Tones,
    Waveform,
    max_frequency_hz,
)
from lipcmd_collect.signals.acoustic.units import Samples, amplitude

OCCUPIED_DB = -35  # Against a speaker's strongest frequency. Fainter ones are only leakage.
_TAPER = 0.1  # Of a sweep's time, and of its band, at each end. A sweep that jumps back clicks.
_PEAK_OVERSAMPLING = 64  # The true peak lies between samples, and is the same at any rate.
_CLIP_ROUNDS, _CLIP_SHARE = 60, 0.85


class Spectrum(NamedTuple):
    """A speaker plays the sum of `amplitude * exp(2πi * frequency * t)`, as its real part."""

    frequencies_hz: NDArray[np.float64]  # Rising.
    amplitudes: NDArray[np.complex128]  # (speakers, frequencies)

    def where(self, kept: NDArray[np.bool]) -> "Spectrum":
        return Spectrum(self.frequencies_hz[kept], self.amplitudes[:, kept])

    def occupied(self, least_db: float = OCCUPIED_DB) -> "Spectrum":
        sizes = np.abs(self.amplitudes)
        least = amplitude(least_db) * sizes.max(axis=1, keepdims=True)
        return self.where(np.asarray((sizes > least).any(axis=0)))

    def samples(self, rate: int, frames: int) -> Samples:
        """(speakers, frames). `frames` must hold whole periods."""
        carried = self.where(self.frequencies_hz <= max_frequency_hz(rate))
        bins = np.rint(carried.frequencies_hz * frames / rate).astype(np.intp)
        return _waves(bins, carried.amplitudes, frames).astype(np.float32)


def spectrum_of(loop: NDArray[np.floating], rate: int) -> Spectrum:
    """Of (speakers, frames) that hold whole periods."""
    frames = loop.shape[1]
    amplitudes = np.fft.rfft(loop.astype(np.float64)) * 2 / frames
    return Spectrum(np.arange(amplitudes.shape[1]) * rate / frames, amplitudes)


@lru_cache(maxsize=64)
def of_tones(tones: Tones) -> Spectrum:
    hz = np.array(tones.frequencies_hz)
    if len(hz) == 1:
        return Spectrum(hz * 1.0, np.array([[-1j * amplitude(tones.level_dbfs)]]))
    return _at_level(
        Spectrum(hz * 1.0, _low_peak_phases(hz)[None]), math.gcd(*hz), tones.level_dbfs
    )


@lru_cache(maxsize=8)
def of_sweeps(sweeps: Sweeps) -> Spectrum:
    """Each keeps strictly within its band, so two that touch can still be told apart."""
    periods = [_chirp(each, sweeps.period_frames, sweeps.rate) for each in sweeps.sweeps]
    hz, amplitudes = spectrum_of(np.array(periods), sweeps.rate)
    for row, each in zip(amplitudes, sweeps.sweeps, strict=True):
        row *= _tapered((hz - each.from_hz) / (each.to_hz - each.from_hz), _TAPER / 2)
    played = Spectrum(hz, amplitudes).where(np.asarray(amplitudes.any(axis=0)))
    return _at_level(played, hz[1], sweeps.level_dbfs)


@lru_cache(maxsize=8)
def of_waveform(waveform: Waveform) -> Spectrum:
    """Without the audible leakage of its seam, or what its rate cannot carry."""
    period = np.frombuffer(waveform.data, "<f4").reshape(-1, waveform.period_frames)
    hz = (whole := spectrum_of(period, waveform.rate)).frequencies_hz
    played = whole.where((hz >= MIN_HZ) & (hz <= max_frequency_hz(waveform.rate)))
    return _at_level(played, hz[1], waveform.level_dbfs)


def _at_level(spectrum: Spectrum, periods_per_second: float, level_dbfs: float) -> Spectrum:
    bins = np.rint(spectrum.frequencies_hz / periods_per_second).astype(np.intp)
    frames = 1 << int(_PEAK_OVERSAMPLING * bins[-1]).bit_length()
    peak = np.abs(_waves(bins, spectrum.amplitudes, frames)).max()
    return spectrum._replace(amplitudes=spectrum.amplitudes * amplitude(level_dbfs) / peak)


def _waves(
    bins: NDArray[np.intp], amplitudes: NDArray[np.complex128], frames: int
) -> NDArray[np.float64]:
    spectrum = np.zeros((len(amplitudes), frames // 2 + 1), np.complex128)
    spectrum[:, bins] = amplitudes * frames / 2
    return np.fft.irfft(spectrum, frames)


def _chirp(sweep: Sweep, period_frames: int, rate: int) -> NDArray[np.float64]:
    share = np.arange(period_frames) / sweep.frames
    mean_hz = sweep.from_hz + (sweep.to_hz - sweep.from_hz) * share / 2
    return np.asarray(
        _tapered(share, _TAPER) * np.sin(2 * np.pi * mean_hz * share * sweep.frames / rate)
    )


def _tapered(share: NDArray[np.float64], edge: float) -> NDArray[np.float64]:
    """Tukey's window over 0 to 1, and zero outside."""
    return np.asarray(np.sin(np.pi / 2 * np.clip(np.minimum(share, 1 - share) / edge, 0, 1)) ** 2)


def _low_peak_phases(hz: NDArray[np.int64]) -> NDArray[np.complex128]:
    """Tones in phase add up to a high peak. This starts from Newman's phases, and clips their
    envelope again and again."""
    steps = hz - hz[0]
    steps //= math.gcd(*steps)
    spectrum = np.zeros(1 << int(_PEAK_OVERSAMPLING * steps[-1]).bit_length(), np.complex128)
    phases = np.exp(1j * np.pi * np.arange(len(steps)) ** 2 / len(steps))
    best = phases, math.inf
    # Uneven tones have a long envelope, in which any phases meet sooner or later.
    for _ in range(_CLIP_ROUNDS if len(spectrum) <= 1 << 14 else 1):
        spectrum[steps] = phases
        sizes = np.abs(envelope := np.fft.ifft(spectrum, norm="forward"))
        best = min(best, (phases, float(sizes.max())), key=lambda each: each[1])
        clipped = envelope / np.maximum(sizes / (_CLIP_SHARE * sizes.max()), 1)
        phases = np.exp(1j * np.angle(np.fft.fft(clipped)[steps]))
    return best[0]
