"""A sound card: the recorder's side of the PortAudio process."""

import json

import numpy as np

from lipcmd_collect.devices.base import AudioDevice, Block
from lipcmd_collect.devices.pipe import BLOCK_HEADER, PacketKind
from lipcmd_collect.devices.process import (
    START_SECONDS,
    WATCHDOG_SECONDS,
    DeviceProcess,
    list_devices,
)
from lipcmd_collect.devices.soundcard.selection import (
    USUAL_RATES,
    PortAudioDevice,
    SoundCardOptions,
)
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.records import DeviceInfo

_MODULE = "soundcard.portaudio"
_FIRST_BLOCK_SECONDS = 4
_OPENINGS = 3  # Under load, about one opening in 150 never delivers, and the next one works.


class SoundCard(AudioDevice):
    def __init__(self, choice: SoundCardOptions) -> None:
        self.choice = choice
        self.speakers = len(choice.channels.outputs)
        self._process: DeviceProcess | None = None
        self._rates = [] if choice.rate else list(USUAL_RATES)
        self._trial_rate: int | None = None

    @property
    def other_rates(self) -> tuple[int, ...]:
        return tuple(rate for rate in self._rates if rate != self.choice.rate)

    def try_rate(self, rate: int) -> None:
        self._trial_rate = rate

    async def open(self) -> DeviceInfo:
        rate, self._trial_rate = self._trial_rate, None
        if rate:
            before = self.choice
            self.choice = before.model_copy(update={"rate": rate})
            try:
                return await self._open()
            except DeviceError:
                await self.close()
                self.choice = before
        return await self._open()

    async def _open(self) -> DeviceInfo:
        for openings_left in reversed(range(_OPENINGS)):
            self._process = await DeviceProcess.start(_MODULE, self.choice.model_dump_json())
            opened = await self._receive(START_SECONDS)
            # From now on only this very device will do, whatever becomes the default.
            self.choice = SoundCardOptions.model_validate_json(opened)
            try:
                await self._receive(_FIRST_BLOCK_SECONDS)
                break
            except DeviceError:
                if not openings_left:
                    raise
                await self.close()
        return self._info()

    async def read(self) -> Block:
        payload = await self._receive(WATCHDOG_SECONDS)
        samples = np.frombuffer(payload, np.float32, offset=BLOCK_HEADER.size)
        rows = samples.reshape(len(self.choice.channels.inputs), -1)
        return Block(rows, *BLOCK_HEADER.unpack_from(payload))

    def loop(self, samples: Samples | None) -> None:
        if samples is not None:
            samples = np.broadcast_to(samples, (self.speakers, samples.shape[-1]))
        self._send(PacketKind.LOOP, b"" if samples is None else samples.tobytes())

    def play(self, samples: Samples) -> None:
        self._send(PacketKind.PLAY, samples.tobytes())

    async def close(self) -> None:
        if self._process:
            await self._process.finish()
            self._process = None  # Only now, so that a cancelled call can be made again.

    def _info(self) -> DeviceInfo:
        choice = self.choice
        assert choice.input and choice.output and choice.rate
        details: Attributes = {"output": choice.output, **choice.channels.details}
        if choice.exclusive:
            details["exclusive"] = True
        return DeviceInfo(end="card", name=choice.input, rate=choice.rate, details=details)

    def _send(self, kind: PacketKind, payload: bytes) -> None:
        if self._process:
            self._process.send(kind, payload)

    async def _receive(self, seconds: float) -> bytes:
        assert self._process
        return await self._process.receive(seconds, _silence(self.choice.input))


async def sound_devices() -> list[PortAudioDevice]:
    listing = await list_devices(_MODULE, _silence(None))
    return [PortAudioDevice.model_validate(device) for device in json.loads(listing)]


def _silence(name: str | None) -> DeviceError:
    return DeviceError(
        f'No audio is arriving from "{name}".' if name else "The sound system does not answer.",
        "Check that the device is plugged in and that the sound server is running.",
    )
