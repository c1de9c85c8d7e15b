"""Commands that correct what was recorded, on the record."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from lipcmd_collect.cli.options import (
    HERE,
    JsonOption,
    ParticipantOption,
    ProtocolOption,
    StudyOption,
    open_study,
)
from lipcmd_collect.cli.output import count, show, table

TakesArgument = Annotated[
    list[str],
    typer.Argument(metavar="TAKE...", help="A take's id or path, or a whole session's id."),
]


def sessions(
    participant: ParticipantOption = None,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """List the sessions, with their ids."""
    from lipcmd_collect.study.participants.enrolment import require_consent
    from lipcmd_collect.study.take_index import read_index, read_indexes

    opened, rows = open_study(study, protocol), []
    chosen = [read_index(opened, require_consent(opened, participant).id)] if participant else None
    for index in chosen or read_indexes(opened):
        takes = Counter((take.head.session, take.record.condition) for take in index.takes)
        for head in index.sessions:
            counts = {name: n for (session, name), n in takes.items() if session == head.session}
            record = head.model_dump(
                include={"session", "participant", "time", "simulated", "origins"}
            )
            show(json, {**record, "takes": sum(counts.values()), "conditions": counts}, "")
            remarks = [*counts, *["simulated"] * head.simulated]
            remarks += (f"was {each.session} of {each.participant}" for each in head.origins[-1:])
            began = head.time[:16].replace("T", " ")
            rows.append(
                (head.session, index.participant, began, sum(counts.values()), ", ".join(remarks))
            )
    if not json:
        headings = ("session", "participant", "began (UTC)", "takes", "conditions")
        show(json, {}, table(headings, rows) if rows else f"{opened.name} has no sessions.")


def reject(
    takes: TakesArgument,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Reject takes. Their files stay, and can be restored."""
    _review(takes, "reject", study, protocol, json)


def restore(
    takes: TakesArgument,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Make takes their slots' current ones again."""
    _review(takes, "restore", study, protocol, json)


def reassign(
    session: Annotated[
        str, typer.Argument(metavar="SESSION", help="Its id, or any take's id or path.")
    ],
    participant: Annotated[
        str | None, typer.Option(metavar="ID", help="Who was really recorded.")
    ] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="NAME", help="The set-up that was really used.")
    ] = None,
    was: Annotated[
        str | None, typer.Option(metavar="NAME", help="Change only this condition's takes.")
    ] = None,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Move a session to the right participant or condition."""
    from lipcmd_collect.dataset.reassign import reassign

    done = reassign(open_study(study, protocol), session, participant, condition, was)
    moved = done.moved
    lines = [
        f"{count(moved.takes, 'take')} moved. The session is now {done.session} of "
        f"{done.participant}, whose consent is {done.consent or 'withdrawn'}."
    ]
    if moved.renumbered:
        lines.append(f"{moved.renumbered:,} took a free repetition, as their own was filled.")
    if moved.spare:
        lines.append(
            f"{moved.spare:,} found no free repetition, and are kept behind the takes that were "
            "there. `restore` makes one current."
        )
    if done.reviews:
        lines.append(f"Applied {count(done.reviews, 'review')} from another station.")
    if done.releases:
        lines.append(f"These releases may hold it as it was: {', '.join(done.releases)}.")
    record = {**asdict(done), **asdict(moved)}
    del record["moved"]
    show(json, record, "\n".join(lines))


def _review(
    references: list[str],
    action: Literal["reject", "restore"],
    study: Path,
    protocol: str | None,
    as_json: bool,
) -> None:
    from lipcmd_collect.dataset.review import decide

    verb = "Rejected" if action == "reject" else "Restored"
    for take, current in decide(open_study(study, protocol), references, action):
        who, slot = take.head.participant, take.record.slot
        outcome = f"{current.id} is current" if current else "the slot is back on the schedule"
        show(
            as_json,
            {
                "take": take.id,
                "path": take.path,
                "action": action,
                "current": current and current.id,
            },
            f"{verb} {take.id} ({who}, {slot.word} #{slot.repetition}); {outcome}.",
        )


COMMANDS = (sessions, reject, restore, reassign)
