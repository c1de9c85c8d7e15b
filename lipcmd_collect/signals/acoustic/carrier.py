"""Finding the tone in a recording that says nothing of it."""

import numpy as np

from lipcmd_collect.signals.acoustic.doppler import HALF_BAND_HZ
from lipcmd_collect.signals.acoustic.stimulus import Tones, max_frequency_hz
from lipcmd_collect.signals.acoustic.units import Samples, amplitude

LOWEST_HZ = 12000  # Above the harmonics of voices and hum.
_MIN_PROMINENCE = amplitude(20)  # Over the noise in its band. Noise alone stays under 15 dB.
_PIECES = 9
_AS_STRONG = amplitude(-3)  # Falling between two bins, or under a hand, costs a tone that much.
_LOBE_HZ = 4  # The window spreads a tone this far, and so do two clocks.


def find_carrier(samples: Samples, rate: int) -> int | None:
    """The strongest high tone that lasts, to the nearest hertz. Channels may come as rows.

    Of several that are as strong, it is the default carrier, or else the one with the most echo.
    """
    channels = np.atleast_2d(samples)
    size = min(channels.shape[1], rate)
    starts = np.unique(np.linspace(0, channels.shape[1] - size, _PIECES, dtype=int))
    pieces = np.stack([channels[:, start : start + size] for start in starts]) * np.hanning(size)
    spectra = np.abs(np.fft.rfft(pieces, rate))  # One bin to the hertz.
    spectrum = np.median(spectra, axis=0).max(axis=0)
    band = spectrum[LOWEST_HZ : max_frequency_hz(rate) + 1]
    if not band.max(initial=0) > 0:
        return None
    tops = (band >= np.roll(band, 1)) & (band >= np.roll(band, -1))
    strongest = LOWEST_HZ + np.flatnonzero(tops & (band >= _AS_STRONG * band.max()))
    side_hz = np.r_[-HALF_BAND_HZ:-_LOBE_HZ, _LOBE_HZ + 1 : HALF_BAND_HZ + 1]
    echoes = np.square(spectrum[strongest[:, None] + side_hz]).sum(axis=1)
    is_default = np.abs(strongest - Tones().carrier_hz) <= _LOBE_HZ
    peak = int(strongest[np.lexsort((echoes, is_default))[-1]]) - LOWEST_HZ
    noise = np.median(band[max(peak - 500, 0) : peak + 500])
    return LOWEST_HZ + peak if band[peak] > _MIN_PROMINENCE * noise else None
