"""Choosing sound devices by name. Their numbers change whenever anything is plugged in."""

import re
from contextlib import suppress

from pydantic import BaseModel

from lipcmd_collect.devices.channels import ChannelMap, Direction
from lipcmd_collect.errors import DeviceError, UsageError

USUAL_RATES = (48000, 44100)  # The likelier first.


class PortAudioDevice(BaseModel):
    index: int
    name: str
    host_api: str
    channels: dict[Direction, int]
    default_for: list[Direction]
    rate: int
    remixes: bool = False  # Unless it is opened with all its channels.

    @property
    def full_name(self) -> str:
        # ALSA writes the card's number into the name.
        return re.sub(r"\(hw:\d+,", "(hw:*,", f"{self.name}, {self.host_api}")


class SoundCardOptions(BaseModel):
    """None stands for the system's device, or the device's own rate."""

    input: str | None = None
    output: str | None = None
    rate: int | None = None
    channels: ChannelMap = ChannelMap()
    exclusive: bool = False  # Windows: go round the system's mixer and its enhancements.
    pinned: bool = False  # The names are whole, and no device that merely holds them will do.


def choose_pair(
    devices: list[PortAudioDevice], choice: SoundCardOptions
) -> tuple[PortAudioDevice, PortAudioDevice]:
    """The microphone and the speaker.

    A device is listed once for each host API (Windows has four), and a stream must keep to one.
    """

    def among(some: list[PortAudioDevice]) -> tuple[PortAudioDevice, PortAudioDevice]:
        return (
            choose(some, choice.input, "input", whole=choice.pinned),
            choose(some, choice.output, "output", whole=choice.pinned),
        )

    defaults_first = sorted(devices, key=lambda device: not device.default_for)
    for host_api in dict.fromkeys(device.host_api for device in defaults_first):
        with suppress(DeviceError):
            return among([device for device in devices if device.host_api == host_api])
    microphone, speaker = among(devices)
    raise UsageError(
        f'"{microphone.full_name}" and "{speaker.full_name}" cannot share a stream.',
        "Give --input and --output names that end alike, from `lipcmd-collect devices`.",
    )


def choose(
    devices: list[PortAudioDevice], name: str | None, direction: Direction, *, whole: bool = False
) -> PortAudioDevice:
    able = [device for device in devices if device.channels[direction]]
    if name is None:
        found = [device for device in able if direction in device.default_for]
    elif name.isdecimal():
        raise UsageError(
            f"Device numbers such as {name} change whenever anything is plugged in.",
            "Give the device's name, from `lipcmd-collect devices`.",
        )
    else:
        wanted = name.casefold()
        exact = [
            each for each in able if wanted in (each.name.casefold(), each.full_name.casefold())
        ]
        found = exact or [
            each for each in able if not whole and wanted in each.full_name.casefold()
        ]
    if not found:
        raise DeviceError(
            f'There is no sound {direction} device named "{name}".'
            if name
            else f"This machine has no sound {direction} device.",
            "Plug it in and look at `lipcmd-collect devices`, or rehearse with --audio simulated.",
        )
    if len(found) > 1:
        raise UsageError(
            f'"{name}" fits several {direction} devices: '
            + "; ".join(f'"{device.full_name}"' for device in found),
            "Give one of those names in full. Of two identical devices, unplug one.",
        )
    return found[0]
