"""The experimenter's lines: who and what is being recorded, and how far it has come."""

from rich.table import Table
from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget

from lipcmd_collect import wire

_METER_DBFS = (-80, 0)
_METER_COLUMNS = 27


class Heading(Widget):
    state: reactive[wire.State | None] = reactive(None)
    link = reactive("")

    def render(self) -> Table | str:
        if not (state := self.state):
            return ""
        parts = [state.participant, state.condition, state.protocol]
        left = Text("  ·  ".join(filter(None, parts)), "bold")
        source = (
            ("SIMULATED", "reverse") if state.simulated else (state.device or "no device", "dim")
        )
        return _spread(left, Text.assemble(source, "  ", self.link))


class ProgressLine(Widget):
    progress = reactive(wire.Progress())
    tone_dbfs: reactive[float | None] = reactive(None)

    def __init__(self, *, has_level: bool) -> None:
        super().__init__()
        self._has_level = has_level

    def render(self) -> Table:
        filled, total = self.progress.filled, self.progress.total
        count = f" {filled}/{total}  {_time_left(self.progress.seconds_left)}"
        tone = Text("sound off" if self._has_level else "", "dim")
        if self.tone_dbfs is not None:
            low, high = _METER_DBFS
            share = (self.tone_dbfs - low) / (high - low)
            tone = Text.assemble("level ", _bar(share, 8), f" {self.tone_dbfs:.0f} dBFS")
        room = self.content_size.width - len(count) - (_METER_COLUMNS if self._has_level else 1)
        return _spread(Text.assemble(_bar(filled / (total or 1), room), count), tone)


def _bar(share: float, width: int) -> Text:
    full = round(max(0, min(1, share)) * width)
    return Text.assemble(("━" * full, "#58a6ff"), ("─" * (width - full), "dim"))


def _time_left(seconds: int) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours:
        return f"{hours} h {minutes:02} min left"
    return f"{minutes} min left" if seconds >= 60 else f"{seconds} s left" if seconds else ""


def _spread(left: Text, right: Text) -> Table:
    line = Table.grid(expand=True)
    line.add_column(no_wrap=True)
    line.add_column(justify="right", no_wrap=True)
    line.add_row(left, right)
    return line
