"""`review`."""

from typing import Annotated

import typer

from lipcmd_collect.cli.options import CommonOptions, option
from lipcmd_collect.cli.output import has_terminal, table


def review(
    common: CommonOptions,
    participant: Annotated[str | None, option("ID", "Only this participant's takes.")] = None,
    word: Annotated[str | None, option("TEXT", "Only this word's.")] = None,
    flag: Annotated[
        str | None,
        option("NAME", "Only such takes: flagged, rejected, noted, or a code such as voice."),
    ] = None,
) -> None:
    """Look through the takes, and reject or restore them. With no terminal, list them."""
    from lipcmd_collect.dataset.review import StudyReview

    reviewing = StudyReview(common.open())
    wanted = reviewing.filter(participant, word, flag)
    if reviewing.takes and has_terminal() and not common.json:
        from lipcmd_collect.tui.review.app import ReviewApp

        (app := ReviewApp(reviewing, wanted)).run()
        raise typer.Exit(app.return_code or 0)
    rows = []
    for listed in wanted.among(reviewing.takes):
        take = listed.take
        record = {key: getattr(take.record, key) for key in ("time", "reasons", "flags", "figures")}
        common.show(listed.facts() | record | {"seconds": take.seconds, "path": take.path})
        tags = (*listed.tags, "simulated") if take.head.simulated else listed.tags
        rows.append((take.id, take.head.participant, *take.record.slot, ", ".join(tags)))
    headings = ("take", "participant", "word", "condition", "repetition", "")
    common.show(
        None, table(headings, rows) if rows else f"{reviewing.study.name} has no such takes."
    )
