"""Windows' event loop, made to outlive a connection that is reset, as a phone's often is.

The stock loop closes the listening socket if a client goes before it is accepted (CPython's
gh-93821). And it never finishes closing a connection that was reset (gh-83037), so that a server
waits for it for ever. The selector loop has neither fault, but cannot run a device's process.
"""

import asyncio
import socket
import sys
from contextlib import suppress
from typing import Any

_ACCEPT_AGAIN_SECONDS = 0.02  # So that a fault that lasts takes no whole core.


def make_runner() -> asyncio.Runner:
    if sys.platform != "win32":
        return asyncio.Runner()
    proactor: Any = ResetTolerantProactor(asyncio.IocpProactor())
    loop = asyncio.ProactorEventLoop(proactor)
    loop.set_exception_handler(ignore_resets)
    return asyncio.Runner(loop_factory=lambda: loop)


class ResetTolerantProactor:
    """All but `accept` is left to `inner`."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def accept(self, listener: socket.socket) -> "asyncio.Task[tuple[socket.socket, Any]]":
        return asyncio.create_task(self._accept(listener))

    async def _accept(self, listener: socket.socket) -> tuple[socket.socket, Any]:
        while True:
            try:
                accepted, address = await self._inner.accept(listener)
            except OSError:
                if listener.fileno() == -1:
                    raise
                await asyncio.sleep(_ACCEPT_AGAIN_SECONDS)
            else:
                ours = _AcceptedSocket(
                    accepted.family, accepted.type, accepted.proto, accepted.detach()
                )
                ours.setblocking(False)
                return ours, address


class _AcceptedSocket(socket.socket):
    def shutdown(self, how: int, /) -> None:
        with suppress(OSError):
            super().shutdown(how)


def ignore_resets(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """The loop reports a failed accept a second time, and fails to close a client's connection as
    it does a server's. Neither does harm, but for a traceback across the participant's screen."""
    where = f"{context['message']} {context.get('future')}"
    is_ours = "accept_coro" in where or "_call_connection_lost" in where
    if not (is_ours and isinstance(context.get("exception"), OSError)):
        loop.default_exception_handler(context)
