"""`inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from lipcmd_collect.cli.options import CommonOptions, RawOption, argument, option, require_suffix

if TYPE_CHECKING:
    from lipcmd_collect.dataset.inspection import Inspection


def inspect(
    common: CommonOptions,
    take: Annotated[str, argument("TAKE|FILE", "A take's id or path, or any sound file.")],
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
) -> None:
    """Show one take, or say what a sound file holds."""
    from lipcmd_collect.dataset.inspection import inspect
    from lipcmd_collect.study.importing.decoding import RawFormat
    from lipcmd_collect.tui.inspection import print_inspection, verdict_text

    require_suffix(save, ".png", ".pdf", ".svg")
    form = None if raw is None else RawFormat.parse(raw)
    found = inspect(common.study, common.protocol, take, carrier, channel, form)
    if save:
        from lipcmd_collect.dataset.figure import save_figure

        save_figure(found, verdict_text(found).plain[2:], save)
        said = "\n".join([f"Saved {save}.", *found.channel_notes])
        common.show(_record(found) | {"figure": str(save)}, said)
    elif common.json:
        common.show(_record(found))
    else:
        print_inspection(found)
    if found.holds:
        common.show(None, f"\nIt holds {found.holds.summary}.\n{found.holds.advice}".rstrip())


def _record(found: "Inspection") -> dict[str, object]:
    verdict = found.verdict
    return {
        "path": str(found.path) if found.path else None,
        "sample_rate": found.rate,
        "seconds": round(found.seconds, 3),
        "channel": found.channel,
        "channels": len(found.samples),
        "file_channels": len(found.samples) + found.unshown_channels,
        "channel_faults": found.channel_faults,
        "carrier_hz": found.carrier_hz,
        "holds": found.holds and found.holds.record,
        "status": verdict.status,
        "reasons": verdict.reasons,
        "flags": verdict.flags,
        "advice": verdict.advice,
        "figures": verdict.figures,
        **(found.listed.facts() if found.listed else {}),
    }
