"""Following the tone through a recording: its level, its phase and the noise beside it."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lipcmd_collect.signals.acoustic.units import Samples, finite

Baseband = NDArray[np.complex64]
Response = NDArray[np.complex128]  # (paths, points)

POINTS_PER_SECOND = 100  # Of a `Response`.
LEVEL_SECONDS = 0.05  # Long enough to shut out a tone 40 Hz away.
# The noise bandwidths of `levels` and `baseband`, whose windows are Blackman's.
LEVEL_HZ = 1.727 / LEVEL_SECONDS
BASEBAND_HZ = 1.727 / 0.002


def baseband(samples: Samples, rate: int, carrier_hz: int) -> Baseband:
    """The carrier's amplitude and phase, about once a millisecond."""
    hop = baseband_hop(rate)
    count = len(samples) // hop
    pieces = samples[: count * hop].reshape(count, hop)
    halves = (pieces @ _kernel(hop, 2, carrier_hz / rate)).view(np.complex64)
    turned = halves[:-1, 0] + halves[1:, 1]
    return turned * _turns(len(turned), hop * carrier_hz % rate / rate)


def baseband_hop(rate: int) -> int:
    return rate // 1000


def baseband_rate(rate: int) -> float:
    return rate / baseband_hop(rate)


def levels(samples: Samples, rate: int, carrier_hz: int) -> Samples:
    """The carrier's amplitude in each `LEVEL_SECONDS`."""
    hop = round(LEVEL_SECONDS * rate)
    pieces = samples[: len(samples) // hop * hop].reshape(-1, hop)
    return np.abs((pieces @ _kernel(hop, 1, carrier_hz / rate)).view(np.complex64)[:, 0])


class ToneResponse:
    """The carrier's amplitude and phase in a stream, through a window that shuts out other tones.

    Each point is of the `LEVEL_SECONDS` that start there.
    """

    def __init__(self, rate: int, carrier_hz: int) -> None:
        self._hop = round(rate / POINTS_PER_SECOND)
        self._hops = round(LEVEL_SECONDS * POINTS_PER_SECOND)
        # In float32, the rounding would depend on the blocks' sizes.
        self._kernel = _kernel(self._hop, self._hops, carrier_hz / rate).astype(np.float64)
        self._turns_per_point = self._hop * carrier_hz % rate / rate
        self._waiting = np.zeros(0)
        self._points = 0

    def feed(self, samples: Samples) -> Response:
        """Take in one channel, and give the points that it completes."""
        waiting = np.concatenate([self._waiting, finite(samples)])
        pieces = waiting[: len(waiting) // self._hop * self._hop].reshape(-1, self._hop)
        count = max(len(pieces) - self._hops + 1, 0)
        parts = (pieces @ self._kernel).view(np.complex128)
        turned = sum(parts[hop : hop + count, hop] for hop in range(self._hops))
        points = self._points + np.arange(count)
        self._waiting, self._points = waiting[count * self._hop :].copy(), self._points + count
        return np.atleast_2d(turned * np.exp(-2j * np.pi * self._turns_per_point * points))


def discontinuities(carrier: Baseband, lag: int = 1) -> Samples:
    """How far the carrier jumps at each point but the outer two lags, beyond any smooth curve."""
    near = carrier[3 * lag : -lag] - carrier[lag : -3 * lag]
    return np.asarray(np.abs(2 * near - (carrier[4 * lag :] - carrier[: -4 * lag])))


def noise_density(steps: Samples) -> float:
    """The noise beside the carrier, as an amplitude in 1 Hz, from its `discontinuities`."""
    # Those of noise follow Rayleigh's law, with ten times the baseband's power.
    return quantile(steps, 0.25) / float(np.sqrt(-np.log(0.75) * 10 * BASEBAND_HZ))


def quantile(values: NDArray[np.floating], share: float) -> float:
    """A tenth of the time of NumPy's own, which would take longer than all the checks."""
    place = int(share * (len(values) - 1) + 0.5)
    return float(np.partition(values, place)[place]) if len(values) else 0.0


@lru_cache(maxsize=64)
def _kernel(hop: int, hops: int, turns_per_frame: float) -> Samples:
    frames = hop * hops
    window = np.blackman(frames + 1)[:-1]
    kernel = 2 * window / window.sum() * np.exp(-2j * np.pi * turns_per_frame * np.arange(frames))
    return np.ascontiguousarray(kernel.reshape(hops, hop).T, np.complex64).view(np.float32)


@lru_cache(maxsize=4)
def _turns(count: int, turns_per_point: float) -> Baseband:
    return np.asarray(np.exp(-2j * np.pi * turns_per_point * np.arange(count)), np.complex64)
