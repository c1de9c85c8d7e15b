"""One period of what was played, as NumPy's file: a loader would take a WAV file for a take."""

import io
import math

import numpy as np

from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus, Tones


def period_frames(stimulus: Stimulus, rate: int) -> int:
    if isinstance(stimulus, Tones):
        return rate // math.gcd(rate, *stimulus.frequencies_hz)
    assert isinstance(stimulus, Periodic)
    return stimulus.period_frames


def encode_period(stimulus: Stimulus, rate: int) -> bytes:
    """(speakers, frames), at the level that it was played."""
    period = stimulus.spectrum.samples(rate, period_frames(stimulus, rate))
    np.save(buffer := io.BytesIO(), period.astype("<f4"))
    return buffer.getvalue()
