"""Which of a device's channels are recorded, and which are played on."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import counted
from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.protocol.signal_settings import SignalSettings

Direction = Literal["input", "output"]


class ChannelMap(NamedTuple):
    """The device's channel for each row of a block, and of a loop. They count from 1."""

    inputs: tuple[int, ...] = (1,)
    outputs: tuple[int, ...] = (1,)  # One speaker, as two with one sound interfere.
    min_outputs: int = 1  # What the stimulus needs.

    @classmethod
    def from_options(
        cls, settings: SignalSettings, inputs: Sequence[int] = (), outputs: Sequence[int] = ()
    ) -> Self:
        speakers = settings.stimulus.speakers
        return cls(_inputs(settings.channels, inputs), _outputs(speakers, outputs), speakers)

    @property
    def details(self) -> Attributes:
        """For the journal."""
        return {
            "input_channel": ",".join(map(str, self.inputs)),
            "output_channels": ",".join(map(str, self.outputs)),
        }

    def of(self, direction: Direction) -> tuple[int, ...]:
        return self.inputs if direction == "input" else self.outputs

    def shortage(self, direction: Direction, present: int, device: str) -> tuple[str, str] | None:
        """The cause and the remedy, if a device with so many channels has too few."""
        if (highest := max(self.of(direction))) <= present:
            return None
        has = f"{device} has {counted(present, f'{direction} channel')}"
        needed = len(self.inputs) if direction == "input" else self.min_outputs
        if needed <= present:
            within = f", or keep within channels 1 to {present}" if present > 1 else ""
            return f"{has}, so no channel {highest}.", f"Drop --{direction}-channel{within}."
        fewer = (
            f"a protocol with channels = {present}"
            if direction == "input"
            else f"a stimulus for {counted(present, 'speaker')}"
        )
        return (
            f"{has}, and the protocol needs {needed}.",
            f"Use another device, or {fewer}.",
        )


def _inputs(microphones: int, named: Sequence[int]) -> tuple[int, ...]:
    _require_distinct("input", named)
    if len(named) <= 1:
        first = named[0] if named else 1
        return tuple(range(first, first + microphones))
    if len(named) != microphones:
        each = f"once for the first or {microphones} times for all" if microphones > 1 else "once"
        raise UsageError(
            f"--input-channel names {len(named)} microphones, and the protocol records "
            f"{microphones}.",
            f"Give it {each}, or change `channels` in the protocol.",
        )
    return tuple(named)


def _outputs(speakers: int, named: Sequence[int]) -> tuple[int, ...]:
    _require_distinct("output", named)
    if named and speakers not in (1, len(named)):
        raise UsageError(
            f"--output-channel names {counted(len(named), 'speaker')}, and the protocol's "
            f"stimulus is for {speakers}.",
            f"Give it {speakers} times, or drop it to play on the first {speakers}.",
        )
    return tuple(named or range(1, speakers + 1))


def _require_distinct(direction: str, named: Sequence[int]) -> None:
    if repeated := [channel for channel in named if named.count(channel) > 1]:
        raise UsageError(
            f"--{direction}-channel {repeated[0]} is given more than once.",
            "Name each channel once.",
        )
