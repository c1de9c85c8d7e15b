"""The paper's features: the spectrum within 40 Hz of the carrier, and its change over time.

A window is exactly 20 hops, and every hop-long piece of every analysis kernel lies in one narrow
band. So each hop of audio is projected once on a few vectors that span that band, and a frame is
a small product of 20 such projections. The 68 rows overlap too, so that product is made in two
steps, through the 26 numbers that they have in common.
"""

import reprlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lipcmd_collect.errors import UsageError
from lipcmd_collect.signals.acoustic.units import Samples

ROWS = 68
COLUMNS = 300
HALF_BAND_HZ = 40
HOPS_PER_SECOND = 100
HOPS_PER_WINDOW = 20
ROW_OFFSETS_HZ = (np.arange(ROWS) - ROWS // 2) * 2 * HALF_BAND_HZ / ROWS

# With these, the error is that of float32 itself, even beside a sound 50 dB over the carrier.
_BASIS_VECTORS = 8
_RANK = 26
_FRAMES_AT_ONCE = 400  # Stays in the processor's cache, however long the audio or the batch.
_MAX_CHANNELS = 64

Carriers = float | Sequence[float]
Spectra = NDArray[np.complex64]
_Value = TypeVar("_Value", np.float32, np.complex64)


def doppler_map(samples: ArrayLike, sample_rate: int, carrier_hz: Carriers = 20000) -> Samples:
    """Magnitudes as (68, frames), or as (tones, 68, frames) for a list of tones.

    Any axes of `samples` but the last, such as microphones or takes, come first. Full scale is 1,
    and int16 and int32 samples are scaled to it. Audio shorter than 0.2 s has no frames.
    """

    def magnitudes(hz: float) -> Samples:
        return _analyse(samples, doppler_factors(sample_rate, hz), np.abs, np.float32)

    return for_each_tone(magnitudes, sample_rate, carrier_hz, axis=-3)


def signal_gradient(samples: ArrayLike, sample_rate: int, carrier_hz: Carriers = 20000) -> Samples:
    """Each frame of the Doppler map minus the one before, centred in (68, 300).

    Of a take that is longer than that, the part that moves most.
    """
    maps = doppler_map(samples, sample_rate, carrier_hz)
    out = np.empty((*maps.shape[:-1], COLUMNS), np.float32)
    for take in np.ndindex(maps.shape[: -2 - np.ndim(carrier_hz)]):
        out[take] = centred(maps[take], COLUMNS, differential=True)
    return out


def for_each_tone(
    measure: Callable[[float], Samples], rate: int, carrier_hz: Carriers, axis: int
) -> Samples:
    """For a list of tones, their measures are stacked along a new axis."""
    tones = np.asarray(carrier_hz)
    if tones.dtype.kind not in "fiu" or tones.ndim > 1 or not tones.size:
        raise UsageError(
            f"{reprlib.repr(carrier_hz)} names no tone.",
            "Give its frequency in hertz, such as 20000, or a list of them.",
        )
    for hz in tones.flat:
        if not isinstance(rate, Real) or rate % HOPS_PER_SECOND or not 0 < 2 * hz < rate:
            raise UsageError(
                f"Audio at {rate} Hz cannot be analysed around a carrier of {hz:g} Hz.",
                "Give a rate that is a multiple of 100 Hz and over twice the carrier, "
                "such as 44100.",
            )
    if not tones.ndim:
        return measure(tones.item())
    return np.stack([measure(hz) for hz in tones.tolist()], axis)


def centred(values: Samples, width: int, *, differential: bool) -> Samples:
    """One take's (..., time) or its change, at this width: the part that moves most, or padded.

    The padding is stillness, which is zeros in a change and the outer values otherwise.
    """
    change = np.diff(values)
    kept = change if differential else values
    if kept.shape[-1] > width:
        energy = np.square(change).reshape(-1, change.shape[-1]).sum(axis=0)
        first = np.argmax(np.convolve(energy, energy_weights(width), "valid"))
        return kept[..., first : first + width]
    out = np.zeros((*kept.shape[:-1], width), np.float32)
    end = (start := (width - kept.shape[-1]) // 2) + kept.shape[-1]
    out[..., start:end] = kept
    if kept.size and not differential:
        out[..., :start], out[..., end:] = kept[..., :1], kept[..., -1:]
    return out


def energy_weights(width: int) -> NDArray[np.float64]:
    """By which `centred` finds the part that moves most."""
    return np.hanning(width) ** 0.25


def doppler_spectra(samples: ArrayLike, sample_rate: int, carrier_hz: float) -> Spectra:
    """The Doppler map before its phase is dropped. Each frame's phase counts from its start."""
    return _analyse(samples, doppler_factors(sample_rate, carrier_hz), np.asarray, np.complex64)


class _Factors(NamedTuple):
    basis: Samples  # From a hop to its projection, as real and imaginary columns.
    squeeze: Spectra  # From a window's projections to what the rows have in common,
    spread: Spectra  # and from that to the rows.


def _analyse(
    samples: ArrayLike,
    factors: _Factors,
    finish: Callable[[Spectra], NDArray[Any]],
    kind: type[_Value],
) -> NDArray[_Value]:
    audio: NDArray[Any] = checked_audio(samples)
    hop = len(factors.basis)
    frames = max(audio.shape[-1] // hop - HOPS_PER_WINDOW + 1, 0)
    out = np.empty((*audio.shape[:-1], ROWS, frames), kind)
    for take in np.ndindex(audio.shape[:-1]):
        for start in range(0, frames, _FRAMES_AT_ONCE):
            stop = min(start + _FRAMES_AT_ONCE, frames)
            hops = audio[take][start * hop : (stop + HOPS_PER_WINDOW - 1) * hop]
            out[take][:, start:stop] = finish(_spectra(hops, factors))
    return out


def _spectra(audio: NDArray[Any], factors: _Factors) -> Spectra:
    hops = np.ascontiguousarray(audio, np.float32).reshape(-1, len(factors.basis))
    projected = hops @ factors.basis
    if (scale := full_scale(audio)) != 1:
        projected /= scale
    shape = (len(hops) - HOPS_PER_WINDOW + 1, len(factors.squeeze))
    windows: Spectra = np.ndarray(shape, np.complex64, projected, 0, (projected.strides[0], 8))
    return factors.spread @ (windows.copy() @ factors.squeeze).T


def one_channel(samples: ArrayLike) -> Samples:
    """A caller's mono samples as float32, with full scale at 1."""
    audio = checked_audio(samples)
    if audio.size != audio.shape[-1]:
        raise UsageError(
            f"Samples of shape {audio.shape} hold several channels or takes.",
            "Give one channel of one take, such as samples[0].",
        )
    return np.asarray(np.divide(audio.ravel(), full_scale(audio), dtype=np.float32))


def full_scale(audio: NDArray[Any]) -> int:
    whole = audio.dtype.kind == "i" and audio.itemsize in (2, 4)
    return 1 << (8 * audio.itemsize - 1) if whole else 1


def checked_audio(samples: ArrayLike, name: str = "samples") -> NDArray[Any]:
    try:
        audio = np.asarray(samples)
    except ValueError:
        raise UsageError(
            "The takes of this batch differ in length.", "Give them one at a time."
        ) from None
    if audio.dtype.kind not in "fi" or not audio.ndim:
        raise UsageError(
            f"These are no audio samples: {audio.dtype} of shape {audio.shape}.",
            "Give floats or signed integers, such as the array that soundfile.read returns.",
        )
    if audio.ndim == 2 and 0 < audio.shape[1] <= _MAX_CHANNELS < audio.shape[0]:
        raise UsageError(
            f"Samples of shape {audio.shape} have channels along their last axis, not time.",
            f"Give {name}.T, or one channel, such as {name}[:, 0].",
        )
    return audio


@lru_cache(maxsize=128)
def doppler_factors(rate: int, carrier_hz: float) -> _Factors:
    hop = int(rate) // HOPS_PER_SECOND

    def waves(
        offsets_hz: NDArray[np.floating], frames: NDArray[np.integer]
    ) -> NDArray[np.complex128]:
        return np.exp(-2j * np.pi * np.outer(frames, carrier_hz + offsets_hz) / rate)

    # The window widens the band by a bin.
    reach_hz = HALF_BAND_HZ + HOPS_PER_SECOND / HOPS_PER_WINDOW
    band = waves(np.linspace(-reach_hz, reach_hz, 4 * _BASIS_VECTORS), np.arange(hop))
    basis = np.linalg.svd(band, full_matrices=False).U[:, :_BASIS_VECTORS]
    window = np.hanning(hop * HOPS_PER_WINDOW + 1)[:-1].reshape(HOPS_PER_WINDOW, 1, hop)
    kernels = (window / window.sum() * basis.conj().T) @ waves(ROW_OFFSETS_HZ, np.arange(hop))
    kernels *= waves(ROW_OFFSETS_HZ, np.arange(HOPS_PER_WINDOW) * hop)[:, None, :]
    left, weights, right = np.linalg.svd(kernels.reshape(-1, ROWS), full_matrices=False)
    return _Factors(
        np.ascontiguousarray(basis, np.complex64).view(np.float32),
        np.ascontiguousarray((left * weights)[:, :_RANK], np.complex64),
        np.ascontiguousarray(right[:_RANK].T, np.complex64),
    )
