"""A bad link on loopback, and a network of two hosts that reaches nothing else."""

import asyncio
import os
import random
import subprocess
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from tests.support.sound_card import require_program


class Relay:
    """Delays what passes, in both directions and in order, as TCP over Wi-Fi does."""

    def __init__(self, port, jitter_seconds):
        self.url = None
        self._port = port
        self._jitter_seconds = jitter_seconds
        self._rng = random.Random(0)
        self._stalled_until = 0
        self._down = False
        self.tasks = set()

    def stall(self, seconds):
        self._stalled_until = time.monotonic() + seconds

    def set_down(self, down):
        """While it is down every new connection fails at once, as with no network."""
        self._down = down

    async def join(self, reader, writer):
        if self._down:
            writer.close()
            return
        self.tasks.add(asyncio.current_task())
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader, writer):
        queue = asyncio.Queue()

        async def take_in():
            with suppress(OSError):
                while data := await reader.read(65536):
                    delay = self._rng.uniform(0, self._jitter_seconds)
                    queue.put_nowait((time.monotonic() + delay, data))
            queue.put_nowait((0, b""))

        taking = asyncio.create_task(take_in())
        try:
            while True:
                due, data = await queue.get()
                while time.monotonic() < max(due, self._stalled_until):
                    await asyncio.sleep(0.005)
                if not data:
                    return
                writer.write(data)
        finally:
            taking.cancel()
            writer.close()


@asynccontextmanager
async def relay_to(url, jitter_seconds=0):
    """Gives the relay, whose `url` leads through it."""
    port = urlsplit(url).port
    relay = Relay(port, jitter_seconds)
    async with await asyncio.start_server(relay.join, "127.0.0.1") as server:
        relay.url = url.replace(f":{port}/", f":{server.sockets[0].getsockname()[1]}/")
        try:
            yield relay
        finally:
            for task in relay.tasks:
                task.cancel()


@contextmanager
def two_hosts():
    """The prefixes that run a command on 10.77.0.1 and on 10.77.0.2, two new namespaces."""
    require_program("ip", "iproute2")
    names = [f"lipcmd-{os.getpid()}-{number}" for number in (1, 2)]
    steps = [
        *(f"netns add {name}" for name in names),
        f"-n {names[0]} link add wlan0 type veth peer name wlan0 netns {names[1]}",
    ]
    for number, name in enumerate(names, 1):
        steps += [f"-n {name} address add 10.77.0.{number}/24 dev wlan0"]
        steps += [f"-n {name} link set {device} up" for device in ("lo", "wlan0")]
    try:
        for step in steps:
            done = subprocess.run(["ip", *step.split()], capture_output=True, text=True)
            if done.returncode:
                pytest.skip(f"needs root, to make network namespaces: {done.stderr.strip()}")
        yield [("ip", "netns", "exec", name) for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)
