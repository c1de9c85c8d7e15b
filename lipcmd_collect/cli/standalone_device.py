"""The sound device of a command that runs no recorder. A phone then needs a server of its own."""

import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from lipcmd_collect import wire
from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.output import notify
from lipcmd_collect.cli.pairing import PhoneLog, print_links
from lipcmd_collect.devices.base import AudioDevice
from lipcmd_collect.devices.phone.device import Phone
from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.server.listener import Server


@asynccontextmanager
async def standalone_device(protocol: Protocol, audio: DeviceOptions) -> AsyncIterator[AudioDevice]:
    """It is ready to be opened."""
    device = audio.create(protocol)
    async with AsyncExitStack() as stack:
        if isinstance(device, Phone):
            server, device.report = Server(None, device, audio.network()), PhoneLog().print
            await stack.enter_async_context(server.listening(audio.known_port))
            print_links(server, sys.stderr)
            notify(device.absent_message)
        stack.push_async_callback(device.close)
        try:
            yield device
        except LipcmdError as error:
            await device.close()  # First, or a phone would report the error too.
            device.show(wire.Cue(look="fault", title="Stopped", detail=str(error).replace("`", "")))
            raise
