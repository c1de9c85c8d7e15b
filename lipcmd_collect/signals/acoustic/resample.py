"""The one change of rate that a take may go through."""

import soxr

from lipcmd_collect.signals.acoustic.units import Samples

CONTEXT_SECONDS = 0.02  # Longer than the resampler's filter, so that no edge reaches the take.
# Of half the lower rate. There the filter takes 7 dB. Beyond it, the filter takes 25 dB within
# 350 Hz, and smears a gap until the checks miss it.
_PASSBAND = 0.96


def survives(frequency_hz: int, rate: int, new_rate: int) -> bool:
    return rate == new_rate or frequency_hz <= _PASSBAND * min(rate, new_rate) / 2


def resample(samples: Samples, rate: int, new_rate: int) -> Samples:
    # Lower qualities lose up to 23 dB at 20 kHz.
    return samples if rate == new_rate else soxr.resample(samples.T, rate, new_rate, "HQ").T
