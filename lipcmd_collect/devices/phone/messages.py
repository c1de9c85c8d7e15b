"""The messages between `Phone` and its page. docs/wire.md describes them."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, FiniteFloat

from lipcmd_collect import wire
from lipcmd_collect.devices.channels import ChannelMap
from lipcmd_collect.devices.mixer import RAMP_SECONDS
from lipcmd_collect.signals.acoustic.units import Samples

_Text = Annotated[str, Field(max_length=400)]
_CAPTURE_HEADER = struct.Struct("<QII")
_SOUND_HEADER = struct.Struct("<I")


class PhoneCloseCode(IntEnum):
    """Close codes, from the range that is left to applications."""

    REFUSED = 4000  # To the page, with the reason to show. It must not come back by itself.
    HIDDEN = 4001  # From the page.
    INTERRUPTED = 4002
    STOPPED = 4003


class Standby(wire.Message):
    """The first message of a page whose microphone is off. It gets cues, and may say hello."""

    type: Literal["standby"]
    page: _Text


class Hello(wire.Message):
    """The microphone is on, and this is what the browser really granted."""

    type: Literal["hello"]
    page: _Text  # Random, so that a phone which comes back is told from a second one.
    rate: int = Field(ge=8000, le=384000)
    model: _Text = ""
    browser: _Text = ""
    microphone: _Text = ""
    settings: dict[_Text, bool | int | FiniteFloat | _Text] = Field({}, max_length=40)
    inputs: int | None = Field(None, ge=1)  # None: its captures hold one channel, of any granted.
    outputs: int = Field(2, ge=1)

    @property
    def name(self) -> str:
        return "".join(filter(str.isprintable, self.model)) or "phone"

    def max_input_channel(self, captured: int) -> int:
        """For captures of so many channels."""
        granted = self.settings.get("channelCount", 1)
        return self.inputs or (granted if isinstance(granted, int) and captured == 1 else 1)


class Welcome(wire.Message):
    type: Literal["welcome"] = "welcome"
    input_channel: int  # The first of `input_channels`.
    input_channels: list[int]
    output_channels: list[int]
    ramp_seconds: float
    lost_seconds: float  # With no message for so long, the page stops the tone.
    max_capture_bytes: int = wire.MAX_INSTRUCTION_BYTES

    @classmethod
    def of(cls, channels: ChannelMap, lost_seconds: float) -> Self:
        return cls(
            input_channel=channels.inputs[0],
            input_channels=list(channels.inputs),
            output_channels=list(channels.outputs),
            ramp_seconds=RAMP_SECONDS,
            lost_seconds=lost_seconds,
        )


class Choices(wire.WireModel):
    """Buttons under a cue."""

    id: str  # Never used again, so that a tap cannot be taken for one on later buttons.
    title: str
    labels: tuple[str, ...]


class CueMessage(wire.Message):
    type: Literal["cue"] = "cue"
    cue: wire.Cue
    choices: Choices | None = None
    note: str = ""  # Stays at the foot of the page.


class Touch(wire.Message):
    """A finger is on the screen. It may have pressed one of the `Choices`."""

    type: Literal["touch"]
    choices: _Text = ""  # Their id.
    index: int = Field(0, ge=0)


class PlayMode(IntEnum):
    LOOP = 1
    PLAY = 2
    LOOP_EACH = 3  # A row for each output channel.
    PART = 4  # The next message goes on from these samples.

    def pack(self, samples: Samples | None, max_samples: int) -> Iterator[bytes]:
        flat = np.zeros(0, "<f4") if samples is None else samples.astype("<f4").ravel()
        *parts, last = np.split(flat, range(max_samples, len(flat), max_samples))
        for part in parts:
            yield _SOUND_HEADER.pack(PlayMode.PART) + part.tobytes()
        yield _SOUND_HEADER.pack(self) + last.tobytes()


class AudioPacket(NamedTuple):
    frame: int  # Of the first sample, on the phone's audio clock.
    sounds: int  # How many sounds the phone had been given by the last sample.
    glitch: bool  # The browser lost frames that the clock does not show.
    samples: Samples  # (channels, frames)

    @classmethod
    def unpack(cls, message: bytes, channels: int) -> Self:
        """Raises `ValueError` for anything else."""
        if len(message) <= _CAPTURE_HEADER.size:
            raise ValueError("no samples")
        frame, sounds, glitch = _CAPTURE_HEADER.unpack_from(message)
        samples = np.frombuffer(message, "<f4", offset=_CAPTURE_HEADER.size)
        return cls(frame, sounds, bool(glitch), samples.reshape(channels, -1))
