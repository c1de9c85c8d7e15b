"""`inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from lipcmd_collect.cli.options import CommonOptions, argument, option, require_suffix

if TYPE_CHECKING:
    from lipcmd_collect.dataset.inspection import Inspection


def inspect(
    common: CommonOptions,
    take: Annotated[str, argument("TAKE|FILE", "A take's id or path, or any sound file.")],
    save: Annotated[
        Path | None, option("FILE", "Save a figure: .png, .pdf or .svg.", "--save", "--png", "-o")
    ] = None,
    carrier: Annotated[
        int | None, option("HZ", "A file's tone. Default: the one found in it.", min=1000)
    ] = None,
    channel: Annotated[
        int | None, option("N", "A file's channel. Default: the one with the tone.", min=1)
    ] = None,
) -> None:
    """Show one take's Doppler map, verdict and figures."""
    from lipcmd_collect.dataset.inspection import inspect
    from lipcmd_collect.tui.inspection import print_inspection, verdict_text

    require_suffix(save, ".png", ".pdf", ".svg")
    found = inspect(common.study, common.protocol, take, carrier, channel)
    if save:
        from lipcmd_collect.dataset.figure import save_figure

        save_figure(found, verdict_text(found).plain[2:], save)
        common.show(_record(found) | {"figure": str(save)}, f"Saved {save}.")
    elif common.json:
        common.show(_record(found))
    else:
        print_inspection(found)


def _record(found: "Inspection") -> dict[str, object]:
    verdict = found.verdict
    return {
        "path": str(found.path) if found.path else None,
        "sample_rate": found.rate,
        "seconds": round(found.seconds, 3),
        "channel": found.channel,
        "carrier_hz": found.carrier_hz,
        "status": verdict.status,
        "reasons": verdict.reasons,
        "flags": verdict.flags,
        "advice": verdict.advice,
        "figures": verdict.figures,
        **(found.listed.facts() if found.listed else {}),
    }
