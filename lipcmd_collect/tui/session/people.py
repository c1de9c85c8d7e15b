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
from lipcmd_collect.names import suggest
from lipcmd_collect.tui.session.dialogs import HelpScreen
from lipcmd_collect.tui.session.enrol import EnrolScreen
from lipcmd_collect.tui.session.messages import Send
from lipcmd_collect.tui.widgets.status_lines import Heading
from lipcmd_collect.tui.widgets.warnings import Warnings

_REFRESH_SECONDS = 3


class PeopleScreen(Screen[None]):
    AUTO_FOCUS = "#people"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e,E", "enrol", "Enrol"),
        Binding("a,A", "app.pages", "Phones and screens"),
        Binding("question_mark", "help", "Help"),
        Binding("q,Q", "app.quit", "Quit"),
    ]

    def __init__(self, condition: str | None, chosen: str | None) -> None:
        super().__init__()
        self._chosen = chosen  # A session ended by a slip must not go on under another id.
        self._condition = condition
        self._listing: wire.ParticipantList | None = None
        self._may_ask = False
        self._signals: tuple[str, ...] = ()

    def compose(self) -> ComposeResult:
        yield Heading()
        yield Warnings()
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Who is recording?"
            dialog.border_subtitle = "↑ ↓ choose · Enter begins"
            yield Static(id="waiting", markup=False)
            yield OptionList(id="people", compact=True)
            yield Select[str]([], prompt="Every condition, in order", compact=True)
            yield Static(id="refusal", markup=False)
        yield Footer(compact=True)

    def _ask_again(self) -> None:
        """People may be enrolled from a page, or by a command."""
        if self._may_ask and self.app.screen is self:
            self._may_ask = False
            self.post_message(Send(wire.ListPeople()))

    def on_mount(self) -> None:
        self.set_interval(_REFRESH_SECONDS, self._ask_again)

    def show(self, state: wire.State, *, connected: bool) -> None:
        self._may_ask &= state.controlling
        self._signals = state.signals
        if not connected:
            text = "The connection to the recorder is lost. Reconnecting…"
        elif not state.controlling:
            text = "Another controller is in charge. C takes control."
        else:
            text = state.message
        waiting = self.query_one("#waiting", Static)
        waiting.update(text)
        waiting.display = bool(text)

    def show_people(self, listing: wire.ParticipantList, enrolled: str | None) -> None:
        options, self._may_ask = self.query_one("#people", OptionList), True
        if listing == self._listing:
            return
        self._listing = listing
        if enrolled:
            self._chosen = enrolled
            self._say("")
        elif options.highlighted_option:
            self._chosen = options.highlighted_option.id
        options.clear_options()
        options.add_options(Option(_line(person), person.id) for person in listing.people)
        options.add_option(Option("+ Enrol a new participant"))
        ids = [person.id for person in listing.people]
        options.highlighted = ids.index(self._chosen) if self._chosen in ids else 0
        conditions = self.query_one(Select)
        conditions.display = len(listing.conditions) > 1
        condition = conditions.selection or self._condition
        conditions.set_options((Text(name), name) for name in listing.conditions)
        if condition in listing.conditions:
            conditions.value = condition
        elif condition:
            self._condition = None
            known = suggest(str(condition), listing.conditions)
            self._say(f'✖ There is no condition "{condition}".\n{known}')
        if conditions.display:
            self.query_one(".dialog").border_subtitle = "↑ ↓ choose · Tab: condition · Enter begins"

    def refuse(self, error: wire.ErrorEvent) -> None:
        self._say(f"✖ {error.cause}\n{error.remedy}")

    def _say(self, refusal: str) -> None:
        self.query_one("#refusal", Static).update(refusal)
        self.set_class(bool(refusal), "refused")

    def on_select_changed(self) -> None:
        self.query_one("#people").focus()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option.id is None:
            self.action_enrol()
            return
        self._chosen = event.option.id
        self._say("")
        assert self._listing
        if (person := self._listing.people[event.option_index]).needs_video_consent:
            self.app.push_screen(EnrolScreen(self._listing, person))
            return
        condition = self.query_one(Select).selection
        self.post_message(
            Send(wire.Open(participant=event.option.id, condition=condition, guided=True))
        )

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(self._signals))

    def action_enrol(self) -> None:
        if self._listing:
            self.app.push_screen(EnrolScreen(self._listing))


def _line(person: wire.ParticipantProgress) -> Text:
    done = "  ✔" if person.filled >= person.total else ""
    consent = person.consent + (", no video" if person.needs_video_consent else "")
    return Text(f"{person.id:<22} {person.filled:>5} of {person.total:<6} consent: {consent}{done}")
