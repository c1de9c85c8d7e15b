"""Finding lost audio in the signal itself. A gap is abrupt, and movement never is.

The stimulus is cancelled by what came just before: tones by their own course, and a longer period
by the one before it. What is left are the steps that a gap, a click or movement make.
"""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import (
    BASEBAND_HZ,
    BLACKMAN_BINS,
    Baseband,
    baseband_hop,
    demodulate,
    discontinuities,
    magnitude,
    quantile,
    rotation,
)
from lipcmd_collect.signals.acoustic.response import Demodulator, sliding_mean
from lipcmd_collect.signals.acoustic.units import Samples

MIN_JUMP = 0.15  # Of the stimulus's amplitude, or 9 degrees. More than an echo of lips can add.
HOLE_DEPTH = 0.01  # Of its usual amplitude. Real hands take a tone down to 0.09.

_OVER_NOISE = 6  # Noise never gets this far over its median.
# The sharpest real gesture, a waved sheet of paper, reaches 11 in steps of a millisecond. Longer
# steps are less peaked.
_OVER_MOVEMENT = 16
_NEIGHBOURS = 15  # Points on each side, beyond those that one gap fills.
_SOUNDING = 0.3  # Of the mean amplitude. A sweep has quieter moments, and may pause.
_HOLE_SECONDS = 0.007
_DROWNED_SECONDS = 0.03
_CLICK_BELOW_HZ = (3000, 4500, 6000)  # A click is as strong there as in the band; a gap is not.
_OVER_CLICK = 3.5
_CLICK_POINTS = 3  # On each side.
_LASTING_POINTS = 4  # A click is over by then.
_LASTING_OVER_MOVEMENT = 3
_QUIET_DEPTH = 0.17  # Of the stimulus. Two equal tones 150 Hz apart beat down to 0.2.
_QUIET_SECONDS = 0.00075  # Fits in a hole of 1 ms.


class GapFinder:
    """For one channel. `samples` are the `recorded` ones without any other tones."""

    def __init__(
        self, recorded: Samples, samples: Samples, reader: Demodulator, drift: float
    ) -> None:
        self._recorded, self._samples, self._rate = recorded, samples, reader.rate
        self._hz, self._hop, self._period = reader.hz, reader.hop, 0.0
        if reader.periodic:  # Bands that cover the stimulus, read every millisecond.
            bands = np.unique((np.array(reader.hz) - reader.hz[0]) // BASEBAND_HZ)
            self._hz = tuple((reader.hz[0] + (bands + 0.5) * BASEBAND_HZ).tolist())
            self._hop, self._period = baseband_hop(reader.rate), reader.hop / (1 + drift)
        self._period_points = round(self._period / self._hop)
        self._heard = self._read(samples, self._hz)
        self._size = magnitude(self._heard)
        self._usual_size = self._usual_sizes()
        self._mean_size = float(np.sqrt(np.mean(np.square(self._usual_size))))
        self._sounding = self._usual_size > _SOUNDING * self._mean_size

    def count(self, noise: float) -> int:
        """How often the stimulus jumps or goes missing. `noise` is an amplitude in 1 Hz."""
        return self._jumps() or int(self._has_hole(noise))

    def is_drowned(self, noise: float) -> bool:
        """Whether for a while there is only loud noise, as strong below the band as in it."""
        points = max(round(_DROWNED_SECONDS * self._rate / self._hop), 8)
        at, steps = self._sounding_steps
        if len(at) < points:
            return False
        power = _sums(np.square(self._size[at]), points)
        # Noise steps by 2 or 10 times its power. Only very fast movement does that too.
        rough = _sums(np.square(steps), points) > (0.8 if self._period else 4) * power
        rough &= power > points * (2 * self._hole_depth(self._mean_size, noise)) ** 2
        if not rough.any():
            return False
        below = np.min([np.abs(self._read(self._samples, (hz,))[0]) for hz in self._below], axis=0)
        # The least of three bands of noise has a third of their power.
        beside = 3 * len(self._hz) * _sums(np.square(below[at]), points)
        return bool((rough & (power < 2 * beside)).any())

    @property
    def _below(self) -> list[float]:
        return [self._hz[0] - hz for hz in _CLICK_BELOW_HZ]

    @cached_property
    def _sounding_steps(self) -> tuple[NDArray[np.intp], Samples]:
        """The points at which there should be sound, and the step at each."""
        steps = self._steps(self._hz, self._heard)[: len(self._size) - self._first]
        at = np.flatnonzero(self._sounding[self._first :][: len(steps)])
        return at + self._first, steps[at]

    @property
    def _first(self) -> int:
        """The point of the first step."""
        return self._period_points or 2

    def _jumps(self) -> int:
        (at, steps), size = self._sounding_steps, self._size
        if self._period:  # A loud moment of the period has louder echoes too.
            steps = steps * self._mean_size / np.maximum(self._usual_size[at], self._mean_size)
            found = np.flatnonzero(steps > MIN_JUMP * self._mean_size)
        else:
            found = np.flatnonzero(steps > MIN_JUMP * np.maximum(size[at - 2], size[at + 2]))
        if not len(found):
            return 0
        # A slip differs from the period before it for a whole period.
        reach = _NEIGHBOURS + round(1.5 * self._period_points * self._sounding.mean())
        usual = _medians(steps, reach, found)
        milliseconds = (self._period or self._hop) / baseband_hop(self._rate)
        moving = _OVER_MOVEMENT / milliseconds * (usual - quantile(steps, 0.4))
        found = found[steps[found] > np.maximum(_OVER_NOISE * usual, moving)]
        if len(found):
            found = found[~self._are_clicks(at[found], self._sounding_steps[1][found])]
        return int(np.sum(np.diff(found, prepend=-np.inf) > reach))

    def _are_clicks(self, at: NDArray[np.intp], steps: Samples) -> NDArray[np.bool]:
        beside = np.max([self._steps((hz,)) for hz in self._below], axis=0)
        click = _around(beside, _CLICK_POINTS)[at - self._first].max(axis=1) - quantile(beside, 0.5)
        clicks = np.asarray(steps <= _OVER_CLICK * len(self._hz) ** 0.5 * click)
        if self._period:  # A click never makes the band quieter.
            return np.asarray(clicks & (self._size[at] > 0.5 * self._usual_size[at]))
        # Other tones that jump there look like a click. But a click never leaves the tones turned,
        # or the recording quiet.
        quiet = self._quietest(at) < _QUIET_DEPTH * self._mean_size
        return np.asarray(clicks & ~_lasts(self._heard, at) & ~quiet)

    def _has_hole(self, noise: float) -> bool:
        """Whether the stimulus is missing anywhere, however gently it went."""
        depth = self._hole_depth(self._usual_size[self._sounding], noise)
        sizes = [self._size]
        if self._samples is not self._recorded:  # Tones were subtracted from a short hole too.
            sizes.append(magnitude(self._read(self._recorded, self._hz)))
        points = max(round(_HOLE_SECONDS * self._rate / self._hop), 1)
        return any((_sums(size[self._sounding] - depth, points) < 0).any() for size in sizes)

    def _hole_depth(self, usual: Samples | float, noise: float) -> Samples:
        bandwidth_hz = len(self._hz) * BLACKMAN_BINS * self._rate / self._hop / 2
        return np.asarray(np.minimum(HOLE_DEPTH * usual + 2 * noise * bandwidth_hz**0.5, usual / 4))

    def _read(self, samples: Samples, hz: tuple[float, ...]) -> Baseband:
        return demodulate(samples, self._rate, hz, self._hop)

    def _steps(self, hz: tuple[float, ...], heard: Baseband | None = None) -> Samples:
        heard = self._read(self._samples, hz) if heard is None else heard
        if not self._period:
            return magnitude(discontinuities(heard))
        later = self._read(self._samples[(lag := round(self._period)) :], hz)
        turn = rotation(np.multiply(hz, (lag - self._period) / self._rate))
        return magnitude(later - heard[:, : later.shape[1]] * turn[:, None])

    def _usual_sizes(self) -> Samples:
        """At each point, the median size at that moment of the loop."""
        size, period = self._size, self._period / self._hop
        if not period or len(size) < period + 1:
            return np.full(len(size), quantile(size, 0.5), np.float32)
        moments = np.arange(int(period) + 1)
        starts = np.arange(int((len(size) - 1) / period)) * period
        usual = np.median(np.interp(starts[:, None] + moments, np.arange(len(size)), size), axis=0)
        return np.asarray(
            np.interp(np.arange(len(size)), moments, usual, period=period), np.float32
        )

    def _quietest(self, at: NDArray[np.intp]) -> Samples:
        """The least amplitude of the whole sound near each of these points."""
        frames = round(_QUIET_SECONDS * self._rate)
        near = _around(self._recorded, _LASTING_POINTS * self._hop)[(at + 1) * self._hop]
        return np.asarray(np.sqrt(2 * _sums(np.square(near), frames).min(axis=1).clip(0) / frames))


def _lasts(heard: Baseband, at: NDArray[np.intp]) -> NDArray[np.bool]:
    """Whether the tones go on from other values after each of these points."""
    smooth = np.pad(sliding_mean(heard, 3), ((0, 0), (2 * _LASTING_POINTS + 1,) * 2), "edge")
    steps = magnitude(discontinuities(smooth, _LASTING_POINTS))
    usual = _medians(steps, _LASTING_POINTS * _NEIGHBOURS, at)
    least = np.maximum(MIN_JUMP * magnitude(heard[:, at]), _LASTING_OVER_MOVEMENT * usual)
    return np.asarray(_around(steps, 2)[at].min(axis=1) > least)


def _medians(values: Samples, reach: int, at: NDArray[np.intp]) -> Samples:
    """Of the values round each of these points. Near an end, the window stays inside."""
    windows = sliding_window_view(values, min(2 * reach + 1, len(values)))
    return np.asarray(np.median(windows[np.clip(at - reach, 0, len(windows) - 1)], axis=1))


def _sums(values: Samples, points: int) -> NDArray[np.float64]:
    sums = np.cumsum(values, axis=-1, dtype=np.float64)
    return sums[..., points:] - sums[..., :-points]


def _around(values: Samples, reach: int) -> Samples:
    return sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1)
