"""From a take's samples to what a model reads."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lipcmd_collect.names import require_name
from lipcmd_collect.signals.acoustic import doppler
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.baseband import baseband, baseband_rate
from lipcmd_collect.signals.acoustic.doppler import (
    COLUMNS,
    HALF_BAND_HZ,
    HOPS_PER_SECOND,
    HOPS_PER_WINDOW,
    ROWS,
)
from lipcmd_collect.signals.acoustic.interference import without_other_tones
from lipcmd_collect.signals.acoustic.units import Samples

Extractor = Callable[[Samples, Audio], Samples]  # Given a take's (channels, frames).

BINS = 241  # A third of a hertz apart, over the carrier ± 40 Hz.
FREQUENCY_FEATURES = 3 + 2 * BINS
BASEBAND_HZ = 200
BASEBAND_STEPS = COLUMNS * BASEBAND_HZ // HOPS_PER_SECOND
SHAPES: dict[str, tuple[int, ...]] = {
    "gradient": (1, ROWS, COLUMNS),
    "baseband": (2, BASEBAND_STEPS),
}

_OFFSETS_HZ = np.linspace(-HALF_BAND_HZ, HALF_BAND_HZ, BINS)
_SEGMENT_STEPS = BASEBAND_HZ // 2  # Of Welch's method: half a second.
_DRIFT_STEPS = BASEBAND_HZ // 10  # Tells a drift of up to 5 Hz, or 250 parts in a million.
_FLOOR = 1e-9  # Under the noise of 16 bits; it only keeps a logarithm or a ratio finite.


def gradient_input(samples: Samples, audio: Audio) -> Samples:
    """The gradient's signed square root, scaled."""
    gradient = doppler.signal_gradient(samples, audio.rate, audio.stimulus.carrier_hz)
    # Left as they are, a few peaks dwarf the rest, and equation 4, which takes their fourth
    # power, drowns the other losses.
    return _scaled(np.copysign(np.sqrt(np.abs(gradient)), gradient))


def baseband_input(samples: Samples, audio: Audio) -> Samples:
    """The change of the complex baseband signal, as real and imaginary rows, scaled and centred."""
    echo = _slow_baseband(samples[0], audio)
    if len(echo) > _DRIFT_STEPS:
        # A speaker and a microphone on different clocks turn the direct path, which then moves
        # more than any lip.
        turns = np.sort(np.angle(echo[_DRIFT_STEPS:] * echo[:-_DRIFT_STEPS].conj()))
        drift = (turns[(len(turns) - 1) // 2] + turns[len(turns) // 2]) / 2  # np.median is slow.
        echo = echo * np.exp(-1j * drift / _DRIFT_STEPS * np.arange(len(echo)))
    change = doppler.busiest_part(np.diff(echo)[None], BASEBAND_STEPS)[0]
    rows = np.zeros(SHAPES["baseband"], np.float32)
    rows[:, (BASEBAND_STEPS - len(change)) // 2 :][:, : len(change)] = change.real, change.imag
    return _scaled(rows)


def frequency_vector(samples: Samples, audio: Audio) -> Samples:
    """Mean and variance of the log DFT, Doppler shift in hertz, the log DFT and the log PSD."""
    echo = _slow_baseband(samples[0], audio)
    echo = np.concatenate([echo, np.zeros(max(0, _SEGMENT_STEPS - len(echo)), np.complex64)])
    dft = np.log10(np.abs(_spectra(echo)) + _FLOOR)
    segments = np.lib.stride_tricks.sliding_window_view(echo, _SEGMENT_STEPS)[
        :: _SEGMENT_STEPS // 2
    ]
    density = np.mean(np.abs(_spectra(segments)) ** 2, axis=0) + _FLOOR**2
    moving = np.abs(_spectra(echo - echo.mean())) ** 2 + _FLOOR**2
    shift_hz = moving @ _OFFSETS_HZ / moving.sum()
    return np.concatenate(
        [[dft.mean(), dft.var(), shift_hz], dft, np.log10(density)], dtype=np.float32
    )


INPUTS: dict[str, Extractor] = {"gradient": gradient_input, "baseband": baseband_input}
MODEL_INPUTS: dict[str, Extractor] = {
    **dict.fromkeys(("dt", "rf", "lr", "knn", "svm"), frequency_vector),
    **dict.fromkeys(("alexnet", "vgg16", "resnet18"), gradient_input),
    **dict.fromkeys(("lipreader", "lipreader-no-pd", "lipreader-no-am"), gradient_input),
    "compact": baseband_input,
}


def model_input(samples: ArrayLike, model: str, audio: Audio) -> Samples:
    """What a built-in model reads of one take's mono samples, which are at `audio.rate`."""
    extract = MODEL_INPUTS[require_name(model, MODEL_INPUTS, "model")]
    return extract(doppler.one_channel(samples)[None], audio)


def _slow_baseband(samples: Samples, audio: Audio) -> NDArray[np.complex64]:
    """The carrier's amplitude and phase, 200 times a second at any sample rate."""
    if len(samples) < audio.rate * HOPS_PER_WINDOW // HOPS_PER_SECOND:
        return np.zeros(0, np.complex64)
    rate, carrier_hz = audio.rate, audio.stimulus.carrier_hz
    fast = baseband(without_other_tones(samples, rate, carrier_hz), rate, carrier_hz)
    ratio = baseband_rate(rate) / BASEBAND_HZ
    smooth = np.convolve(fast, _smoothing(round(ratio)), "valid")
    places = np.arange(0, len(smooth) - 1, ratio)
    return np.asarray(np.interp(places, np.arange(len(smooth)), smooth), np.complex64)


@lru_cache(maxsize=4)
def _smoothing(reach: int) -> NDArray[np.float64]:
    window = np.hanning(2 * reach + 1)
    return np.asarray(window / window.sum())


def _spectra(signals: NDArray[np.complex64]) -> NDArray[np.complex64]:
    return signals @ _kernels(signals.shape[-1])


@lru_cache(maxsize=4)
def _kernels(steps: int) -> NDArray[np.complex64]:
    window = np.hanning(steps + 1)[:-1, None]
    waves = np.exp(-2j * np.pi * np.outer(np.arange(steps) / BASEBAND_HZ, _OFFSETS_HZ))
    return np.asarray(waves * window / window.sum(), np.complex64)


def _scaled(values: Samples) -> Samples:
    """To a mean square of 1, since the echo's level differs by 30 dB between devices."""
    return values / np.float32(np.sqrt(np.mean(np.square(values))) + _FLOOR)
