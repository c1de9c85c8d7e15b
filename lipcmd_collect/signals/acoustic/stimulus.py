"""What the speaker loops while a take is recorded."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # numpy is loaded on use: reading a protocol needs none.
    from lipcmd_collect.signals.acoustic.units import Samples

NYQUIST_MARGIN_HZ = 500  # For the side bands, and the slope of a converter's filter.


def max_frequency_hz(rate: int) -> int:
    """The highest tone that audio at this rate can carry."""
    return rate // 2 - NYQUIST_MARGIN_HZ


@dataclass(frozen=True)
class Stimulus:
    carrier_hz: int = 20000
    level_dbfs: float = -12

    def __str__(self) -> str:
        return f"tone of {self.carrier_hz} Hz"

    def fits(self, rate: int) -> bool:
        return self.carrier_hz <= max_frequency_hz(rate)

    def loop(self, rate: int) -> "Samples":
        """One second. It holds whole periods, so it can loop for hours with exact phase."""
        import numpy as np

        turns = np.arange(rate, dtype=np.int64) * self.carrier_hz % rate / rate
        return np.asarray(10 ** (self.level_dbfs / 20) * np.sin(2 * np.pi * turns), np.float32)
