"""Following steady frequencies through a recording: their level, their phase and the noise."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.units import Samples

Baseband = NDArray[np.complex64]  # Time is the last axis.

BLACKMAN_BINS = 1.727  # The noise bandwidth of that window, times its length.
LEVEL_SECONDS = 0.05  # Long enough to shut out a tone 40 Hz away.
# The noise bandwidths of `levels` and `baseband`.
LEVEL_NOISE_HZ = BLACKMAN_BINS / LEVEL_SECONDS
BASEBAND_NOISE_HZ = BLACKMAN_BINS / 0.002


def demodulate(
    samples: Samples, rate: int, hz: tuple[float, ...], hop: int, hops: int = 2, first: int = 0
) -> Baseband:
    """(frequencies, points): each one's amplitude and phase, in a window of `hops` at every hop.

    `first` is how many points of a stream came before these samples.
    """
    pieces = samples[: len(samples) // hop * hop].reshape(-1, hop)
    count = max(len(pieces) - hops + 1, 0)
    parts = np.asarray(pieces @ demodulation_kernel(hop, hops, hz, rate), np.float32).view(
        np.complex64
    )
    parts = parts.T.reshape(hops, len(hz), len(pieces))
    turned = sum(parts[each, :, each : each + count] for each in range(hops))
    return np.asarray(turned * _turns(first, count, hop, hz, rate))


def baseband(samples: Samples, rate: int, carrier_hz: float) -> Baseband:
    """The carrier's amplitude and phase, about once a millisecond."""
    return np.asarray(demodulate(samples, rate, (carrier_hz,), baseband_hop(rate))[0])


def baseband_hop(rate: int) -> int:
    return rate // 1000


def baseband_rate(rate: int) -> float:
    return rate / baseband_hop(rate)


def levels(samples: Samples, rate: int, carrier_hz: int) -> Samples:
    """The carrier's amplitude in each `LEVEL_SECONDS`."""
    return magnitude(demodulate(samples, rate, (carrier_hz,), round(LEVEL_SECONDS * rate), 1))


def discontinuities(values: Baseband, lag: int = 1) -> Samples:
    """How far the values jump at each point but the outer two lags, beyond any smooth curve."""
    return np.abs(jumps(values, lag))


def jumps(values: Baseband, lag: int = 1) -> Baseband:
    """The `discontinuities` with their phase, which makes them linear in the values."""
    near = values[..., 3 * lag : -lag] - values[..., lag : -3 * lag]
    return np.asarray(2 * near - (values[..., 4 * lag :] - values[..., : -4 * lag]))


def noise_density(values: Baseband, bandwidth_hz: float) -> float:
    """The noise on steady values, as an amplitude in 1 Hz."""
    # The steps of noise follow Rayleigh's law, with ten times or twice its power.
    steps, gain = (
        (discontinuities(values), 10) if values.shape[-1] > 4 else (np.abs(np.diff(values)), 2)
    )
    return quantile(steps.ravel(), 0.25) / float(np.sqrt(-np.log(0.75) * gain * bandwidth_hz))


def magnitude(values: Baseband | Samples) -> Samples:
    """Of all the rows together: the amplitude of a tone that has their power."""
    if len(values) == 1:
        return np.asarray(np.abs(values[0]))
    return np.asarray(np.sqrt(np.square(np.abs(values)).sum(axis=0)))


def quantile(values: NDArray[np.floating], share: float) -> float:
    """A tenth of the time of NumPy's own, which would take longer than all the checks."""
    place = int(share * (len(values) - 1) + 0.5)
    return float(np.partition(values, place)[place]) if len(values) else 0.0


def rotation(turns: NDArray[np.float64]) -> Baseband:
    """exp(2πi * turns), ten times as fast."""
    radians = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    out = np.empty(turns.shape, np.complex64)
    out.real, out.imag = np.cos(radians), np.sin(radians)
    return out


@lru_cache(maxsize=64)
def demodulation_kernel(hop: int, hops: int, hz: tuple[float, ...], rate: int) -> Samples:
    frames = hop * hops
    window = np.blackman(frames + 1)[:-1, None]
    waves = np.exp(-2j * np.pi * np.outer(np.arange(frames), np.divide(hz, rate)))
    kernel = (2 * window / window.sum() * waves).reshape(hops, hop, -1).transpose(1, 0, 2)
    return np.ascontiguousarray(kernel.reshape(hop, -1), np.complex64).view(np.float32)


@lru_cache(maxsize=16)
def _turns(first: int, count: int, hop: int, hz: tuple[float, ...], rate: int) -> Baseband:
    turns = np.outer(np.multiply(hz, hop) % rate / rate, np.arange(first, first + count))
    return np.asarray(np.exp(-2j * np.pi * turns), np.complex64)
