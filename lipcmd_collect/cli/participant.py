"""`participant` and its subcommands."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.options import (
    CommonOptions,
    ConsentChoice,
    ConsentOption,
    CoversOption,
    ParticipantArgument,
    argument,
    flag,
    option,
)
from lipcmd_collect.cli.output import lines, notify, table
from lipcmd_collect.errors import DiskError, UsageError
from lipcmd_collect.names import counted

if TYPE_CHECKING:
    from lipcmd_collect.study.withdrawal.plan import WithdrawalPlan

RECALL_STEPS = """\
Uploading a new release over an old one removes nothing: old files and their history stay online.
  Hugging Face: `hf repos delete NAME --repo-type dataset`, then upload to a new repository.
  Zenodo and other archives: ask their staff to remove each version's files."""


def add(
    common: CommonOptions,
    id: ParticipantArgument,
    consent: ConsentOption,
    covers: CoversOption = "",
    attribute: Annotated[
        list[str] | None, option("KEY=VALUE", "Such as age=31. Repeatable.")
    ] = None,
) -> None:
    """Enrol a participant who has agreed to the consent text."""
    from lipcmd_collect.study.participants.attributes import typed_attributes
    from lipcmd_collect.study.participants.consent import describe_consent, parse_covers
    from lipcmd_collect.study.participants.enrolment import enrol

    covered = parse_covers(covers)
    enrol(common.open(), id, consent.value, typed_attributes(attribute or []), covers=covered)
    common.show(
        {"participant": id, "consent": consent, "covers": covered},
        f"Enrolled {id}, with consent to {describe_consent(consent, covered)}.",
    )


def import_(
    common: CommonOptions,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A CSV or Excel file.")],
    consent: Annotated[
        ConsentChoice | None, typer.Option(case_sensitive=False, help="For lines that give none.")
    ] = None,
    attribute: Annotated[
        list[str] | None, option("COLUMN", "Keep a column that would be left out. Repeatable.")
    ] = None,
) -> None:
    """Enrol everyone on a roster.

    Its columns are `participant`, `consent`, `covers` and any attributes.
    """
    from lipcmd_collect.study.participants.roster import import_roster

    done = import_roster(common.open(), file, consent.value if consent else None, attribute or ())
    parts = {
        "Enrolled": done.new,
        "Attributes updated": done.updated,
        "Already enrolled": done.unchanged,
        "Left out, as they have withdrawn": done.withdrawn,
        "Columns left out, as they could say who a person is (--attribute COLUMN keeps one)": (
            done.columns_left_out
        ),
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
        common.show(
            {"participant": each.id, **record, "covers": each.covers, "attributes": attributes}
        )
        remarks = [
            "withdrawn" if each.withdrawn else "",
            "simulated" if each.simulated else "",
            f"covers {'+'.join(each.covers)}" if each.covers and not each.simulated else "",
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
    covers: CoversOption = "",
) -> None:
    """Record that a participant has changed their consent."""
    from lipcmd_collect.study.participants.consent import describe_consent, parse_covers
    from lipcmd_collect.study.participants.enrolment import change_consent, require_consent
    from lipcmd_collect.study.provenance import Provenance, releases_holding

    before, covered = require_consent(study := common.open(), id), parse_covers(covers)
    change_consent(study, id, level.value, covered)
    kept = {*covered, "video"} if "face" in covered else covered  # The mouth is part of the face.
    lost = [] if before.simulated else [each for each in before.covers if each not in kept]
    narrower = level == "record" or lost
    recall = releases_holding(study, Provenance.of_names(study, [id])) if narrower else []
    said = [f"{id} now consents to {describe_consent(level, covered)}."]
    if lost:
        said.append(f"It no longer covers {', '.join(lost)}.")
    if recall:
        said.append(f"The next release follows this. These still hold them: {', '.join(recall)}.")
        said.append(RECALL_STEPS)
    record = {"participant": id, "consent": level, "covers": covered, "releases": recall}
    common.show(record, "\n".join(said))


def withdraw(
    common: CommonOptions,
    id: ParticipantArgument,
    yes: Annotated[bool, flag("--yes", "Erase without asking.")] = False,
) -> None:
    """Erase a participant from every protocol, for good."""
    from lipcmd_collect.study.withdrawal.erasure import withdraw
    from lipcmd_collect.study.withdrawal.plan import plan_withdrawal

    opened = replace(common, study=common.study.resolve()).open()
    plan = plan_withdrawal(opened, id)
    if not (plan.again and plan.is_empty):
        notify("\n".join([f"Withdrawing {id} erases, for good:", *_to_erase(plan)]))
        if not (yes or _confirmed(id)):
            raise UsageError("Nothing was erased.", "To erase without being asked, add --yes.")
    done = withdraw(opened, id)
    plan, outputs = done.plan, done.plan.outputs
    erased = (
        *plan.paths,
        *plan.links.ours.values(),
        *(opened.root / f"{t.path}" for t in plan.imported),
    )
    unsure = [*outputs.unsure, *plan.links.others.values()]
    record = {
        "participant": id,
        "withdrawn": True,
        "takes": sum(plan.takes.values()),
        "erased": [str(path) for path in erased if not path.exists()],
        "left": list(map(str, done.left)),
        "releases": outputs.releases,
        "models": list(map(str, outputs.models)),
        "unsure": list(map(str, unsure)),
    }
    said = lines(
        f"{id} has withdrawn"
        + ("." if done.left else ". Only a record of the withdrawal is kept."),
        _listed(
            "Recall these releases, wherever they were shared; `split` makes the next:",
            outputs.releases,
        ),
        outputs.releases and RECALL_STEPS,
        _listed(
            "Recall or delete these models, which were trained on their takes:", outputs.models
        ),
        _listed("Look through these yourself, as they may hold the participant:", unsure),
        "Run the same command on every other station and backup.",
    )
    common.show(record, said)
    if done.left:
        left = [f"{path}: {why}" for path, why in done.left.items()]
        raise DiskError(
            _listed(f"The withdrawal of {id} is not finished. All is erased but these:", left),
            "Connect their disk, or close the program that has them open, then run this again. If "
            "a disk is gone for good, delete the link to it.",
        )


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
    common.show({"participant": new_id, "was": id, "takes": takes}, text)


def repair(
    common: CommonOptions,
    ids: Annotated[list[str], argument("ID...", "Folders in recordings/.")],
    same_person: Annotated[
        bool, flag("--same-person", "Two stations enrolled one person under this id.")
    ] = False,
    consent: Annotated[
        ConsentChoice | None,
        typer.Option(case_sensitive=False, help="What they agreed to, if their records disagree."),
    ] = None,
) -> None:
    """Repair a renamed folder, or a duplicate or damaged enrolment."""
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
        *(
            f"{counted(n, 'take')} of {id} with the very same samples, from an import"
            for id, n in Counter(take.head.participant for take in plan.imported).items()
        ),
        *(str(path) for path in plan.outputs.derived if path.exists()),
        *(f"the whole release {folder}" for folder in plan.outputs.local_releases),
        *(f"{target}, which {link} links to" for link, target in plan.links.ours.items()),
    ]
    return [f"  {part}" for part in parts if part]


def _listed(title: str, names: Sequence[object]) -> str:
    return lines(title, *(f"  {name}" for name in names)) if names else ""
