"""Running the recorder until its work is done, or a signal asks it to stop."""

import asyncio
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import typer

from lipcmd_collect.cli.output import show

if TYPE_CHECKING:
    from lipcmd_collect.cli.controlling import Control
    from lipcmd_collect.cli.ends import EndOptions
    from lipcmd_collect.recorder.ends.base import End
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
async def lone_end(study: "Study", audio: "EndOptions") -> AsyncIterator["End"]:
    """An end that is ready to be opened, for a command that runs no recorder."""
    end = audio.end(study)
    try:
        yield end
    finally:
        await end.close()


async def serve(
    study: "Study", end: "End", port: int, as_json: bool, control: "Control | None" = None
) -> None:
    """Run a recorder for as long as `control` needs it, or for good."""
    from lipcmd_collect.recorder.server import serving
    from lipcmd_collect.recorder.service import Recorder

    async with serving(Recorder(study, end), port) as served:
        if control is None:
            show(
                as_json,
                {"event": "listening", "url": served.url, "protocol": study.name},
                f"Recording {study.name}{' on the simulator' * end.simulated}. Ctrl-C stops. "
                f'In another terminal:\n\n  lipcmd-collect controller "{served.url}"\n',
            )
            await served.pump
        controlling = asyncio.create_task(control.at(served.url))
        try:
            await asyncio.wait([controlling, served.pump], return_when=asyncio.FIRST_COMPLETED)
        finally:
            controlling.cancel()
            await asyncio.wait([controlling])
        (served.pump if served.pump.done() else controlling).result()
