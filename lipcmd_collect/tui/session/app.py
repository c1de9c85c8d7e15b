"""The app: it follows the recorder's state from screen to screen."""

from collections.abc import Mapping
from typing import ClassVar

from textual.binding import Binding, BindingType

from lipcmd_collect import wire
from lipcmd_collect.controller.client import Client, Disconnected
from lipcmd_collect.controller.summary import RunSummary
from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.tui.base import BaseApp
from lipcmd_collect.tui.session.enrol import EnrolScreen
from lipcmd_collect.tui.session.messages import Send
from lipcmd_collect.tui.session.pages import PagesScreen
from lipcmd_collect.tui.session.people import PeopleScreen
from lipcmd_collect.tui.session.picker import TakePicker, WordPicker
from lipcmd_collect.tui.session.screen import SessionScreen
from lipcmd_collect.tui.widgets.status_lines import Heading
from lipcmd_collect.tui.widgets.warnings import Warnings

_ONLY_WATCHING = (
    "Another controller is in charge, so this one starts nothing. C takes control. Then check who "
    "is being recorded."
)
_DONE_SECONDS = 1.5


class ControllerApp(BaseApp):
    CSS_PATH = "app.tcss"
    NEVER_TWICE = ("space", "escape")  # The second would start an unread word, or end the session.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("c,C", "control", show=False),
        Binding("a,A", "pages", show=False),
        Binding("x,X", "hide_warning", show=False),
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
        self.failure: LipcmdError | None = None  # Why the app had to end.
        self.summary = RunSummary()
        self._client = client
        self._pages = pages or {}  # The addresses of the phone's page and the screen's.
        self._participant = participant  # Still to be opened.
        self._condition = condition
        self._hands_free = hands_free  # Still to be switched on, in the first session only.
        self._takes_left = takes
        self._quit_when_done = quit_when_done
        self._connected = True
        self._quitting = False  # Once the session has ended.
        self._asked_to_quit = False
        self._main: PeopleScreen | SessionScreen | None = None

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    async def on_send(self, message: Send) -> None:
        await self._client.send(message.instruction)

    async def action_control(self) -> None:
        await self._client.send(wire.SimpleInstruction(type="control"))

    def action_hide_warning(self) -> None:
        if self._main:
            self._main.query_one(Warnings).hide_first()

    def action_pages(self) -> None:
        if not (self._pages and self.state):
            self.notify("The pages' addresses are in the recorder's terminal.")
        elif self.screen is self._main:
            if isinstance(self._main, SessionScreen):
                self._main.hold()
            self.push_screen(PagesScreen(self._pages, self.state))

    async def action_quit(self) -> None:
        """The recorder ends the session once its take is saved. Asked twice, go at once."""
        state = self.state
        if state and state.controlling and self._connected and not self._asked_to_quit:
            await self._client.send(wire.SimpleInstruction(type="close"))
            if state.session:
                self._quitting = self._asked_to_quit = True
                if state.phase in ("ready", "speak"):
                    self.notify("Quitting once this take is saved.")
                return
        self.exit()

    async def _follow(self) -> None:
        try:
            async for event in self._client.events():
                await self._handle(event)
        except LipcmdError as error:
            self.failure = error
            self.exit()

    async def _handle(self, event: wire.Event | Disconnected) -> None:
        self.summary.add(event)
        if not self.is_running:  # Its screens are being taken apart.
            return
        match event:
            case wire.State():
                await self._enter(event)
            case Disconnected() if self._quitting:
                self.exit()
            case Disconnected():
                self._connected = False
                self._draw()
            case wire.Level() if isinstance(self._main, SessionScreen):
                self._main.show_level(event)
            case wire.CameraView() if isinstance(self._main, SessionScreen):
                self._main.show_camera(event)
            case wire.TakeEvent():
                await self._count(event)
            case wire.ParticipantList() if isinstance(self._main, PeopleScreen):
                enrolled = self.screen.enrolling if isinstance(self.screen, EnrolScreen) else None
                if enrolled:
                    await self.pop_screen()
                self._main.show_people(event, enrolled)
            case wire.WordList() if isinstance(self.screen, WordPicker):
                self.screen.show_words(event.words)
            case wire.ErrorEvent(instruction="close") if self._quitting:
                self._quitting = False
                text = f"{event.cause}\nPut that right and go on with Space. Q again quits anyway."
                self.notify(text, severity="error", markup=False, timeout=15)
            case wire.ErrorEvent() if event.code != "stale":
                if isinstance(self.screen, EnrolScreen):
                    self.screen.refuse(event)
                elif isinstance(self._main, PeopleScreen):
                    self._main.refuse(event)
                else:
                    self.notify(f"{event.cause}\n{event.remedy}", severity="error", markup=False)

    async def _count(self, taken: wire.TakeEvent) -> None:
        self._asked_to_quit = self._quitting
        if isinstance(self._main, SessionScreen):
            self._main.show_take(taken)
        if taken.take.id and self._takes_left:
            self._takes_left -= 1
            if not (self._takes_left or self._quitting):
                await self.action_quit()

    async def _enter(self, state: wire.State) -> None:
        before, self.state = self.state, state
        returned, self._connected = not self._connected, True
        if self._quitting and not state.session:
            self.exit()
            return
        moved = not before or before.session != state.session
        if moved:
            await self._change_screen(state, before.participant if before else self._participant)
        self._draw()
        if not state.controlling and (self._participant or self._hands_free):
            # Control may come much later, and somebody else may be sitting there by then.
            self._participant, self._hands_free = None, False
            self.notify(_ONLY_WATCHING, severity="warning", timeout=15)
        await self._follow_phone(state, moved=moved, was_away=not (before and before.device))
        opening = self._participant is not None  # Then this session is about to end.
        if state.controlling and (moved or returned or not (before and before.controlling)):
            await self._take_control(state)
        await self._follow_picking(state)
        if self._hands_free and state.controlling and state.session and not opening:
            self._hands_free = False
            await self._client.send(wire.HandsFree(session=state.session, on=True))
        if state.phase == "done" and self._quit_when_done:
            self.set_timer(_DONE_SECONDS, self.action_quit)

    async def _follow_phone(self, state: wire.State, *, moved: bool, was_away: bool) -> None:
        """With no phone, each screen opens on the phone's code, which goes once it has come."""
        if isinstance(self.screen, PagesScreen):
            self.screen.show(state)
            if state.device and was_away:
                await self.pop_screen()
        elif moved and "phone" in self._pages and not state.device:
            await self.push_screen(PagesScreen(self._pages, state))

    async def _follow_picking(self, state: wire.State) -> None:
        picking = state.pause if state.controlling and state.pause and state.pause.pick else None
        shown = any(isinstance(screen, TakePicker) for screen in self.screen_stack)
        if picking and self.screen is self._main:
            await self.push_screen(TakePicker(state.recent, picking))
        while shown and not picking and self.screen is not self._main:
            await self.pop_screen()

    async def _change_screen(self, state: wire.State, chosen: str | None) -> None:
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        if state.session:
            self._main = SessionScreen(state)
        else:
            self._main = PeopleScreen(self._condition, chosen)
        await self.push_screen(self._main)

    async def _take_control(self, state: wire.State) -> None:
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
        state = self.state
        if state.message and "phone" in self._pages:
            state = state.model_copy(update={"message": f"{state.message}\nA shows its QR code."})
        self._main.query_one(Warnings).show(state.warnings)
        self._main.show(state, connected=self._connected)
