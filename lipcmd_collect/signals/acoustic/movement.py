"""How much moves in a take, and when.

The measure is the side band: the power left in a short window of the carrier once the window's
mean is taken away, in decibels against the carrier. It is the same at any volume.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import Baseband, quantile
from lipcmd_collect.signals.acoustic.units import decibels

OVER_REST_DB = 6  # Noise alone gets this far over its mean in one take of 10,000.
_FAST_OVER_REST_DB = 5  # The noise of a wider band is steadier.
MIN_REST_DB = -70  # No room is this still. A virtual card is, and its rounding is no movement.
MAX_REST_DB = -42  # With no baseline: the most that a real device measured at rest.
EDGE_UNDER_PEAK_DB = 18  # Weaker movement at an edge is the mouth getting ready, or settling.
EDGE_OVER_REST_DB = 9  # A short window's noise varies more than a long one's.
_SPAN_UNDER_PEAK_DB = 25

_QUARTILE_UNDER_MEDIAN_DB, _MINIMUM_UNDER_MEDIAN_DB, _SHORT_UNDER_MEDIAN_DB = 3, 8, 18
_SMOOTH_POINTS = 22  # Of the baseband. Cancels spurs at the usual buffer rates, 43 and 47 Hz.
_FAST_POINTS = 11  # Passes the whole Doppler band.
_STEP_POINTS = 5
_LONG_STEPS = 40  # 0.2 s, as in the Doppler map.
_SHORT_STEPS = 8  # With the smoothing, 60 ms: the soonest that a person reacts within a take.
_END_STEPS = 16  # The last 0.14 s, as a word may halt at the very end. Less in a short take.
_LAG_STEPS = 10
MIN_POINTS = _SMOOTH_POINTS + _STEP_POINTS * _LONG_STEPS

Powers = NDArray[np.float64]


@dataclass(frozen=True)
class Movement:
    peak_db: float  # Over the level at rest.
    rest_db: float  # Against the carrier.
    span_seconds: tuple[float, float] | None  # None: nothing moved.
    at_start: bool = False
    at_end: bool = False


def median_side_band_db(carrier: Baseband) -> float:
    return _db(quantile(_side_band(_remove_drift(carrier), _LONG_STEPS), 0.5))


def find_movement(
    carrier: Baseband, rate: float, noise: float, baseline_db: float | None
) -> Movement:
    """`carrier` has `rate` points a second, and `noise` is its noise in 1 Hz over its amplitude."""
    steady = _remove_drift(carrier)
    long, short = _side_band(steady, _LONG_STEPS), _side_band(steady, _SHORT_STEPS)
    least_db = max(decibels(noise) + _noise_gain_db(_LONG_STEPS), MIN_REST_DB)
    own_db = _own_rest_db(long, short)
    # A take that is calmer than the baseline shows that the participant was not still then.
    rest_db = max(min(own_db, MAX_REST_DB if baseline_db is None else baseline_db), least_db)
    peak_db = _db(long.max()) - rest_db
    if peak_db < OVER_REST_DB:
        still = Movement(peak_db, rest_db, None)
        return (_fast_movement(carrier, rate, noise) if baseline_db is None else None) or still

    shortening_db = _noise_gain_db(_SHORT_STEPS) - _noise_gain_db(_LONG_STEPS) + EDGE_OVER_REST_DB
    top_db = _db(short.max())
    usual_db = max(own_db if baseline_db is None else baseline_db, least_db)
    edge_db = max(usual_db + shortening_db, top_db - EDGE_UNDER_PEAK_DB)
    moving_db = max(least_db + shortening_db + 2, rest_db + 3, top_db - _SPAN_UNDER_PEAK_DB)
    moving_db = min(moving_db, top_db - 6)
    start, end = _span(short, moving_db, _SHORT_STEPS, rate)
    last = short[-min(_END_STEPS, len(short) // 16) :]
    at_start, at_end = _db(short[0]) > edge_db, _db(last.max()) > edge_db
    span = (0.0 if at_start else start, len(carrier) / rate if at_end else end)
    return Movement(peak_db, rest_db, span, at_start, at_end)


def _fast_movement(carrier: Baseband, rate: float, noise: float) -> Movement | None:
    """A faint hand is faster than lips, and may show only at the rim of the Doppler band."""
    long = _side_band(_remove_drift(carrier, _FAST_POINTS), _LONG_STEPS)
    least_db = max(decibels(noise) + _noise_gain_db(_LONG_STEPS, _FAST_POINTS), MIN_REST_DB)
    rest_db = max(_db(quantile(long, 0.25)) + 1, least_db)
    if (peak_db := _db(long.max()) - rest_db) < _FAST_OVER_REST_DB:
        return None
    return Movement(peak_db, rest_db, _span(long, rest_db + _FAST_OVER_REST_DB, _LONG_STEPS, rate))


def _span(side_band: Powers, level_db: float, steps: int, rate: float) -> tuple[float, float]:
    """The middles of the first and the last window that reach a level, in seconds."""
    reaching = np.flatnonzero(side_band >= min(10 ** (level_db / 10), side_band.max()))[[0, -1]]
    start, end = ((reaching + (steps - 1) / 2) * _STEP_POINTS + _SMOOTH_POINTS / 2) / rate
    return float(start), float(end)


def _own_rest_db(long: Powers, short: Powers) -> float:
    """The level at rest that the take's calmest parts allow.

    Each is raised by as much as it would lie under the median, were the whole take at rest.
    """
    return min(
        _db(quantile(long, 0.25)) + _QUARTILE_UNDER_MEDIAN_DB,
        _db(long.min()) + _MINIMUM_UNDER_MEDIAN_DB,
        _db(quantile(short, 0.2)) + _SHORT_UNDER_MEDIAN_DB,
    )


def _remove_drift(carrier: Baseband, points: int = _SMOOTH_POINTS) -> NDArray[np.complex128]:
    """The smoothed carrier at an amplitude of 1, less the steady turning of two clocks."""
    sums = np.cumsum(carrier, dtype=np.complex128)
    smooth = (sums[points:] - sums[:-points])[::_STEP_POINTS]
    phase = np.cumsum(np.angle(smooth[1:] * smooth[:-1].conj()))
    # The commonest speed is the one at rest: the middle of the tightest quarter.
    speeds = np.sort(phase[_LAG_STEPS:] - phase[:-_LAG_STEPS]) / _LAG_STEPS
    quarter = len(speeds) // 4
    first = np.argmin(speeds[quarter:] - speeds[:-quarter])
    turning = np.exp(-1j * speeds[first : first + quarter + 1].mean() * np.arange(len(smooth)))
    return np.asarray(smooth * turning / (quantile(np.abs(smooth), 0.5) or 1))


def _side_band(steady: NDArray[np.complex128], steps: int) -> Powers:
    window = _window(steps)
    power = np.convolve(np.abs(steady) ** 2, window, "valid")
    return np.asarray(power - np.abs(np.convolve(steady, window, "valid")) ** 2).clip(0)


@cache
def _window(steps: int) -> Powers:
    weights = np.hanning(steps + 2)[1:-1] if steps == _LONG_STEPS else np.ones(steps)
    return np.asarray(weights / weights.sum())


@cache
def _noise_gain_db(steps: int, points: int = _SMOOTH_POINTS) -> float:
    """The side band of white noise that has the carrier's power in each hertz."""
    window, apart = _window(steps), np.abs(np.subtract.outer(np.arange(steps), np.arange(steps)))
    correlation = np.maximum(1 - apart * _STEP_POINTS / points, 0)
    return _db(1000 / points * (1 - window @ correlation @ window))


def _db(power: float) -> float:
    return decibels(float(power) ** 0.5)
