"""Finding the tone in a recording that says nothing of it."""

import numpy as np

from lipcmd_collect.signals.acoustic.stimulus import max_frequency_hz
from lipcmd_collect.signals.acoustic.units import Samples, amplitude

LOWEST_HZ = 12000  # Above the harmonics of voices and hum.
_MIN_PROMINENCE = amplitude(20)  # Over the noise in its band. Noise alone stays under 15 dB.
_PIECES = 9


def find_carrier(samples: Samples, rate: int) -> int | None:
    """The strongest high tone that lasts, to the nearest hertz. Channels may come as rows."""
    channels = np.atleast_2d(samples)
    size = min(channels.shape[1], rate)
    starts = np.unique(np.linspace(0, channels.shape[1] - size, _PIECES, dtype=int))
    pieces = np.stack([channels[:, start : start + size] for start in starts]) * np.hanning(size)
    spectra = np.abs(np.fft.rfft(pieces, rate))  # One bin to the hertz.
    spectrum = np.median(spectra, axis=0).max(axis=0)
    band = spectrum[LOWEST_HZ : max_frequency_hz(rate) + 1]
    if not band.size:
        return None
    peak = int(band.argmax())
    noise = np.median(band[max(peak - 500, 0) : peak + 500])
    return LOWEST_HZ + peak if band[peak] > _MIN_PROMINENCE * noise else None
