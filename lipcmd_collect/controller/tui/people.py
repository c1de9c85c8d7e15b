"""Choosing who is to be recorded."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import Footer, OptionList, Select, Static
from textual.widgets.option_list import Option

from lipcmd_collect import wire
from lipcmd_collect.controller.tui.enrol import EnrolScreen
from lipcmd_collect.controller.tui.gauges import Heading
from lipcmd_collect.controller.tui.messages import Send


class PeopleScreen(Screen[None]):
    AUTO_FOCUS = "#people"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "enrol", "Enrol"),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(self, condition: str | None) -> None:
        super().__init__()
        self._condition = condition
        self._consent_text = ""

    def compose(self) -> ComposeResult:
        yield Heading()
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = (
                "Who is in the chair?",
                "↑ ↓ choose · Enter begins",
            )
            yield OptionList(id="people", compact=True)
            yield Select[str]([], prompt="Every condition, in order", compact=True)
            yield Static(id="refusal", markup=False)
        yield Footer()

    def show(self, listing: wire.People, chosen: str | None = None) -> None:
        self._consent_text = listing.consent_text
        options = self.query_one("#people", OptionList).clear_options()
        options.add_options(Option(_line(person), person.id) for person in listing.people)
        options.add_option(Option("+ Enrol a new participant"))
        ids = [person.id for person in listing.people]
        options.highlighted = ids.index(chosen) if chosen in ids else 0
        conditions = self.query_one(Select)
        conditions.display = len(listing.conditions) > 1
        conditions.set_options((name, name) for name in listing.conditions)
        if self._condition in listing.conditions:
            conditions.value = self._condition

    def refuse(self, error: wire.Error) -> None:
        self.query_one("#refusal", Static).update(f"{error.cause}\n{error.remedy}")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option.id is None:
            self.action_enrol()
            return
        self.query_one("#refusal", Static).update("")
        condition = self.query_one(Select).selection
        self.post_message(
            Send(wire.Open(participant=event.option.id, condition=condition, guided=True))
        )

    def action_enrol(self) -> None:
        if self._consent_text:
            self.app.push_screen(EnrolScreen(self._consent_text))


def _line(person: wire.Person) -> Text:
    done = "  ✔" if person.filled >= person.total else ""
    return Text(
        f"{person.id:<22} {person.filled:>5} of {person.total:<6} consent: {person.consent}{done}"
    )
