"""Taking out of a response what would pass for movement: clicks, and what turns steadily."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.baseband import (
    Baseband,
    discontinuities,
    magnitude,
    quantile,
    rotation,
)
from lipcmd_collect.signals.acoustic.response import Demodulator

CLICK_POINTS = 3  # That one click may touch. It touches two periods at most.
CLICK_SHARE = 0.7  # Of the delays, those that it may leave out: a sweep's silence does.
CLICK_FLATNESS = 0.3  # The rest against its strongest. A click has 0.5, and an echo up to 0.2.
MAX_ROTATIONS = 3
MIN_ROTATION_POINTS = 16  # Fewer would fit anything.
ROTATION_OVERSAMPLING = 32
ROTATION_PATHS = 4  # The strongest are enough to find it in.
CALMER = 0.9  # What its removal must leave of the calm steps, at most.
FLOOR = 1e-12  # It only keeps a weight finite.


def without_clicks(delays: Baseband, reader: Demodulator, noise: float) -> Baseband:
    """A smack of the lips would pass for movement. But it is brief, and shows at every delay."""
    # What is typical of more delays varies less with the noise.
    furthest = (1.2 + 1.8 / len(delays) ** 0.5) * noise * reader.noise_hz**0.5

    def typical(sizes: NDArray[np.float32]) -> NDArray[np.float32]:
        ordered = np.sort(sizes, axis=0) if len(sizes) > 1 else sizes
        return np.asarray(ordered[int(CLICK_SHARE * len(sizes))])

    if not (typical(discontinuities(delays)) > 4 * furthest / min(len(delays), 4) ** 0.5).any():
        return delays
    reach = 2 if reader.periodic else CLICK_POINTS
    reach = min(reach, (delays.shape[1] - 1) // 2)
    real, imag = (
        np.sort(sliding_window_view(part, 2 * reach + 1, axis=1))[..., reach]
        for part in (delays.real, delays.imag)
    )
    usual = np.pad(np.asarray(real + 1j * imag, np.complex64), ((0, 0), (reach, reach)), "edge")
    off = np.abs(delays - usual)
    clicks = typical(off) > np.maximum(furthest, CLICK_FLATNESS * off.max(axis=0))
    if not reader.is_fine:  # The little of it that reaches the next point is not flat.
        clicks = np.convolve(clicks, [True] * 3)[1:-1]
    return np.where(clicks, usual, delays)


def without_rotations(paths: Baseband) -> Baseband:
    """A response of (paths, points), less what turns steadily in it from end to end.

    That is what another tone, or a spur at the buffer rate, becomes in it.
    """
    at, size = np.arange(paths.shape[1]), ROTATION_OVERSAMPLING * paths.shape[1]
    for _ in range(MAX_ROTATIONS if len(at) >= MIN_ROTATION_POINTS else 0):
        sizes = magnitude(steps := np.diff(paths))
        # Steps in which something moves count for little.
        weights = np.minimum(quantile(sizes, 0.4) / (sizes + FLOOR), 1) ** 4
        strongest = np.argsort(np.abs(steps) ** 2 @ weights)[-ROTATION_PATHS:]
        spectrum = magnitude(np.asarray(np.fft.fft(steps[strongest] * weights, size), np.complex64))
        turns = (1 + np.argmax(spectrum[1:])) / size
        waves = rotation(np.outer([turns, -turns], at))  # A spur lies on both sides.
        weighted = np.diff(waves).conj().T * weights[:, None]
        fit = steps @ weighted @ np.linalg.pinv(np.diff(waves) @ weighted, 1e-3)
        calmer = np.asarray(paths - fit @ waves, np.complex64)
        left, was = magnitude(np.diff(calmer[strongest])), magnitude(steps[strongest])
        # Movement that was taken for one would now show in the calmest parts.
        if any(quantile(left, share) >= CALMER * quantile(was, share) for share in (0.1, 0.3)):
            break
        paths = calmer
    return paths
