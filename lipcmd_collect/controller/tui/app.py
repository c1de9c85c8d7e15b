"""The app: it follows the recorder's state from screen to screen."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from lipcmd_collect import wire
from lipcmd_collect.controller.client import Client, Disconnected
from lipcmd_collect.controller.tui.enrol import EnrolScreen
from lipcmd_collect.controller.tui.gauges import Heading
from lipcmd_collect.controller.tui.messages import Send
from lipcmd_collect.controller.tui.people import PeopleScreen
from lipcmd_collect.controller.tui.session import SessionScreen
from lipcmd_collect.errors import LinkError

_DONE_SECONDS = 1.5


class ControllerApp(App[None]):
    TITLE = "lipcmd-collect"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("c,C", "control", show=False),
    ]

    def __init__(
        self,
        client: Client,
        participant: str | None = None,
        condition: str | None = None,
        *,
        hands_free: bool = False,
        takes: int | None = None,
        quit_when_done: bool = False,
        pages: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.state: wire.State | None = None
        self.failure: LinkError | None = None  # Why the app had to end.
        self._client = client
        self._pages = pages or {}  # The addresses of the phone's page and the screen's.
        self._participant = participant  # Still to be opened.
        self._condition = condition
        self._hands_free = hands_free
        self._takes_left = takes
        self._quit_when_done = quit_when_done
        self._connected = True
        self._quitting = False
        self._main: PeopleScreen | SessionScreen | None = None

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    async def on_send(self, message: Send) -> None:
        await self._client.send(message.instruction)

    async def action_control(self) -> None:
        await self._client.send(wire.Plain(type="control"))

    async def action_quit(self) -> None:
        """Let a take that has begun be saved. Asked twice, go at once."""
        state = self.state
        in_charge = state and state.controlling and self._connected
        if state and in_charge and state.prompt and not self._quitting:
            self._quitting = True
            await self._client.send(wire.Plain(type="pause"))
            return
        if in_charge:
            await self._client.send(wire.Plain(type="close"))
        self.exit()

    async def _follow(self) -> None:
        try:
            async for event in self._client.events():
                await self._handle(event)
        except LinkError as error:
            self.failure = error
            self.exit()

    async def _handle(self, event: wire.Event | Disconnected) -> None:
        match event:
            case wire.State():
                await self._enter(event)
            case Disconnected():
                self._connected = False
                self._draw()
            case wire.Level() if isinstance(self._main, SessionScreen):
                self._main.show_level(event)
            case wire.Taken(take=take) if take.id and self._takes_left:
                self._takes_left -= 1
                if not self._takes_left:
                    await self.action_quit()
            case wire.People() if isinstance(self._main, PeopleScreen):
                enrolled = self.screen.enrolling if isinstance(self.screen, EnrolScreen) else None
                if enrolled:
                    await self.pop_screen()
                self._main.show(event, enrolled)
            case wire.Error() if event.code != "stale":
                if isinstance(self.screen, EnrolScreen | PeopleScreen):
                    self.screen.refuse(event)
                else:
                    self.notify(f"{event.cause}\n{event.remedy}", severity="error", markup=False)

    async def _enter(self, state: wire.State) -> None:
        before, self.state = self.state, state
        returned, self._connected = not self._connected, True
        if self._quitting and not state.prompt:
            await self.action_quit()
            return
        moved = not before or before.session != state.session
        if moved:
            await self._change_screen(state)
        self._draw()
        if state.controlling and (moved or returned or not (before and before.controlling)):
            await self._take_charge(state)
        if state.phase == "done" and self._quit_when_done:
            self.set_timer(_DONE_SECONDS, self.action_quit)

    async def _change_screen(self, state: wire.State) -> None:
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        if state.session:
            self._main = SessionScreen(state, hands_free=self._hands_free)
        else:
            self._main = PeopleScreen(self._condition)
        await self.push_screen(self._main)

    async def _take_charge(self, state: wire.State) -> None:
        participant, self._participant = self._participant, None
        if participant:
            await self._client.send(
                wire.Open(participant=participant, condition=self._condition, guided=True)
            )
        if not state.session:
            await self._client.send(wire.ListPeople())

    def _draw(self) -> None:
        if not (self.state and self._main):
            return
        heading = self._main.query_one(Heading)
        heading.state = self.state
        if not self._connected:
            heading.link = "✖ reconnecting"
        else:
            heading.link = (
                "● connected" if self.state.controlling else "◌ watching: C takes control"
            )
        if isinstance(self._main, SessionScreen):
            self._main.show(self.state, connected=self._connected)
