"""One signal's part of a capture: its device, its set-up check and its share of each take."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple

from lipcmd_collect.devices.base import BlockT, Device
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.signals.verdict import Ending, Verdict
from lipcmd_collect.study.records import DeviceInfo


class Span(NamedTuple):
    """When a take is, by capture times."""

    start: float
    seconds: float | None = None  # None until it is over.


class SignalTake(NamedTuple):
    samples: Any  # As a `Track` has them. None if nothing could be cut.
    verdict: Verdict
    ending: Ending | None = None


class Sensor(ABC, Generic[BlockT]):
    """The first of a capture's sensors leads: it finds each take's span, and the others are told.

    All but `listen` and `open` have no I/O and no clock.
    """

    lost_reason = "device_lost"

    def __init__(self, protocol: Protocol, device: Device[BlockT]) -> None:
        self.protocol = protocol
        self.device = device
        self.info: DeviceInfo | None = None  # None: the device is to be opened.
        self.watching = False  # A session is open, so whoever is there has agreed to be recorded.
        self.seconds = 0.0  # Of its stream so far.
        self.round_trip_seconds = 0.0  # Of the last cue, if that can be told.
        self.setup: SetupResult | None = None  # Since it was last switched on.
        self.span: Span | None = None
        self.result: SignalTake | None = None

    @property
    def journalled_info(self) -> DeviceInfo | None:
        """With what has been set since the device was opened."""
        return self.info

    @property
    def checking(self) -> bool:
        return False

    @property
    def ready(self) -> bool:
        return self.setup is not None and not self.setup.error

    @property
    def cued(self) -> bool:
        """Whether the participant has had the cue of the take in progress."""
        return True

    async def open(self) -> DeviceInfo:
        await self.device.close()
        return await self.device.open()

    def attach(self, info: DeviceInfo) -> None:
        """The device is open."""
        self.info, self.setup = info, None

    async def listen(self) -> BlockT:
        """Feed it the device's next block."""
        self.feed(block := await self.device.read())
        return block

    @abstractmethod
    def switch(self, on: bool) -> None:
        """While it is on and not `ready`, this starts a check of the set-up."""

    @abstractmethod
    def feed(self, block: BlockT) -> None:
        """This may set `setup`, `span` or `result`."""

    @abstractmethod
    def begin(self, word: str | None, seconds: float) -> None:
        """A take of at most so many seconds is cued now."""

    def stop(self) -> None:
        """End the take early. Only the leader is asked."""

    def end(self, verdict: Verdict | None) -> None:
        """Forget the take. With no verdict it was given up."""
        self.span = self.result = None

    def suspect(self) -> None:
        """Too many takes in a row have been rejected."""
