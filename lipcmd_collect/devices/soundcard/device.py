"""A sound card: the recorder's side of the PortAudio process."""

import asyncio
import json
import subprocess
import sys
from asyncio.subprocess import Process
from contextlib import suppress

import numpy as np

from lipcmd_collect.devices.base import AudioDevice, Block
from lipcmd_collect.devices.soundcard.pipe import BLOCK_HEADER, HEADER, PacketKind, packet
from lipcmd_collect.devices.soundcard.selection import PortAudioDevice, SoundCardOptions
from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.records import DeviceInfo

WATCHDOG_SECONDS = 2  # An unplugged device raises nothing: its frames just stop.
_FIRST_BLOCK_SECONDS = 4
_START_SECONDS = 20
_FADE_SECONDS = 1
_USUAL_RATES = (48000, 44100)
_OPENINGS = 3  # Under load, about one opening in 150 never delivers, and the next one works.


class SoundCard(AudioDevice):
    def __init__(self, choice: SoundCardOptions) -> None:
        self.choice = choice
        self.speakers = len(choice.channels.outputs)
        self._process: Process | None = None
        self._rates = [] if choice.rate else list(_USUAL_RATES)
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
            self._process = await _start(self.choice.model_dump_json())
            _, opened = await self._receive(_START_SECONDS)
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
        _, payload = await self._receive(WATCHDOG_SECONDS)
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
            await _finish(self._process)
            self._process = None  # Only now, so that a cancelled call can be made again.

    def _info(self) -> DeviceInfo:
        choice = self.choice
        assert choice.input and choice.output and choice.rate
        details: Attributes = {"output": choice.output, **choice.channels.details}
        if choice.exclusive:
            details["exclusive"] = True
        return DeviceInfo(end="card", name=choice.input, rate=choice.rate, details=details)

    def _send(self, kind: PacketKind, payload: bytes) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(packet(kind, payload))

    async def _receive(self, seconds: float) -> tuple[PacketKind, bytes]:
        assert self._process
        return await _receive(self._process, seconds, self.choice.input)


async def sound_devices() -> list[PortAudioDevice]:
    process = await _start()
    try:
        _, listing = await _receive(process, _START_SECONDS, None)
    finally:
        await _finish(process)
    return [PortAudioDevice.model_validate(device) for device in json.loads(listing)]


async def _start(*arguments: str) -> Process:
    # Off the terminal, so that Ctrl-C or its closing reaches only the recorder, and the tone fades.
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "lipcmd_collect.devices.soundcard.portaudio", *arguments),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


async def _receive(process: Process, seconds: float, name: str | None) -> tuple[PacketKind, bytes]:
    assert process.stdout
    try:
        async with asyncio.timeout(seconds):
            kind, length = HEADER.unpack(await process.stdout.readexactly(HEADER.size))
            payload = await process.stdout.readexactly(length)
    except (TimeoutError, asyncio.IncompleteReadError):
        raise DeviceError(
            f'No audio is arriving from "{name}".' if name else "The sound system does not answer.",
            "Check that the device is plugged in and that the sound server is running.",
        ) from None
    if kind == PacketKind.FAILED:
        status, cause, remedy = json.loads(payload)
        raise (UsageError if status == UsageError.exit_status else DeviceError)(cause, remedy)
    return PacketKind(kind), payload


async def _finish(process: Process) -> None:
    assert process.stdin
    process.stdin.close()
    try:
        await asyncio.wait_for(process.communicate(), _FADE_SECONDS)
    except TimeoutError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
