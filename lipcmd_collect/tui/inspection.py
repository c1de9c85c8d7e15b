"""One recording, printed in the terminal."""

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from lipcmd_collect.dataset.inspection import Inspection
from lipcmd_collect.names import printable
from lipcmd_collect.signals.acoustic.doppler import HALF_BAND_HZ
from lipcmd_collect.tui.widgets.half_blocks import coloured_lines, plain_lines
from lipcmd_collect.tui.widgets.verdicts import verdict_parts

_MARGIN = 7  # For the frequencies.
_MAX_COLUMNS, _MAX_ROWS = 160, 23


def print_inspection(take: Inspection) -> None:
    console = Console(highlight=False)
    console.print(Text(printable(take.title), "bold"))
    if take.image.size:
        console.print(_map(take, console), end="")
    console.print(Text("  ").join([verdict_text(take), Text(take.verdict.advice)]))
    facts = [
        f"{take.seconds:.2f} s at {take.rate:,} Hz",
        f"carrier {take.stimulus.carrier_hz:,} Hz",
    ]
    facts += [f"channel {take.channel}"] if take.channel > 1 else []
    facts += [take.listed.take.id] if take.listed else []
    console.print(Text(" · ".join(facts)))
    console.print(Text("  ".join(f"{k}={v:g}" for k, v in take.verdict.figures.items()), "dim"))
    for note in take.listed.take.notes if take.listed else ():
        console.print(Text(f"Note: {printable(note.text)}"))


def verdict_text(take: Inspection) -> Text:
    return Text(" ").join(verdict_parts(take.verdict.reasons, take.verdict.flags, "good"))


def _map(take: Inspection, console: Console) -> Segments:
    columns = max(min(console.width, _MAX_COLUMNS) - _MARGIN, 20)
    rows = max(min(console.height - 10, _MAX_ROWS), 5) | 1  # Odd, so that one row is the carrier's.
    coloured = console.color_system in ("truecolor", "256") and not console.no_color
    labels = {0: f"+{HALF_BAND_HZ} Hz", rows // 2: "tone", rows - 1: f"−{HALF_BAND_HZ} Hz"}
    lines = (coloured_lines if coloured else plain_lines)(take.image, columns, rows)
    lines.append([Segment("0 s" + f"{take.seconds:.2f} s".rjust(columns - 3), Style(dim=True))])
    return Segments(
        segment
        for number, line in enumerate(lines)
        for segment in (
            Segment(f"{labels.get(number, '')} ".rjust(_MARGIN), Style(dim=True)),
            *line,
            Segment.line(),
        )
    )
