"""What every device offers."""

import time
from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.base import Array
from lipcmd_collect.signals.verdict import Mode
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.study.records import DeviceInfo
from lipcmd_collect.wire import Cue

BlockT = TypeVar("BlockT")


class Block(NamedTuple):
    """Captured samples, of any length."""

    samples: Array  # Audio is (channels, frames).
    time: float  # When its first frame was captured, by `time.perf_counter`.
    gap: bool = False  # Frames were lost, in either direction, since the block before.

    @property
    def frames(self) -> int:
        return int(self.samples.shape[-1])


class Device(ABC, Generic[BlockT]):
    """The source of one signal."""

    simulated = False
    # How long it may be away before that is a fault. None: it comes and goes, like a phone, and
    # the recorder starts without it.
    max_absence_seconds: float | None = 10
    absent_message = "Opening the device."

    @property
    def now(self) -> float:
        """By the clock of its blocks' times."""
        return time.perf_counter()

    @abstractmethod
    async def open(self) -> DeviceInfo:
        """Return once samples flow, or raise `DeviceError`."""

    @abstractmethod
    async def read(self) -> BlockT:
        """The next block, or `DeviceError` once they stop. Then close it and open it again."""

    @abstractmethod
    async def close(self) -> None:
        """Release the device. Never hangs, and may be called at any time."""

    def show(self, cue: Cue) -> None:
        """Say what is going on, if the device has a screen."""

    def on_prompt(
        self,
        participant: str,
        word: str,
        attributes: Attributes,
        mode: Mode = "silent",
        seconds: float | None = None,
    ) -> None:
        """Called just before a cue. The simulator needs it, as it plays the person too."""


class AudioDevice(Device[Block]):
    """Microphones with speakers. It opens silent, and fades out as it closes."""

    speakers = 1  # A loop has this many rows, or one.
    absent_message = "Opening the sound device."

    @abstractmethod
    def loop(self, samples: Samples | None) -> None:
        """Fade to looping (speakers, frames), or to silence. One row plays on every speaker."""

    @abstractmethod
    def play(self, samples: Samples) -> None:
        """Play one row of samples once, on every speaker, over the loop."""

    @property
    def sound_pending(self) -> bool:
        """Whether the audio read so far was all captured before the device had the latest sound."""
        return False

    @property
    def other_rates(self) -> tuple[int, ...]:
        """Rates at which the open device might really run, if nobody has said which."""
        return ()

    def try_rate(self, rate: int) -> None:
        """Use this rate from the next opening on, if the device will open at it."""


class VideoDevice(Device[Frame]):
    """A camera. Its frames keep one size while it is open, and their times always rise."""

    absent_message = "Opening the camera."
    live = False  # It films whoever is there: it is no file, and no drawing.
    # How much later than the audio's its times are for one event. None: that is not measured.
    delay_seconds: float | None = None
