"""`status`, `sessions` and `manifest`: what a study holds."""

from dataclasses import asdict

from lipcmd_collect.cli.options import CommonOptions, ParticipantOption
from lipcmd_collect.cli.output import lines, table
from lipcmd_collect.names import counted, takes_text


def status(common: CommonOptions) -> None:
    """Show how far each participant has come."""
    from lipcmd_collect.dataset.status import status
    from lipcmd_collect.study.participants.enrolment import participants
    from lipcmd_collect.study.take_index import read_index

    statuses, protocol = status(study := common.open()), study.protocol
    columns = ("filled", "missing", "flagged", "rejected", "sessions")
    totals = {name: sum(getattr(each, name) for each in statuses) for name in columns}
    simulated = any(each.simulated for each in statuses)
    rows = [
        (s.participant, s.consent or "none", *(getattr(s, name) for name in columns))
        for s in statuses
    ]
    title = f"{study.name}: {counted(len(protocol.slots), 'slot')} a participant."
    title += " These takes are simulated." if simulated else ""
    body = [table(("participant", "consent", *columns), [*rows, ("all", "", *totals.values())])]
    for name in protocol.conditions if len(protocol.conditions) > 1 else ():
        wanted = len(protocol.active_words) * protocol.repetitions_in(name) * len(statuses)
        body.append(f"{name}: {sum(each.conditions[name] for each in statuses):,} of {wanted:,}")
    if still := sum(each.still for each in statuses):
        from lipcmd_collect.dataset.problems import still_notice

        body.append(still_notice(still))
    simulated_people = (each for each in participants(study) if each.simulated)
    if not simulated and any(read_index(study, each.id).takes for each in simulated_people):
        body.append(
            "Simulated takes no longer count, because there are real ones. "
            "`lipcmd-collect simulate --discard` deletes them."
        )
    common.show(
        {
            "protocol": study.name,
            "simulated": simulated,
            **totals,
            "participants": list(map(asdict, statuses)),
        },
        lines(title, *(body if rows else ["Nobody is enrolled."])),
    )


def sessions(common: CommonOptions, participant: ParticipantOption = None) -> None:
    """List the sessions, with their ids."""
    from lipcmd_collect.dataset.status import sessions

    rows = []
    for head, takes in sessions(study := common.open(), participant):
        record = head.model_dump(include={"session", "participant", "time", "simulated", "origins"})
        common.show({**record, "takes": takes.total(), "conditions": takes})
        remarks = [*takes, "simulated"] if head.simulated else [*takes]
        remarks += (f"was {each.session} of {each.participant}" for each in head.origins[-1:])
        began = head.time[:16].replace("T", " ")
        rows.append((head.session, head.participant, began, takes.total(), ", ".join(remarks)))
    headings = ("session", "participant", "began (UTC)", "takes", "conditions")
    common.show(None, table(headings, rows) if rows else f"{study.name} has no sessions.")


def manifest(common: CommonOptions) -> None:
    """Write manifest.csv, the table of the takes that are in use."""
    from lipcmd_collect.dataset.manifest import write_rows
    from lipcmd_collect.dataset.scan import scan

    (found := scan(common.open())).require_valid()
    path = write_rows(found.study, "manifest", found.rows)
    common.show(
        {
            "manifest": path,
            "takes": len(found.rows),
            "simulated": found.simulated,
            "notices": found.notices,
        },
        lines(
            *found.notices,
            f"Wrote {takes_text(len(found.rows), found.simulated)} to {common.study / path}.",
        ),
    )
