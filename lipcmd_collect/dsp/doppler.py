"""The paper's features: the spectrum within 40 Hz of the carrier, and its change over time.

A window is exactly 20 hops, and every hop-long piece of every analysis kernel lies in one narrow
band. So each hop of audio is projected once on a few vectors that span that band, and a frame is
a small product of 20 such projections.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from lipcmd_collect.dsp.units import Samples
from lipcmd_collect.errors import UsageError

ROWS = 68
COLUMNS = 300
HALF_BAND_HZ = 40
HOPS_A_SECOND = 100
HOPS_A_WINDOW = 20
ROW_OFFSETS_HZ = (np.arange(ROWS) - ROWS // 2) * 2 * HALF_BAND_HZ / ROWS

_BASIS_VECTORS = 8


def doppler_map(samples: ArrayLike, sample_rate: int, carrier_hz: float = 20000) -> Samples:
    """Magnitudes as (68, frames), or (takes, 68, frames) for a batch of one length."""
    return np.abs(doppler_spectra(samples, sample_rate, carrier_hz))


def signal_gradient(samples: ArrayLike, sample_rate: int, carrier_hz: float = 20000) -> Samples:
    """Each frame of the Doppler map minus the one before, centred in (68, 300)."""
    change = np.diff(doppler_map(samples, sample_rate, carrier_hz))
    width = min(change.shape[-1], COLUMNS)
    skipped, margin = (change.shape[-1] - width) // 2, (COLUMNS - width) // 2
    out = np.zeros((*change.shape[:-1], COLUMNS), np.float32)
    out[..., margin : margin + width] = change[..., skipped : skipped + width]
    return out


def doppler_spectra(
    samples: ArrayLike, sample_rate: int, carrier_hz: float
) -> NDArray[np.complex64]:
    """The Doppler map before its phase is dropped."""
    basis, kernels = _factors(sample_rate, carrier_hz)
    audio = np.asarray(samples, np.float32)
    batch, hops = audio.shape[:-1], audio.shape[-1] // len(basis)
    if hops < HOPS_A_WINDOW:
        return np.zeros((*batch, ROWS, 0), np.complex64)
    pieces = audio[..., : hops * len(basis)].reshape(*batch, hops, len(basis))
    projected = (pieces @ basis).view(np.complex64).reshape(*batch, -1)
    windows = sliding_window_view(projected, len(kernels), axis=-1)[..., ::_BASIS_VECTORS, :]
    return (np.ascontiguousarray(windows) @ kernels).swapaxes(-1, -2)


@lru_cache(maxsize=16)
def _factors(rate: int, carrier_hz: float) -> tuple[Samples, NDArray[np.complex64]]:
    """The band's basis, as real and imaginary columns, and the kernels written in it."""
    if rate % HOPS_A_SECOND or not HALF_BAND_HZ < carrier_hz < rate / 2 - HALF_BAND_HZ:
        raise UsageError(
            f"Audio at {rate} Hz cannot be analysed around a carrier of {carrier_hz:g} Hz.",
            "Give a rate that is a multiple of 100 Hz and over twice the carrier, such as 44100.",
        )
    hop = int(rate) // HOPS_A_SECOND

    def waves(
        offsets_hz: NDArray[np.floating], frames: NDArray[np.integer]
    ) -> NDArray[np.complex128]:
        return np.exp(-2j * np.pi * np.outer(frames, carrier_hz + offsets_hz) / rate)

    reach_hz = HALF_BAND_HZ + HOPS_A_SECOND / HOPS_A_WINDOW  # The window widens the band by a bin.
    band = waves(np.linspace(-reach_hz, reach_hz, 4 * _BASIS_VECTORS), np.arange(hop))
    basis = np.linalg.svd(band, full_matrices=False).U[:, :_BASIS_VECTORS]
    window = np.hanning(hop * HOPS_A_WINDOW + 1)[:-1].reshape(HOPS_A_WINDOW, 1, hop)
    kernels = (window / window.sum() * basis.conj().T) @ waves(ROW_OFFSETS_HZ, np.arange(hop))
    kernels *= waves(ROW_OFFSETS_HZ, np.arange(HOPS_A_WINDOW) * hop)[:, None, :]
    return (
        np.ascontiguousarray(basis, np.complex64).view(np.float32),
        kernels.reshape(-1, ROWS).astype(np.complex64),
    )
