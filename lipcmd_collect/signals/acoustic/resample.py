"""The one change of rate that a take may go through."""

import soxr

from lipcmd_collect.signals.acoustic.units import Samples

CONTEXT_SECONDS = 0.02  # Longer than the resampler's filter, so that no edge reaches the take.


def resample(samples: Samples, rate: int, new_rate: int) -> Samples:
    # Lower qualities lose up to 23 dB at 20 kHz.
    return samples if rate == new_rate else soxr.resample(samples.T, rate, new_rate, "HQ").T
