"""A stand-in for Windows' event loop: CPython's proactor loop, over select() in place of IOCP."""

import asyncio
import errno
import select
import socket
from asyncio.proactor_events import BaseProactorEventLoop


class StandInProactor:
    """The first `failures` accepts fail, as they do on Windows when the client has already gone."""

    def __init__(self, failures=0):
        self.failures, self._waiting = failures, {}

    def set_loop(self, loop):
        self._loop = loop

    def recv(self, sock, size):
        return self._when_ready(sock, lambda: sock.recv(size))

    def recv_into(self, sock, buffer):
        return self._when_ready(sock, lambda: sock.recv_into(buffer))

    def send(self, sock, data):
        return self._when_ready(sock, lambda: sock.sendall(data) or len(data), writes=True)

    def accept(self, listener):
        def finish():
            accepted, address = listener.accept()
            if self.failures:
                self.failures -= 1
                accepted.close()
                raise OSError(errno.EINVAL, "The specified network name is no longer available")
            accepted.setblocking(False)
            return accepted, address

        async def accept_coro(future):  # As IocpProactor has it: nobody collects its error.
            await future

        future = self._when_ready(listener, finish)
        asyncio.ensure_future(accept_coro(future))  # noqa: RUF006
        return future

    def _when_ready(self, sock, step, writes=False):
        self._waiting[future := self._loop.create_future()] = sock, step, writes
        return future

    def select(self, timeout=None):
        self._waiting = waiting = {
            future: each
            for future, each in self._waiting.items()
            if not future.done() and each[0].fileno() != -1
        }
        sides = [[s for s, _, writes in waiting.values() if writes == w] for w in (False, True)]
        ready = select.select(*sides, [], timeout)
        for future, (sock, step, writes) in list(waiting.items()):
            if sock in ready[writes]:
                try:
                    future.set_result(step())
                except OSError as error:
                    future.set_exception(error)
        return []

    def _stop_serving(self, sock):
        pass

    def close(self):
        pass


class StandInLoop(BaseProactorEventLoop):
    def run_forever(self):
        self.call_soon(self._loop_self_reading)
        try:
            super().run_forever()
        finally:
            if self._self_reading_future:
                self._self_reading_future.cancel()
                self._self_reading_future = None


def reset(client):
    """Close with no goodbye, as a phone that leaves the network is closed for."""
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, bytes([1, 0, 0, 0, 0, 0, 0, 0]))
    client.close()
