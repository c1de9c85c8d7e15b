"""A page cannot see WebSocket pings, so it is told in messages that its link is alive."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NoReturn

from websockets.asyncio.server import ServerConnection, broadcast

from lipcmd_collect import wire

HEARTBEAT_SECONDS = 0.5


class Heartbeat(wire.Message):
    type: Literal["beat"] = "beat"


@contextmanager
def heartbeat(connection: ServerConnection) -> Iterator[None]:
    async def send_for_ever() -> NoReturn:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            broadcast([connection], Heartbeat().model_dump_json())

    task = asyncio.create_task(send_for_ever())
    try:
        yield
    finally:
        task.cancel()
