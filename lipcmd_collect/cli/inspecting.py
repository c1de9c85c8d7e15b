"""Showing one recording: in the terminal, as JSON, or as a figure."""

from pathlib import Path

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from lipcmd_collect.cli.output import printable
from lipcmd_collect.dataset.inspection import Inspection
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.signals.acoustic.doppler import HALF_BAND_HZ
from lipcmd_collect.study.provenance import register_output
from lipcmd_collect.tui.widgets.half_blocks import coloured_lines, plain_lines
from lipcmd_collect.tui.widgets.verdicts import verdict_parts

_MARGIN = 7  # For the frequencies.
_MAX_COLUMNS, _MAX_ROWS = 160, 23


def record_of(take: Inspection) -> dict[str, object]:
    verdict = take.verdict
    record: dict[str, object] = {
        "path": str(take.path) if take.path else None,
        "sample_rate": take.rate,
        "seconds": round(take.seconds, 3),
        "channel": take.channel,
        "carrier_hz": take.carrier_hz,
        "status": "accepted" if verdict.accepted else "rejected",
        "reasons": verdict.reasons,
        "flags": verdict.flags,
        "advice": verdict.advice,
        "figures": verdict.figures,
    }
    if card := take.card:
        head = card.take.head
        record |= {"id": card.take.id, "participant": head.participant}
        record |= card.take.record.slot._asdict()
        record |= {"simulated": head.simulated, "fate": card.fate, "notes": card.notes}
    return record


def save_figure(take: Inspection, path: Path) -> None:
    from lipcmd_collect.dataset.figure import figure_of

    if not take.image.size:
        raise DataError("This take has no audio to draw.", "Leave out --save to see its verdict.")
    data = figure_of(take, _verdict(take).plain[2:], path.suffix[1:].lower())
    if take.study and take.card:
        register_output(take.study.root, path, "picture", [take.card.take.head.participant])
    write_durably(path, data)


def draw(take: Inspection) -> None:
    console = Console(highlight=False)
    console.print(Text(printable(take.title), "bold"))
    if take.image.size:
        console.print(_map(take, console), end="")
    console.print(Text("  ").join([_verdict(take), Text(take.verdict.advice)]))
    facts = [f"{take.seconds:.2f} s at {take.rate:,} Hz", f"carrier {take.carrier_hz:,} Hz"]
    facts += [f"channel {take.channel}"] * (take.channel > 1)
    facts += [take.card.take.id] if take.card else []
    console.print(Text(" · ".join(facts)))
    console.print(Text("  ".join(f"{k}={v:g}" for k, v in take.verdict.figures.items()), "dim"))
    for note in take.card.notes if take.card else ():
        console.print(Text(f"Note: {printable(note)}"))


def _verdict(take: Inspection) -> Text:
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
