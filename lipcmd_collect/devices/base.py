"""What every end offers. An end knows nothing of takes."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.records import DeviceInfo


class Block(NamedTuple):
    """Captured mono audio, of any length."""

    samples: Samples
    gap: bool = False  # Frames were lost, in either direction, since the block before.


class AudioDevice(ABC):
    simulated = False

    # How long the end may be away before that is a fault. None: it comes and goes, like a phone,
    # and the recorder starts without it.
    max_absence_seconds: float | None = 10
    absent_message = "Opening the sound device."

    @abstractmethod
    async def open(self) -> DeviceInfo:
        """Return once audio flows, with the speaker silent; or raise `DeviceError`."""

    @abstractmethod
    async def read(self) -> Block:
        """The next block; or `DeviceError` once they stop. Then close the end and open it again."""

    @abstractmethod
    def loop(self, samples: Samples | None) -> None:
        """Fade to playing `samples` over and over, or to silence."""

    @abstractmethod
    def play(self, samples: Samples) -> None:
        """Play `samples` once, over the loop."""

    @abstractmethod
    async def close(self) -> None:
        """Fade out and let the device go. Never hangs, and may be called at any time."""

    @property
    def other_rates(self) -> tuple[int, ...]:
        """Rates at which the open device might really run, if nobody has said which."""
        return ()

    def try_rate(self, rate: int) -> None:  # noqa: B027
        """Use this rate from the next opening on, if the device will open at it."""

    def on_prompt(self, participant: str, word: str, attributes: Attributes) -> None:  # noqa: B027
        """The simulator stands in for the person too, so it gets to read the prompt."""
