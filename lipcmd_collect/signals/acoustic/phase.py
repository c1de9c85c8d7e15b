"""The phase of each tone over time."""

import numpy as np
from numpy.typing import ArrayLike

from lipcmd_collect.signals.acoustic.baseband import demodulate
from lipcmd_collect.signals.acoustic.doppler import (
    HOPS_PER_SECOND,
    Carriers,
    checked_audio,
    for_each_tone,
)
from lipcmd_collect.signals.acoustic.units import Samples

_HOPS = 4  # In a window. It shuts out tones that are as near as a protocol lets them be.
PHASE_LAG_SECONDS = _HOPS / 2 / HOPS_PER_SECOND  # To a window's middle.


def tone_phase(samples: ArrayLike, sample_rate: int, carrier_hz: Carriers = 20000) -> Samples:
    """In radians from its first value, unwrapped, 100 times a second: (points) or (tones, points).

    It rises as the sound's way shortens. Any axes of `samples` but the last come first.
    """
    audio = checked_audio(samples)

    def phase(hz: float) -> Samples:
        hop = int(sample_rate) // HOPS_PER_SECOND
        out = np.zeros((*audio.shape[:-1], max(audio.shape[-1] // hop - _HOPS + 1, 0)), np.float32)
        for row in np.ndindex(audio.shape[:-1]) if out.size else ():
            one = np.asarray(audio[row], np.float32)
            (tone,) = demodulate(one, int(sample_rate), (hz,), hop, _HOPS)
            out[row][1:] = np.angle(tone[1:] * tone[:-1].conj()).cumsum(dtype=np.float64)
        return out

    return for_each_tone(phase, sample_rate, carrier_hz, axis=-2)
