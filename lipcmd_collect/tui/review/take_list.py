"""The list of takes. It draws only the rows in sight, so its length costs nothing."""

from functools import lru_cache
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from lipcmd_collect.dataset.review import ListedTake
from lipcmd_collect.tui.widgets.verdicts import REJECTED, verdict_parts


class TakeList(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", show=False),
        Binding("down,j", "step(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "go_to(0)", show=False),
        Binding("end", "go_to(-1)", show=False),
    ]

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.takes: list[ListedTake] = []
        self.cursor = 0
        self._widths = (0, 0)
        self._strip = lru_cache(maxsize=512)(self._draw)

    @property
    def chosen(self) -> ListedTake | None:
        return self.takes[self.cursor] if self.takes else None

    def show(self, takes: list[ListedTake], cursor: int = 0) -> None:
        self.takes = takes
        people = {each.take.head.participant for each in takes}
        slots = {each.take.record.slot[:2] for each in takes}
        self._widths = (
            max(map(len, people), default=0),
            max((_slot(*slot, 99).cell_len for slot in slots), default=0),
        )
        self._strip.cache_clear()
        self.virtual_size = Size(0, len(takes))
        self._move(cursor)

    def action_step(self, rows: int) -> None:
        self._move(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self._move(self.cursor + pages * self.size.height)

    def action_go_to(self, index: int) -> None:
        self._move(index % (len(self.takes) or 1))

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self._move(self.scroll_offset.y + offset.y)

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        return self._strip(index, width, index == self.cursor)

    def _draw(self, index: int, width: int, chosen: bool) -> Strip:
        if index >= len(self.takes):
            return Strip.blank(width, self.rich_style)
        line = self._line(self.takes[index], chosen=chosen)
        line.truncate(width, overflow="ellipsis", pad=True)
        if chosen:
            line.stylize("bold on #1f3a5f")
        return Strip(line.render(self.app.console)).apply_style(self.rich_style)

    def _move(self, cursor: int) -> None:
        self.cursor = max(0, min(cursor, len(self.takes) - 1))
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True)
        self.refresh()
        self.post_message(self.Moved())

    def _line(self, listed: ListedTake, *, chosen: bool) -> Text:
        (sign, words), take = verdict_of(listed), listed.take
        slot = _slot(*take.record.slot)
        slot.truncate(min(self._widths[1], self.size.width // 2), overflow="ellipsis", pad=True)
        cells = [
            Text("▶" if chosen else " "),
            sign,
            Text(take.head.participant.ljust(self._widths[0])),
        ]
        return Text(" ").join([*cells, slot, words, Text("✎" if take.notes else "")])


def verdict_of(listed: ListedTake) -> tuple[Text, Text]:
    """The sign and the words, which tell of a person's decision before the checks'."""
    sign, words = verdict_parts(listed.take.record.reasons, listed.take.record.flags, "good")
    if listed.fate in ("current", "rejected"):
        return sign, words
    mark, style = ("·", "dim") if listed.fate in ("replaced", "unprompted") else ("✖", REJECTED)
    doubts = f"; {words.plain}" if listed.take.record.flags else ""
    return Text(mark, style), Text(listed.fate + doubts, style)


def _slot(word: str, condition: str, repetition: int) -> Text:
    return Text.assemble(
        word, (f" #{repetition}" + ("" if condition == "default" else f" {condition}"), "dim")
    )
