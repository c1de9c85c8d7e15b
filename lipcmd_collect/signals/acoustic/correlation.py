"""The circular correlation of each recorded period with a played one, from their spectra.

A period's spectrum times the conjugate of the played one is the response by frequency, and its
inverse transform is the correlation. Unlike the checks' `response`, this one keeps every frequency
that is played, however faint, which makes it exact.
"""

import cmath
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import Baseband, rotation
from lipcmd_collect.signals.acoustic.response import MAX_DRIFT
from lipcmd_collect.signals.acoustic.units import Samples

_FAINTEST = 1e-6  # Of the played frequencies, against the strongest. The rest is rounding.
# The direct path is looked for in the periods where these shares of the sound have been heard.
SEARCHED_SHARES = np.array([1, 3, 5, 7]) / 8
MAX_LEAD = 0.25  # Of a period: how long before the strongest path the direct one may come.
# Between two clocks, and over the whole audio. Any less cannot be told from noise.
MIN_DRIFT, MIN_DRIFT_FRAMES = 0.25e-6, 0.01
DRIFT_LAG = 16  # Periods. The turn over one is never ambiguous, and over these it is exact.
_MAX_PRODUCTS_PER_FRAME = 32  # Beyond this, a whole inverse FFT is quicker than a matrix product.


class PlayedPeriod(NamedTuple):
    """One speaker's."""

    frames: int
    bins: slice
    turns: NDArray[np.float64]  # Of each of those bins, in a frame.
    weights: Baseband  # From those bins of a recorded period to the response.
    strong: slice  # The bins that hold most of its power.
    min_direct: float  # Against the strongest path. Its own side lobes stay well below.


@lru_cache(maxsize=32)
def played_period(data: bytes) -> PlayedPeriod:
    """From its samples as float64."""
    period = np.frombuffer(data)
    frames, spectrum = len(period), np.fft.rfft(period)
    shares = np.abs(spectrum) / np.abs(spectrum).max()
    bins, strong = _span(shares > _FAINTEST), _span(shares > 0.5)
    turns = np.arange(len(spectrum)) / frames
    # Each frequency stands for its negative too, but for zero and half the rate.
    weights = np.where(turns % 0.5, 2, 1) * spectrum.conj() / (period @ period)
    own = np.abs(np.fft.ifft(weights * spectrum, frames))[: frames // 2]
    min_direct = min((1 + float(own[1:][np.diff(own) > 0].max(initial=0))) / 2, 1)
    return PlayedPeriod(
        frames, bins, turns[bins], np.asarray(weights[bins], np.complex64), strong, min_direct
    )


def correlations(
    periods: Samples, speakers: list[PlayedPeriod], delays: range, align: bool
) -> Iterator[Baseband]:
    """From one microphone's (periods, frames) to each speaker's (delays, periods)."""
    # With its default norm, NumPy works in float64 and takes eight times as long.
    spectra = np.asarray(np.fft.rfft(periods, norm="forward"), np.complex64)
    frames = periods.shape[1]
    searched, drift = _periods_and_drift(spectra, speakers) if align else (None, 0)
    for played in speakers:
        heard, weights = spectra[:, played.bins], played.weights
        if max(MIN_DRIFT, MIN_DRIFT_FRAMES / periods.size) < abs(drift) < MAX_DRIFT:
            heard = _steadied(heard, drift * frames * played.turns)
        if align:
            profiles = _inverse(heard[searched], weights, played, range(frames))
            weights = weights * rotation(_direct_delay(np.abs(profiles), played) * played.turns)
        yield _inverse(heard, weights, played, delays)


def _periods_and_drift(
    spectra: Baseband, speakers: list[PlayedPeriod]
) -> tuple[NDArray[np.intp], float]:
    """A few periods that hold the sound, and how much faster the speaker's clock runs.

    `Demodulator.drift` serves windows and whole turns too, but would add a quarter to the time.
    """
    first = min(each.strong.start for each in speakers)
    band = spectra[:, first : max(each.strong.stop for each in speakers)]
    if len(band) < 2:
        return np.zeros(1, np.intp), 0
    steps = np.vecdot(band[:-1], band[1:])
    heard = np.abs(steps).cumsum()
    searched = heard.searchsorted(heard[-1] * SEARCHED_SHARES)
    radians = _median_angle(steps)
    if len(band) >= 2 * DRIFT_LAG:
        steps = np.vecdot(band[:-DRIFT_LAG], band[DRIFT_LAG:])
        radians += _median_angle(steps * cmath.exp(-1j * radians * DRIFT_LAG)) / DRIFT_LAG
    powers = np.vecdot(some := band[searched].T, some).real
    usual_bin = first + float(powers @ np.arange(len(powers))) / (float(powers.sum()) or 1)
    return searched, radians / (2 * math.pi * (usual_bin or 1))


def _median_angle(steps: Baseband) -> float:
    """Movement does not sway a median. Weighting by size leaves out silence."""
    angles = np.arctan2(steps.imag, steps.real)
    weights = np.abs(steps)[order := angles.argsort()].cumsum()
    return float(angles[order[weights.searchsorted(weights[-1] / 2)]])


def _steadied(heard: Baseband, turns: NDArray[np.float64]) -> Baseband:
    """Each frequency turned back, by so much a period from the middle on."""
    # Two short tables of angles, multiplied out, take half the time of one long one.
    side = math.isqrt(len(heard)) + 1
    steps = np.arange(side) * np.array([[side], [1]]) - [[len(heard) / 2], [0]]
    coarse, fine = rotation(steps[..., None] * -turns)
    back: Baseband = (coarse[:, None] * fine).reshape(-1, len(turns))[: len(heard)]
    back *= heard
    return back


def _direct_delay(profiles: Samples, played: PlayedPeriod) -> int:
    """The first strong peak. A hand close by can be louder than the direct path, but not sooner."""
    profile = profiles @ np.ones(profiles.shape[1], np.float32)
    strongest = int(profile.argmax())
    first = strongest - int(MAX_LEAD * played.frames)
    before = profile.take(np.arange(first - 1, strongest + 2), mode="wrap")
    least = np.maximum(np.maximum(before[:-2], before[2:]), played.min_direct * before[-2])
    return first + int((before[1:-1] >= least).argmax())


def _inverse(heard: Baseband, weights: Baseband, played: PlayedPeriod, delays: range) -> Baseband:
    """From (periods, frequencies) to (delays, periods)."""
    frames, bins = played.frames, played.bins
    if len(weights) * len(delays) <= _MAX_PRODUCTS_PER_FRAME * frames:
        waves = _waves(bins.start, bins.stop, frames, delays)
        if len(delays) < len(heard):  # The weights go on whichever is smaller.
            return (waves * weights) @ heard.T
        return waves @ (heard * weights).T
    whole = np.zeros((len(heard), frames), np.complex64)
    np.multiply(heard, weights * frames, out=whole[:, bins])
    wanted = np.arange(delays.start, delays.stop, delays.step) % frames
    return np.asarray(np.fft.ifft(whole), np.complex64).T[wanted]


@lru_cache(maxsize=64)
def _waves(first_bin: int, end_bin: int, frames: int, delays: range) -> Baseband:
    return rotation(np.outer(delays, range(first_bin, end_bin)) / frames)


def _span(chosen: NDArray[np.bool]) -> slice:
    places = np.flatnonzero(chosen)
    return slice(int(places[0]), int(places[-1]) + 1)
