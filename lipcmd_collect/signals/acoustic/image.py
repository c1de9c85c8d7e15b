"""A Doppler map as an image: the carrier is taken out, and what is left is scaled to bytes."""

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.doppler import (
    HOPS_PER_SECOND,
    HOPS_PER_WINDOW,
    ROW_OFFSETS_HZ,
    ROWS,
    doppler_spectra,
)
from lipcmd_collect.signals.acoustic.echo import echo_correlation
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus, Tones
from lipcmd_collect.signals.acoustic.units import Samples, amplitude, finite

DopplerImage = NDArray[np.uint8]  # (68, frames), lowest frequency first.

# Against the tone. One scale for every picture, so that two takes or two placings can be compared:
# from the noise of a working device up to a hand waved close by.
DARKEST_DB, BRIGHTEST_DB = -70, -20
_FAINTEST_TONE = amplitude(-66)  # With no tone, noise must not be blown up to look like movement.

# Stops of the colour scale "magma", which keeps its order in grey and to the colour-blind.
_STOPS = "000004 1d1147 51127c 832681 b73779 e75263 fc8961 fec488 fcfdbf"
COLOURS = np.stack(
    [
        np.interp(np.linspace(0, len(channel) - 1, 256), np.arange(len(channel)), channel)
        for channel in np.frombuffer(bytes.fromhex(_STOPS), np.uint8).reshape(-1, 3).T
    ],
    axis=1,
).astype(np.uint8)


def _carrier_rows() -> NDArray[np.complex64]:
    """How the window spreads a steady carrier over the rows."""
    bins = ROW_OFFSETS_HZ * HOPS_PER_WINDOW / HOPS_PER_SECOND
    spread = np.sinc(bins) + (np.sinc(bins - 1) + np.sinc(bins + 1)) / 2
    return np.asarray(spread * np.exp(-1j * np.pi * bins), np.complex64)[:, None]


_CARRIER_ROWS = _carrier_rows()


def doppler_image(samples: Samples, rate: int, stimulus: Stimulus) -> DopplerImage:
    """Stillness is dark. Upper rows are movement towards the microphone, lower ones away."""
    spectra = doppler_spectra(finite(samples).clip(-1, 1), rate, stimulus.carrier_hz)
    if not spectra.size:
        return np.zeros(spectra.shape, np.uint8)
    carrier = spectra[ROWS // 2]
    tone = max(2 * float(np.median(np.abs(carrier))), _FAINTEST_TONE)
    echo = 2 * np.abs(spectra - carrier * _CARRIER_ROWS) / tone
    level_db = 20 * np.log10(echo.clip(amplitude(DARKEST_DB), amplitude(BRIGHTEST_DB)))
    return np.asarray(
        np.rint((level_db - DARKEST_DB) * 255 / (BRIGHTEST_DB - DARKEST_DB)), np.uint8
    )


def echo_image(samples: Samples, stimulus: Periodic) -> DopplerImage:
    change = np.diff(echo_correlation(finite(samples).clip(-1, 1), stimulus.period, ROWS))
    level_db = 20 * np.log10(np.abs(change).max(axis=0) / amplitude(-9) + 1e-10)
    shades = (level_db - DARKEST_DB) * 255 / (BRIGHTEST_DB - DARKEST_DB)
    columns = len(samples) * HOPS_PER_SECOND // stimulus.rate
    return resize(shades.clip(0, 255).astype(np.uint8), ROWS, columns)


def preview(samples: Samples, rate: int, stimulus: Stimulus) -> DopplerImage:
    """The picture of (channels, frames)."""
    if isinstance(stimulus, Periodic):
        return echo_image(resample(samples[0], rate, stimulus.rate), stimulus)
    return doppler_image(samples[0], rate, Tones(stimulus.band_hz[:1]))


def resize(image: DopplerImage, rows: int, columns: int) -> DopplerImage:
    """Stretched or squeezed. Squeezing keeps the brightest, so that no short event is lost."""
    if not (image.size and rows > 0 and columns > 0):
        return np.zeros((max(rows, 0), max(columns, 0)), np.uint8)
    for axis, size in enumerate((rows, columns)):
        image = np.maximum.reduceat(image, np.arange(size) * image.shape[axis] // size, axis)
    return image
