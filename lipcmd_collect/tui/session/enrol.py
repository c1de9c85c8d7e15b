"""Enrolling a participant: the consent text, an id and their answer."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from lipcmd_collect import wire
from lipcmd_collect.tui.session.messages import Send


class EnrolScreen(ModalScreen[None]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, listing: wire.ParticipantList) -> None:
        super().__init__()
        self._listing = listing
        self.enrolling: str | None = None

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Read this with the participant"
            dialog.border_subtitle = "Tab moves · Enter presses · Esc cancels"
            with VerticalScroll(id="consent"):
                yield Static(self._listing.consent_text, markup=False)
            with Horizontal(classes="row"):
                yield Static("Their id: ", classes="label")
                yield Input(
                    placeholder="a code such as p01, never a name", max_length=40, compact=True
                )
            yield Static(id="refusal", markup=False)
            with Horizontal(classes="row"):
                yield Static("They agree to: ", classes="label")
                yield Button("record", id="record", compact=True)
                yield Button("release", id="release", compact=True)
                if covers := " and ".join(self._listing.covers):
                    yield Button(f"release, {covers} included", id="covered", compact=True)

    def on_input_submitted(self) -> None:
        """The focus stays, so that a second Enter cannot store an answer that nobody chose."""
        self.query_one("#refusal", Static).update("Tab to their answer, then press Enter.")

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.enrolling = self.query_one(Input).value.strip()
        consent: wire.ConsentLevel = "record" if event.button.id == "record" else "release"
        covers = self._listing.covers if event.button.id == "covered" else ()
        self.post_message(
            Send(wire.Enrol(participant=self.enrolling, consent=consent, covers=covers))
        )

    def refuse(self, error: wire.ErrorEvent) -> None:
        self.enrolling = None
        self.query_one("#refusal", Static).update(f"{error.cause} {error.remedy}")
        self.query_one(Input).focus()
