"""`inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from lipcmd_collect.cli.options import CommonOptions, RawOption, argument, option, require_suffix

if TYPE_CHECKING:
    from lipcmd_collect.dataset.inspection import Inspection


def inspect(
    common: CommonOptions,
    take: Annotated[str, argument("TAKE|FILE", "A take's id or path, or any sound or video file.")],
    save: Annotated[
        Path | None, option("FILE", "Save a figure: .png, .pdf or .svg.", "--save", "--png", "-o")
    ] = None,
    carrier: Annotated[
        int | None,
        option("HZ", "Read a file as this one tone. Default: what is found in it.", min=1000),
    ] = None,
    channel: Annotated[
        int | None,
        option("N", "One channel of a file. Default: all, or the one with the stimulus.", min=1),
    ] = None,
    raw: RawOption = None,
    view: Annotated[
        Literal["face", "mouth"] | None,
        option("face|mouth", "What a video file shows. Default: a face, unless it is tiny."),
    ] = None,
) -> None:
    """Show one take, or say what a sound or video file holds."""
    from lipcmd_collect.dataset.inspection import inspect
    from lipcmd_collect.study.importing.pcm import RawFormat
    from lipcmd_collect.tui.inspection import print_inspection, verdict_text

    require_suffix(save, ".png", ".pdf", ".svg")
    form = None if raw is None else RawFormat.parse(raw)
    found = inspect(common.study, common.protocol, take, carrier, channel, form, view)
    if save:
        from lipcmd_collect.dataset.figure import save_figure

        save_figure(found, verdict_text(found).plain[2:], save)
        said = "\n".join([f"Saved {save}.", *found.remarks])
        common.show(_record(found) | {"figure": str(save)}, said)
    elif common.json:
        common.show(_record(found))
    else:
        print_inspection(found)
    if holds := found.sound and found.sound.holds:
        common.show(None, f"\nIt holds {holds.summary}.\n{holds.advice}".rstrip())


def _record(found: "Inspection") -> dict[str, object]:
    verdict, sound, film = found.verdict, found.sound, found.film
    return {
        "path": str(found.path) if found.path else None,
        "sample_rate": sound and sound.rate,
        "seconds": round(found.seconds, 3),
        "channel": sound and sound.channel,
        "channels": len(sound.samples) if sound else 0,
        "file_channels": len(sound.samples) + sound.unshown_channels if sound else 0,
        "channel_faults": sound.channel_faults if sound else {},
        "carrier_hz": sound and sound.carrier_hz,
        "holds": sound and sound.holds and sound.holds.record,
        "video": film and film.record,
        "remarks": found.remarks,
        "status": verdict.status,
        "reasons": verdict.reasons,
        "flags": verdict.flags,
        "advice": verdict.advice,
        "figures": verdict.figures,
        **found.facts,
    }
