"""Rejecting and restoring takes that are named on the command line."""

from collections.abc import Iterator, Sequence
from typing import Literal

from lipcmd_collect.dataset.take_files import (
    StoredFile,
    file_fault,
)
from lipcmd_collect.errors import DataError
from lipcmd_collect.study.corrections.reviews import find_takes, is_session, review, session_named
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.take_index import Take, read_index


def decide(
    study: Study, references: Sequence[str], action: Literal["reject", "restore"]
) -> Iterator[tuple[Take, Take | None]]:
    """Each take, with its slot's current take once the decision is on the record."""
    takes = find_takes(study, *references)
    if action == "restore":
        takes = _restorable(
            study, takes, {session_named(each) for each in references if is_session(each)}
        )
    for participant in sorted({take.head.participant for take in takes}):
        theirs = {take.id: take for take in takes if take.head.participant == participant}
        review(study, participant, theirs, action)
        index = read_index(study, participant)
        current = {kind: index.current(simulated=kind) for kind in (False, True)}
        for take in theirs.values():
            yield take, current[take.head.simulated].get(take.record.slot)


def _restorable(study: Study, named: list[Take], sessions: set[str]) -> list[Take]:
    """Of a whole session, only what a person rejected is meant."""
    takes = [
        take
        for take in named
        if take.head.session not in sessions
        or (take.record.status == "accepted" and not take.usable)
    ]
    for take in takes:
        if (record := take.record).status == "rejected":
            raise DataError(
                f"{take.id} has a sure fault ({', '.join(record.reasons)}), so it cannot be used.",
                "Record its slot again.",
            )
        if fault := file_fault(study.root, StoredFile.of(take)):
            raise DataError(f"{take.path}: {fault}", "Copy it from a backup first.")
    return takes
