"""The options that choose a device, and how other devices reach it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.output import notify
from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.devices.base import AudioDevice
    from lipcmd_collect.protocol.model import Protocol
    from lipcmd_collect.recorder.server.lan import Lan

DEFAULT_PORT = 8765


@dataclass(frozen=True)
class DeviceOptions:
    audio: Annotated[
        str | None,
        typer.Option(
            metavar="DEVICE",
            help="A name from `devices`, `phone` or `simulated`. Default: the system's device.",
        ),
    ] = None
    input: Annotated[
        str | None, typer.Option(metavar="NAME", help="The microphone, if not --audio's.")
    ] = None
    output: Annotated[
        str | None, typer.Option(metavar="NAME", help="The speaker, if not --audio's.")
    ] = None
    input_channel: Annotated[
        int, typer.Option(metavar="N", min=1, help="The microphone's channel, from 1.")
    ] = 1
    output_channel: Annotated[
        list[int] | None,
        typer.Option(
            metavar="N",
            min=1,
            help="A channel to play on; repeat it for more. Default: 1, as two interfere.",
        ),
    ] = None
    device_rate: Annotated[
        int | None,
        typer.Option(
            metavar="HZ", min=8000, max=384000, help="The rate at which the device really runs."
        ),
    ] = None
    exclusive: Annotated[
        bool,
        typer.Option("--exclusive", help="Windows: bypass the system's mixer and enhancements."),
    ] = False
    speed: Annotated[
        float, typer.Option(metavar="X", min=0.1, help="Run the simulator X times as fast.")
    ] = 1
    lan: Annotated[
        bool, typer.Option("--lan", help="Let phones and other machines connect, over TLS.")
    ] = False
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=65535,
            help=f"0 picks a free port. Default: {DEFAULT_PORT}, if anything is to connect.",
        ),
    ] = None
    address: Annotated[
        str | None,
        typer.Option(metavar="HOST", help="With --lan: this machine, as the links should name it."),
    ] = None
    certificate: Annotated[
        Path | None,
        typer.Option(
            metavar="PEM", exists=True, dir_okay=False, help="With --lan: your own certificate."
        ),
    ] = None
    key: Annotated[
        Path | None,
        typer.Option(
            metavar="PEM", exists=True, dir_okay=False, help="Its key, if in another file."
        ),
    ] = None

    @property
    def phone(self) -> bool:
        return (self.audio or "").lower() == "phone"

    @property
    def known_port(self) -> int:
        """Browsers remember permissions by port, and firewalls and `adb reverse` name it."""
        return DEFAULT_PORT if self.port is None else self.port

    def network(self) -> "Lan | None":
        if self.key and not self.certificate:
            raise UsageError("--key belongs to a certificate.", "Add --certificate, or drop --key.")
        if self.lan:
            from lipcmd_collect.recorder.server.lan import find_lan

            return find_lan(self.address, self.certificate, self.key)
        if self.address or self.certificate:
            raise UsageError("--address and --certificate are for the network.", "Add --lan.")
        return None

    def create(self, protocol: "Protocol") -> "AudioDevice":
        from lipcmd_collect.devices.simulator.device import Simulator
        from lipcmd_collect.devices.simulator.room import Room
        from lipcmd_collect.devices.soundcard.device import SoundCard
        from lipcmd_collect.devices.soundcard.selection import SoundCardOptions
        from lipcmd_collect.names import random_id

        if self.audio and self.audio.lower() == "simulated":
            return Simulator(Room.for_protocol(protocol, random_id(), self.device_rate), self.speed)
        if self.speed != 1:
            raise UsageError(
                "Only the simulator can be sped up.", "Add --audio simulated, or drop --speed."
            )
        if self.phone:
            return self._phone()
        return SoundCard(
            SoundCardOptions(
                input=self.input or self.audio,
                output=self.output or self.audio,
                rate=self.device_rate,
                input_channel=self.input_channel,
                output_channels=self.output_channel or [1],
                exclusive=self.exclusive,
            )
        )

    def _phone(self) -> "AudioDevice":
        from lipcmd_collect.devices.phone.device import Phone

        output_channels = self.output_channel or [1]
        if self.input or self.output or max(self.input_channel, *output_channels) > 2:
            raise UsageError(
                "A phone uses its own speaker and microphone, with at most two channels.",
                "Drop --input and --output, and name channel 1 or 2.",
            )
        if self.device_rate:
            notify("A phone runs at its own rate, so --device-rate is not used.")
        return Phone(self.input_channel, output_channels)
