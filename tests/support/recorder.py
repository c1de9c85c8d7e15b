"""A recorder on a real socket in the test's own loop, and a bare controller for it."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import replace

from websockets.asyncio.client import connect

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.recorder.server.listener import serving
from lipcmd_collect.recorder.service import Recorder


def simulator(study, speed=50, faults=(), **room):
    return Simulator(replace(Room.for_protocol(study.protocol, "test"), **room), speed, faults)


@asynccontextmanager
async def recorder_on(study, device=None, port=0):
    """Gives the recorder, with its address as `url`."""
    recorder = Recorder(study, device or simulator(study))
    async with serving(recorder, port) as served:
        recorder.url = served.url
        yield recorder
        if served.pump.done():
            served.pump.result()


class RawController:
    """Speaks plain JSON, as a lab's own controller would."""

    def __init__(self, socket):
        self.socket = socket
        self.state = None

    async def send(self, type, **fields):
        await self.socket.send(json.dumps({"type": type, **fields}))

    async def hear(self, type, **fields):
        async with asyncio.timeout(30):
            while True:
                message = json.loads(await self.socket.recv())
                if message["type"] == "state":
                    self.state = message
                if message["type"] == type and fields.items() <= message.items():
                    return message

    async def phase(self, phase):
        return await self.hear("state", phase=phase)

    async def reach(self, phase):
        """As `phase`, but the state that was last heard may be the one."""
        return self.state if self.state["phase"] == phase else await self.phase(phase)

    async def open(self, participant="p01", **fields):
        await self.send("open", participant=participant, **fields)
        return (await self.phase("prompt"))["prompt"]

    async def takes(self, count):
        """Record so many, waiting for each prompt."""
        made = []
        for _ in range(count):
            await self.reach("prompt")
            made.append(await self.take())
        return made

    async def take(self):
        """Record the prompt that is showing, and wait for the state after it."""
        await self.send("start", prompt=self.state["prompt"])
        take = (await self.hear("take"))["take"]
        await self.hear("state")
        return take


@asynccontextmanager
async def raw_controller(url):
    async with connect(url, proxy=None, max_queue=None) as socket:
        controller = RawController(socket)
        await controller.hear("state")
        yield controller


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.005)
