"""One recording, printed in the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from lipcmd_collect.dataset.filmstrip import padded_maps
from lipcmd_collect.dataset.inspection import Inspection
from lipcmd_collect.names import counted, printable
from lipcmd_collect.signals.acoustic.image import row_axis
from lipcmd_collect.tui.widgets.film_lines import opening_lines, strip_lines
from lipcmd_collect.tui.widgets.half_blocks import MARGIN, coloured_lines, plain_lines, with_axis
from lipcmd_collect.tui.widgets.verdicts import FLAGGED, verdict_parts

_MAX_COLUMNS, _MAX_ROWS = 160, 23
_STRIP_ROWS = (7, 11)  # At least and at most.
_OPENING_ROWS = 5


def print_inspection(take: Inspection) -> None:
    console, sound, film = Console(highlight=False), take.sound, take.film
    console.print(Text(printable(take.title), "bold"))
    lines = _pictures(take, console)
    console.print(Segments(part for line in lines for part in (*line, Segment.line())), end="")
    console.print(Text("  ").join([verdict_text(take), Text(take.verdict.advice)]))
    for line in take.remarks:
        console.print(Text(line, FLAGGED if sound and sound.channel_faults else ""))
    facts = [f"{take.seconds:.2f} s" + (f" at {sound.rate:,} Hz" if sound else "")]
    if sound:
        hz = sound.stimulus.one_tone_hz
        facts.append(f"carrier {hz:,} Hz" if hz else str(sound.stimulus))
    if film:
        facts.append(f"{counted(len(film.seen), 'frame')} of {film.size[0]} x {film.size[1]}")
    facts += [str(take.facts["id"])] if take.facts else []
    console.print(Text(" · ".join(facts)))
    console.print(Text("  ".join(f"{k}={v:g}" for k, v in take.verdict.figures.items()), "dim"))
    for note in take.notes:
        console.print(Text(f"Note: {printable(note)}"))


def verdict_text(take: Inspection) -> Text:
    sound = take.sound
    good = f"channel {sound.channel} is good" if sound and sound.unshown_channels else "good"
    return Text(" ").join(verdict_parts(take.verdict.reasons, take.verdict.flags, good))


def _pictures(take: Inspection, console: Console) -> Iterator[list[Segment]]:
    columns, room = max(min(console.width, _MAX_COLUMNS) - MARGIN, 20), console.height - 8
    coloured = console.color_system in ("truecolor", "256") and not console.no_color
    times = [_dim("0 s" + f"{take.seconds:.2f} s".rjust(columns - 3))]
    if film := take.film:
        rows = min(max(room // 3, _STRIP_ROWS[0]), _STRIP_ROWS[1])
        yield from strip_lines(film, take.seconds, columns, rows, coloured=coloured)
        room -= rows
        if not take.sound:
            yield from (*opening_lines(film, take.seconds, columns, _OPENING_ROWS), times)
    if not ((sound := take.sound) and sound.image.size):
        return
    room = min(room, _MAX_ROWS + 2) // len(sound.image) - 2
    rows = max(room, 5) | 1  # Odd, so that one row is the carrier's.
    images = padded_maps(sound.image, take.seconds) if film else sound.image
    for number, image in enumerate(images, 1):
        if len(sound.image) > 1:
            yield [_dim(f"Microphone {number}")]
        lines = (coloured_lines if coloured else plain_lines)(image, columns, rows)
        yield from (*with_axis(lines, row_axis(sound.stimulus)), times)


def _dim(text: str) -> Segment:
    return Segment(" " * MARGIN + text, Style(dim=True))
