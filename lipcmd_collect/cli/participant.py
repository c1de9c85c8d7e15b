"""`participant` and its subcommands."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.options import (
    CommonOptions,
    ConsentChoice,
    ConsentOption,
    ParticipantArgument,
    argument,
    flag,
    option,
)
from lipcmd_collect.cli.output import notify, table
from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import counted

if TYPE_CHECKING:
    from lipcmd_collect.study.withdrawal import WithdrawalPlan


def add(
    common: CommonOptions,
    id: ParticipantArgument,
    consent: ConsentOption,
    attribute: Annotated[
        list[str] | None, option("KEY=VALUE", "Such as age=31. Repeatable.")
    ] = None,
) -> None:
    """Enrol a participant who has agreed to the consent text."""
    from lipcmd_collect.study.participants.enrolment import enrol
    from lipcmd_collect.study.participants.roster import typed_attributes

    enrol(common.open(), id, consent.value, typed_attributes(attribute or []))
    common.show(
        {"participant": id, "consent": consent}, f"Enrolled {id}, with consent to {consent}."
    )


def import_(
    common: CommonOptions,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A CSV file.")],
    consent: Annotated[
        ConsentChoice | None, typer.Option(case_sensitive=False, help="For lines that give none.")
    ] = None,
) -> None:
    """Enrol everyone on a roster.

    Its columns are `participant`, `consent` and any attributes.
    """
    from lipcmd_collect.study.participants.roster import import_roster

    done = import_roster(common.open(), file, consent.value if consent else None)
    parts = {
        "Enrolled": done.new,
        "Attributes updated": done.updated,
        "Already enrolled": done.unchanged,
        "Left out, as they have withdrawn": done.withdrawn,
        "Columns left out, as they could say who a person is": done.columns_left_out,
    }
    lines = (f"{title}: {', '.join(names)}." for title, names in parts.items() if names)
    common.show(asdict(done), "\n".join(lines))


def list_(common: CommonOptions) -> None:
    """List everyone who is enrolled."""
    from lipcmd_collect.study.participants.enrolment import participants

    rows = []
    for each in participants(common.open()):
        attributes = {} if each.withdrawn else each.attributes
        record = {"consent": each.consent, "simulated": each.simulated, "withdrawn": each.withdrawn}
        common.show({"participant": each.id, **record, "attributes": attributes})
        remarks = [
            "withdrawn" if each.withdrawn else "",
            "simulated" if each.simulated else "",
            "has a problem: run `validate`" if each.fault else "",
            *(f"{key}={value}" for key, value in attributes.items()),
        ]
        rows.append((each.id, each.consent or "none", ", ".join(filter(None, remarks))))
    nobody = "Nobody is enrolled. Use `lipcmd-collect participant add ID --consent record`."
    common.show(None, table(("participant", "consent", ""), rows) if rows else nobody)


def consent(
    common: CommonOptions,
    id: ParticipantArgument,
    level: Annotated[
        ConsentChoice, argument("LEVEL", "What they now agree to.", case_sensitive=False)
    ],
) -> None:
    """Record that a participant has changed their consent."""
    from lipcmd_collect.study.participants.enrolment import change_consent
    from lipcmd_collect.study.provenance import Provenance, releases_holding

    change_consent(study := common.open(), id, level.value)
    recall = releases_holding(study, Provenance.of_names(study, [id])) if level == "record" else []
    text = f"{id} now consents to {level}."
    if recall:
        text += f"\nThe next release leaves them out. These still hold them: {', '.join(recall)}."
    common.show({"participant": id, "consent": level, "releases": recall}, text)


def withdraw(
    common: CommonOptions,
    id: ParticipantArgument,
    yes: Annotated[bool, flag("--yes", "Erase without asking.")] = False,
) -> None:
    """Erase a participant from every protocol, for good."""
    from lipcmd_collect.study.withdrawal import plan_withdrawal, withdraw

    opened = replace(common, study=common.study.resolve()).open()
    plan = plan_withdrawal(opened, id)
    if not (plan.again and plan.is_empty):
        notify("\n".join([f"Withdrawing {id} erases, for good:", *_to_erase(plan)]))
        if not (yes or _confirmed(id)):
            raise UsageError("Nothing was erased.", "To erase without being asked, add --yes.")
    done = withdraw(opened, id)
    erased = (*done.own, *done.copies, *done.derived, *done.local_releases)
    record = {
        "participant": id,
        "withdrawn": True,
        "takes": sum(done.takes.values()),
        "erased": [str(path) for path in erased],
        "releases": done.releases,
        "models": list(map(str, done.models)),
        "unsure": list(map(str, done.unsure)),
    }
    common.show(record, "\n".join(_afterwards(done)))


def rename(
    common: CommonOptions,
    id: ParticipantArgument,
    new_id: Annotated[str, argument("NEW", "An id that is not taken.")],
    enrolment: Annotated[str | None, option("ID", "Which person, where two share the id.")] = None,
) -> None:
    """Give a participant another id, in every protocol."""
    from lipcmd_collect.study.corrections.rename import rename

    takes = rename(common.open(), id, new_id, enrolment)
    text = f"{id} is now {new_id}: {counted(takes, 'take')} moved."
    text += " The split rule uses the id, so their test slots change." if takes else ""
    common.show({"participant": new_id, "was": id, "takes": takes}, text)


def repair(
    common: CommonOptions,
    ids: Annotated[list[str], argument("ID...", "Folders in recordings/.")],
    same_person: Annotated[
        bool, flag("--same-person", "Two stations enrolled one person under this id.")
    ] = False,
    consent: Annotated[
        ConsentChoice | None,
        typer.Option(case_sensitive=False, help="What they agreed to, where that is in doubt."),
    ] = None,
) -> None:
    """Mend a renamed folder, or a double or damaged enrolment."""
    from lipcmd_collect.study.participants.repair import repair

    opened = common.open()
    for id in ids:
        done = repair(opened, id, consent.value if consent else None, same_person=same_person)
        common.show({"participant": id, "done": done}, "\n".join(done) or f"{id} needs no repair.")


def _confirmed(id: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print(f"Type {id} to go on: ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip() == id


def _to_erase(plan: "WithdrawalPlan") -> list[str]:
    parts = [
        *(f"{counted(n, 'take')} of {name}, with their journals" for name, n in plan.takes.items()),
        "their enrolment, attributes and consent records",
        *(f"the old copy {path}" for path in plan.copies),
        f"their rows in {counted(len(plan.tables), 'table')}" if plan.tables else "",
        *(str(path) for path in plan.derived if path.exists()),
        *(f"the whole release {folder}" for folder in plan.local_releases),
    ]
    return [f"  {part}" for part in parts if part]


def _afterwards(done: "WithdrawalPlan") -> list[str]:
    lines = [f"{done.participant} has withdrawn, and only a tombstone remains in their folder."]
    lists: dict[str, Sequence[object]] = {
        "Recall these releases, wherever they were shared; `split` makes the next:": done.releases,
        "Recall or delete these models, which were trained on their takes:": done.models,
        "Look through these yourself, as they may hold the participant:": done.unsure,
    }
    for title, names in lists.items():
        lines += [title, *(f"  {name}" for name in names)] if names else []
    return [*lines, "Run the same command on every other station and backup."]
