"""Faults that show in a channel's numbers alone, whatever was played."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import located

CLIPPING_PEAK = 0.99  # Converters flatten a little under full scale.
_COPY_OF_NOISE = 0.2  # Two microphones differ by their noise at least.
_ROUNDING = 2**-16  # What is left between two copies in 16 bits, if one has another gain.
_STEP = 2**-15  # Of 16 bits. Finer differences are only rounding.
_MIN_JUMPS = 3  # To one value. A smack of the lips may get as far, but not to the same place.
_JUMP = 2  # Times as far as any other sample gets.
_NEXT_LEVELS = 8  # Under its peak, a pure tone has twice as many samples on these as on the peak.
_PILED = 2  # A rail has twice as many as they.
_COMPARED = 32  # So many peaks, by so many frames before each.


def sample_faults(samples: Samples) -> set[str]:
    """Faults that resampling would smear or hide, with their `located` forms."""
    channels = np.atleast_2d(samples)
    found = [_sample_fault(each) for each in channels]
    return {
        fault
        for code in filter(None, found)
        for fault in on_channels(code, [each == code for each in found])
    }


def _sample_fault(channel: Samples) -> str | None:
    ends = float(channel.max(initial=0)), float(channel.min(initial=0))
    if not all(map(math.isfinite, ends)):
        return "non_finite"
    if not any(ends):
        return "silence"
    if max(map(abs, ends)) >= CLIPPING_PEAK:
        return "clipping"
    return _rail_fault(channel, ends[0]) or _rail_fault(channel, ends[1])


def _rail_fault(channel: Samples, end: float) -> str | None:
    """Whether its highest or lowest value is a rail. A gain can put that anywhere.

    Sound seldom meets its own peak again. Samples pile up on a rail, or jump to it.
    """
    at_end = channel >= end - _STEP / 2 if end > 0 else channel <= end + _STEP / 2
    if not end or (count := np.count_nonzero(at_end)) < _MIN_JUMPS or _repeats(channel, at_end):
        return None
    under = np.abs(channel[~at_end] - end)
    if under.min(initial=math.inf) > abs(end) * (1 - 1 / _JUMP):
        return "corrupt"
    levels = np.unique(np.rint(under / _STEP), return_counts=True)[1][:_NEXT_LEVELS]
    return "clipping" if count >= _PILED * max(levels.sum(), _NEXT_LEVELS) else None


def _repeats(channel: Samples, at_end: NDArray[np.bool]) -> bool:
    """Whether the same samples lead up to the peaks again and again, as in a digital loopback."""
    reached = np.flatnonzero(at_end[_COMPARED:] & ~at_end[_COMPARED - 1 : -1])
    if not len(reached):
        return True
    middle = reached[max(len(reached) - _COMPARED, 0) // 2 :][:_COMPARED]
    before = channel[middle[:, None] + np.arange(_COMPARED)]
    alike = np.abs(before[:, None] - before).max(axis=2) < 2.5 * _STEP  # Dither moves them by 2.
    return bool(np.mean(alike.sum(axis=1) > 1) >= 0.5)


def on_channels(code: str, faulty: Sequence[bool]) -> set[str]:
    """The code if any channel has the fault, and which ones have it unless all do."""
    named = {located(code, number) for number, has in enumerate(faulty, 1) if has}
    return {code} if all(faulty) else {code, *named} if named else set()


def copies(samples: Samples, noises: Sequence[float]) -> dict[int, int]:
    """Each channel that is an earlier one at any gain, with that one. Both count from 1.

    `noises` are the channels' own, as the root of their mean square.
    """
    if len(samples) == 1:
        return {}
    exact = samples.astype(np.float64)
    products = exact @ exact.T / samples.shape[1]
    powers, found = products.diagonal(), dict[int, int]()
    for later in range(1, len(samples)):
        for earlier in reversed(range(later)):
            faint, loud = sorted((earlier, later), key=powers.__getitem__)
            left = powers[faint] - products[faint, loud] ** 2 / (powers[loud] or 1)
            if left < max(_COPY_OF_NOISE * noises[faint], _ROUNDING) ** 2:
                found[later + 1] = earlier + 1
    return found
