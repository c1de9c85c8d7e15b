"""A relay between controller and recorder that notes what each was told, and can be cut."""

import asyncio
import json
from contextlib import suppress

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException


class Tap:
    def __init__(self):
        self.recorder_url = None
        self.shown = {}  # Each prompt that a controller started, by its id.
        self.acknowledged = {}  # Each take that the recorder said was safe, by its id.
        self._links = set()

    async def relay(self, controller):
        with suppress(OSError, WebSocketException):
            async with connect(self.recorder_url, proxy=None, close_timeout=0.1) as recorder:
                self._links.add(link := (controller, recorder))
                await asyncio.gather(self._pass_on(*link), self._pass_on(*reversed(link)))

    def cut(self):
        while self._links:
            for side in self._links.pop():
                side.transport.abort()

    async def _pass_on(self, source, sink):
        with suppress(WebSocketException):
            async for text in source:
                message = json.loads(text)
                if message["type"] == "start":
                    self.shown[message["prompt"]["id"]] = message["prompt"]
                elif message["type"] == "take":
                    self.acknowledged[message["take"]["id"]] = message["take"]
                await sink.send(text)
        sink.transport.abort()
