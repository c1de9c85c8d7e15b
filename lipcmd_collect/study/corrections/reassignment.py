"""Correcting whose a session is, or its condition."""

from typing import NamedTuple

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.names import suggest
from lipcmd_collect.study.corrections.moves import Lock, MoveCounts, Moves, new_move
from lipcmd_collect.study.corrections.reviews import record_decisions, session_named, session_takes
from lipcmd_collect.study.damage import require_undamaged
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import (
    participant_locks,
    require_consent,
    require_consent_to_video,
    require_recordable,
)
from lipcmd_collect.study.participants.participant import read_participant
from lipcmd_collect.study.provenance import Provenance, releases_holding
from lipcmd_collect.study.pruning import TableFilter
from lipcmd_collect.study.records import ConsentLevel
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_index import read_index


class Reassigned(NamedTuple):
    session: str  # Its new id.
    participant: str
    consent: ConsentLevel | None
    moved: MoveCounts
    releases: list[str]  # Those that may hold the session as it was.


def reassign(
    study: Study,
    reference: str,
    participant: str | None = None,
    condition: str | None = None,
    was: str | None = None,
) -> Reassigned:
    """Any move of the session that is on the record is finished first."""
    session, moves = session_named(reference), Moves.read(study)
    known = session_takes(study, session) or [
        take for takes in moves.old_copies() for take in takes if session in take.head.ids
    ]
    if not known:
        raise UsageError(
            f'"{study.name}" has no session "{session}".', "`lipcmd-collect sessions` lists them."
        )
    ids = {id for take in known for id in take.head.ids}
    with participant_locks(study) as lock:
        moved = moves.finish(lambda head: head.ids[0] in ids, lock)
        takes = session_takes(study, session)
        if (participant or condition or was or not takes[0].head.origins) and _record_moves(
            study, takes, participant, _conditions(study, takes, condition, was), lock
        ):
            moved = Moves.read(study).finish(lambda head: head.ids[0] in ids, lock)
        TableFilter(sessions=ids - {session_takes(study, session)[0].head.session}).prune(study)
    head = session_takes(study, session)[0].head
    releases = releases_holding(study, Provenance(sessions=frozenset(ids)))
    consent = read_participant(study.recordings / head.participant).consent
    return Reassigned(head.session, head.participant, consent, moved, releases)


def _record_moves(
    study: Study, takes: list[Take], participant: str | None, conditions: dict[str, str], lock: Lock
) -> bool:
    """Answer whether anything is to move. One session may have arrived in several parts."""
    if len({take.id for take in takes}) < len(takes):
        raise DataError(
            f"Two stations reassigned {takes[0].head.ids[0]} differently.",
            "`lipcmd-collect validate` says how to put that right first.",
        )
    moving = False
    for head in {take.head.session: take.head for take in takes}.values():
        if participant in (None, head.participant):  # Their consent may have narrowed since.
            person = require_consent(study, head.participant)
        else:
            person = require_recordable(study, f"{participant}", simulated=head.simulated)
            if kinds := _camera_kinds(takes):  # Even a rehearsal may show a real person.
                require_consent_to_video(person, live="camera" in kinds)
        if conditions or head.enrolment not in person.enrolment_ids:
            lock(head.participant)
            lock(person.id)
            require_undamaged(study, read_index(study, head.participant), {head.session})
            record_decisions(
                study, head.participant, [new_move(head.session, person.id, conditions)]
            )
            moving = True
        elif not head.origins:  # With origins, the same command is being run again.
            raise UsageError(
                f"{head.session} is of {head.participant}, and this would change nothing.",
                "Give another --participant or another --condition.",
            )
    return moving


def _camera_kinds(takes: list[Take]) -> set[str]:
    devices = (device for take in takes if take.setup for device in take.setup.devices)
    return {device.end for device in devices} & {"camera", "file"}


def _conditions(
    study: Study, takes: list[Take], condition: str | None, was: str | None
) -> dict[str, str]:
    if condition is None:
        if was:
            raise UsageError("--was needs --condition.", "Say what that condition should be.")
        return {}
    study.protocol.require_condition(condition)
    recorded = list(dict.fromkeys(take.record.condition for take in takes))
    if was is None and len(recorded) > 1:
        raise UsageError(
            f"The session has takes of several conditions: {', '.join(recorded)}.",
            "Name the wrong one with --was.",
        )
    if was and was not in recorded and not (takes[0].head.origins and condition in recorded):
        raise UsageError(f'The session has no take of "{was}".', suggest(was, recorded))
    return {old: condition for old in recorded if old != condition and was in (None, old)}
