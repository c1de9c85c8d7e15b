"""Removing the audible band, so that a release holds nobody's voice."""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.units import Samples

_PASS_HZ = 16000
_SLOPE_HZ = 500  # Also the least room left under a low carrier.
_STOP_DB = 100  # Puts the loudest voice under the noise of 16 bits.
FADE_SECONDS = 0.003  # A tone that starts at once clicks, and a click is audible.


def stop_edge_hz(stimulus: Stimulus) -> int:
    """Everything under this is removed."""
    return min(_PASS_HZ, stimulus.band_hz[0] - _SLOPE_HZ) - _SLOPE_HZ


def remove_audible(samples: Samples, rate: int, stimulus: Stimulus) -> Samples:
    """A high-pass with no delay, by overlap-save.

    Short blocks stay in the cache and are transformed several at once, so this is three times as
    fast as one transform of the take, whatever its length.
    """
    gains, reach = _design(rate, stop_edge_hz(stimulus))
    block = 2 * (len(gains) - 1)
    hop = block - 2 * reach
    channels, frames = samples.shape
    padded = np.zeros((channels, (frames // hop + 1) * hop + 2 * reach), np.float32)
    padded[:, reach : reach + frames] = samples
    # With the default norm, numpy would work in float64.
    spectra = np.fft.rfft(sliding_window_view(padded, block, axis=1)[:, ::hop], norm="ortho")
    spectra *= gains
    blocks = np.fft.irfft(spectra, norm="ortho")
    filtered = (
        blocks[..., reach:-reach].reshape(channels, -1)[:, :frames].astype(np.float32, copy=False)
    )
    fade = _fade(min(round(FADE_SECONDS * rate), frames))
    filtered[:, : len(fade)] *= fade
    filtered[:, ::-1][:, : len(fade)] *= fade
    return filtered


@lru_cache(maxsize=4)
def _design(rate: int, stop_hz: int) -> tuple[Samples, int]:
    """The gains of a Kaiser-windowed sinc over one block, and how many frames it reaches."""
    reach = math.ceil((_STOP_DB - 7.95) / (2.285 * 2 * np.pi * _SLOPE_HZ / rate) / 2)
    offsets, width = np.arange(-reach, reach + 1), (2 * stop_hz + _SLOPE_HZ) / rate
    low_pass = np.zeros(2 ** math.ceil(math.log2(10 * reach)))
    window = np.kaiser(len(offsets), 0.1102 * (_STOP_DB - 8.7))
    low_pass[offsets] = width * np.sinc(width * offsets) * window
    return (1 - np.fft.rfft(low_pass).real).astype(np.float32), reach


@lru_cache(maxsize=4)
def _fade(frames: int) -> Samples:
    return (np.sin(np.linspace(0, np.pi / 2, frames)) ** 2).astype(np.float32)
