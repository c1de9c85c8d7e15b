"""Faults that show in a channel's numbers alone, whatever was played."""

import math
from collections.abc import Sequence

import numpy as np

from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import located

CLIPPING_PEAK = 0.99  # Converters flatten a little under full scale.
_COPY_OF_NOISE = 0.2  # Two microphones differ by their noise at least.
_ROUNDING = 2**-16  # What is left between two copies in 16 bits, if one has another gain.


def sample_faults(samples: Samples) -> set[str]:
    """Faults that resampling would smear or hide, with their `located` forms."""
    channels = np.atleast_2d(samples)
    peaks = [float(max(each.max(initial=0), -each.min(initial=0))) for each in channels]
    return (
        on_channels("non_finite", [not math.isfinite(peak) for peak in peaks])
        | on_channels("clipping", [CLIPPING_PEAK <= peak < math.inf for peak in peaks])
        | on_channels("silence", [peak == 0 for peak in peaks])
    )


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
