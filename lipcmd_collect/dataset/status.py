"""How far a study has come."""

from collections import Counter
from dataclasses import dataclass

from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import in_bulk
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.records import ConsentLevel
from lipcmd_collect.study.take_index import read_index


@dataclass(frozen=True)
class ParticipantStatus:
    """One participant's slots and takes."""

    participant: str
    consent: ConsentLevel | None
    filled: int
    missing: int
    flagged: int
    rejected: int
    sessions: int
    simulated: bool
    conditions: dict[str, int]  # Filled slots.


@in_bulk()
def status(study: Study) -> list[ParticipantStatus]:
    """As in the manifest, simulated takes count only until there is a real one."""
    slots = set(study.protocol.slots)
    statuses: dict[bool, list[ParticipantStatus]] = {False: [], True: []}
    for participant in (each for each in participants(study) if not each.withdrawn):
        index = read_index(study, participant.id)
        for simulated in (True,) if participant.simulated else (False, True):
            current = index.current(simulated=simulated)
            takes = [take for take in index.takes if take.head.simulated == simulated]
            filled = Counter(slot.condition for slot in slots.intersection(current))
            entry = ParticipantStatus(
                participant=participant.id,
                consent=participant.consent,
                filled=filled.total(),
                missing=len(slots) - filled.total(),
                flagged=sum(bool(take.record.flags) for take in current.values()),
                rejected=sum(not take.usable for take in takes),
                sessions=sum(head.simulated == simulated for head in index.sessions),
                simulated=simulated and bool(takes),
                conditions={name: filled[name] for name in study.protocol.conditions},
            )
            statuses[simulated].append(entry)
    real, rehearsed = (any(each.filled for each in statuses[kind]) for kind in (False, True))
    return statuses[rehearsed and not real]
