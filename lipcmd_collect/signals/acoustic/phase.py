"""The phase of each tone over time."""

import numpy as np
from numpy.typing import ArrayLike

from lipcmd_collect.signals.acoustic.baseband import ToneResponse
from lipcmd_collect.signals.acoustic.doppler import Carriers, checked_audio, for_each_tone
from lipcmd_collect.signals.acoustic.units import Samples

PHASE_LAG_SECONDS = 0.025


def tone_phase(samples: ArrayLike, sample_rate: int, carrier_hz: Carriers = 20000) -> Samples:
    """In radians from its first value, unwrapped, 100 times a second: (points) or (tones, points).

    It rises as the path shortens. Any axes of `samples` but the last come first.
    """
    audio = checked_audio(samples)

    def phase(hz: float) -> Samples:
        rows = audio.reshape(-1, audio.shape[-1]) if audio.ndim > 1 else audio[None]
        points = np.concatenate([ToneResponse(sample_rate, round(hz)).feed(row) for row in rows])
        radians = np.unwrap(np.angle(points * points[:, :1].conj()))
        return radians.astype(np.float32).reshape(*audio.shape[:-1], points.shape[-1])

    return for_each_tone(phase, sample_rate, carrier_hz, axis=-2)
