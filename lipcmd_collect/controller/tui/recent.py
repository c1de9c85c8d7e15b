"""The latest takes and their verdicts."""

from collections.abc import Sequence

from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget

from lipcmd_collect import wire


class RecentTakes(Widget):
    takes: reactive[Sequence[wire.Outcome]] = reactive(())

    def render(self) -> Text:
        newest_first = list(reversed(self.takes))[: self.content_size.height]
        if not newest_first:
            return Text("No takes yet.", "dim")
        return Text("\n", no_wrap=True, overflow="ellipsis").join(map(_line, newest_first))


def _line(take: wire.Outcome) -> Text:
    faults = ", ".join((*take.reasons, *take.flags)).replace("_", " ")
    if take.status == "rejected":
        sign, verdict, style = "✖", f"rejected: {faults}", "#ff7b72"
    elif take.flags:
        sign, verdict, style = "?", f"doubted: {faults}", "#e3b341"
    else:
        sign, verdict, style = "✔", "saved" if take.id else "good", "#56d364"
    name = Text(take.word)
    name.append(f" #{take.repetition}" if take.id else " (practice)", "dim")
    name.truncate(22, overflow="ellipsis", pad=True)
    return Text.assemble((f"{sign} ", style), name, " ", (verdict, style))
