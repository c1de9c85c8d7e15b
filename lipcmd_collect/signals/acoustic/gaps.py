"""Finding lost audio in the signal itself. A gap is abrupt, and movement never is."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import (
    BASEBAND_HZ,
    Baseband,
    baseband,
    baseband_hop,
    discontinuities,
    quantile,
)
from lipcmd_collect.signals.acoustic.units import Samples

MIN_JUMP = 0.15  # Of the tone's amplitude, or 9 degrees. More than an echo of lips can add.
HOLE_DEPTH = 0.01  # Of the tone's usual amplitude. Real hands take it down to 0.09.

_OVER_NOISE = 6  # Noise never gets this far over its median.
_OVER_MOVEMENT = 16  # The sharpest real gesture, a waved sheet of paper, reaches 11.
_NEIGHBOURS = 15  # Points on each side.
_HOLE_POINTS = 7
_CLICK_BELOW_HZ = (3000, 4500, 6000)  # A click is as strong there as at the carrier; a gap is not.
_OVER_CLICK = 3.5
_LASTING_POINTS = 4  # A click is over by then.
_LASTING_OVER_MOVEMENT = 3
_QUIET_DEPTH = 0.17  # Of the tone. Two equal tones 150 Hz apart beat down to 0.2.
_QUIET_SECONDS = 0.00075  # Fits in a hole of 1 ms.


def find_gaps(
    recorded: Samples, samples: Samples, rate: int, carrier_hz: int, carrier: Baseband
) -> NDArray[np.intp]:
    """The points at which the tone jumps.

    `samples` are the `recorded` ones without any other tones, and `carrier` is their baseband.
    """
    steps, size = discontinuities(carrier), np.abs(carrier)
    found = np.flatnonzero(steps > MIN_JUMP * np.maximum(size[:-4], size[4:]))
    if len(found):
        usual = np.median(_around(steps, _NEIGHBOURS)[found], axis=1)
        least = np.maximum(_OVER_NOISE * usual, _OVER_MOVEMENT * (usual - quantile(steps, 0.4)))
        found = found[steps[found] > least]
    if len(found):
        bands = [baseband(samples, rate, carrier_hz - hz) for hz in _CLICK_BELOW_HZ]
        beside = np.max([discontinuities(band) for band in bands], axis=0)
        click = _around(beside, 3)[found].max(axis=1) - quantile(beside, 0.5)
        # Other tones that jump there look like a click. But a click never leaves the tone turned,
        # or the recording quiet.
        quiet = _quietest(recorded, rate, found + 2) < _QUIET_DEPTH * quantile(size, 0.5)
        found = found[(steps[found] > _OVER_CLICK * click) | _lasts(carrier, found + 2) | quiet]
    return found[np.diff(found, prepend=-np.inf) > _NEIGHBOURS] + 2


def has_hole(carrier: Baseband, tone: float, noise: float) -> bool:
    """Whether the tone is missing anywhere, however gently it went."""
    depth = min(HOLE_DEPTH * tone + 2 * noise * BASEBAND_HZ**0.5, tone / 4)
    sums = np.cumsum(np.abs(carrier), dtype=np.float64)
    return bool((sums[_HOLE_POINTS:] - sums[:-_HOLE_POINTS] < _HOLE_POINTS * depth).any())


def without_clicks(carrier: Baseband, noise: float) -> Baseband:
    """A smack of the lips reaches the carrier's band too, and would pass for movement."""
    furthest = _OVER_NOISE * noise * BASEBAND_HZ**0.5
    if not (discontinuities(carrier) > 2 * furthest).any():
        return carrier
    real, imag = (np.sort(_around(part, 3))[:, 3] for part in (carrier.real, carrier.imag))
    usual = real + 1j * imag
    return np.asarray(
        np.where(np.abs(carrier - usual) > furthest / 2, usual, carrier), np.complex64
    )


def _lasts(carrier: Baseband, points: NDArray[np.intp]) -> NDArray[np.bool]:
    """Whether the carrier goes on from another value after each of these points."""
    smooth = np.convolve(carrier, np.ones(3, np.float32) / 3, "valid")
    steps = discontinuities(np.pad(smooth, 2 * _LASTING_POINTS + 1, "edge"), _LASTING_POINTS)
    usual = np.median(_around(steps, _LASTING_POINTS * _NEIGHBOURS)[points], axis=1)
    least = np.maximum(MIN_JUMP * np.abs(carrier[points]), _LASTING_OVER_MOVEMENT * usual)
    return np.asarray(_around(steps, 2)[points].min(axis=1) > least)


def _quietest(samples: Samples, rate: int, points: NDArray[np.intp]) -> Samples:
    """The least amplitude of the whole sound near each of these points of the baseband."""
    hop = baseband_hop(rate)
    frames = round(_QUIET_SECONDS * rate)
    near = _around(samples, _LASTING_POINTS * hop)[(points + 1) * hop]
    power = sliding_window_view(np.square(near), frames, axis=1).mean(axis=2)
    return np.asarray(np.sqrt(2 * power.min(axis=1)))


def _around(values: Samples, reach: int) -> Samples:
    return sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1)
