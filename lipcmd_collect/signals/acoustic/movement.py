"""How much moves in a take, and when.

The measure is the side band: the power left in a short window of the response once the window's
mean is taken away, in decibels against the stimulus. It is the same at any volume. Each delay of
each microphone has its own, and the strongest counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import Baseband, quantile
from lipcmd_collect.signals.acoustic.channel import MeasuredChannel
from lipcmd_collect.signals.acoustic.disturbances import without_clicks, without_rotations
from lipcmd_collect.signals.acoustic.response import MAX_DRIFT, Demodulator, sliding_mean
from lipcmd_collect.signals.acoustic.units import amplitude, decibels

OVER_REST_DB = 6  # Noise alone gets this far over its mean in one take of 10,000.
FAST_OVER_REST_DB = 5  # The noise of a wider band is steadier.
MIN_REST_DB = -70  # No room is this still. A virtual card is, and its rounding is no movement.
MAX_REST_DB = -42  # With no baseline: the most that a real device measured at rest.
EDGE_UNDER_PEAK_DB = 18  # Weaker movement at an edge is the mouth getting ready, or settling.
EDGE_OVER_REST_DB = 9  # A short window's noise varies more than a long one's.
_MANY_PATHS, _STEADIER_DB = 8, 3  # The strongest of so many paths' noise varies that much less.
_SPAN_UNDER_PEAK_DB = 25
_MAX_CALMED_DB = 10  # What is left of a spur is not steady, so its removal is trusted this far.
SEAM_OVER_DRIFT_DB = 15  # So 100 parts in a million leave -65 dB.

QUARTILE_UNDER_MEDIAN_DB, MINIMUM_UNDER_MEDIAN_DB, SHORT_UNDER_MEDIAN_DB = 3, 8, 18
SMOOTH_SECONDS = 0.022  # Cancels spurs at the usual buffer rates, 43 and 47 Hz.
FAST_SECONDS = 0.011  # Passes the whole Doppler band.
_STEP_SECONDS = 0.005
LONG_SECONDS = 0.22  # That of the Doppler map, and the smoothing.
SHORT_SECONDS = 0.06  # The soonest that a person reacts within a take.
_END_SECONDS = 0.08  # With that, 0.14 s, as a word may halt at the very end. Less in a short take.
MIN_NOISE = amplitude(MIN_REST_DB - 20)  # In 1 Hz, against the stimulus. Less changes nothing.

Powers = NDArray[np.float64]


@dataclass(frozen=True)
class Movement:
    peak_db: float  # Over the level at rest.
    rest_db: float  # Against the stimulus.
    span_seconds: tuple[float, float] | None  # None: nothing moved.
    at_start: bool = False
    at_end: bool = False


class SideBandWindow(NamedTuple):
    """Over means of `smooth` points of the response, taken at every `step`th."""

    reader: Demodulator
    smooth: int
    step: int
    steps: int
    tapered: bool

    @classmethod
    def of(cls, reader: Demodulator, seconds: float, smooth_seconds: float) -> "SideBandWindow":
        step, tapered = reader.points(_STEP_SECONDS), seconds == LONG_SECONDS
        smooth = reader.points(smooth_seconds)
        steps = max((reader.points(seconds) - smooth) // step + 1, 3 if tapered else 2)
        return cls(reader, smooth, step, steps, tapered)

    @property
    def points(self) -> int:
        return self.smooth + self.step * (self.steps - 1)

    def smoothed(self, paths: Baseband) -> Baseband:
        return sliding_mean(paths, self.smooth, self.step)

    def side_band(self, smoothed: Baseband) -> Powers:
        steady = smoothed.astype(np.complex128)
        means, powers = (
            np.convolve(each.ravel(), window_weights(self))[self.steps - 1 :].reshape(steady.shape)
            for each in (steady, np.abs(steady) ** 2)
        )
        return np.asarray((powers - np.abs(means) ** 2)[:, : 1 - self.steps].max(axis=0).clip(0))

    def span(self, side_band: Powers, level_db: float) -> tuple[float, float]:
        """The middles of the first and the last window that reach a level, in seconds."""
        reaching = np.flatnonzero(side_band >= min(10 ** (level_db / 10), side_band.max()))[[0, -1]]
        start, end = (reaching * self.step + self.points / 2) / self.reader.points_per_second
        return float(start), float(end)


def can_judge(channel: MeasuredChannel) -> bool:
    """Whether it is long enough."""
    return (
        len(channel.sizes) >= SideBandWindow.of(channel.reader, LONG_SECONDS, SMOOTH_SECONDS).points
    )


def median_side_band_db(channels: Sequence[MeasuredChannel]) -> float:
    window = SideBandWindow.of(channels[0].reader, LONG_SECONDS, SMOOTH_SECONDS)
    return _db(quantile(window.side_band(window.smoothed(_paths(channels)[0])), 0.5))


def find_movement(channels: Sequence[MeasuredChannel], baseline_db: float | None) -> Movement:
    reader, (heard, noise), floor_db = channels[0].reader, _paths(channels), _floor_db(channels)
    slow, quick = (
        SideBandWindow.of(reader, s, SMOOTH_SECONDS) for s in (LONG_SECONDS, SHORT_SECONDS)
    )
    # Only points a millisecond apart have lost any whine, and let the smoothing cancel spurs.
    calmer = heard if reader.is_fine else without_rotations(heard)
    cleaned = [without_clicks(each, reader, noise) for each in np.split(calmer, len(channels))]
    smoothed = slow.smoothed(paths := np.concatenate(cleaned))
    long, short = slow.side_band(smoothed), quick.side_band(smoothed)
    if calmer is not heard and baseline_db is not None:  # The baseline still has them.
        was = slow.side_band(slow.smoothed(heard))
        baseline_db -= min(_db(quantile(was, 0.25)) - _db(quantile(long, 0.25)), _MAX_CALMED_DB)
    slow_db, quick_db = (noise_gain_db(window, len(paths)) for window in (slow, quick))
    least_db, own_db = max(decibels(noise) + slow_db, floor_db), _own_rest_db(long, short)
    # A take that is calmer than the baseline shows that the participant was not still then.
    rest_db = max(min(own_db, MAX_REST_DB if baseline_db is None else baseline_db), least_db)
    if (peak_db := _db(long.max()) - rest_db) < OVER_REST_DB:
        fast = _fast_movement(reader, paths, noise, floor_db) if baseline_db is None else None
        return fast or Movement(peak_db, rest_db, None)

    usual_db = max(own_db if baseline_db is None else baseline_db, least_db)
    over_db = quick_db - slow_db + EDGE_OVER_REST_DB
    if len(paths) >= _MANY_PATHS and usual_db < least_db + _STEADIER_DB:
        over_db -= _STEADIER_DB
    moving_db = max(least_db + over_db + 2, rest_db + 3)
    return Movement(peak_db, rest_db, *_extent(quick, short, usual_db + over_db, moving_db))


def _extent(
    window: SideBandWindow, side_band: Powers, edge_db: float, moving_db: float
) -> tuple[tuple[float, float], bool, bool]:
    """When it moves, and whether it does at the start and at the end. The levels are the least."""
    reader, top_db = window.reader, _db(side_band.max())
    calm_db = _db(quantile(side_band, 0.05))
    edge_db = max(edge_db, calm_db + EDGE_OVER_REST_DB, top_db - EDGE_UNDER_PEAK_DB)
    moving_db = min(max(moving_db, top_db - _SPAN_UNDER_PEAK_DB), top_db - 6)
    start, end = window.span(side_band, moving_db)
    last = max(min(reader.points(_END_SECONDS) // window.step, len(side_band) // 16), 1)
    at_start, at_end = _db(side_band[0]) > edge_db, _db(side_band[-last:].max()) > edge_db
    seconds = ((len(side_band) - 1) * window.step + window.points) / reader.points_per_second
    return (0.0 if at_start else start, seconds if at_end else end), at_start, at_end


def _fast_movement(
    reader: Demodulator, paths: Baseband, noise: float, floor_db: float
) -> Movement | None:
    """A faint hand is faster than lips, and may show only at the rim of the Doppler band."""
    window = SideBandWindow.of(reader, LONG_SECONDS, FAST_SECONDS)
    long = window.side_band(window.smoothed(paths))
    least_db = max(decibels(noise) + noise_gain_db(window, len(paths)), floor_db)
    rest_db = max(_db(quantile(long, 0.25)) + 1, least_db)
    if (peak_db := _db(long.max()) - rest_db) < FAST_OVER_REST_DB:
        return None
    return Movement(peak_db, rest_db, window.span(long, rest_db + FAST_OVER_REST_DB))


def _floor_db(channels: Sequence[MeasuredChannel]) -> float:
    """The least that counts as rest. Between two clocks, the cut between periods slides."""
    drift = min(max(abs(each.drift) for each in channels), MAX_DRIFT) * channels[0].reader.periodic
    return max(decibels(drift) + SEAM_OVER_DRIFT_DB, MIN_REST_DB)


def _paths(channels: Sequence[MeasuredChannel]) -> tuple[Baseband, float]:
    """Every microphone's delays, and their noise in 1 Hz.

    The clearest microphone has an amplitude of 1, and the others are scaled to the same noise.
    """
    noises = [max(each.noise / each.amplitude, MIN_NOISE) for each in channels]
    scaled = [
        each.delays * np.float32(min(noises) / noise / each.amplitude)
        for each, noise in zip(channels, noises, strict=True)
    ]
    return np.concatenate(scaled), min(noises)


def _own_rest_db(long: Powers, short: Powers) -> float:
    """The level at rest that the take's calmest parts allow.

    Each is raised by as much as it would lie under the median, were the whole take at rest.
    """
    return min(
        _db(quantile(long, 0.25)) + QUARTILE_UNDER_MEDIAN_DB,
        _db(long.min()) + MINIMUM_UNDER_MEDIAN_DB,
        _db(quantile(short, 0.2)) + SHORT_UNDER_MEDIAN_DB,
    )


@cache
def window_weights(window: SideBandWindow) -> Powers:
    weights = np.hanning(window.steps + 2)[1:-1] if window.tapered else np.ones(window.steps)
    return np.asarray(weights / weights.sum())


@cache
def noise_gain_db(window: SideBandWindow, paths: int) -> float:
    """The side band of white noise that has the stimulus's power in each hertz."""
    weights, at = window_weights(window), np.arange(window.steps) * window.step
    correlation = np.maximum(1 - np.abs(np.subtract.outer(at, at)) / window.smooth, 0)
    left = (np.diag(weights) - np.outer(weights, weights)) @ correlation
    # The strongest of many paths lies above their mean, and more so in a window of few values.
    spread = np.log(paths) * np.trace(left @ left) / np.trace(left) ** 2
    strongest = 1 + spread**0.5 + 0.6 * spread
    return _db(window.reader.points_per_second / window.smooth * np.trace(left) * strongest)


def _db(power: float) -> float:
    return decibels(float(power) ** 0.5)
