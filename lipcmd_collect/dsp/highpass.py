"""Removing the audible band, so that a release holds nobody's voice."""

from functools import lru_cache

import numpy as np
from scipy import fft

from lipcmd_collect.dsp.units import Samples

PASS_HZ = 16000
_SLOPE_HZ = 500  # Also the least room left under a low carrier.


def pass_edge_hz(carrier_hz: int) -> int:
    return min(PASS_HZ, carrier_hz - _SLOPE_HZ)


def remove_audible(takes: Samples, rate: int, carrier_hz: int) -> Samples:
    """Filter takes of one length, along the last axis."""
    frames = takes.shape[-1]
    spectra = fft.rfft(takes)
    spectra *= _gains(frames, rate, pass_edge_hz(carrier_hz))
    filtered: Samples = fft.irfft(spectra, frames, overwrite_x=True)
    return filtered


@lru_cache(maxsize=8)
def _gains(frames: int, rate: int, edge_hz: int) -> Samples:
    rise = np.clip((np.fft.rfftfreq(frames, 1 / rate) - edge_hz) / _SLOPE_HZ + 1, 0, 1)
    return (np.sin(np.pi / 2 * rise) ** 2).astype(np.float32)
