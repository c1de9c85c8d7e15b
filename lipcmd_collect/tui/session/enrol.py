"""Asking for consent: the text, an id and the participant's answers."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Checkbox, Input, Static

from lipcmd_collect import wire
from lipcmd_collect.tui.session.messages import Send

_QUESTIONS = {
    "voice": "voice: a release may hold their voice",
    "video": "video: they may be filmed, and a release may show their mouth",
    "face": "face: they may be filmed, and a release may show their whole face",
}


class EnrolScreen(ModalScreen[None]):
    """With a `person`, it asks someone who is enrolled whether they may be filmed too."""

    AUTO_FOCUS = "Input, Checkbox"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("up,pageup", "scroll_consent(-1)"),
        Binding("down,pagedown", "scroll_consent(1)"),
    ]

    def __init__(
        self, listing: wire.ParticipantList, person: wire.ParticipantProgress | None = None
    ) -> None:
        super().__init__(classes="asking" if listing.covers else "")
        self._listing = listing
        self._person = person
        self._asked = [each for each in listing.covers if not (person and each == "voice")]
        self.enrolling: str | None = None

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Read this with the participant"
            ticks = "Space ticks · " if self._asked else ""
            dialog.border_subtitle = f"↑ ↓ scroll · Tab moves · {ticks}Enter presses · Esc cancels"
            with VerticalScroll(id="consent"):
                yield Static(self._listing.consent_text, markup=False)
            with Horizontal(classes="row"):
                if person := self._person:
                    said = f"{person.id} agreed to {person.consent}, but not yet to being filmed."
                    yield Static(said, classes="label", markup=False)
                else:
                    yield Static("Their id: ", classes="label")
                    yield Input(
                        placeholder="a code such as p01, never a name", max_length=40, compact=True
                    )
            if self._asked:
                with Vertical(id="covers"):
                    for cover in self._asked:
                        yield CoverBox(_QUESTIONS[cover], id=cover, compact=True)
            yield Static(id="refusal", markup=False)
            with Horizontal(classes="row"):
                yield Static("They agree to: ", classes="label")
                for answer in ("what is ticked",) if person else ("record", "release"):
                    yield Button(answer, name=answer, compact=True)

    def action_scroll_consent(self, direction: int) -> None:
        """By half a page, wherever the focus is: a small terminal shows only part of the text."""
        text = self.query_one("#consent")
        text.scroll_relative(y=direction * (text.size.height // 2), animate=False)

    def on_input_submitted(self) -> None:
        """The focus stays, so that a second Enter cannot store an answer that nobody chose."""
        self._say("Tab to their answer, then press Enter.")

    def on_button_pressed(self, event: Button.Pressed) -> None:
        covers = tuple(each for each in self._asked if self.query_one(f"#{each}", Checkbox).value)
        if not self._person:
            self.enrolling = id = self.query_one(Input).value.strip()
            consent: wire.ConsentLevel = "record" if event.button.name == "record" else "release"
            self.post_message(Send(wire.Enrol(participant=id, consent=consent, covers=covers)))
        elif covers:
            self.enrolling = id = self._person.id
            self.post_message(Send(wire.AddCover(participant=id, covers=covers)))
        else:
            self._say("Nothing is ticked. If they do not agree, press Esc.")

    def refuse(self, error: wire.ErrorEvent) -> None:
        self.enrolling = None
        self._say(f"{error.cause} {error.remedy}")
        self.query(Input).focus()

    def _say(self, text: str) -> None:
        self.query_one("#refusal", Static).update(text)


class CoverBox(Checkbox, inherit_bindings=False):
    """Only Space ticks it: the Enter that opened the window may come twice."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "toggle_button", show=False)]

    def render(self) -> Content:
        """The usual box differs only in colour when it is ticked."""
        return Content.assemble("[x] " if self.value else "[ ] ", self.label)
