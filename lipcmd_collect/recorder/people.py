"""Who can be recorded, and how far each has come."""

from lipcmd_collect import wire
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.consent import consent_text
from lipcmd_collect.study.participants.enrolment import enrol, participants
from lipcmd_collect.study.take_index import read_index


def list_participants(study: Study, *, simulated: bool) -> wire.ParticipantList:
    slots = set(study.protocol.slots)
    people = []
    for each in participants(study):
        if each.consent and (simulated or not each.simulated):
            current = read_index(study, each.id).current(simulated=simulated)
            filled = len(slots.intersection(current))
            people.append(
                wire.ParticipantProgress(
                    id=each.id, consent=each.consent, filled=filled, total=len(slots)
                )
            )
    covers: list[wire.Cover] = ["video"] if study.protocol.has_video else []
    if study.protocol.has_audio and study.protocol.speech_modes != ["silent"]:
        covers.insert(0, "voice")
    return wire.ParticipantList(
        people=tuple(people),
        conditions=tuple(study.protocol.conditions),
        consent_text=consent_text(study),
        covers=tuple(covers),
    )


def enrol_participant(study: Study, request: wire.Enrol) -> None:
    """With the text that `list_participants` gave to be shown."""
    id, covers = request.participant, request.covers
    enrol(study, id, request.consent, covers=covers, text=consent_text(study))
