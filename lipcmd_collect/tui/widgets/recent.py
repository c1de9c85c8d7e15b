"""The latest takes and their verdicts."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget

from lipcmd_collect import wire
from lipcmd_collect.tui.widgets.verdicts import figures_line, verdict_parts


class RecentTakes(Widget):
    """The newest is at the top, beside its map."""

    takes: reactive[Sequence[wire.TakeResult]] = reactive(())

    def render(self) -> Text:
        width, height = self.content_size
        shown = list(reversed(self.takes))[:height]
        if not shown:
            return Text("No takes yet.", "dim")
        names = [name_of(take) for take in shown]
        room = min(max(cell_len(name.plain) for name in names), max(width // 2, width - 28))
        lines = []
        for take, name in zip(shown, names, strict=True):
            sign, words = verdict_of(take)
            name.truncate(room, overflow="ellipsis", pad=True)
            lines.append(Text(" ").join([sign, name, words]))
        lines[0].stylize("bold")
        if height > 5 and (figures := figures_line(shown[0].figures)):
            lines.insert(1, Text(f"  {figures}", "dim"))
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return Text("\n").join(lines[:height])


def verdict_of(take: wire.TakeResult) -> tuple[Text, Text]:
    """The sign and the words."""
    if take.redone:
        return Text("↻", "dim"), Text("redone", "dim")
    flags = [flag for flag in take.flags if not (take.counts and flag == "no_movement")]
    return verdict_parts(take.reasons, flags, "saved" if take.id else "good")


def name_of(take: wire.TakeResult) -> Text:
    return Text.assemble(take.word, (f" #{take.repetition}" if take.id else " practice", "dim"))
