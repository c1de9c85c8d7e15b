"""The screen of a running session."""

import time
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Footer

from lipcmd_collect import wire
from lipcmd_collect.tui.held_keys import FIRST_REPEAT_SECONDS
from lipcmd_collect.tui.session.dialogs import HelpScreen, NoteScreen
from lipcmd_collect.tui.session.messages import Send
from lipcmd_collect.tui.session.prompt_panel import PromptPanel
from lipcmd_collect.tui.widgets.camera import CameraPanel
from lipcmd_collect.tui.widgets.maps import MICROPHONE_KEYS, MapView, Waterfall, decode_pictures
from lipcmd_collect.tui.widgets.recent import RecentTakes
from lipcmd_collect.tui.widgets.status_lines import Heading, ProgressLine
from lipcmd_collect.tui.widgets.warnings import Warnings

_HINTS = {"prompt": "Space records", "speak": "Enter ends the take"}


class SessionScreen(Screen[None]):
    VERTICAL_BREAKPOINTS = [(0, "low"), (34, "high")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "go", "Go"),
        Binding("y,Y", "set_up", show=False),
        Binding("m,M", "overrule", show=False),
        Binding("h,H", "hands_free", "Hands-free"),
        Binding("enter", "send('stop')", "Stop early", show=False),
        Binding("r,R", "send('pick')", "Redo"),
        Binding("s,S", "skip", "Skip"),
        Binding("p,P", "send('pause')", "Pause"),
        Binding("n,N", "note", "Note"),
        Binding("w,W", "place", "Waterfall"),
        Binding("w,W", "frame", "Camera"),
        Binding("question_mark", "help", "Help"),
        Binding("q,Q", "app.quit", "Quit"),
        Binding("escape", "leave", "End session", show=False),
        *MICROPHONE_KEYS,
    ]

    def __init__(self, state: wire.State) -> None:
        super().__init__()
        self.state = state
        self._paused_at = 0.0  # When a pause came that nobody had asked for.
        self._started: str | None = None
        self._connected = True
        self._positioning = False  # The live views replace the word, and no take starts.
        self._note_due = False  # Asked for during a take.

    @property
    def _in_take(self) -> bool:
        return self.state.phase in ("speak", "saving")

    @property
    def _paused_for(self) -> wire.PauseKind | None:
        return self.state.pause.kind if self.state.pause else None

    @property
    def _has_audio(self) -> bool:
        return "audio" in self.state.signals

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"place": self._has_audio, "frame": not self._has_audio}.get(action, True)

    def compose(self) -> ComposeResult:
        yield Heading()
        yield Warnings()
        filming = "video" in self.state.signals
        with Horizontal(id="stage", classes="filming" if filming else ""):
            yield PromptPanel()
            if filming:
                yield CameraPanel()
        yield ProgressLine(has_level=self._has_audio)
        with Horizontal(id="takes"):
            if self._has_audio:
                yield Waterfall("live", id="live")
                yield MapView("last take", id="last", names_microphone=False)  # It has no room to.
            yield RecentTakes()
        yield Footer(compact=True)

    def show(self, state: wire.State, *, connected: bool) -> None:
        if state.pause and state.pause != self.state.pause:
            self._positioning = False
            self._paused_at = 0 if state.pause.kind == "person" else time.monotonic()
        self.state, self._connected = state, connected
        self.query_one(PromptPanel).show(state, connected=connected, positioning=self._positioning)
        self.query_one("#takes").display = not (self._positioning or self._paused_for == "setup")
        self.query_one(RecentTakes).takes = state.recent
        line = self.query_one(ProgressLine)
        line.progress = state.progress
        if not (connected and (state.prompt or state.phase == "checking")):
            line.tone_dbfs = None
            for waterfall in self.query(Waterfall):
                waterfall.clear()
        for camera in self.query(CameraPanel):
            camera.hold(connected and state.phase == "speak")
            camera.set_class(self._positioning, "positioning")
            if not (connected and state.device):
                camera.show(None)
        if not connected:
            self._started = None
        else:
            self._show_mode()
            if self._note_due and not self._in_take:
                self._note_due = False
                self.action_note()
            # Only once the word is really on the screen.
            self.call_after_refresh(self._start_hands_free)

    def show_level(self, level: wire.Level) -> None:
        pictures = decode_pictures(level)
        for waterfall in self.query(Waterfall):
            waterfall.add(*pictures)
        microphone = self.query_one("#live", Waterfall).microphone
        self.query_one(ProgressLine).tone_dbfs = (level.tone_dbfs, *level.other_dbfs)[microphone]
        if self._positioning:
            self.query_one(PromptPanel).show(self.state, connected=True, positioning=True)

    def show_camera(self, view: wire.CameraView) -> None:
        for camera in self.query(CameraPanel):  # There is none once the app is closing.
            camera.show(view)

    def show_take(self, taken: wire.TakeEvent) -> None:
        if self._has_audio:
            self.query_one("#last", MapView).show(*decode_pictures(taken))

    def action_microphone(self, microphone: int) -> None:
        if self._has_audio and microphone < len(self.query_one("#live", Waterfall).images):
            for view in self.query(MapView):
                view.choose(microphone)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._start_hands_free)

    def action_go(self) -> None:
        if self._positioning:
            self.action_place()
        elif pause := self.state.pause:
            # A Space that was meant for the next word must not dismiss what nobody has read.
            if pause.kind != "setup" and time.monotonic() - self._paused_at > FIRST_REPEAT_SECONDS:
                self._resume()
        elif self.state.phase == "prompt" and self.state.prompt:
            self.post_message(Send(wire.Start(prompt=self.state.prompt)))

    def action_set_up(self) -> None:
        if self._paused_for == "setup":
            self._resume()

    def action_overrule(self) -> None:
        if self._paused_for == "fault" and self.state.still_takes:
            self.action_send("overrule")

    def action_place(self) -> None:
        state = self.state
        if self._paused_for == "setup":
            view = "waterfall" if self._has_audio else "camera large"
            self.notify(f"Press Y once the set-up is done. Then W shows the {view}.")
            return
        self._positioning = not self._positioning and state.phase != "done"
        if state.controlling and self._positioning and state.hands_free:
            self.action_hands_free()  # Or a page would go on starting takes.
        if state.controlling and self._positioning and state.pause:
            self._resume()
        elif state.controlling and not self._positioning and state.phase == "prompt":
            # The microphone or the camera has moved, so the set-up is checked anew.
            self._started = state.prompt.id if state.prompt else None
            self.action_send("pause")
            self.post_message(Send(wire.Resume()))
        self.show(state, connected=self._connected)

    action_frame = action_place  # It has another name in the footer.

    def action_hands_free(self) -> None:
        if session := self.state.session:
            self.post_message(Send(wire.HandsFree(session=session, on=not self.state.hands_free)))

    def action_send(self, instruction: wire.Command) -> None:
        self.post_message(Send(wire.SimpleInstruction(type=instruction)))

    def action_skip(self) -> None:
        if self.state.prompt and not self._positioning:
            self.post_message(Send(wire.Skip(prompt=self.state.prompt)))

    def action_note(self) -> None:
        """On the word being spoken, once it is saved; or else on the one before."""
        if self._in_take:
            self._note_due = True
            return
        take = next((take for take in reversed(self.state.recent) if take.id), None)
        if not take:
            self.notify("No take has been saved yet.")
            return

        def save(text: str | None) -> None:
            if text and take.id:
                self.post_message(Send(wire.AddNote(take=take.id, text=text)))

        self.hold()
        self.app.push_screen(NoteScreen(take), save)

    def action_help(self) -> None:
        self.hold()
        self.app.push_screen(HelpScreen(self.state.signals))

    def action_leave(self) -> None:
        if self._positioning:
            self.action_place()
        else:
            self.action_send("close")

    def hold(self) -> None:
        """No word may be recorded while a window hides it."""
        if self.state.controlling and (self.state.hands_free or self.state.phase == "ready"):
            self.action_send("pause")

    def _resume(self) -> None:
        self.post_message(Send(wire.Resume(pause=self.state.pause)))

    def _show_mode(self) -> None:
        panel, prompt = self.query_one(PromptPanel), self.state.prompt
        panel.border_subtitle = _HINTS.get(self.state.phase, "")
        if self._positioning:
            panel.border_subtitle = "no take will start"
            prompt = None if self.state.phase == "prompt" else prompt
        elif self.state.hands_free:
            panel.border_subtitle = "hands-free"
        repetition = f" · #{prompt.repetition}" if prompt and prompt.repetition else ""
        panel.border_title = Text(prompt.word + repetition) if prompt else ""

    def _start_hands_free(self) -> None:
        state = self.state
        word_is_seen = self.app.screen is self and not self._positioning and self._connected
        due = state.hands_free and word_is_seen and state.controlling and state.phase == "prompt"
        if due and state.prompt and state.prompt.id != self._started:
            self._started = state.prompt.id
            self.post_message(Send(wire.Start(prompt=state.prompt, hands_free=True)))
