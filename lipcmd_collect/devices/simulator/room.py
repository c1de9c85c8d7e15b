"""The simulated device and the room round it. Its defaults are those of a real phone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.units import Samples, amplitude

_NOISE_FRAMES = 1 << 20
_SLOPE_FROM_HZ = 16000
_PIVOT_HZ = 20000
_BUFFER_FRAMES = 1024


@dataclass(frozen=True)
class Room:
    rate: int = 44100
    speakers: int = 1
    microphones: int = 1
    latency_seconds: float = 0.06
    gain_db: float = -9  # At 20 kHz. With the default tone, -21 dBFS are heard.
    slope_db_per_khz: float = -1  # Small speakers fall away towards the top.
    cutoff_hz: float | None = None  # The device carries nothing higher.
    noise_dbfs_per_hz: float = -97
    clock_ppm: float = 0  # How much faster the speaker's clock runs than the microphone's.
    capture_ppm: float = 0  # How much faster the microphone's runs than the computer's.
    capture_latency_seconds: float = 0  # Until a block arrives. Nothing shows it.
    capture_jitter_seconds: float = 0  # The mean of any further delay.
    spur_db: float | None = None  # Steady side tones at the buffer rate, against the carrier.
    tones: tuple[tuple[float, float], ...] = ()  # Other steady ones: frequency and amplitude.
    reflectors: tuple[tuple[float, float], ...] = ()  # Still ones: centimetres away, and gain.
    echo_db: float = 0  # Against the usual mouth.
    take_seconds: float = 2.5  # The talker keeps within it.
    onset_seconds: float | None = None  # From the beep's start to the first movement.
    pause_seconds: float | None = None  # Between all words of a phrase. None: as the person does.
    seed: str = ""

    @classmethod
    def for_protocol(cls, protocol: Protocol, seed: str, rate: int | None = None) -> "Room":
        return cls(
            rate=rate or protocol.sample_rate,
            speakers=protocol.stimulus.speakers,
            microphones=protocol.channels,
            take_seconds=protocol.take.seconds,
            seed=seed,
        )

    @property
    def true_rate(self) -> float:
        """By the computer's clock."""
        return self.rate * (1 + self.capture_ppm / 1e6)

    def response(self, frequency_hz: ArrayLike) -> NDArray[np.float64]:
        """The gain of each frequency, beyond `gain_db`."""
        khz = (np.maximum(frequency_hz, _SLOPE_FROM_HZ) - _PIVOT_HZ) / 1000
        carried = np.less_equal(frequency_hz, self.cutoff_hz or np.inf)
        return np.asarray(carried * 10 ** (self.slope_db_per_khz * khz / 20))

    def spurs(self, first: int, frames: int) -> NDArray[np.float64] | float:
        """What the buffers multiply the sound by."""
        if self.spur_db is None:
            return 1
        at = np.arange(first, first + frames)
        return np.asarray(1 + 2 * amplitude(self.spur_db) * np.cos(2 * np.pi * at / _BUFFER_FRAMES))

    def other_tones(self, first: int, frames: int) -> Iterator[np.ndarray]:
        for hz, size in self.tones:
            # From phases that differ, or evenly spaced tones would add up to a high peak.
            yield size * np.sin(
                2 * np.pi * hz / self.rate * np.arange(first, first + frames) + hz**2
            )

    def noise(self, frames: int, rng: np.random.Generator) -> Samples:
        # Drawing fresh noise would take longer than everything else that a take needs.
        pool, start = _noise_pool(), int(rng.integers(_NOISE_FRAMES))
        part = pool[start : start + frames]
        if len(part) < frames:
            part = np.concatenate([part, np.resize(pool[:frames], frames - len(part))])
        return part * np.float32(amplitude(self.noise_dbfs_per_hz) * self.rate**0.5 / 2)


@cache
def _noise_pool() -> Samples:
    return np.random.default_rng(0).standard_normal(_NOISE_FRAMES, np.float32)
