"""Matching the lips to their echo, to find how late a camera is. Arrays in, figures out.

Which way an echo turns as a mouth opens depends on the face, the distance and the frequency. So
only one thing is assumed: the echo and the picture both change fastest while the mouth moves.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.devices.base import Block
from lipcmd_collect.signals.acoustic.baseband import LEVEL_SECONDS
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.response import demodulator
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import finite

if TYPE_CHECKING:
    from lipcmd_collect.signals.video.observation import Observation

DELAYS_SECONDS = (-0.2, 0.6)  # Under zero, the sound device is the later one.
MIN_CORRELATION = 0.5
MIN_LEAD = 0.15  # Of the best delay's correlation over any other peak's.
MAX_DISAGREEMENT_SECONDS = 0.04  # Between the first half's delay and the second's.
_PEAK_SECONDS = 0.15  # Anything nearer is the same peak.
_BEYOND_SECONDS = 0.2  # The search goes on so far, to tell a peak from the slope of a later one.
_STEP_SECONDS = 0.001
_MIN_STEPS = 40  # Between frames.
_MAX_STEP_FRAMES = 2.5  # Across a longer gap, the mouth may have moved and come back.
_ECHO_HOPS = 5
_ECHO_STEP_SECONDS = 0.02
_CELL_PIXELS = 4  # Means of so many by so many hold less of the sensor's noise.
_REST_QUANTILE, _TOP_QUANTILE = 0.25, 0.95
_FLOOR = 1e-20  # It only keeps a ratio finite.

Series = NDArray[np.float64]


class Change(NamedTuple):
    """How fast a signal changes, from each start to its end, by capture times."""

    starts: Series
    ends: Series
    speeds: Series


class DelayMatch(NamedTuple):
    seconds: float | None  # None: the two do not match, or match in more than one way.
    correlation: float = 0


def echo_change(blocks: Sequence[Block], rate: int, stimulus: Stimulus) -> Change:
    samples = finite(np.concatenate([block.samples for block in blocks], axis=1))
    reader = demodulator(stimulus, rate, LEVEL_SECONDS, _ECHO_HOPS)
    step, powers = reader.points(_ECHO_STEP_SECONDS), []
    for channel in resample(samples, rate, reader.rate):
        response = reader.read(channel)
        steady = reader.without_drift(response, reader.drift(response))
        power = np.square(np.abs(steady[:, step:] - steady[:, :-step]), dtype=np.float64)
        # Against its own rest, so that a noisy frequency or microphone drowns no other.
        powers.append(power / (np.quantile(power, _REST_QUANTILE, axis=1, keepdims=True) + _FLOOR))
    speeds = _speeds(np.concatenate(powers).sum(axis=0))
    middles = (np.arange(len(speeds) + step) + reader.hops / 2) / reader.points_per_second
    firsts = np.cumsum([0, *(block.frames for block in blocks[:-1])]) / rate
    times = middles + np.interp(middles, firsts, [block.time for block in blocks] - firsts)
    return Change(times[:-step], times[step:], speeds)


def lip_change(seen: Sequence["Observation"]) -> Change:
    """From the mouth's pixels, as a picture of the mouth alone has no landmarks."""
    found = [(each.time, _cells(each.mouth)) for each in seen if each.mouth is not None]
    steps = [(a, b, np.var(after - before)) for (a, before), (b, after) in pairwise(found)]
    if not steps:
        return Change(*np.zeros((3, 0)))
    starts, ends, powers = np.array(steps).T
    near = (seconds := ends - starts) < _MAX_STEP_FRAMES * np.median(seconds)
    # A camera may hand over two frames at once.
    speeds = _speeds(powers) / np.maximum(seconds, np.median(seconds))
    return Change(starts[near], ends[near], speeds[near])


def match_delay(echo: Change, lips: Change) -> DelayMatch:
    """How much later the lips' times are than the echo's, for the same movement."""
    low, high = DELAYS_SECONDS
    delays = np.arange(low - _BEYOND_SECONDS, high + _BEYOND_SECONDS, _STEP_SECONDS)
    times = (echo.starts + echo.ends) / 2
    inside = (lips.starts - delays[-1] >= times[0]) & (lips.ends - delays[0] <= times[-1])
    starts, ends, speeds = (each[inside] for each in lips)
    if len(speeds) < _MIN_STEPS:
        return DelayMatch(None)
    # The echo's mean speed between just the instants of two frames, had they each delay.
    way = np.cumsum([0, *((echo.speeds[1:] + echo.speeds[:-1]) / 2 * np.diff(times))])
    before, after = (np.interp(each - delays[:, None], times, way) for each in (starts, ends))
    # Roots, so that the small movements count beside the large.
    heard, seen = np.sqrt((after - before).clip(0) / (ends - starts)), np.sqrt(speeds)
    scores = _correlations(heard, seen)
    delay, best = float(delays[scores.argmax()]), float(scores.max())
    halves = zip(np.array_split(heard, 2, axis=1), np.array_split(seen, 2), strict=True)
    first, second = (delays[_correlations(*half).argmax()] for half in halves)
    peaks = np.flatnonzero(np.diff(np.sign(np.diff(scores))) < 0) + 1
    next_best = scores[peaks[np.abs(delays[peaks] - delay) > _PEAK_SECONDS]].max(initial=0)
    sure = (
        best >= max(MIN_CORRELATION, next_best + MIN_LEAD)
        and abs(first - second) <= MAX_DISAGREEMENT_SECONDS
        and low - _STEP_SECONDS <= delay <= high + _STEP_SECONDS
    )
    return DelayMatch(round(delay, 3) + 0.0 if sure else None, round(best, 2))


def _cells(mouth: NDArray[np.uint8]) -> Series:
    """Against its brightness, which a lamp's flicker and the camera's exposure change."""
    rows, columns = (side // _CELL_PIXELS for side in mouth.shape)
    cells = mouth.reshape(rows, _CELL_PIXELS, columns, _CELL_PIXELS).mean(axis=(1, 3))
    return np.asarray(cells / (cells.mean() + 1))


def _speeds(powers: Series) -> Series:
    """Less the noise at rest, and with no click or skip towering over the rest."""
    rest, top = np.quantile(powers, [_REST_QUANTILE, _TOP_QUANTILE])
    return np.asarray(np.sqrt(powers.clip(rest, top) - rest))


def _correlations(rows: Series, other: Series) -> Series:
    rows, other = rows - rows.mean(axis=1, keepdims=True), other - other.mean()
    sizes = np.linalg.norm(rows, axis=1) * np.linalg.norm(other)
    return np.asarray(rows @ other / (sizes + _FLOOR))
