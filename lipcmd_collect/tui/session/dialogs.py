"""The small windows over a session: help, and a note on a take."""

from collections.abc import Container
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from lipcmd_collect import wire

_HELP = """\
{place} {cue} screen turns green, do once what it says, then keep still.

[b]Space[/]   Record the word, or go on after a pause
[b]Y[/]       Say that a change of set-up is done
[b]H[/]       Hands-free on or off: each take follows the last
[b]Enter[/]   End the take early
[b]R[/]       Pick a take: redo it, or say that it was another word
[b]M[/]       Count the latest takes, though nothing seemed to move
[b]S[/]       Skip the word until the next session, or end practice
[b]P[/]       {pause}
[b]N[/]       Write a note on the latest take
[b]W[/]       {large_view}
[b]A[/]       The addresses and QR codes of the web pages
[b]C[/]       Take control from another controller
[b]Esc[/]     End the session, and choose another participant
[b]Q[/]       Quit; the next session goes on from here

✔ saved    ? flagged, asked once more    ✖ rejected    ↻ redone"""
_WITH_AUDIO = {
    "place": "Sit with your lips 2-4 cm from the microphone.",
    "cue": "At the beep, when the",
    "pause": "Pause, and switch the sound off",
    "large_view": "A large waterfall, to place the microphone by\n"
    "[b]1-8[/]     Show that microphone's pictures and level",
}
_WITH_BOTH = _WITH_AUDIO | {"place": "Face the camera, lips 2-4 cm from the microphone."}
_WITH_VIDEO = {
    "place": "Face the camera. There is no beep.",
    "cue": "When the",
    "pause": "Pause",
    "large_view": "A large view, to place the camera by",
}


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,question_mark,q,space,enter", "dismiss")
    ]

    def __init__(self, signals: Container[str]) -> None:
        super().__init__()
        filming = _WITH_BOTH if "audio" in signals else _WITH_VIDEO
        self._text = _HELP.format_map(filming if "video" in signals else _WITH_AUDIO)

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Help", "Esc closes"
            yield Static(self._text)


class NoteScreen(ModalScreen[str]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, take: wire.TakeResult) -> None:
        super().__init__()
        self._take = take

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Note", "Enter saves · Esc cancels"
            yield Static(
                f"On {self._take.word} #{self._take.repetition}. Notes are never published.",
                markup=False,
            )
            yield Input(max_length=wire.MAX_NOTE_CHARACTERS)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())
