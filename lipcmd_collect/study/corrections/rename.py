"""Giving a participant another id."""

import re
from pathlib import Path

from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.disk import erase, list_visible, merge_into
from lipcmd_collect.names import suggest
from lipcmd_collect.study.corrections.moves import Lock, Moves, new_move
from lipcmd_collect.study.corrections.reviews import record_decisions
from lipcmd_collect.study.damage import require_undamaged
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import (
    find_participant,
    participant_locks,
    require_current_id,
    require_free_id,
)
from lipcmd_collect.study.participants.participant import (
    Participant,
    read_participant,
    write_record,
)
from lipcmd_collect.study.pruning import TableFilter
from lipcmd_collect.study.records import Renaming, Withdrawal
from lipcmd_collect.study.take_index import read_index

_OUR_FILE = re.compile(r"[a-z]+-[0-9a-f-]+\.json(\.damaged)?")


def rename(study: Study, old_id: str, new_id: str, enrolment: str | None = None) -> int:
    """Move a person in every protocol, and count the takes that moved."""
    find_participant(study, old_id)
    old_home, new_home = study.recordings / old_id, study.recordings / new_id
    with participant_locks(study) as lock:
        lock(old_id)
        renaming = _record_renaming(study, read_participant(old_home), new_id, enrolment, lock)
        left = read_participant(old_home).left_behind
        records = {
            name: each for name, each in left.items() if each.enrolment in renaming.enrolments
        }
        withdrawn = read_participant(new_home).withdrawn
        for name, record in records.items():
            if isinstance(record, Withdrawal) or not withdrawn:
                mark = name.removesuffix(".json").partition("-")[2]
                write_record(new_home, record.model_copy(update={"participant": new_id}), mark)
        takes = sum(_move_sessions(each, renaming, lock) for each in study.with_takes_of(old_id))
        for name in records:
            erase(old_home / name)
        if read_participant(old_home).vacated and not withdrawn:
            _move_other_files(old_home, new_home)
    return takes


def _move_other_files(old: Path, new: Path) -> None:
    """Those that the lab has put beside ours."""
    for path in (old / name for name in list_visible(old)):
        if path.is_dir() and any(path.glob("review-*.jsonl")):  # It records what has moved.
            _move_other_files(path, new / path.name)
        elif not (_OUR_FILE.fullmatch(path.name) or path.with_suffix(".jsonl").exists()):
            merge_into(path, new / path.name)


def _record_renaming(
    study: Study, old: Participant, new_id: str, enrolment: str | None, lock: Lock
) -> Renaming:
    """The renaming that is on the record, or a new one, put there."""
    for earlier in old.renamings.values():
        if earlier.new_id == new_id and enrolment in (None, *earlier.enrolments):
            lock(new_id)
            return earlier
    require_current_id(old)
    require_free_id(study, new_id)
    if old.withdrawn:
        raise UsageError(f"{old.id} has withdrawn.", "If they return, enrol them under a new id.")
    chosen = [group for group in old.people if enrolment in (None, *group)]
    if enrolment and not chosen:
        raise UsageError(
            f'{old.id} has no enrolment "{enrolment}".', suggest(enrolment, old.enrolment_ids)
        )
    if old.fault and (len(chosen) != 1 or len(old.people) == 1 or old.unreadable):
        raise old.fault
    for opened in study.with_takes_of(old.id):
        require_undamaged(opened, read_index(opened, old.id))
    lock(new_id)
    first, *others = sorted(chosen[0])
    renaming = Renaming(participant=old.id, enrolment=first, same_as=tuple(others), new_id=new_id)
    write_record(study.recordings / old.id, renaming, first)
    return renaming


def _move_sessions(study: Study, renaming: Renaming, lock: Lock) -> int:
    index = read_index(study, renaming.participant)
    theirs = {head.session for head in index.sessions if head.enrolment in renaming.enrolments}
    require_undamaged(study, index, theirs)
    record_decisions(
        study, index.participant, [new_move(each, renaming.new_id, {}) for each in theirs]
    )
    TableFilter(sessions=theirs).prune(study)
    return Moves.read(study).finish(lambda head: head.enrolment in renaming.enrolments, lock).takes
