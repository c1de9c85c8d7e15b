"""Running the recorder until its work is done, or a signal asks it to stop."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

import typer

from lipcmd_collect.cli.output import notify, show
from lipcmd_collect.cli.pairing import addresses, pages, print_links

if TYPE_CHECKING:
    from lipcmd_collect.cli.controlling import ControllerOptions
    from lipcmd_collect.cli.device_options import DeviceOptions
    from lipcmd_collect.devices.base import AudioDevice
    from lipcmd_collect.recorder.server.listener import Server
    from lipcmd_collect.study.folder import Study

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def run(work: Coroutine[Any, Any, None], interrupted_status: int = 130) -> None:
    """A signal cancels `work` once, so that its clean-up is never cut short."""

    async def until_signalled() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

        def stop(*_: object) -> None:
            loop.call_soon_threadsafe(lambda: task.cancelling() or task.cancel())

        # Not loop.add_signal_handler, which Windows lacks.
        numbers = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
        kept = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
        before = {number: signal.signal(number, stop) for number in kept}
        try:
            await task
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    try:
        asyncio.run(until_signalled())
    except asyncio.CancelledError:
        raise typer.Exit(interrupted_status) from None


@asynccontextmanager
async def standalone_device(study: "Study", audio: "DeviceOptions") -> AsyncIterator["AudioDevice"]:
    """An end that is ready to be opened, for a command that runs no recorder."""
    from lipcmd_collect.devices.phone.device import Phone
    from lipcmd_collect.recorder.server.listener import Server

    end = audio.end(study)
    async with AsyncExitStack() as stack:
        if isinstance(end, Phone):
            server = Server(None, end, audio.network())
            await stack.enter_async_context(server.listening(audio.known_port))
            print_links(server, sys.stderr)
            notify(end.absent_message)
        stack.push_async_callback(end.close)
        yield end


async def serve(study: "Study", audio: "DeviceOptions", as_json: bool) -> None:
    """Run a recorder for good."""
    from lipcmd_collect.recorder.server.listener import serving
    from lipcmd_collect.recorder.service import Recorder

    end = audio.end(study)
    async with serving(Recorder(study, end), audio.known_port, audio.network()) as served:
        if not as_json:
            print(
                f"Recording {study.name}{' on the simulator' * end.simulated}. Ctrl-C stops. "
                f"To control it from a terminal:\n  lipcmd-collect controller "
                f'"{served.server.controller_url()}"',
                flush=True,
            )
        _announce(served.server, study, as_json)
        await served.pump


async def collect_with(
    study: "Study", audio: "DeviceOptions", control: "ControllerOptions"
) -> None:
    """Run a recorder for as long as `control` needs it."""
    from lipcmd_collect.recorder.server.listener import serving
    from lipcmd_collect.recorder.service import Recorder

    pairing = audio.phone or audio.lan
    port = audio.known_port if pairing else audio.port or 0
    async with serving(Recorder(study, audio.end(study)), port, audio.network()) as served:
        if pairing and control.headless:  # The TUI shows the codes itself.
            _announce(served.server, study, control.as_json)
        controlling = asyncio.create_task(control.at(served.url, pages(served.server)))
        try:
            await asyncio.wait([controlling, served.pump], return_when=asyncio.FIRST_COMPLETED)
        finally:
            controlling.cancel()
            await asyncio.wait([controlling])
        (served.pump if served.pump.done() else controlling).result()


def _announce(server: "Server", study: "Study", as_json: bool) -> None:
    if as_json:
        show(as_json, {"event": "listening", **addresses(server), "protocol": study.name}, "")
    else:
        print_links(server, sys.stdout)
