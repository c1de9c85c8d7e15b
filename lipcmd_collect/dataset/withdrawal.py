"""Erasing a person from a study, and saying what has to be recalled."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lipcmd_collect.dataset.problems import remains
from lipcmd_collect.dataset.pruning import TableFilter
from lipcmd_collect.dataset.release.history import listed_in, release_lock, releases_holding
from lipcmd_collect.errors import DataError, DiskError
from lipcmd_collect.files.disk import (
    erase,
    is_system_file,
    list_visible,
    sync_folder,
    write_durably,
)
from lipcmd_collect.names import name_problem, random_id
from lipcmd_collect.study.corrections.reassignment import undecided, unfinished
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import read_head, read_journal
from lipcmd_collect.study.participants.enrolment import (
    find_participant,
    participant_lock,
    participants,
    require_current_id,
)
from lipcmd_collect.study.participants.participant import Participant, write_record
from lipcmd_collect.study.provenance import registered_outputs, share_outputs
from lipcmd_collect.study.records import INNER_PATH, SessionHead, Withdrawal, fingerprint
from lipcmd_collect.study.take_index import journal_paths, read_index, session_paths

_DERIVED_FOLDERS = ("reports", "features", "models")


@dataclass
class WithdrawalPlan:
    """What a withdrawal does. Making one changes nothing."""

    participant: str
    again: bool  # The tombstone is there already.
    enrolments: set[str]
    takes: dict[str, int] = field(default_factory=dict)  # WAV files, by protocol.
    own: list[Path] = field(default_factory=list)  # All in their folder but the tombstone.
    places: list[Path] = field(default_factory=list)  # Of their files in others' folders, ever.
    copies: list[Path] = field(default_factory=list)  # Those that are there now.
    tables: dict[Path, bytes] = field(default_factory=dict)  # As they are to be.
    derived: dict[Path, Path] = field(default_factory=dict)  # With each one's register entry.
    releases: list[str] = field(default_factory=list)  # To recall.
    local_releases: list[Path] = field(default_factory=list)
    models: list[Path] = field(default_factory=list)  # To recall.
    unsure: list[Path] = field(default_factory=list)  # May hold them, but is not ours to erase.

    @property
    def is_empty(self) -> bool:
        return not (self.own or self.copies or self.tables or self.derived or self.local_releases)


def plan_withdrawal(study: Study, participant_id: str) -> WithdrawalPlan:
    person = find_participant(study, participant_id)
    require_current_id(person)
    _refuse_others(study, person)
    heads = [head for _, head in _heads(study, person.id) if head.enrolment not in person.renamed]
    known = person.enrolment_ids or {head.enrolment for head in heads} or {random_id()}
    plan = WithdrawalPlan(person.id, person.withdrawn, known)
    home = study.recordings / person.id
    plan.own = [path for path in remains(study, person) if path.parent == home]
    plan.takes = {p.name: sum(1 for _ in p.rglob("[!.]*.wav")) for p in plan.own if p.is_dir()}
    noted = (study.recordings / copy for stone in person.all(Withdrawal) for copy in stone.copies)
    plan.places = sorted({*noted, *_copies(study, person, known)})
    plan.copies = [path for path in plan.places if path.exists()]
    # Tables and releases may know a session only as it was before it was reassigned.
    earlier = {path.stem for path in plan.places if path.suffix == ".jsonl"}
    theirs = TableFilter({person.id}, earlier)
    plan.tables = theirs.tables(study)
    releases = {name for name, _ in releases_holding(study, person.id)}
    for name in (each for each in list_visible(study.releases) if each not in releases):
        tables = (study.releases / name / "data").glob("[!.]*.csv")
        if any(map(theirs.table, tables)):
            releases.add(name)
    releases.update(name for head in heads for each in head.origins for name in each.releases)
    releases.update(name for stone in person.all(Withdrawal) for name in stone.releases)
    plan.releases = sorted(releases)
    plan.local_releases = [
        study.releases / n for n in list_visible(study.releases) if n in releases
    ]
    _add_derived(study, plan)
    packed = (study.releases / name for name in list_visible(study.releases))
    plan.unsure += [
        path for path in packed if path.name.startswith(tuple(f"{n}." for n in releases))
    ]
    return plan


def withdraw(study: Study, participant_id: str) -> WithdrawalPlan:
    """The tombstone comes first: nothing uses them after it, and a second run erases the rest."""
    try:
        return _withdraw(study, participant_id)
    except (OSError, DiskError) as error:
        fault = DiskError.of(error) if isinstance(error, OSError) else error
        raise DiskError(
            f"{fault.cause} The withdrawal of {participant_id} is not finished.", fault.remedy
        ) from error


def _withdraw(study: Study, participant_id: str) -> WithdrawalPlan:
    with participant_lock(study, participant_id):
        plan = plan_withdrawal(study, participant_id)
        _write_tombstones(study, plan)
        for path in plan.copies:
            share_outputs(study.root, path.relative_to(study.recordings).parts[0], participant_id)
        for path in (*plan.copies, *plan.own):
            erase(path)
        sync_folder(study.recordings / participant_id)
    with release_lock(study):
        # Looked for again, since a `split` may have ended meanwhile.
        rest = plan_withdrawal(study, participant_id)
        for path, entry in rest.derived.items():
            for each in (path, *path.parent.glob(f".{glob.escape(path.name)}.*.part"), entry):
                erase(each)
        for folder in rest.local_releases:
            erase(folder)
        for path, data in rest.tables.items():
            write_durably(path, data)
        for left_by_a_crash in (study.root / "manifests").rglob(".*.csv.*.part"):
            erase(left_by_a_crash)
    return plan


def _refuse_others(study: Study, person: Participant) -> None:
    """Nobody else's only copy may be erased with the folder."""
    if person.withdrawn and not person.fault:
        return
    several = len(person.people) > 1 or person.recorded_as - {person.id} or person.left_behind
    if person.fault and several:
        raise person.fault
    if name_problem(person.id):
        raise DataError(
            f'"{person.id}" is not the folder of a participant.', "Move it out of recordings/."
        )
    moved = _moved(study, person.id)
    for head in (head for _, head in _heads(study, person.id) if head.session not in moved):
        if head.enrolment in person.renamed or head.participant.lower() != person.id.lower():
            raise DataError(
                f"{head.session} in the folder of {person.id} is another person's.",
                "`lipcmd-collect validate` says how to move it. Then withdraw.",
            )
    for opened in study.with_takes_of(person.id):
        index = read_index(opened, person.id)
        for move in (each for each in index.moves if each.participant != person.id):
            if undecided(index, move.session) or unfinished(opened, index, move.session):
                raise DataError(
                    f"Takes of {move.participant} are still in the folder of {person.id}.",
                    f"First run `lipcmd-collect reassign {move.session} --protocol {opened.name}`.",
                )


def _moved(study: Study, participant_id: str) -> set[str]:
    ledgers = (read_index(each, participant_id) for each in study.with_takes_of(participant_id))
    return {move.session for index in ledgers for move in index.moves}


def _heads(study: Study, participant_id: str) -> Iterator[tuple[Path, SessionHead]]:
    for opened in study.with_takes_of(participant_id):
        for journal in journal_paths(opened.takes_folder(participant_id)):
            if isinstance(head := read_head(journal), SessionHead):
                yield journal, head


def _copies(study: Study, person: Participant, enrolments: set[str]) -> Iterator[Path]:
    """Wherever else their files are or were: before a reassignment, or copied by hand."""
    for journal, head in _heads(study, person.id):
        for origin in head.origins:
            if origin.participant != person.id:
                folder = study.recordings / origin.participant / journal.parent.name
                yield from session_paths(folder, origin.session)
    moved_on = _moved(study, person.id)
    for other in (each for each in participants(study, vacated=True) if each.id != person.id):
        home = study.recordings / other.id
        records = other.records | other.left_behind
        yield from (home / name for name, each in records.items() if each.enrolment in enrolments)
        if other.vacated and enrolments.issuperset(other.renamed):
            yield from (path for path in home.iterdir() if path.is_dir())
        for journal, head in _heads(study, other.id):
            if head.enrolment in enrolments:
                yield from session_paths(journal.parent, journal.stem)
        for opened in study.with_takes_of(other.id):
            for move in read_index(opened, other.id).moves:
                if move.participant == person.id and move.new_session not in moved_on:
                    yield from session_paths(opened.takes_folder(other.id), move.session)


def _add_derived(study: Study, plan: WithdrawalPlan) -> None:
    root = study.root.resolve()
    register = registered_outputs(root)
    # On a station that never saw a reassignment, their takes went by the folder they are in.
    ids = {plan.participant, *(p.relative_to(study.recordings).parts[0] for p in plan.copies)}
    for entry, record in register.items():
        if ids.isdisjoint(record.participants):
            continue
        path = root / record.path
        if record.kind == "model":
            plan.models.append(path)
        elif path.is_dir() and not any(root / name in path.parents for name in _DERIVED_FOLDERS):
            plan.unsure.append(path)  # A folder of the user's choosing may hold other things.
        else:
            plan.derived[path] = entry
    known = [root / record.path for record in register.values()]
    for folder in (root / name for name in _DERIVED_FOLDERS):
        for path in (folder / name for name in list_visible(folder) if not is_system_file(name)):
            if (path.is_file() or list_visible(path)) and not any(
                each.is_relative_to(path) or each == folder for each in known
            ):
                plan.unsure.append(path)


def _write_tombstones(study: Study, plan: WithdrawalPlan) -> None:
    """None is ever replaced, so that a merge keeps what each station knew."""
    stones = find_participant(study, plan.participant).all(Withdrawal)
    places = (path.relative_to(study.recordings).as_posix() for path in plan.places)
    found = {
        "copies": {place for place in places if re.match(INNER_PATH, place)},
        "releases": set(plan.releases),
        "fingerprints": set(map(fingerprint, _sums(study, plan))),
    }
    news = {
        name: sorted(values.difference(*(getattr(stone, name) for stone in stones)))
        for name, values in found.items()
    }
    enrolments = plan.enrolments - {stone.enrolment for stone in stones}
    if not enrolments and any(news.values()):
        enrolments = {min(plan.enrolments)}
    for enrolment in sorted(enrolments):
        stone = {"participant": plan.participant, "enrolment": enrolment, **news}
        mark = f"{enrolment}-{random_id()}"
        write_record(study.recordings / plan.participant, Withdrawal.model_validate(stone), mark)


def _sums(study: Study, plan: WithdrawalPlan) -> Iterator[str]:
    """The SHA-256 of each of their takes: as it was imported, stored and released."""
    own = (journal for journal, _ in _heads(study, plan.participant))
    for journal in (*own, *(path for path in plan.copies if path.suffix == ".jsonl")):
        for entry in read_journal(journal).entries:
            if entry.kind == "take":
                yield from (each.sha256 for each in (entry, entry.source) if each)
    for folder in plan.local_releases:
        yield from (row.sha256 for row in listed_in(folder) if row.participant == plan.participant)
