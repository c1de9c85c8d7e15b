"""The response: what a microphone hears of each frequency that is played, through time.

It is the one measurement that the checks read, whatever the stimulus. At rest it is constant, but
for the steady turning that two clocks cause. Tones are told apart by a window, and the frequencies
of a longer period by one FFT a period. Neither needs to know the phases that were played.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import soxr
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import (
    BLACKMAN_BINS,
    LEVEL_SECONDS,
    Baseband,
    baseband_hop,
    demodulate,
    rotation,
)
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus
from lipcmd_collect.signals.acoustic.units import Samples, finite

POINTS_PER_SECOND = 100  # Of a `ResponseStream`.
MAX_DRIFT = 500e-6  # Crystals keep within 100 parts in a million. Any more is another period.

_MAIN_LOBE_BINS = 3  # Of Blackman's window: a tone that is further away is shut out.
_MIN_PERIOD_SECONDS = 0.004  # A shorter one is read as the few tones that it is.
_READ_DB = -20  # Against a speaker's strongest frequency. Fainter ones add only noise.
DRIFT_STEP_SECONDS = 0.005
DRIFT_SMOOTH_SECONDS = 0.022
DRIFT_LAG_SECONDS = 0.05
FLOOR = 1e-20  # It only keeps a ratio finite.
MAX_TURNS = 6  # In a period. That also finds one that is wrong by a few frames.
TURN_COST = 0.002  # A narrow band cannot tell them apart, and then the fewest are taken.


@dataclass(frozen=True)
class Demodulator:
    """How one stimulus is read at one rate. Point `i` is of the `hops` hops from hop `i` on."""

    rate: int
    hz: tuple[float, ...]  # Rising.
    hop: int
    hops: int
    periodic: bool  # A hop is one period.

    @property
    def points_per_second(self) -> float:
        return self.rate / self.hop

    @property
    def noise_hz(self) -> float:
        """The bandwidth of the noise that each value holds."""
        return (1 if self.periodic else BLACKMAN_BINS) * self.points_per_second / self.hops

    @property
    def is_fine(self) -> bool:
        """Whether it has a point every millisecond, as for a single tone."""
        return self.hop == baseband_hop(self.rate)

    def points(self, seconds: float) -> int:
        return max(round(seconds * self.points_per_second), 1)

    def read(self, samples: Samples, first: int = 0) -> Baseband:
        """One channel's response, as (frequencies, points). `first` points came before it."""
        if not self.periodic:
            return demodulate(samples, self.rate, self.hz, self.hop, self.hops, first)
        periods = samples[: len(samples) // self.hop * self.hop].reshape(-1, self.hop)
        bins, seams = period_bins(self)
        spectra = np.fft.rfft(periods, norm="forward")[:, bins]
        if len(periods) > 1:
            # A voice does not repeat, so it jumps where a period is cut, and would leak into every
            # bin. The stimulus does repeat, so the jump is told by the next period's first frame.
            jumps = np.diff(periods[:, 0])
            spectra[:-1] += jumps[:, None] * seams
            spectra[-1] += (periods[-1, -1] - periods[-2, -1]) * seams
        return sliding_mean(np.asarray(2 * spectra.T, np.complex64), self.hops)

    def drift(self, response: Baseband) -> float:
        """How much faster the speaker's clock runs than the microphone's, as a share."""
        step = self.points(DRIFT_STEP_SECONDS)
        smooth = sliding_mean(response, self.points(DRIFT_SMOOTH_SECONDS), step)
        lag = max(self.points(DRIFT_LAG_SECONDS) // step, 1)
        turned = smooth[:, 1:] * smooth[:, :-1].conj()
        if turned.shape[1] < lag or not turned.any():
            return 0
        if self.periodic and turned.shape[1] > 1:  # Another tone shakes the frequencies near it.
            shaking = np.median(np.abs(np.diff(turned)), axis=1, keepdims=True) + FLOOR
            turned = turned * np.minimum(np.quantile(shaking, 0.5) / shaking, 1) ** 2
        turns_by_drift = np.multiply(self.hz, step / self.points_per_second)
        sizes = np.abs(turned).sum(axis=1, dtype=np.float64)
        usual_turns = float(sizes @ turns_by_drift / sizes.sum())

        def refined(drift: float) -> float:
            phases = np.angle(rotation(-drift * turns_by_drift) @ turned)
            return drift + _commonest_speed(phases, lag) / (2 * np.pi * usual_turns)

        if not self.periodic:
            return refined(0)
        # A long period may turn by whole turns more. Then its frequencies tell, as each differs.
        more = np.arange(-MAX_TURNS, MAX_TURNS + 1)
        drifts = refined(0) + more / usual_turns
        fits = np.abs(rotation(-np.outer(drifts, turns_by_drift)) @ turned).sum(axis=1)
        return refined(float(drifts[np.argmax(fits * (1 - TURN_COST * np.abs(more)))]))

    def without_drift(self, response: Baseband, drift: float, first: int = 0) -> Baseband:
        seconds = np.arange(first, first + response.shape[1]) / self.points_per_second
        return response * rotation(np.outer(np.multiply(self.hz, -drift), seconds))


@lru_cache(maxsize=32)
def demodulator(stimulus: Stimulus, rate: int, seconds: float = 0, hops: int = 2) -> Demodulator:
    """With a window of about `seconds`, or else the shortest that tells the frequencies apart.

    `hops` is how many points a window of tones spans. A period is read at its own rate.
    """
    hz = tuple(stimulus.spectrum.occupied(_READ_DB).frequencies_hz.tolist())
    if isinstance(stimulus, Periodic) and stimulus.period_seconds >= _MIN_PERIOD_SECONDS:
        periods = max(int(seconds / 2 / stimulus.period_seconds + 0.5), 1)  # As wide as Blackman's.
        return Demodulator(stimulus.rate, hz, stimulus.period_frames, periods, periodic=True)
    spacing_hz = np.diff(stimulus.spectrum.occupied().frequencies_hz).min(initial=math.inf)
    frames = max(seconds, _MAIN_LOBE_BINS / spacing_hz) * rate
    hop = max(round(frames / hops), baseband_hop(rate))
    return Demodulator(rate, hz, hop, hops, periodic=False)


def level_response(samples: Samples, rate: int, stimulus: Stimulus) -> tuple[Demodulator, Baseband]:
    """One channel's response through a window that shuts out other tones."""
    reader = demodulator(stimulus, rate, LEVEL_SECONDS, 1)
    return reader, reader.read(resample(samples, rate, reader.rate))


def by_delay(response: Baseband, rest: Baseband) -> Baseband:
    """(delays, points): the response's inverse transform along frequency, against that at rest.

    Something that moves then lies in a few rows, while the noise stays spread over them all.
    """
    if len(response) == 1:
        return response
    weights = rest.conj() / (np.linalg.norm(rest) or 1)
    return np.asarray(np.fft.ifft(response * weights[:, None], axis=0, norm="forward"))


def sliding_mean(values: Baseband, points: int, step: int = 1) -> Baseband:
    """Of so many points, from every `step`th on."""
    if points == 1:
        return values[:, ::step]
    sums = np.zeros((len(values), values.shape[1] + 1), np.complex128)
    np.cumsum(values, axis=1, dtype=np.complex128, out=sums[:, 1:])
    return np.asarray((sums[:, points::step] - sums[:, :-points:step]) * (1 / points), np.complex64)


class ResponseStream:
    """A stream's response `by_delay`, through a window that shuts out other tones.

    Each point is of about the `LEVEL_SECONDS` that start there.
    """

    def __init__(self, rate: int, stimulus: Stimulus, channels: int = 1, drift: float = 0) -> None:
        hops = round(LEVEL_SECONDS * POINTS_PER_SECOND)
        self._reader = reader = demodulator(stimulus, rate, LEVEL_SECONDS, hops)
        self._resampler = (
            None if reader.rate == rate else soxr.ResampleStream(rate, reader.rate, channels)
        )
        self._drift = drift
        self._waiting = np.zeros((channels, 0), np.float32)
        self._points = 0
        self._rests: list[Baseband] = []

    def feed(self, samples: Samples) -> Baseband:
        """Take in (channels, frames), and give the points that they complete: (paths, points)."""
        reader, first, samples = self._reader, self._points, finite(np.atleast_2d(samples))
        if self._resampler:
            samples = self._resampler.resample_chunk(np.ascontiguousarray(samples.T)).T
        self._waiting = np.concatenate([self._waiting, samples], axis=1)
        # A period is read well only once the next one has begun.
        count = self._waiting.shape[1] // reader.hop - reader.hops + 1 - reader.periodic
        if count < 1:
            return np.zeros((len(samples) * len(reader.hz), 0), np.complex64)
        heard = (reader.read(channel, first)[:, :count] for channel in self._waiting)
        steady = [reader.without_drift(each, self._drift, first) for each in heard]
        self._rests = self._rests or [each[:, 0] for each in steady]
        self._waiting, self._points = self._waiting[:, count * reader.hop :].copy(), first + count
        paths = np.concatenate(list(map(by_delay, steady, self._rests)))
        due = np.arange(first, first + count + 1) * POINTS_PER_SECOND / reader.points_per_second
        return np.repeat(paths, np.diff(np.rint(due)).astype(np.intp), axis=1)


def _commonest_speed(steps: NDArray[np.floating], lag: int) -> float:
    """It is the one at rest: the middle of the tightest quarter."""
    phase = np.concatenate([[0], np.cumsum(steps, dtype=np.float64)])
    speeds = np.sort(phase[lag:] - phase[:-lag]) / lag
    quarter = min(max(len(speeds) // 4, 1), len(speeds) - 1)
    first = np.argmin(speeds[quarter:] - speeds[: len(speeds) - quarter])
    return float(speeds[first : first + quarter + 1].mean())


@lru_cache(maxsize=8)
def period_bins(reader: Demodulator) -> tuple[NDArray[np.intp], Baseband]:
    """The bins that are read, and what a ramp that falls by 1 in a period puts into each."""
    bins = np.rint(np.multiply(reader.hz, reader.hop / reader.rate)).astype(np.intp)
    ramp = np.fft.rfft(-np.arange(reader.hop) / reader.hop, norm="forward")
    return bins, ramp[bins].astype(np.complex64)
