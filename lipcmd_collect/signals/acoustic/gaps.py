"""Finding lost audio in the signal itself. A gap is abrupt, and movement never is.

The stimulus is cancelled by what came just before: tones by their own course, and a longer period
by the one before it. What is left are the steps that a gap, a click or movement make.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import (
    BASEBAND_NOISE_HZ,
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
MIN_SLOW_JUMP = 0.35  # The same, for steps so long that the echo can turn round within one.
HOLE_DEPTH = 0.01  # Of its usual amplitude. Real hands take a tone down to 0.09.

SLOW_SECONDS = 0.003  # Longer steps are such.
OVER_NOISE = 6  # Noise never gets this far over its median.
OVER_MOVEMENT = 16  # The sharpest real gesture, a waved sheet of paper, reaches 11.
OVER_SLOW_MOVEMENT = 10  # Longer steps are less peaked.
_OVER_PERIODS = 5  # Real recordings of sweeps reach 4, by the other periods alone.
_ABRUPT_POINTS = 3  # A gap's step has risen by then.
NEIGHBOURS = 15  # Points on each side.
_MOMENT_POINTS = 2  # The same, of a moment in another period.
_SOUNDING = 0.3  # Of the mean amplitude. A sweep has quieter moments, and may pause.
_HOLE_POINTS = 7
_DROWNED_SECONDS = 0.03  # Longer than any click.
_CLICK_BELOW_HZ = (3000, 4500, 6000)  # A click is as strong there as in the band; a gap is not.
_OVER_CLICK = 3.5
_CLICK_POINTS = 3  # On each side.
LASTING_POINTS = 4  # A click is over by then.
_LASTING_OVER_MOVEMENT = 3
_QUIET_DEPTH = 0.17  # Of the stimulus. Two equal tones 150 Hz apart beat down to 0.2.
_QUIET_UNDER_BEATS = 0.6  # More tones beat deeper, but do so all the time.
_QUIET_SECONDS = 0.00075  # Fits in a hole of 1 ms.


class GapFinder:
    """For one channel. `samples` are the `recorded` ones without any other tones."""

    def __init__(
        self,
        recorded: Samples,
        samples: Samples,
        reader: Demodulator,
        response: Baseband,
        drift: float,
    ) -> None:
        self._recorded, self._samples, self._rate = recorded, samples, reader.rate
        self._hz, self._hop, self._period = reader.hz, reader.hop, 0.0
        if reader.periodic:  # Bands that cover the stimulus, read every millisecond.
            bands = np.unique((np.array(reader.hz) - reader.hz[0]) // BASEBAND_NOISE_HZ)
            self._hz = tuple((reader.hz[0] + (bands + 0.5) * BASEBAND_NOISE_HZ).tolist())
            self._hop, self._period = baseband_hop(reader.rate), reader.hop / (1 + drift)
        self._slow = (self._period or self._hop) > SLOW_SECONDS * self._rate
        self._period_points = round(self._period / self._hop)
        self._heard = self._read(samples, self._hz) if reader.periodic else response
        self._size = magnitude(self._heard)
        self._first = self._period_points or 2  # The point of the first step.
        self._steps = self._steps_of(self._hz, self._heard)[: len(self._size) - self._first]
        self._usual_size = self._usual_sizes()
        self._mean_size = float(np.sqrt(np.mean(np.square(self._usual_size))))
        self._sounding = self._usual_size > _SOUNDING * self._mean_size

    def count(self, noise: float) -> int:
        """How often the stimulus jumps or goes missing. `noise` is an amplitude in 1 Hz."""
        return self._jumps() or int(self._has_hole(noise))

    def is_drowned(self, noise: float) -> bool:
        """Whether for a while there is only loud noise, as strong below the band as in it."""
        if not (self._steps > self._size[self._first :][: len(self._steps)]).any():
            return False
        points = max(round(_DROWNED_SECONDS * self._rate / self._hop), 8)
        sounding = self._sounding_steps
        at, steps = sounding + self._first, self._steps[sounding]
        if len(at) < points:
            return False
        power = _sums(np.square(self._size[at]), points)
        # Noise steps by 2 or 10 times its power. Only very fast movement does that too.
        rough = _sums(np.square(steps), points) > (0.8 if self._period else 4) * power
        if not rough.any() or self._has_hole(noise):
            return False
        below = np.min([np.abs(self._read(self._samples, (hz,))[0]) for hz in self._below], axis=0)
        # The least of three bands of noise has a third of their power.
        beside = 3 * len(self._hz) * _sums(np.square(below[at]), points)
        return bool((rough & (power < 2 * beside)).any())

    @property
    def _below(self) -> list[float]:
        return [self._hz[0] - hz for hz in _CLICK_BELOW_HZ]

    def _jumps(self) -> int:
        steps, size, first = self._steps, self._size, self._first
        if self._period:
            local = np.maximum(self._usual_size[first:][: len(steps)], self._mean_size)
        else:
            local = np.maximum(size[:-4], size[4:])
        found = np.flatnonzero(steps > (MIN_SLOW_JUMP if self._slow else MIN_JUMP) * local)
        if len(found):
            found = found[steps[found] > self._largest_smooth_steps(found)]
        if len(found):
            found = found[~self._are_clicks(found + first, steps[found])]
        return int(np.sum(np.diff(found, prepend=-np.inf) > NEIGHBOURS + self._period_points))

    def _largest_smooth_steps(self, found: NDArray[np.intp]) -> Samples:
        """What movement and noise could make of each of these steps, to judge by those round it."""
        steps = self._steps
        if not (period := self._period / self._hop):
            usual = _medians(steps, NEIGHBOURS, found)
            over = OVER_SLOW_MOVEMENT if self._slow else OVER_MOVEMENT
            return np.maximum(OVER_NOISE * usual, over * (usual - quantile(steps, 0.4)))
        # The same moment of other periods. A hole shows twice: once more as it is left behind.
        apart = round(period * max(NEIGHBOURS // period, 1))
        means = np.pad(_around(steps, _MOMENT_POINTS).mean(axis=1), 2 * apart)
        before, after, later = (means[found + count * apart] for count in (1, 3, 4))
        # And the moments just before and after, as a gap begins and ends at once.
        sounding, usual = self._sounding_steps, self._usual_size[self._first :]
        shares = np.pad(steps[sounding] / usual[sounding], _ABRUPT_POINTS + 1, "edge")
        sides = (shares[np.searchsorted(sounding, found) + 1 + n * _ABRUPT_POINTS] for n in (0, 2))
        beside = np.minimum(*sides) * np.maximum(usual[found], steps[found] / 2)
        usual = np.maximum(np.maximum(before, np.minimum(after, later)), quantile(steps, 0.25))
        return np.asarray(_OVER_PERIODS * np.maximum(usual, beside))

    @property
    def _sounding_steps(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._sounding[self._first :][: len(self._steps)])

    def _are_clicks(self, at: NDArray[np.intp], steps: Samples) -> NDArray[np.bool]:
        beside = np.max([self._steps_of((hz,)) for hz in self._below], axis=0)
        click = _around(beside, _CLICK_POINTS)[at - self._first].max(axis=1) - quantile(beside, 0.5)
        clicks = np.asarray(steps <= _OVER_CLICK * len(self._hz) ** 0.5 * click)
        if self._period:  # A click never makes the band quieter.
            return np.asarray(clicks & (self._size[at] > 0.5 * self._usual_size[at]))
        # Other tones that jump there look like a click. But a click never leaves the tones turned,
        # or the recording quiet.
        return np.asarray(clicks & ~_lasts(self._heard, at) & ~self._falls_quiet(at))

    def _has_hole(self, noise: float) -> bool:
        """Whether the stimulus is missing anywhere, however gently it went."""
        size, usual, hop = self._size, self._usual_size, baseband_hop(self._rate)
        if self._hop > hop:  # Tones need not be told apart for this.
            size = magnitude(demodulate(self._samples, self._rate, self._hz, hop))
            usual = np.full(len(size), quantile(size, 0.5), np.float32)
        sizes, sounding = [size], usual > _SOUNDING * self._mean_size
        if self._samples is not self._recorded:  # Tones were subtracted from a short hole too.
            sizes.append(magnitude(demodulate(self._recorded, self._rate, self._hz, hop)))
        heard_noise = noise * (len(self._hz) * BASEBAND_NOISE_HZ) ** 0.5
        depth = np.minimum(HOLE_DEPTH * usual + 2 * heard_noise, usual / 4)
        over = ((each - depth)[sounding] for each in sizes)
        return any((each < 0).any() and (_sums(each, _HOLE_POINTS) < 0).any() for each in over)

    def _read(self, samples: Samples, hz: tuple[float, ...]) -> Baseband:
        return demodulate(samples, self._rate, hz, self._hop)

    def _steps_of(self, hz: tuple[float, ...], heard: Baseband | None = None) -> Samples:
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

    def _falls_quiet(self, at: NDArray[np.intp]) -> NDArray[np.bool]:
        """Whether the whole sound does, near each of these points."""
        frames, reach = round(_QUIET_SECONDS * self._rate), LASTING_POINTS * self._hop
        powers = np.asarray(_sums(np.square(self._recorded), frames) * 2 / frames, np.float32)
        beats = quantile(powers[: len(powers) // reach * reach].reshape(-1, reach).min(axis=1), 0.1)
        least = min((_QUIET_DEPTH * self._mean_size) ** 2, _QUIET_UNDER_BEATS**2 * beats)
        return np.asarray(_around(powers, reach)[(at + 1) * self._hop].min(axis=1) < least)


def _lasts(heard: Baseband, at: NDArray[np.intp]) -> NDArray[np.bool]:
    """Whether the tones go on from other values after each of these points."""
    smooth = np.pad(sliding_mean(heard, 3), ((0, 0), (2 * LASTING_POINTS + 1,) * 2), "edge")
    steps = magnitude(discontinuities(smooth, LASTING_POINTS))
    usual = _medians(steps, LASTING_POINTS * NEIGHBOURS, at)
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
