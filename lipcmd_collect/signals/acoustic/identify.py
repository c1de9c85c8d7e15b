"""Working out the stimulus of a recording that says nothing of it."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.carrier import LOWEST_HZ, find_tones, lasting_spectrum
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import (
    MAX_PERIOD_SECONDS,
    Stimulus,
    Sweeps,
    Tones,
    Waveform,
    max_frequency_hz,
)
from lipcmd_collect.signals.acoustic.sweep_fit import MIN_BINS, fit_sweeps
from lipcmd_collect.signals.acoustic.units import Samples, amplitude

USUAL_DRIFT = 150e-6  # At most, between the clocks of a speaker and a microphone.
_USUAL_RATES = (48000, 44100)
_ECHO_HZ = 60  # To either side of a tone.
_MIN_TONE_SHARE = 0.7  # Of the power, for the tones to be all that was played.
_OVER_NOISE = amplitude(12)
_ROUNDING = 1e-6  # What a low sound leaves in the high band, in 32-bit arithmetic.
_SKIRT = amplitude(-2)  # A sweep's outermost frequencies are fainter than most by so much, or more.
_MAX_SWEEP_SPACING_HZ = 260  # Tones with low-peak phases are the same as a sweep of under 4 ms.
_ROUND_HZ = 50  # People choose round frequencies, which two clocks then shift.
_MIN_PERIOD_SECONDS = 0.002  # A shorter loop has so few frequencies that they count as tones.
_MIN_REPEATS = 2.4  # Within a piece.
_MIN_LOOP_BINS = 20  # Noise alone puts a few over the limit.
_MIN_CORRELATION = 0.5  # Of one period with the next.
_MIN_NOISY_CORRELATION = 0.3  # The same, with the noise in its band.
_AS_HIGH = 0.9  # Every multiple of the period correlates about as well as it does.
_PERIOD_ERROR_FRAMES = 0.06
_PIECE_SECONDS, _MAX_PIECES = 0.5, 16
_SEGMENTS, _AVERAGED_PERIODS = 5, 4
_MAX_WHINES = 3
_WHINE_OVER_NEIGHBOURS = amplitude(20)
_FAINTEST_WHINE = amplitude(-20)  # Against a loop's strongest frequency. Any less does no harm.
_SILENT = amplitude(-30)  # Against the loudest moments.


def identify(channels: Samples, rate: int) -> Stimulus | None:
    """What was played, from finite (channels, frames). None if nothing high lasts.

    A loop that is no linear sweep comes as a `Waveform` of one period as it was heard. A loop's
    `rate` is one at which its period is whole: that of the recording, unless it was resampled.
    """
    if max_frequency_hz(rate) <= LOWEST_HZ:
        return None
    if found := _identify(channels, rate):
        return found
    sounding = channels[:, sounding_span(channels, rate, (LOWEST_HZ, rate // 2))]
    return _identify(sounding, rate) if rate <= sounding.shape[1] < channels.shape[1] else None


def sounding_span(channels: Samples, rate: int, band_hz: tuple[int, int]) -> slice:
    """The frames from when this band is first heard until it is last heard."""
    size = round(MAX_PERIOD_SECONDS * rate)
    low, high = (round(hz * size / rate) for hz in band_hz)
    window = np.hanning(size).astype(np.float32)
    blocks = (channels[:, at : at + size] for at in range(0, channels.shape[1] - size + 1, size))
    sizes = np.array([np.linalg.norm(np.fft.rfft(b * window)[:, low : high + 1]) for b in blocks])
    heard = sizes >= _SILENT * np.quantile(sizes, 0.9)
    first, last = heard.argmax(), len(heard) - 1 - heard[::-1].argmax()
    # It came or went at some time within the outermost blocks.
    stop = channels.shape[1] if last == len(sizes) - 1 else int(last) * size
    return slice(int(first + 1) * size if first else 0, stop)


def _identify(channels: Samples, rate: int) -> Stimulus | None:
    spectrum = lasting_spectrum(channels, rate)
    if spectrum[LOWEST_HZ:].max() <= _ROUNDING * spectrum.max():
        return None
    tones, power = find_tones(spectrum, rate), _over_noise(spectrum, LOWEST_HZ)
    in_tones = power[tones[:, None] + np.arange(-_ECHO_HZ, _ECHO_HZ + 1)].sum()
    only_tones = len(tones) and in_tones >= _MIN_TONE_SHARE * power.sum()
    if only_tones and not _may_be_sweep(tones, spectrum[tones]):
        return _as_tones(tones)
    if not (stillest := _stillest_piece(channels, rate)):
        return _as_tones(tones)
    piece, frames = stillest
    period_frames, loop_rate = _whole_period(frames, rate)
    periods = _mean_periods(resample(piece, rate, loop_rate), period_frames)
    if sweeps := fit_sweeps(periods, loop_rate):
        return Sweeps(period_frames, loop_rate, sweeps)
    if only_tones:
        return _as_tones(tones)
    loudest = periods[np.abs(np.diff(periods)).sum(axis=(1, 2)).argmax(), len(periods[0]) // 2]
    return Waveform(period_frames, loop_rate, loudest.astype("<f4").tobytes())


def _over_noise(sizes: NDArray[np.floating], lowest: int) -> NDArray[np.floating]:
    """The power of the bins from `lowest` on that stand out, and zero for all others."""
    high = sizes[lowest:]
    return np.pad(np.square(high) * (high > _OVER_NOISE * np.median(high)), (lowest, 0))


def _as_tones(hz: NDArray[np.intp]) -> Tones | None:
    rounded = np.rint(hz / _ROUND_HZ).astype(np.intp) * _ROUND_HZ
    if len(hz) > 2 and (np.abs(hz - rounded) <= USUAL_DRIFT * hz).all():
        hz = rounded
    return Tones(tuple(hz.tolist())) if len(hz) else None


def _may_be_sweep(hz: NDArray[np.intp], sizes: NDArray[np.float64]) -> bool:
    """A short sweep is a row of tones too. But they are harmonics, and fade at both ends."""
    if len(hz) < MIN_BINS:
        return False
    steps = np.diff(hz)
    spacing = (hz[-1] - hz[0]) / np.rint(steps / steps.min()).sum()
    harmonics = abs(hz[0] / spacing - round(hz[0] / spacing)) < 0.1
    fades = max(sizes[0], sizes[-1]) < _SKIRT * np.median(sizes)
    return bool(spacing < _MAX_SWEEP_SPACING_HZ and harmonics and fades)


def _stillest_piece(channels: Samples, rate: int) -> tuple[Samples, float] | None:
    """The piece that repeats best, and its period in frames. Movement would stretch that."""
    size = min(channels.shape[1], round(_PIECE_SECONDS * rate))
    count = min(2 * channels.shape[1] // size - 1, _MAX_PIECES)
    starts = np.linspace(0, channels.shape[1] - size, count, dtype=int)
    pieces = [channels[:, start : start + size] for start in starts]
    found = [_period(piece, rate) for piece in pieces]
    best = max(range(count), key=lambda at: found[at])
    correlation, frames = found[best]
    if correlation <= _MIN_CORRELATION:
        return None
    piece = _without_whines(pieces[best], rate, frames)
    return piece, frames if piece is pieces[best] else _period(piece, rate)[1] or frames


def _without_whines(piece: Samples, rate: int, period_frames: float) -> Samples:
    """A steady tone would shift the period and bend a sweep. Unlike a loop's own frequencies, it
    has no neighbour one repetition rate away, so a rough period is enough to tell it."""
    window, _ = _window(piece.shape[1])
    size = 1 << (2 * len(window)).bit_length()
    sizes = np.linalg.norm(np.fft.rfft(piece * window, size), axis=0)
    peaks, step = _peaks(_over_noise(sizes, LOWEST_HZ * size // rate)), round(size / period_frames)
    neighbours = np.maximum(np.roll(sizes, step), np.roll(sizes, -step))[peaks]
    alone = sizes[peaks] > _WHINE_OVER_NEIGHBOURS * neighbours
    faintest = _FAINTEST_WHINE * sizes[peaks[~alone]].max(initial=0)
    for peak in peaks[alone & (sizes[peaks] > faintest)][:_MAX_WHINES]:
        before, top, after = np.log(sizes[peak - 1 : peak + 2] + 1e-30, dtype=np.float64)
        turns = (peak + (after - before) / (2 * top - before - after) / 2) / size
        wave = np.exp(2j * np.pi * turns * np.arange(len(window)))
        amplitudes = 2 * (piece * window) @ wave.conj() / window.sum()
        piece = piece - np.outer(amplitudes, wave).real.astype(np.float32)
    return piece


def _peaks(values: NDArray[np.floating]) -> NDArray[np.intp]:
    """The highest first."""
    inner = values[1:-1]
    peaks = 1 + np.flatnonzero((inner > values[:-2]) & (inner >= values[2:]))
    return peaks[np.argsort(-values[peaks])]


def _period(piece: Samples, rate: int) -> tuple[float, float]:
    """How well it repeats, and after how many frames. An autocorrelation's envelope says both,
    and drift between two clocks leaves that in place."""
    window, overlaps = _window(piece.shape[1])
    size = 1 << (len(window) + len(overlaps)).bit_length()
    sizes = np.linalg.norm(np.fft.rfft(piece * window, size, norm="ortho"), axis=0)
    power = _over_noise(sizes, LOWEST_HZ * size // rate)
    if np.count_nonzero(power) < _MIN_LOOP_BINS or len(peaks := _peaks(power)) <= _MAX_WHINES:
        return 0, 0
    power = np.minimum(power, power[peaks[_MAX_WHINES]])  # So that no whine picks the multiple.
    envelope = np.abs(np.fft.ifft(power, size)[: len(overlaps)]) / overlaps
    first = round(_MIN_PERIOD_SECONDS * rate)
    least = _AS_HIGH * min(envelope[first:].max(), envelope[0])
    near = first + int(np.argmax(envelope[first:] >= least))
    lag = near + int(envelope[near : near + first // 2].argmax())
    if lag in (first, len(envelope) - 1) or envelope[:lag].min() >= envelope[lag] / 2:
        return 0, 0  # One tone is like itself at any lag.
    noisy = _correlation_with_noise(sizes, np.flatnonzero(power), lag / size)
    if noisy * overlaps[0] / overlaps[lag] < _MIN_NOISY_CORRELATION:
        return 0, 0
    before, top, after = envelope[lag - 1 : lag + 2] / envelope[0]
    shift = np.clip((after - before) / max(2 * top - before - after, 1e-12) / 2, -1, 1)
    return float(1 - abs(1 - top + (before - after) * shift / 4)), lag + float(shift)


def _correlation_with_noise(
    sizes: NDArray[np.floating], heard: NDArray[np.intp], turns_per_bin: float
) -> float:
    """Over all bins among those `heard`. The few peaks of a noise agree at some lag by chance."""
    power = np.square(sizes[heard[0] : heard[-1] + 1], dtype=np.float64)
    turns = turns_per_bin * np.arange(len(power))
    return float(abs(power @ np.exp(2j * np.pi * turns)) / power.sum())


@lru_cache(maxsize=2)
def _window(frames: int) -> tuple[Samples, NDArray[np.float64]]:
    """A piece's window, and how much of it overlaps itself at each lag that is searched."""
    window = np.hanning(frames)
    overlaps = np.fft.irfft(np.abs(np.fft.rfft(window, 2 * frames)) ** 2)
    return window.astype(np.float32), overlaps[: round(frames / _MIN_REPEATS)]


def _whole_period(frames: float, rate: int) -> tuple[int, int]:
    if abs(round(frames) - frames) > _PERIOD_ERROR_FRAMES + USUAL_DRIFT * frames:
        for other in _USUAL_RATES:
            if abs(round(scaled := frames * other / rate) - scaled) <= _PERIOD_ERROR_FRAMES:
                return round(scaled), other
    return round(frames), rate


def _mean_periods(piece: Samples, frames: int) -> Samples:
    """(channels, segments, frames). Each is the mean of a few periods, too few to blur."""
    count = piece.shape[1] // frames
    periods = piece[:, : count * frames].reshape(len(piece), count, frames)
    averaged = min(count, _AVERAGED_PERIODS)
    starts = np.unique(np.linspace(0, count - averaged, _SEGMENTS, dtype=int))
    return np.stack([periods[:, at : at + averaged].mean(axis=1) for at in starts], axis=1)
