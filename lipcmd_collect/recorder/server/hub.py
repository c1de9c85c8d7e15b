"""The controllers that are connected: one controls, and the others watch.

The participant's page is the exception. With the controlling token it sends instructions beside the
experimenter's controller, so that neither has to take control from the other.
"""

import asyncio
import time
from contextlib import nullcontext, suppress

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from lipcmd_collect import wire
from lipcmd_collect.devices.phone.heartbeat import heartbeat
from lipcmd_collect.errors import LipcmdError, UsageError, explain
from lipcmd_collect.recorder import pauses
from lipcmd_collect.recorder.service import Recorder
from lipcmd_collect.recorder.session import StaleError

MAX_CONNECTIONS = 32
MAX_INSTRUCTIONS_PER_SECOND = 2000  # The simulator at full speed needs a few hundred.
# A beep waits this long for a stalled page. By then the page has hidden its stale word.
CATCH_UP_SECONDS = 2.5


class ControllerHub:
    def __init__(self, recorder: Recorder, *, share_camera: bool = False) -> None:
        """`share_camera`: the watching token is sent the camera's view too."""
        self._share_camera = share_camera
        # Those who may see the camera, each with the wait for its last frame to arrive.
        self._viewers: dict[ServerConnection, asyncio.Task[None] | None] = {}
        self._recorder = recorder
        self._connections: list[ServerConnection] = []
        self._candidates: list[ServerConnection] = []  # Programs that may control. The first does.
        self._pages: dict[ServerConnection, bool] = {}  # Whether each may send instructions.
        self._active_pages: list[ServerConnection] = []  # Pages that have done so.
        self._shown: dict[ServerConnection, str | None] = {}  # By each page's own account.
        self._drawn = asyncio.Condition()
        recorder.publish = self._publish

    @property
    def full(self) -> bool:
        return len(self._connections) >= MAX_CONNECTIONS

    async def serve(self, connection: ServerConnection, *, may_control: bool, page: bool) -> None:
        """Serve one controller until it goes."""
        self._connections.append(connection)
        if may_control or self._share_camera:
            self._viewers[connection] = None
        if page:
            self._pages[connection] = may_control
        elif may_control:
            self._candidates.append(connection)
        self._publish_state([connection, *self._active_pages])
        try:
            with suppress(ConnectionClosed), heartbeat(connection) if page else nullcontext():
                await self._listen(connection)
        finally:
            self._leave(connection)

    async def _listen(self, connection: ServerConnection) -> None:
        second, count = 0, 0
        async for text in connection:
            now = int(time.monotonic())
            second, count = now, count + 1 if now == second else 1
            if count > MAX_INSTRUCTIONS_PER_SECOND:
                await connection.close(CloseCode.POLICY_VIOLATION, "too many messages a second")
                return
            if reply := await self._answer(connection, text):
                await connection.send(reply.model_dump_json())

    async def _answer(self, connection: ServerConnection, text: str | bytes) -> wire.Event | None:
        try:
            instruction = wire.read_instruction(text)
        except UsageError as error:
            return wire.ErrorEvent(code="bad_message", cause=error.cause, remedy=error.remedy)
        if instruction.type == "shown":
            async with self._drawn:
                self._shown[connection] = instruction.prompt
                self._drawn.notify_all()
            return None
        if instruction.type == "control" and connection in self._candidates:
            self._candidates.sort(key=lambda candidate: candidate is not connection)
            self._publish_state(self._candidates)
            return None
        if self._pages.get(connection):
            if instruction.type != "people" and connection not in self._active_pages:
                self._active_pages.append(connection)
                self._publish_state([connection])
            if instruction.type == "control":
                return None
        elif not self._controls(connection):
            return wire.ErrorEvent(
                instruction=instruction.type,
                code="watching",
                cause="This controller is only watching.",
                remedy="Use the controller that is in charge, or take control from it.",
            )
        if instruction.type == "start":
            await asyncio.gather(*(self._catch_up(p) for p in self._pages if p is not connection))
        try:
            return await self._recorder.handle(instruction)
        except (LipcmdError, OSError) as error:
            return _refusal(instruction, explain(error))

    async def _catch_up(self, page: ServerConnection) -> None:
        """A pong comes after all that was sent before its ping, so the page has the prompt.

        But the browser answers pings even while the page's script is stuck, and then nothing hides
        the old word.
        """

        def is_current() -> bool:
            prompt = self._recorder.state.prompt
            return not prompt or self._shown.get(page) in (None, prompt.id)

        reached = False
        with suppress(ConnectionClosed, TimeoutError):
            async with asyncio.timeout(CATCH_UP_SECONDS):
                await asyncio.shield(await page.ping())
                reached = True
                async with self._drawn:
                    await self._drawn.wait_for(is_current)
        if reached and not is_current():
            self._shown[page] = None  # The experimenter is told once.
            self._recorder.pause(pauses.FROZEN)

    def _leave(self, connection: ServerConnection) -> None:
        prompted = self._controls(connection) or connection in self._active_pages
        self._pages.pop(connection, None)
        self._shown.pop(connection, None)
        self._viewers.pop(connection, None)
        for group in (self._connections, self._candidates, self._active_pages):
            if connection in group:
                group.remove(connection)
        if prompted:
            self._recorder.pause(pauses.ALONE)
            self._publish_state((self._candidates or self._active_pages)[:1])

    def _controls(self, connection: ServerConnection) -> bool:
        return (self._candidates or self._active_pages)[:1] == [connection]

    def _publish(self, event: wire.Event) -> None:
        # `broadcast` never waits, so a stalled watcher cannot hold up the session.
        if isinstance(event, wire.State):
            self._publish_state(self._connections)
        elif isinstance(event, wire.CameraView):
            self._publish_camera(event)
        else:
            broadcast(self._connections, event.model_dump_json())

    def _publish_camera(self, view: wire.CameraView) -> None:
        """One frame at most is on its way to each, so a slow link loses frames, not time."""
        if not self._recorder.state.session:
            return
        ready = [each for each, wait in self._viewers.items() if not wait or wait.done()]
        broadcast(ready, view.model_dump_json())
        self._viewers |= {each: asyncio.create_task(_delivered(each)) for each in ready}

    def _publish_state(self, connections: list[ServerConnection]) -> None:
        for connection in connections:
            state = self._recorder.state.model_copy(
                update={"controlling": self._controls(connection)}
            )
            broadcast([connection], state.model_dump_json())


async def _delivered(connection: ServerConnection) -> None:
    with suppress(ConnectionClosed):
        await (await connection.ping())


def _refusal(instruction: wire.Instruction, error: LipcmdError) -> wire.ErrorEvent:
    wrong_call = isinstance(error, UsageError)
    return wire.ErrorEvent(
        instruction=instruction.type,
        code="stale" if isinstance(error, StaleError) else "refused" if wrong_call else "fault",
        cause=error.cause,
        remedy=error.remedy,
    )
