"""One recording, printed in the terminal."""

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from lipcmd_collect.dataset.inspection import Inspection
from lipcmd_collect.names import printable
from lipcmd_collect.signals.acoustic.image import Shades, row_axis
from lipcmd_collect.tui.widgets.half_blocks import MARGIN, coloured_lines, plain_lines, with_axis
from lipcmd_collect.tui.widgets.verdicts import DOUBTED, verdict_parts

_MAX_COLUMNS, _MAX_ROWS = 160, 23


def print_inspection(take: Inspection) -> None:
    console = Console(highlight=False)
    console.print(Text(printable(take.title), "bold"))
    for number, image in enumerate(take.image if take.image.size else (), 1):
        if len(take.image) > 1:
            console.print(Text(f"{'':{MARGIN}}Microphone {number}", "dim"))
        console.print(_map(image, take, console), end="")
    console.print(Text("  ").join([verdict_text(take), Text(take.verdict.advice)]))
    for line in take.channel_notes:
        console.print(Text(line, DOUBTED if take.channel_faults else ""))
    low, high = take.stimulus.band_hz
    facts = [
        f"{take.seconds:.2f} s at {take.rate:,} Hz",
        f"carrier {low:,} Hz" if low == high else str(take.stimulus),
    ]
    facts += [take.listed.take.id] if take.listed else []
    console.print(Text(" · ".join(facts)))
    console.print(Text("  ".join(f"{k}={v:g}" for k, v in take.verdict.figures.items()), "dim"))
    for note in take.listed.take.notes if take.listed else ():
        console.print(Text(f"Note: {printable(note.text)}"))


def verdict_text(take: Inspection) -> Text:
    good = f"channel {take.channel} is good" if take.unshown_channels else "good"
    return Text(" ").join(verdict_parts(take.verdict.reasons, take.verdict.flags, good))


def _map(image: Shades, take: Inspection, console: Console) -> Segments:
    columns = max(min(console.width, _MAX_COLUMNS) - MARGIN, 20)
    room = min(console.height - 8, _MAX_ROWS + 2) // len(take.image) - 2
    rows = max(room, 5) | 1  # Odd, so that one row is the carrier's.
    coloured = console.color_system in ("truecolor", "256") and not console.no_color
    lines = (coloured_lines if coloured else plain_lines)(image, columns, rows)
    times = f"{'':{MARGIN}}0 s" + f"{take.seconds:.2f} s".rjust(columns - 3)
    lines = [*with_axis(lines, row_axis(take.stimulus)), [Segment(times, Style(dim=True))]]
    return Segments(segment for line in lines for segment in (*line, Segment.line()))
