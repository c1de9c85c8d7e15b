"""Finding all of a person in a study. Nothing is changed here."""

import csv
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.table_output import read_table
from lipcmd_collect.names import name_problem, random_id
from lipcmd_collect.study.corrections.moves import Moves
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import read_head, read_journal
from lipcmd_collect.study.participants.enrolment import (
    find_participant,
    participants,
    require_current_id,
)
from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.provenance import Provenance
from lipcmd_collect.study.pruning import TableFilter
from lipcmd_collect.study.records import ImportSource, SessionHead, Withdrawal, fingerprint
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_index import read_indexes
from lipcmd_collect.study.withdrawal.links import Links
from lipcmd_collect.study.withdrawal.outputs import AffectedOutputs, find_outputs
from lipcmd_collect.study.withdrawal.tombstones import Tombstones

_HASH_COLUMNS = ("sha256", "video_sha256", "mouth_sha256")  # Of a release's tables.


@dataclass
class WithdrawalPlan:
    participant: str
    again: bool  # The tombstone is there already.
    provenance: Provenance
    takes: Counter[str] = field(default_factory=Counter)  # By protocol.
    hashes: set[str] = field(default_factory=set)  # Of their files: imported, stored and released.
    sources: list[ImportSource] = field(default_factory=list)
    own: list[Path] = field(default_factory=list)  # All in their folder but the tombstone.
    copies: list[Path] = field(default_factory=list)  # In other people's folders.
    imported: list[Take] = field(default_factory=list)  # Their recordings, under other ids.
    tables: dict[Path, bytes] = field(default_factory=dict)  # As they are to be.
    outputs: AffectedOutputs = field(default_factory=AffectedOutputs)
    links: Links = field(default_factory=Links)

    @property
    def stretches(self) -> set[tuple[str, float, float]]:
        """As a tombstone has them."""
        cut = {sha256 for each in self.sources if each.stretch for sha256 in each.hashes}
        return {
            (fingerprint(sha256), *each.span)
            for each in self.sources
            for sha256 in cut.intersection(each.hashes)
        }

    @property
    def paths(self) -> list[Path]:
        """All that is to be erased."""
        return [*self.copies, *self.own, *self.outputs.derived, *self.outputs.local_releases]

    @property
    def is_empty(self) -> bool:
        return not (self.paths or self.tables or self.imported)


def files_of(
    study: Study, person: Participant, sessions: Container[str]
) -> tuple[list[Path], list[Path]]:
    """A person's files: in their own folder, and in other people's. Journals come last."""
    copies = []
    for other in (each for each in participants(study, vacated=True) if each.id != person.id):
        folder = study.recordings / other.id
        if other.vacated and person.enrolment_ids.issuperset(other.renamed):
            copies += _erasable_files(folder)
            continue
        records = (other.records | other.left_behind).items()
        copies += [
            folder / name for name, each in records if each.enrolment in person.enrolment_ids
        ]
        copies += sorted(path for path in folder.glob("*/*") if path.stem in sessions)
    return _erasable_files(study.recordings / person.id), copies


def plan_withdrawal(study: Study, participant_id: str) -> WithdrawalPlan:
    person = find_participant(study, participant_id)
    require_current_id(person)
    journals = _journals_of(study, person)
    enrolments = person.enrolment_ids or {head.enrolment for head in journals.values()}
    sessions = {id for head in journals.values() for id in head.ids}
    theirs = Provenance.of_withdrawn(person) | Provenance(
        enrolments=frozenset(enrolments or {random_id()}), sessions=frozenset(sessions)
    )
    plan = WithdrawalPlan(person.id, person.withdrawn, theirs)
    for path, head in journals.items():
        for take in (entry for entry in read_journal(path).entries if entry.kind == "take"):
            plan.takes[path.parent.name] += bool(take.file) and head.participant == person.id
            plan.hashes.update(each.sha256 for each in take.signal_files)
            if take.source:
                plan.hashes.update(take.source.hashes)
                plan.sources.append(take.source)
    _add_imported(study, person, plan)
    plan.own, plan.copies = files_of(study, person, plan.provenance.sessions)
    imported = frozenset(id for take in plan.imported for id in take.head.ids)
    plan.tables = TableFilter(
        {person.id}, plan.provenance.sessions, {f"{take.path}" for take in plan.imported}
    ).tables(study)
    recalled = [name for tombstone in person.all(Withdrawal) for name in tombstone.releases]
    plan.outputs = find_outputs(study, plan.provenance | Provenance(sessions=imported), recalled)
    for table in (
        path for each in plan.outputs.local_releases for path in each.glob("data/t*.csv")
    ):
        with suppress(OSError, ValueError, KeyError, csv.Error):
            rows = (row for row in read_table(table) if row["session"] in plan.provenance.sessions)
            cells = (cell for row in rows for cell in row.items())
            plan.hashes.update(text for name, text in cells if name in _HASH_COLUMNS)
    files = [study.root / file.path for take in plan.imported for file in take.files]
    plan.links.add([*plan.own, *plan.copies, *files], {*study.protocol_names(), *plan.takes})
    plan.links.add([*plan.outputs.derived, *plan.outputs.local_releases], ours=True)
    return plan


def _erasable_files(folder: Path) -> list[Path]:
    kept = {*folder.glob("withdrawal-*.json"), *folder.glob("renaming-*.json")}
    return sorted(set(folder.iterdir()) - kept)


def _add_imported(study: Study, person: Participant, plan: WithdrawalPlan) -> None:
    """A session that holds nothing else counts as theirs, and its journal goes too."""
    marks = tuple(map(fingerprint, plan.hashes))
    new = Withdrawal(
        participant=person.id, enrolment="new", fingerprints=marks, stretches=tuple(plan.stretches)
    )
    tombstones = Tombstones([person], new)
    for name in study.recorded_protocols():
        for owner, index in read_indexes(study.with_protocol(name)):
            takes = [
                take for take in index.takes if take.head.session not in plan.provenance.sessions
            ]
            if owner.id != person.id and (copies := tombstones.copies_among(takes, study.root)):
                plan.imported += (found := copies[person.id])
                left = Counter(t.head.ids for t in takes) - Counter(t.head.ids for t in found)
                whole = frozenset(id for t in found if not left[t.head.ids] for id in t.head.ids)
                plan.provenance |= Provenance(sessions=whole)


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
