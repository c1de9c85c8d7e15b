"""Putting decisions about earlier takes on the record."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache, partial
from pathlib import PureWindowsPath
from typing import Literal

from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.disk import list_visible
from lipcmd_collect.names import random_id
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import JournalWriter
from lipcmd_collect.study.participants.enrolment import participant_lock, participants
from lipcmd_collect.study.records import Dismissal, Entry, Review, ReviewHead
from lipcmd_collect.study.take_index import Take, read_index


def find_session(study: Study, session: str) -> list[str]:
    """The participants whose folder holds a session, given by its whole id."""
    return [
        each.id
        for each in participants(study, vacated=True)
        if not each.withdrawn and f"{session}.jsonl" in list_visible(study.takes_folder(each.id))
    ]


def session_named(reference: str) -> str:
    """The session that an id, or the path of a take, a journal or their folder, belongs to."""
    path = PureWindowsPath(reference)  # Takes either slash.
    return (path.parent if path.suffix == ".wav" else path).name.partition(".")[0]


def is_session(reference: str) -> bool:
    return PureWindowsPath(reference).suffix in ("", ".jsonl")


def find_takes(study: Study, *references: str) -> list[Take]:
    """The takes meant by ids (SESSION.NUMBER), by their files' paths, or by whole sessions."""
    takes_of = cache(partial(_takes_by_name, study))
    found: dict[str, Take] = {}
    for reference in references:
        session = session_named(reference)
        name = session if is_session(reference) else PureWindowsPath(reference).name
        takes = takes_of(session).get(name)
        if not takes:
            raise UsageError(
                f'"{study.name}" has no take or session "{reference}".',
                "Give a take's path as in the manifest, its id (such as s001-3fa9c2d410.7), "
                "or a session from `lipcmd-collect sessions`.",
            )
        found |= {take.id: take for take in takes}
    return list(found.values())


def _takes_by_name(study: Study, session: str) -> dict[str | None, list[Take]]:
    """A session's takes: each by its id and by its file's name, and all by the session's id."""
    named = defaultdict(list)
    for owner in find_session(study, session):
        for take in read_index(study, owner).takes:
            for name in (
                (take.id, take.record.file, session) if take.head.session == session else ()
            ):
                named[name].append(take)
    return named


def review(
    study: Study,
    participant: str,
    take_ids: Collection[str],
    action: Literal["reject", "restore", "set_aside"],
) -> None:
    with participant_lock(study, participant):
        takes = read_index(study, participant).takes
        choices: dict[Slot, int] = {}
        for take in takes:
            choices[take.record.slot] = max(take.choice, choices.get(take.record.slot, 0))
        decisions = [
            Review(take=take.id, action=action, choice=choices[take.record.slot] + 1)
            for take in takes
            if take.id in take_ids
        ]
        record_decisions(study, participant, decisions)


def dismiss(study: Study, participant: str, damage_keys: Iterable[str]) -> None:
    with participant_lock(study, participant):
        record_decisions(study, participant, [Dismissal(damage=key) for key in damage_keys])


def record_decisions(study: Study, participant: str, decisions: Collection[Entry]) -> None:
    if decisions:
        path = study.takes_folder(participant) / f"review-{random_id()}.jsonl"
        JournalWriter(path, ReviewHead(participant=participant)).append(*decisions)
