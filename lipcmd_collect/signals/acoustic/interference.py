"""Taking other steady tones out of a recording, such as the whine of a power supply.

A filter narrow enough to shut them out would blur every gap, and both ends of the take. So they
are found in the spectrum, fitted in short blocks, and subtracted.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import (
    baseband_hop,
    demodulate,
    discontinuities,
    magnitude,
)
from lipcmd_collect.signals.acoustic.units import Samples, amplitude

_NEAREST_HZ = 140  # Any nearer, a block cannot tell a tone from the carrier's echo.
_NEAR_HZ = 2000  # The baseband's window shuts out what lies beyond,
_FURTHEST_HZ = 7500  # but `gaps` looks for clicks as far away as this.
_MIN_NEAR_LEVEL = amplitude(-60)  # Against the carrier. Fainter tones change nothing.
_MIN_FAR_LEVEL = amplitude(-36)
MIN_PROMINENCE = amplitude(15)  # Over the median of its neighbours. Noise never gets there.
NEIGHBOUR_BINS = 64
MAX_TONES = 64  # The strongest. Many more would fit anything.
_MIN_PIECE_SECONDS = 0.125  # Tells apart any two tones that one fit cannot cover.
PIECES = 5
_KAISER_BETA = 10  # Keeps a tone's side lobes under the faintest that counts.

BLOCK_POINTS = 30  # Of the baseband, so about milliseconds.
HOP_POINTS = 2
EDGE_POINTS = 5  # So many of `discontinuities` reach into the next block.
# Of the polynomial by which each may change within a block. A tone may wander, and have an echo.
TONE_DEGREE, CARRIER_DEGREE = 2, 4
RIDGE = 1e-6  # For tones that are nearly the same.
FLOOR = 1e-12  # Under the noise of 16 bits; it only keeps a weight or a limit finite.

_Hertz = tuple[float, ...]


def without_other_tones(samples: Samples, rate: int, *carriers_hz: float) -> Samples:
    """One channel of finite samples. With no other tone, they are given back as they are."""
    if not (tones_hz := _find_tones(samples, rate, carriers_hz)):
        return samples
    waves, solver = _design(rate, carriers_hz, tones_hz)
    size, own = waves.shape[1], 2 * (CARRIER_DEGREE + 1) * len(carriers_hz)
    taper = np.hanning(size + 2)[1:-1].astype(np.float32)
    tones, weights = np.zeros((2, len(samples)), np.float32)
    for first in {*range(0, size, HOP_POINTS * baseband_hop(rate)), len(samples) % size}:
        span = slice(first, first + (len(samples) - first) // size * size)
        blocks = samples[span].reshape(-1, size)
        fit = blocks @ solver
        others = fit[:, own:] @ waves[own:]
        misfit = _misfit(blocks - others - fit[:, :own] @ waves[:own], rate, carriers_hz)
        # At a gap the tones jump too. The blocks that lie across it fit badly, so those that end
        # or start there decide, and the gap stays as abrupt as it was.
        weight = taper / np.square(misfit + FLOOR)
        tones[span] += (weight * others).ravel()
        weights[span] += weight.ravel()
    return np.asarray(samples - tones / weights)


def piece_frames(rate: int) -> int:
    """Of the pieces in which tones are looked for."""
    return 1 << round(_MIN_PIECE_SECONDS * rate).bit_length()


def _find_tones(samples: Samples, rate: int, carriers_hz: _Hertz) -> _Hertz:
    """The frequencies of the peaks that most of the recording has."""
    if len(samples) < (size := piece_frames(rate)):
        return ()
    window, band, min_levels = search_band(size, rate, carriers_hz)

    def spectrum(piece: int) -> Samples:
        start = (len(samples) - size) * piece // (PIECES - 1)
        # With the default norm, numpy would work in float64.
        return np.abs(np.fft.rfft(window * samples[start : start + size], norm="ortho")[band])

    def stands_out(sizes: Samples) -> NDArray[np.bool]:
        noise = np.sort(sizes.reshape(-1, NEIGHBOUR_BINS))[:, NEIGHBOUR_BINS // 2]
        carrier = max(sizes[round(hz * size / rate) - band.start] for hz in carriers_hz) + FLOOR
        over_noise = (MIN_PROMINENCE * noise).repeat(NEIGHBOUR_BINS)
        return np.asarray(sizes > np.maximum(over_noise, min_levels * carrier))

    # Most recordings have none, and one piece is enough to show it.
    if not stands_out(spectrum(PIECES // 2)).any():
        return ()
    sizes = np.median([spectrum(piece) for piece in range(PIECES)], axis=0)
    tops = (sizes >= np.roll(sizes, 1)) & (sizes > np.roll(sizes, -1))
    peaks = np.flatnonzero(tops & stands_out(sizes))
    strongest = peaks[np.argsort(sizes[peaks])[-MAX_TONES:]]
    return tuple(sorted((band.start + strongest) * rate / size))


def _misfit(blocks: Samples, rate: int, carriers_hz: _Hertz) -> Samples:
    """How much of what is left in each block would pass for a jump of a carrier."""
    heard = demodulate(blocks.ravel(), rate, carriers_hz, baseband_hop(rate))
    steps = np.pad(magnitude(discontinuities(heard)), (0, EDGE_POINTS))
    within = steps.reshape(len(blocks), -1)[:, :-EDGE_POINTS]
    return np.asarray(np.square(within).sum(axis=1, keepdims=True))


@lru_cache(maxsize=4)
def search_band(size: int, rate: int, carriers_hz: _Hertz) -> tuple[Samples, slice, Samples]:
    """A piece's window, the bins to search, and the faintest tone that counts in each."""
    away_hz = np.abs(np.subtract.outer(carriers_hz, np.arange(size // 2) * rate / size)).min(axis=0)
    first, last = np.flatnonzero(away_hz <= _FURTHEST_HZ)[[0, -1]] // NEIGHBOUR_BINS
    band = slice(first * NEIGHBOUR_BINS, (last + 1) * NEIGHBOUR_BINS)
    min_levels = np.select(
        [away_hz < _NEAREST_HZ, away_hz < _NEAR_HZ], [np.inf, _MIN_NEAR_LEVEL], _MIN_FAR_LEVEL
    )
    window = np.kaiser(size, _KAISER_BETA)
    return window.astype(np.float32), band, min_levels[band].astype(np.float32)


@lru_cache(maxsize=4)
def _design(rate: int, carriers_hz: _Hertz, tones_hz: _Hertz) -> tuple[Samples, Samples]:
    """The waves that a block is made of, the carriers' first, and their least-squares solver."""
    frames = np.arange(BLOCK_POINTS * baseband_hop(rate))
    degrees = dict.fromkeys(carriers_hz, CARRIER_DEGREE) | dict.fromkeys(tones_hz, TONE_DEGREE)
    waves = np.concatenate(
        [
            legvander(np.linspace(-1, 1, len(frames)), degree).T
            * wave(2 * np.pi * hz / rate * frames)
            for hz, degree in degrees.items()
            for wave in (np.cos, np.sin)
        ]
    )
    gram = waves @ waves.T + RIDGE * len(frames) * np.eye(len(waves))
    return waves.astype(np.float32), np.linalg.solve(gram, waves).T.astype(np.float32)
