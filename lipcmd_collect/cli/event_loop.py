"""Running a command's event loop, until the work is done or a signal stops it."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

import typer

from lipcmd_collect.cli.windows_loop import make_runner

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
        with make_runner() as runner:
            runner.run(until_signalled())
    except asyncio.CancelledError:
        raise typer.Exit(interrupted_status) from None
