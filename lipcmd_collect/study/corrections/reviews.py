"""Finding takes as people name them, and putting decisions about them on the record."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import PureWindowsPath

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import list_visible
from lipcmd_collect.names import random_id
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.signals.registry import SIGNALS
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import JournalWriter
from lipcmd_collect.study.participants.enrolment import participant_lock, participants
from lipcmd_collect.study.records import Action, Entry, Review, ReviewHead
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_index import read_index


def session_named(reference: str) -> str:
    """The session that an id, or the path of a take, a journal or their folder, belongs to."""
    path = PureWindowsPath(reference)  # Takes either slash.
    is_file = any(path.suffix == signal.suffix for signal in SIGNALS.values())
    return (path.parent if is_file else path).name.partition(".")[0]


def is_session(reference: str) -> bool:
    return PureWindowsPath(reference).suffix in ("", ".jsonl")


def session_takes(study: Study, session: str) -> list[Take]:
    """The takes of a session where they are now, by any id that it has had."""
    everyone = [each.id for each in participants(study) if not each.withdrawn]
    holders = [id for id in everyone if f"{session}.jsonl" in list_visible(study.takes_folder(id))]
    for ids in (holders, everyone):
        takes = (take for id in ids for take in read_index(study, id).takes)
        if found := [take for take in takes if session in take.head.ids]:
            return found
    return []


def find_takes(study: Study, *references: str) -> list[Take]:
    """The takes meant by ids (SESSION.NUMBER), by their files' paths, or by whole sessions."""

    @cache
    def takes_by_name(session: str) -> dict[str, list[Take]]:
        named = defaultdict(list)
        for take in session_takes(study, session):
            for name in (
                session,
                *take.aliases,
                *(f"{each.file}" for each in take.record.signal_files),
            ):
                named[name].append(take)
        return named

    found: dict[str, Take] = {}
    for reference in references:
        session = session_named(reference)
        name = session if is_session(reference) else PureWindowsPath(reference).name
        if not (takes := takes_by_name(session).get(name)):
            raise UsageError(
                f'"{study.name}" has no take or session "{reference}".',
                "Give a take's path as in the manifest, its id (such as s001-3fa9c2d410.7), "
                "or a session from `lipcmd-collect sessions`.",
            )
        found |= {take.aliases[-1]: take for take in takes}
    return list(found.values())


def takes_to_review(study: Study, action: Action, *references: str) -> list[Take]:
    """A whole session's redos stand, and of its takes only those that a person rejected are
    restored."""
    sessions = {session_named(each) for each in references if is_session(each)}

    def is_meant(take: Take) -> bool:
        rejected = take.record.status == "accepted" and not take.usable
        return not take.is_redone and (rejected or action != "restore")

    found = find_takes(study, *references)
    return [take for take in found if sessions.isdisjoint(take.head.ids) or is_meant(take)]


def review(study: Study, takes: Sequence[Take], action: Action) -> None:
    """Put the decision on the record."""
    for take in takes if action == "restore" else ():
        _require_restorable(study, take)
    for participant in sorted({take.head.participant for take in takes}):
        with participant_lock(study, participant):
            choices: dict[Slot, int] = defaultdict(int)
            for take in (stored := read_index(study, participant).takes):
                choices[take.record.slot] = max(take.choice, choices[take.record.slot])
            theirs = [take for take in takes if take.head.participant == participant]
            decided: list[tuple[Take, Action]] = [(take, action) for take in theirs]
            if action == "restore":
                decided += [(take, "redo") for take in _under_other_words(theirs, stored)]
            reviews = [
                Review(take=take.aliases[-1], action=each, choice=choices[take.record.slot] + 1)
                for take, each in decided
            ]
            record_decisions(study, participant, reviews)


def current_takes(study: Study, takes: Sequence[Take]) -> list[Take | None]:
    """Of each one's slot, as the journals have it now."""
    current: dict[tuple[str, bool], dict[Slot, Take]] = {}
    for participant in {take.head.participant for take in takes}:
        index = read_index(study, participant)
        current |= {(participant, kind): index.current(simulated=kind) for kind in (False, True)}
    return [current[t.head.participant, t.head.simulated].get(t.record.slot) for t in takes]


def record_decisions(study: Study, participant: str, decisions: Collection[Entry]) -> None:
    if decisions:
        path = study.takes_folder(participant) / f"review-{random_id()}.jsonl"
        JournalWriter(path, ReviewHead(participant=participant)).append(*decisions)


def _under_other_words(takes: list[Take], stored: list[Take]) -> list[Take]:
    """The same recordings, as a session stored them again when told that they were another word."""
    recordings = {(take.record.start, take.record.sha256) for take in takes if take.record.start}
    ids = {take.id for take in takes}
    same = (take for take in stored if (take.record.start, take.record.sha256) in recordings)
    return [take for take in same if take.usable and take.id not in ids]


def _require_restorable(study: Study, take: Take) -> None:
    if (record := take.record).status == "rejected":
        raise DataError(
            f"{take.id} failed a check ({', '.join(record.reasons)}), so it cannot be used.",
            "Record its slot again.",
        )
    for file in take.files:
        if problem := file.problem(study.root):
            raise DataError(f"{file.path}: {problem}", "Copy it from a backup first.")
