"""Finding lost audio in the signal itself. A gap is abrupt, and movement never is."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import (
    BASEBAND_HZ,
    Baseband,
    baseband,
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


def find_gaps(samples: Samples, rate: int, carrier_hz: int, carrier: Baseband) -> NDArray[np.intp]:
    """The points of `carrier`, the baseband of `samples`, at which the tone jumps."""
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
        found = found[steps[found] > _OVER_CLICK * click]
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


def _around(values: Samples, reach: int) -> Samples:
    return sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1)
