"""Finding the tones in a recording that says nothing of them."""

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.doppler import HALF_BAND_HZ
from lipcmd_collect.signals.acoustic.stimulus import Tones, max_frequency_hz
from lipcmd_collect.signals.acoustic.units import Samples, amplitude

LOWEST_HZ = 12000  # Above the harmonics of voices and hum.
NEAREST_HZ = 140  # A peak that is any nearer to a tone belongs to its echo.
_MIN_PROMINENCE = amplitude(20)  # Over the noise in its band. Noise alone stays under 15 dB.
_NOISE_HZ = 500  # To either side.
_FAINTEST = amplitude(-35)  # Against the strongest. Fainter ones are distortion, or spurs.
_PIECES = 9
_SHORT_FFT_FRAMES = 8192
_SHORT_FFT_WINDOW = np.hanning(_SHORT_FFT_FRAMES).astype(np.float32)
_AS_STRONG = amplitude(-3)  # Falling between two bins, or under a hand, costs a tone that much.
_LOBE_HZ = 4  # The window spreads a tone this far, and so do two clocks.


def lasting_spectrum(channels: Samples, rate: int) -> NDArray[np.float64]:
    """The sizes that most of a recording has, with one bin to the hertz, on its loudest channel."""
    size = min(channels.shape[1], rate)
    starts = np.unique(np.linspace(0, channels.shape[1] - size, _PIECES, dtype=int))
    pieces = np.stack([channels[:, start : start + size] for start in starts])
    spectra = np.abs(np.fft.rfft(pieces * np.hanning(size).astype(np.float32), rate, norm="ortho"))
    return np.asarray(np.median(spectra, axis=0).max(axis=0), np.float64)


def find_tones(spectrum: NDArray[np.float64], rate: int) -> NDArray[np.intp]:
    """The high peaks of a `lasting_spectrum` that stand clear of the noise and of each other."""
    band = spectrum[LOWEST_HZ : max_frequency_hz(rate) + 1]
    tops = (band > np.roll(band, 1)) & (band >= np.roll(band, -1))
    peaks = np.flatnonzero(tops & (band > _FAINTEST * band.max(initial=0)))

    def around(peak: int, hz: int) -> NDArray[np.float64]:
        return band[max(peak - hz, 0) : peak + hz]

    return LOWEST_HZ + np.array(
        [
            peak
            for peak in peaks.tolist()
            if band[peak] == around(peak, NEAREST_HZ).max()
            and band[peak] > _MIN_PROMINENCE * np.median(around(peak, _NOISE_HZ))
        ],
        np.intp,
    )


def find_carrier(samples: Samples, rate: int) -> int | None:
    """The strongest high tone that lasts, to the nearest hertz. Channels may come as rows.

    Of several that are as strong, it is the default carrier, or else the one with the most echo.
    """
    spectrum = lasting_spectrum(np.atleast_2d(samples), rate)
    if not len(tones := find_tones(spectrum, rate)):
        return None
    strongest = tones[spectrum[tones] >= _AS_STRONG * spectrum[tones].max()]
    side_hz = np.r_[-HALF_BAND_HZ:-_LOBE_HZ, _LOBE_HZ + 1 : HALF_BAND_HZ + 1]
    echoes = np.square(spectrum[strongest[:, None] + side_hz]).sum(axis=1)
    is_default = np.abs(strongest - Tones().carrier_hz) <= _LOBE_HZ
    return int(strongest[np.lexsort((echoes, is_default))[-1]])


def is_alone(samples: Samples, rate: int, carrier_hz: int) -> bool:
    """Whether the middle of one channel holds no other high sound. It takes one short FFT."""
    first = max(len(samples) - _SHORT_FFT_FRAMES, 0) // 2
    piece = samples[first : first + _SHORT_FFT_FRAMES]
    sizes = np.abs(
        np.fft.rfft(piece * _SHORT_FFT_WINDOW[: len(piece)], _SHORT_FFT_FRAMES, norm="ortho")
    )
    lowest, low, high = (
        round(hz * _SHORT_FFT_FRAMES / rate)
        for hz in (LOWEST_HZ, carrier_hz - NEAREST_HZ, carrier_hz + NEAREST_HZ)
    )
    others = max(sizes[lowest:low].max(initial=0), sizes[high:].max(initial=0))
    return bool(others < _FAINTEST * sizes[low:high].max())
