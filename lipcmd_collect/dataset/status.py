"""How far a study has come."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import participants, require_consent
from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.records import ConsentLevel, SessionHead
from lipcmd_collect.study.take_index import TakeIndex, read_index, read_indexes, summarise


@dataclass(frozen=True)
class ParticipantStatus:
    """One participant's slots and takes."""

    participant: str
    consent: ConsentLevel | None
    filled: int
    missing: int
    flagged: int
    rejected: int
    still: int  # Missing slots that have a take in which nothing moved.
    sessions: int
    simulated: bool
    conditions: dict[str, int]  # Filled slots.


def status(study: Study) -> list[ParticipantStatus]:
    slots = set(study.protocol.slots)

    def of(participant: Participant, index: TakeIndex, simulated: bool) -> ParticipantStatus:
        current = index.current(simulated=simulated)
        takes = [take for take in index.takes if take.head.simulated == simulated]
        filled = Counter(slot.condition for slot in slots.intersection(current))
        return ParticipantStatus(
            participant=participant.id,
            consent=participant.consent,
            filled=filled.total(),
            missing=len(slots) - filled.total(),
            flagged=sum(bool(take.doubts) for take in current.values()),
            rejected=sum(not (take.usable or take.is_redone) for take in takes),
            still=len(index.still_slots(current, simulated=simulated)),
            sessions=sum(head.simulated == simulated for head in index.sessions),
            simulated=simulated and bool(takes),
            conditions={name: filled[name] for name in study.protocol.conditions},
        )

    return summarise(read_indexes(study), of)[1]


def sessions(study: Study, participant: str | None) -> Iterator[tuple[SessionHead, Counter[str]]]:
    """Everyone's or one participant's, with the takes of each condition."""
    people = [require_consent(study, participant)] if participant else participants(study)
    for index in (read_index(study, each.id) for each in people if not each.withdrawn):
        takes = {head.session: Counter[str]() for head in index.sessions}
        for take in index.takes:
            takes[take.head.session][take.record.condition] += 1
        yield from ((head, takes[head.session]) for head in index.sessions)
