"""Commands about people."""

from typing import Annotated

import typer

from lipcmd_collect.cli.options import (
    HERE,
    Consent,
    ConsentOption,
    JsonOption,
    ParticipantArgument,
    ProtocolOption,
    StudyOption,
    open_study,
)
from lipcmd_collect.cli.output import show, table

app = typer.Typer(help="Enrol and list participants.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def add(
    id: ParticipantArgument,
    consent: ConsentOption,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Enrol a participant who has agreed to the consent text."""
    from lipcmd_collect.study.participants import enrol

    enrol(open_study(study, protocol), id, consent.value)
    show(
        json, {"participant": id, "consent": consent}, f"Enrolled {id}, with consent to {consent}."
    )


@app.command("consent")
def change(
    id: ParticipantArgument,
    consent: Annotated[
        Consent, typer.Argument(case_sensitive=False, help="What they now agree to.")
    ],
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Record that a participant has changed their consent."""
    from lipcmd_collect.study.participants import change_consent

    change_consent(open_study(study, protocol), id, consent.value)
    show(json, {"participant": id, "consent": consent}, f"{id} now consents to {consent}.")


@app.command("list")
def list_(
    study: StudyOption = HERE, protocol: ProtocolOption = None, json: JsonOption = False
) -> None:
    """List everyone who is enrolled."""
    from lipcmd_collect.study.participants import participants

    people = participants(open_study(study, protocol))
    rows = []
    for each in people:
        record = {"consent": each.consent, "simulated": each.simulated, "withdrawn": each.withdrawn}
        show(json, {"participant": each.id, **record}, "")
        remark = "withdrawn" if each.withdrawn else "simulated" if each.simulated else ""
        rows.append((each.id, each.consent or "none", remark))
    if not json:
        nobody = "Nobody is enrolled. Use `lipcmd-collect participant add ID --consent record`."
        show(json, {}, table(("participant", "consent", ""), rows) if rows else nobody)
