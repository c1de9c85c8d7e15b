"""One port for both TLS and plain HTTP, so that an http:// address gets an explanation."""

import asyncio
import socket
import ssl
import sys
from contextlib import suppress
from typing import cast

MAX_WAITING = 64  # A browser opens about six. Each takes two of the 256 files that macOS allows.
_FIRST_REQUEST_SECONDS = 10
_POLL_SECONDS = 0.01
_TLS_HANDSHAKE = b"\x16"


class TlsDetector(asyncio.Protocol):
    """Holds a connection until its first request comes, then hands it to `inner`.

    Browsers open spare connections and leave them silent. Cancel the tasks in `waiting` to be
    rid of those.
    """

    def __init__(
        self,
        inner: asyncio.Protocol,
        tls: ssl.SSLContext | None,
        waiting: dict[asyncio.Task[None], asyncio.Transport],
    ) -> None:
        self._inner = inner
        self._tls = tls
        self._waiting = waiting
        self._received = b""
        self._changed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport = cast(asyncio.Transport, transport)
        if sys.platform == "win32":  # Its event loop starts a read as soon as this returns.
            transport.pause_reading()
        for oldest in list(self._waiting)[:-MAX_WAITING]:
            oldest.cancel()
        task = asyncio.create_task(self._hand_over(transport))
        self._waiting[task] = transport
        task.add_done_callback(self._leave)

    def data_received(self, data: bytes) -> None:
        self._received += data
        self._changed.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._received = b""
        self._changed.set()

    async def _hand_over(self, transport: asyncio.Transport) -> None:
        transport.pause_reading()  # Before Python 3.11.4, an earlier pause is undone.
        async with asyncio.timeout(_FIRST_REQUEST_SECONDS):
            if self._tls and await _first_byte(transport) == _TLS_HANDSHAKE:
                secured = await asyncio.get_running_loop().start_tls(
                    transport, self, self._tls, server_side=True, ssl_shutdown_timeout=1
                )
                transport = cast(asyncio.Transport, secured)
            else:
                transport.resume_reading()
            await self._changed.wait()
        if not self._received:
            raise ConnectionResetError
        transport.set_protocol(self._inner)
        self._inner.connection_made(transport)
        self._inner.data_received(self._received)

    def _leave(self, task: asyncio.Task[None]) -> None:
        transport = self._waiting.pop(task)
        # A failed handshake is no news: every browser refuses a new certificate once.
        if task.cancelled() or task.exception():
            transport.abort()


async def _first_byte(transport: asyncio.Transport) -> bytes:
    """Leaves it unread. Windows' event loop cannot wait for that, hence the polling."""
    with transport.get_extra_info("socket").dup() as duplicate:
        duplicate.setblocking(False)
        while True:
            with suppress(BlockingIOError):
                return bytes(duplicate.recv(1, socket.MSG_PEEK))
            await asyncio.sleep(_POLL_SECONDS)
