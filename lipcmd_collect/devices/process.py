"""The recorder's side of a device's own process, which can be killed if its driver hangs."""

import asyncio
import json
import subprocess
import sys
from asyncio.subprocess import Process
from contextlib import suppress
from typing import Self

from lipcmd_collect.devices.pipe import HEADER, PacketKind, packet
from lipcmd_collect.errors import DeviceError, UsageError

START_SECONDS = 20
WATCHDOG_SECONDS = 2  # An unplugged device may raise nothing: its frames just stop.
_FINISH_SECONDS = 1  # A sound fades out in less.


class DeviceProcess:
    def __init__(self, process: Process) -> None:
        self._process = process

    @classmethod
    async def start(cls, module: str, *arguments: str) -> Self:
        # Off the terminal, so that Ctrl-C or its closing reaches only the recorder.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"lipcmd_collect.devices.{module}", *arguments),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        return cls(process)

    def send(self, kind: PacketKind, payload: bytes) -> None:
        if self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(packet(kind, payload))

    async def receive(self, seconds: float, if_silent: DeviceError) -> bytes:
        assert self._process.stdout
        try:
            async with asyncio.timeout(seconds):
                kind, length = HEADER.unpack(await self._process.stdout.readexactly(HEADER.size))
                payload = await self._process.stdout.readexactly(length)
        except (TimeoutError, asyncio.IncompleteReadError):
            raise if_silent from None
        if kind == PacketKind.FAILED:
            status, cause, remedy = json.loads(payload)
            raise (UsageError if status == UsageError.exit_status else DeviceError)(cause, remedy)
        return payload

    async def finish(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            await asyncio.wait_for(self._process.communicate(), _FINISH_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()


async def list_devices(module: str, if_silent: DeviceError) -> bytes:
    """What the process answers when it is given no arguments."""
    process = await DeviceProcess.start(module)
    try:
        return await process.receive(START_SECONDS, if_silent)
    finally:
        await process.finish()
