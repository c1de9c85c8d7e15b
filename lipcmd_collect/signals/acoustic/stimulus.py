"""What the speakers loop while a take is recorded: tones, sweeps, or a lab's own waveform.

They differ only in which frequencies they occupy. `synthesis` has the arithmetic, and is loaded on
use, since reading most protocols needs no numpy.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.signals.acoustic.synthesis import Spectrum
    from lipcmd_collect.signals.acoustic.units import Samples

MIN_HZ = 15000  # Any lower is audible, and removing speech from a release would remove it.
NYQUIST_MARGIN_HZ = 500  # For the side bands, and the slope of a converter's filter.
MAX_PERIOD_SECONDS = 0.1  # The response comes once a period, and any less often misses the lips.
_MAX_LOOP_SECONDS = 40  # Enough for the longest period, between any two usual rates.


def max_frequency_hz(rate: int) -> int:
    """The highest frequency that audio at this rate can carry."""
    return rate // 2 - NYQUIST_MARGIN_HZ


@dataclass(frozen=True)
class Stimulus(ABC):
    """As text, it reads on from "the"."""

    level_dbfs: float = field(default=-12, kw_only=True)  # The peak of the whole loop.

    @property
    def speakers(self) -> int:
        """One stands for the same sound on every speaker."""
        return 1

    @property
    @abstractmethod
    def band_hz(self) -> tuple[int, int]:
        """Its lowest and its highest frequency."""

    @property
    @abstractmethod
    def spectrum(self) -> "Spectrum":
        """Every frequency that is played, with its amplitude and phase on each speaker."""

    @property
    @abstractmethod
    def period_seconds(self) -> float:
        """After which it repeats."""

    @property
    def one_tone_hz(self) -> int | None:
        """None for anything but a single tone."""
        low, high = self.band_hz
        return low if low == high else None

    @property
    def carrier_hz(self) -> int:
        """For what only a single tone has."""
        raise UsageError(
            f"This needs a single tone, and the stimulus is the {self}.",
            "Use a protocol with one frequency_hz under [tone].",
        )

    def fits(self, rate: int) -> bool:
        return self.band_hz[1] <= max_frequency_hz(rate)

    def loop_frames(self, rate: int) -> int:
        """A length that holds whole periods, so that it can loop for hours with exact phase."""
        return rate

    def loop(self, rate: int) -> "Samples":
        """(speakers, frames), for a device at any rate that it fits."""
        return self.spectrum.samples(rate, self.loop_frames(rate))


@dataclass(frozen=True)
class Tones(Stimulus):
    frequencies_hz: tuple[int, ...] = (20000,)  # Rising.

    def __str__(self) -> str:
        low, high = self.band_hz
        count = len(self.frequencies_hz)
        return f"tone of {low} Hz" if count == 1 else f"{count} tones from {low} to {high} Hz"

    @property
    def band_hz(self) -> tuple[int, int]:
        return self.frequencies_hz[0], self.frequencies_hz[-1]

    @property
    def spectrum(self) -> "Spectrum":
        from lipcmd_collect.signals.acoustic.synthesis import of_tones

        return of_tones(self)

    @property
    def period_seconds(self) -> float:
        return 1 / math.gcd(*self.frequencies_hz)

    @property
    def carrier_hz(self) -> int:
        return self.frequencies_hz[0] if len(self.frequencies_hz) == 1 else super().carrier_hz


@dataclass(frozen=True)
class Periodic(Stimulus):
    """A stimulus that is read a period at a time."""

    period_frames: int
    rate: int  # Of those frames: the protocol's.

    @property
    def period_seconds(self) -> float:
        return self.period_frames / self.rate

    @property
    def period(self) -> "Samples":
        """(speakers, period_frames)."""
        return self.loop(self.rate)

    def fits(self, rate: int) -> bool:
        return super().fits(rate) and self.loop_frames(rate) <= _MAX_LOOP_SECONDS * rate

    def loop_frames(self, rate: int) -> int:
        frames = self.period_frames * rate
        return frames // math.gcd(frames, self.rate)


class Sweep(NamedTuple):
    from_hz: int
    to_hz: int
    frames: int  # The rest of the period is silent.


@dataclass(frozen=True)
class Sweeps(Periodic):
    sweeps: tuple[Sweep, ...]  # Linear, and one for each speaker.

    def __str__(self) -> str:
        bands = " and ".join(f"from {each.from_hz} to {each.to_hz} Hz" for each in self.sweeps)
        name = "sweeps" if self.speakers > 1 else "sweep"
        return f"{name} {bands} every {self.period_frames} frames"

    @property
    def speakers(self) -> int:
        return len(self.sweeps)

    @property
    def band_hz(self) -> tuple[int, int]:
        ends = [hz for each in self.sweeps for hz in (each.from_hz, each.to_hz)]
        return min(ends), max(ends)

    @property
    def spectrum(self) -> "Spectrum":
        from lipcmd_collect.signals.acoustic.synthesis import of_sweeps

        return of_sweeps(self)


@dataclass(frozen=True)
class Waveform(Periodic):
    data: bytes = field(repr=False)  # One period for each speaker in turn, as `<f4`.

    def __str__(self) -> str:
        low, high = self.band_hz
        return f"waveform from {low} to {high} Hz every {self.period_frames} frames"

    @property
    def speakers(self) -> int:
        return len(self.data) // (4 * self.period_frames)

    @property
    def band_hz(self) -> tuple[int, int]:
        occupied = self.spectrum.occupied().frequencies_hz
        return math.floor(occupied[0]), math.ceil(occupied[-1])

    @property
    def spectrum(self) -> "Spectrum":
        from lipcmd_collect.signals.acoustic.synthesis import of_waveform

        return of_waveform(self)
