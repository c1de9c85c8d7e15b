"""Erasing a person from a study, and saying what has to be recalled."""

import csv
import glob
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lipcmd_collect.errors import DataError, DiskError, explain
from lipcmd_collect.files.disk import (
    erase,
    is_system_file,
    list_visible,
    sync_folder,
    write_durably,
)
from lipcmd_collect.files.table_output import read_table
from lipcmd_collect.names import name_problem, random_id
from lipcmd_collect.study.corrections.moves import Moves
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import read_head, read_journal
from lipcmd_collect.study.participants.enrolment import (
    find_participant,
    participant_lock,
    participants,
    require_current_id,
)
from lipcmd_collect.study.participants.participant import Participant, write_record
from lipcmd_collect.study.provenance import (
    Provenance,
    registered_outputs,
    release_provenance,
    releases_holding,
)
from lipcmd_collect.study.pruning import TableFilter
from lipcmd_collect.study.records import SessionHead, Withdrawal, fingerprint

_OUTPUT_FOLDERS = ("reports", "features", "models", "releases")


@dataclass
class WithdrawalPlan:
    """What a withdrawal does. Making one changes nothing."""

    participant: str
    again: bool  # The tombstone is there already.
    provenance: Provenance
    takes: Counter[str] = field(default_factory=Counter)  # By protocol.
    hashes: set[str] = field(default_factory=set)  # Of their files: imported, stored and released.
    own: list[Path] = field(default_factory=list)  # All in their folder but the tombstone.
    copies: list[Path] = field(default_factory=list)  # In other people's folders.
    tables: dict[Path, bytes] = field(default_factory=dict)  # As they are to be.
    derived: dict[Path, Path] = field(default_factory=dict)  # With each one's register entry.
    releases: list[str] = field(default_factory=list)  # To recall.
    local_releases: list[Path] = field(default_factory=list)
    models: list[Path] = field(default_factory=list)  # To recall.
    unsure: list[Path] = field(default_factory=list)  # May hold them, but is not ours to erase.

    @property
    def is_empty(self) -> bool:
        return not (self.own or self.copies or self.tables or self.derived or self.local_releases)


def withdrawn_provenance(person: Participant) -> Provenance:
    sessions = frozenset(id for stone in person.all(Withdrawal) for id in stone.sessions)
    return Provenance(enrolments=frozenset(person.enrolment_ids), sessions=sessions)


def remains(
    study: Study, person: Participant, sessions: Container[str]
) -> tuple[list[Path], list[Path]]:
    """A person's files: in their own folder, and in other people's. Journals come last."""
    home = study.recordings / person.id
    kept = {*home.glob("withdrawal-*.json"), *home.glob("renaming-*.json")}
    copies = []
    for other in (each for each in participants(study, vacated=True) if each.id != person.id):
        folder = study.recordings / other.id
        records = (other.records | other.left_behind).items()
        copies += [
            folder / name for name, each in records if each.enrolment in person.enrolment_ids
        ]
        if other.vacated and person.enrolment_ids.issuperset(other.renamed):
            copies += sorted(path for path in folder.iterdir() if path.is_dir())
        else:
            copies += sorted(path for path in folder.glob("*/*") if path.stem in sessions)
    return sorted(set(home.iterdir()) - kept), copies


def plan_withdrawal(study: Study, participant_id: str) -> WithdrawalPlan:
    person = find_participant(study, participant_id)
    require_current_id(person)
    journals = _journals_of(study, person)
    enrolments = person.enrolment_ids or {head.enrolment for head in journals.values()}
    sessions = {id for head in journals.values() for id in head.ids}
    theirs = withdrawn_provenance(person) | Provenance(
        enrolments=frozenset(enrolments or {random_id()}), sessions=frozenset(sessions)
    )
    plan = WithdrawalPlan(person.id, person.withdrawn, theirs)
    for path, head in journals.items():
        for take in (entry for entry in read_journal(path).entries if entry.kind == "take"):
            plan.takes[path.parent.name] += bool(take.file) and head.participant == person.id
            plan.hashes.update(each.sha256 for each in (*take.signal_files, take.source) if each)
    plan.own, plan.copies = remains(study, person, theirs.sessions)
    plan.tables = TableFilter({person.id}, theirs.sessions).tables(study)
    _add_releases(study, person, plan)
    _add_outputs(study, plan)
    return plan


def withdraw(study: Study, participant_id: str) -> WithdrawalPlan:
    """The tombstone comes first. Nothing uses them after it, and a second run erases the rest."""
    try:
        with participant_lock(study, participant_id):
            plan = plan_withdrawal(study, participant_id)
            _write_tombstones(study, plan)
            for path in (*plan.copies, *plan.own):
                erase(path)
            sync_folder(study.recordings / participant_id)
        with study.release_lock():
            _erase_outputs(
                study, plan_withdrawal(study, participant_id)
            )  # A `split` may have ended.
    except (OSError, DiskError) as error:
        told = explain(error)
        raise DiskError(
            f"{told.cause} The withdrawal of {participant_id} is not finished.", told.remedy
        ) from error
    return plan


def _journals_of(study: Study, person: Participant) -> dict[Path, SessionHead]:
    """Their sessions' journals, in any folder. Refuses a folder that holds anyone else's."""
    if person.fault and (
        len(person.people) > 1 or person.recorded_as - {person.id} or person.left_behind
    ):
        raise person.fault
    if name_problem(person.id):
        raise DataError(
            f'"{person.id}" is not the folder of a participant.', "Move it out of recordings/."
        )
    paths = sorted(study.recordings.glob("[!.]*/[!.]*/[!.]*.jsonl"))
    heads = {path: head for path in paths if isinstance(head := read_head(path), SessionHead)}
    replaced = {id for head in heads.values() for id in head.ids[:-1]}
    owners = {}  # Of the sessions whose move is not finished.
    for name in {path.parent.name for path in heads}:
        moves = Moves.read(study.with_protocol(name))
        for takes in filter(moves.not_arrived, moves.old_copies()):
            owners[takes[0].head.session] = moves.destination(takes[0].head.session)[0].id
    found = {}
    for path, head in heads.items():
        at_home, owner = path.parents[1].name == person.id, owners.get(head.session)
        if at_home and owner not in (None, person.id):
            raise DataError(
                f"Takes of {owner} are still in the folder of {person.id}.",
                f"Run `lipcmd-collect reassign {head.session} --protocol {path.parent.name}`.",
            )
        if not owner and head.session in replaced:
            continue
        if at_home and (
            head.enrolment in person.renamed or head.participant.lower() != person.id.lower()
        ):
            raise DataError(
                f"{head.session} in the folder of {person.id} is another person's.",
                "`lipcmd-collect validate` says how to move it. Then withdraw.",
            )
        if owner == person.id or (
            not owner and (at_home or head.enrolment in person.enrolment_ids)
        ):
            found[path] = head
    return found


def _add_releases(study: Study, person: Participant, plan: WithdrawalPlan) -> None:
    noted = (name for stone in person.all(Withdrawal) for name in stone.releases)
    plan.releases = sorted({*releases_holding(study, plan.provenance), *noted})
    plan.local_releases = [
        study.releases / n for n in list_visible(study.releases) if n in plan.releases
    ]
    for table in (path for folder in plan.local_releases for path in folder.glob("data/t*.csv")):
        with suppress(OSError, ValueError, KeyError, csv.Error):
            rows = (row for row in read_table(table) if row["session"] in plan.provenance.sessions)
            plan.hashes.update(row["sha256"] for row in rows)


def _add_outputs(study: Study, plan: WithdrawalPlan) -> None:
    root, register = study.root.resolve(), registered_outputs(study)
    folders = [root / name for name in _OUTPUT_FOLDERS]
    for entry, output in register.items():
        path = root / output.path
        if output.kind == "release" or not output.made_from.overlaps(plan.provenance):
            continue
        if output.kind == "model":
            plan.models.append(path)
        elif path.is_dir() and not any(folder in path.parents for folder in folders):
            plan.unsure.append(path)  # A folder of the user's choosing may hold other things.
        else:
            plan.derived[path] = entry
    known = [root / output.path for output in register.values()]
    known += (root / "releases" / name for name in release_provenance(study))
    for folder in folders:
        for path in (folder / name for name in list_visible(folder) if not is_system_file(name)):
            registered = any(each.is_relative_to(path) or each == folder for each in known)
            if (path.is_file() or list_visible(path)) and not registered:
                plan.unsure.append(path)


def _erase_outputs(study: Study, plan: WithdrawalPlan) -> None:
    for path, entry in plan.derived.items():
        for each in (path, *path.parent.glob(f".{glob.escape(path.name)}.*.part"), entry):
            erase(each)
    for folder in plan.local_releases:
        erase(folder)
    for path, data in plan.tables.items():
        write_durably(path, data)
    for left_by_a_crash in (study.root / "manifests").rglob(".*.csv.*.part"):
        erase(left_by_a_crash)


def _write_tombstones(study: Study, plan: WithdrawalPlan) -> None:
    """None is ever replaced, so that a merge keeps what each station knew."""
    stones = find_participant(study, plan.participant).all(Withdrawal)
    found = {
        "sessions": set(plan.provenance.sessions),
        "releases": set(plan.releases),
        "fingerprints": set(map(fingerprint, plan.hashes)),
    }
    new = {
        name: sorted(values.difference(*(getattr(stone, name) for stone in stones)))
        for name, values in found.items()
    }
    enrolments = set(plan.provenance.enrolments) - {stone.enrolment for stone in stones}
    if not enrolments and any(new.values()):
        enrolments = {min(plan.provenance.enrolments)}
    for enrolment in sorted(enrolments):
        stone = Withdrawal.model_validate(
            {"participant": plan.participant, "enrolment": enrolment, **new}
        )
        write_record(study.recordings / plan.participant, stone, f"{enrolment}-{random_id()}")
