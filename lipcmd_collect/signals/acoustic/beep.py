"""The beep that tells the participant to go, and finding it in a recording."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.units import Samples, amplitude, finite

BEEP_SECONDS = 0.06
GUARD_SECONDS = 0.06  # For the beep's ringing. With the beep, less than anyone's reaction time.
BEEP_HZ = (1200, 4200)  # Small speakers carry this band, and the tone is far from it.
BEEP_DBFS = -22

# The share of the band's signal that has the beep's shape. Noise, speech and clicks stay under
# 0.4; a beep through a small speaker in a room is over 0.7.
MIN_CORRELATION = 0.5
_MAX_PEAK = 1.5  # Times the mean of the band.
_FLOOR_DBFS = -110  # Below this, correlation would be measured on rounding errors.


@cache
def beep(rate: int) -> Samples:
    """A rising chirp with soft edges."""
    time = np.arange(round(BEEP_SECONDS * rate)) / rate
    low, high = BEEP_HZ
    chirp = np.sin(2 * np.pi * (low + (high - low) * time / (2 * BEEP_SECONDS)) * time)
    edges = np.clip(np.minimum(time, BEEP_SECONDS - time) / (0.2 * BEEP_SECONDS), 0, 1)
    return np.asarray(amplitude(BEEP_DBFS) * chirp * np.sin(np.pi / 2 * edges) ** 2, np.float32)


def find_beep(samples: Samples, rate: int) -> int | None:
    """The frame at which a whole beep starts, if there is one."""
    length = len(beep(rate))
    lags = len(samples) - length + 1
    if lags < 1:
        return None
    size = 1 << (len(samples) - 1).bit_length()
    band, matched, beep_energy = _matched_filter(rate, size)
    # With the default norm, numpy would work in float64.
    spectrum = np.fft.rfft(finite(samples), size, norm="forward")[band] * size
    # The beep's spectrum is flat, so a peak is some steady tone, which would drown it.
    sizes = np.abs(spectrum) + amplitude(_FLOOR_DBFS)
    spectrum *= np.minimum(_MAX_PEAK * sizes.mean() / sizes, 1)

    def best(step: int) -> tuple[int, float]:
        """The best of every `step`th frame, and its correlation."""
        # One-sided spectra give envelopes, which no speaker's phase or polarity can shift.
        heard, match = np.abs(np.fft.ifft([spectrum, spectrum * matched], size // step)) / step
        at = int(np.argmax(match[: -(-lags // step)]))
        energy = step * np.sum(heard[at : at + length // step] ** 2)
        energy += length * amplitude(_FLOOR_DBFS) ** 2
        return at * step, float(match[at] / np.sqrt(energy * beep_energy))

    # Most audio holds no beep, and a rough look is enough to show it.
    if best(max(size >> len(spectrum).bit_length(), 1))[1] < MIN_CORRELATION / 2:
        return None
    onset, correlation = best(1)
    return onset if correlation >= MIN_CORRELATION else None


@cache
def _matched_filter(rate: int, size: int) -> tuple[slice, NDArray[np.complex64], float]:
    band = slice(*(round(hz * size / rate) for hz in BEEP_HZ))
    spectrum = np.fft.rfft(beep(rate).astype(np.float64), size)[band]
    return band, spectrum.conj().astype(np.complex64), float(np.sum(np.abs(spectrum) ** 2) / size)
