"""Commands that show takes: one of them, all of them to review, or the study as a page."""

from pathlib import Path
from typing import Annotated

import typer

from lipcmd_collect.cli import options as o
from lipcmd_collect.cli.output import count, show, table
from lipcmd_collect.errors import UsageError


def inspect(
    take: Annotated[
        str,
        typer.Argument(metavar="TAKE|FILE", help="A take's id or path, or any sound file."),
    ],
    save: Annotated[
        Path | None,
        typer.Option(
            "--save", "--png", "-o", metavar="FILE", help="Save a figure: .png, .pdf or .svg."
        ),
    ] = None,
    carrier: Annotated[
        int | None,
        typer.Option(metavar="HZ", min=1000, help="A file's tone. Default: the one found in it."),
    ] = None,
    channel: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="A file's channel. Default: the one with the tone."),
    ] = None,
    study: o.StudyOption = o.HERE,
    protocol: o.ProtocolOption = None,
    json: o.JsonOption = False,
) -> None:
    """Show one take's Doppler map, verdict and figures."""
    from lipcmd_collect.cli import inspecting
    from lipcmd_collect.dataset.inspection import inspect_file, inspect_take, study_holding

    _require_suffix(save, ".png", ".pdf", ".svg")
    file = next((path for path in (Path(take), study / take) if path.is_file()), None)
    if not file:
        bare_file = Path(take).suffix.lower() == ".wav" and not Path(take).parent.name
        if bare_file or not (study / "protocols").is_dir():
            raise UsageError(
                f'There is no file "{take}".', "Check the path. For a take's id, give --study DIR."
            )
        found = inspect_take(o.open_study(study, protocol), take)
    elif holder := study_holding(file):
        found = inspect_take(holder, str(file.resolve()))
    else:
        found = inspect_file(file, carrier, channel)
    if found.card and (carrier not in (None, found.carrier_hz) or channel not in (None, 1)):
        raise UsageError(
            f"This take has one channel, and a tone of {found.carrier_hz} Hz.",
            "Leave out --carrier and --channel.",
        )
    if save:
        inspecting.save_figure(found, save)
    elif not json:
        inspecting.draw(found)
    record = inspecting.record_of(found) | ({"figure": str(save)} if save else {})
    show(json, record, f"Saved {save}." if save else "")


def review(
    participant: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this participant's takes.")
    ] = None,
    word: Annotated[str | None, typer.Option(metavar="TEXT", help="Only this word's.")] = None,
    flag: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Such as doubted, rejected, noted, voice or gap."),
    ] = None,
    study: o.StudyOption = o.HERE,
    protocol: o.ProtocolOption = None,
    json: o.JsonOption = False,
) -> None:
    """Look through the takes, and reject or restore them. With no terminal, list them."""
    from lipcmd_collect.cli.controlling import has_terminal
    from lipcmd_collect.cli.reviewing import StudyShelf

    shelf = StudyShelf(o.open_study(study, protocol))
    wanted = shelf.wanted(participant, word, flag)
    if shelf.takes and has_terminal() and not json:
        from lipcmd_collect.tui.review.app import ReviewApp

        (app := ReviewApp(shelf, wanted)).run()
        raise typer.Exit(app.return_code or 0)
    rows = []
    for take in wanted.among(shelf.takes):
        record = take._asdict() | {"path": shelf.path_of(take)}
        del record["verdict"]
        show(json, record | vars(take.verdict), "")
        tags = ", ".join((*take.tags, *["simulated"] * take.simulated))
        rows.append((take.id, take.participant, take.word, take.condition, take.repetition, tags))
    if not json:
        headings = ("take", "participant", "word", "condition", "repetition", "")
        show(json, {}, table(headings, rows) if rows else f"{shelf.name} has no such takes.")


def report(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: reports/NAME.html."),
    ] = None,
    study: o.StudyOption = o.HERE,
    protocol: o.ProtocolOption = None,
    json: o.JsonOption = False,
) -> None:
    """Write the study's progress and faults as one HTML file."""
    from lipcmd_collect.dataset.report.page import write_report

    _require_suffix(output, ".html", ".htm")
    opened = o.open_study(study, protocol)
    path = (output or study / "reports" / f"{opened.name}.html").absolute()
    found = write_report(opened, path)
    takes = count(found.current, "simulated take" if found.simulated else "take")
    show(
        json,
        {"report": str(path), "takes": found.current, "simulated": found.simulated},
        f"Reported on {takes}. Open it in a browser:\n{path.as_uri()}",
    )


def _require_suffix(path: Path | None, *suffixes: str) -> None:
    """So a slip of the hand cannot write over a recording or a protocol."""
    if path and path.suffix.lower() not in suffixes:
        raise UsageError(
            f"Cannot save as {path}.", f"Give a file name that ends in {' or '.join(suffixes)}."
        )


COMMANDS = (inspect, review, report)
