"""Picking a recent take: to redo it, to keep it, or to say that it was another word."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from lipcmd_collect import wire
from lipcmd_collect.tui.session.messages import Send
from lipcmd_collect.tui.widgets.recent import name_of, verdict_of

_MAX_WORDS_SHOWN = 200


class TakePicker(ModalScreen[None]):
    """It is open for as long as the recorder says that a take is being picked."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel"),
        Binding("o,O", "relabel"),
        Binding("k,K", "keep"),
        Binding("q,Q", "app.quit"),
    ]

    def __init__(self, takes: Sequence[wire.TakeResult], pause: wire.Pause) -> None:
        super().__init__()
        self._takes = takes[::-1]
        self._pause = pause

    @property
    def _take(self) -> wire.TakeResult:
        return self._takes[self.query_one(OptionList).highlighted or 0]

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Which take?", "↑ ↓ choose · Esc cancels"
            yield OptionList(*map(_line, self._takes), classes="choices", compact=True)
            yield Static(id="keys")

    def on_mount(self) -> None:
        prompts = [take.prompt for take in self._takes]
        at = next((at for at, prompt in enumerate(prompts) if prompt == self._pause.pick), 0)
        self.query_one(OptionList).highlighted = at

    def on_option_list_option_highlighted(self) -> None:
        take, name = self._take, name_of(self._take)
        name.truncate(60, overflow="ellipsis")
        lines = [Text.assemble(("Enter  ", "bold"), "Redo ", name)]
        if _is_stored(take):
            lines.append(Text.assemble(("O      ", "bold"), "That was another word"))
        if _is_stored(take) and not take.counts:
            lines.append(Text.assemble(("K      ", "bold"), "Keep it after all"))
        self.query_one("#keys", Static).update(Text("\n").join(lines))

    def on_option_list_option_selected(self) -> None:
        self.post_message(Send(wire.Redo(slot=self._take)))

    def action_cancel(self) -> None:
        self.post_message(Send(wire.Resume(pause=self._pause)))

    def action_keep(self) -> None:
        if (take := self._take).id and _is_stored(take) and not take.counts:
            self.post_message(Send(wire.Restore(take=take.id)))

    def action_relabel(self) -> None:
        if _is_stored(self._take):
            self.app.push_screen(WordPicker(self._take))


class WordPicker(ModalScreen[None]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]

    def __init__(self, take: wire.TakeResult) -> None:
        super().__init__()
        self._take = take
        self._words: Sequence[str] = ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Which word was it?"
            dialog.border_subtitle = "↑ ↓ choose · Enter saves · Esc goes back"
            yield Static(Text.assemble("It was prompted as ", name_of(self._take), "."))
            yield Input(placeholder="type to search", compact=True, classes="row")
            yield OptionList(classes="choices", compact=True)

    def on_mount(self) -> None:
        self.post_message(Send(wire.SimpleInstruction(type="words")))

    def show_words(self, words: Sequence[str]) -> None:
        self._words = [word for word in words if word != self._take.word]
        self.on_input_changed()

    def on_input_changed(self) -> None:
        """With nothing typed none is chosen, so that a stray Enter mislabels no take."""
        typed = self.query_one(Input).value.strip().casefold()
        found = sorted(
            (w for w in self._words if typed in w.casefold()), key=lambda w: w.casefold() != typed
        )
        options = self.query_one(OptionList).clear_options()
        options.add_options(Option(Text(word), word) for word in found[:_MAX_WORDS_SHOWN])
        options.highlighted = 0 if typed and found else None

    def action_move(self, step: int) -> None:
        options = self.query_one(OptionList)
        (options.action_cursor_down if step > 0 else options.action_cursor_up)()

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self._take.id and event.option.id:
            self.post_message(Send(wire.Relabel(take=self._take.id, word=event.option.id)))


def _line(take: wire.TakeResult) -> Text:
    condition = [] if take.condition == "default" else [Text(take.condition, "dim")]
    return Text(" ").join([name_of(take), *condition, *verdict_of(take)])


def _is_stored(take: wire.TakeResult) -> bool:
    return take.id is not None and take.status == "accepted"
