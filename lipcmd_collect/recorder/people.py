"""Who can be recorded, and how far each has come."""

from lipcmd_collect import wire
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.consent import COVERS, consent_text
from lipcmd_collect.study.participants.enrolment import (
    enrol,
    participants,
    require_consent,
    write_consent,
)
from lipcmd_collect.study.take_index import read_index


def list_participants(study: Study, capture: Capture) -> wire.ParticipantList:
    slots, simulated = set(study.protocol.slots), capture.simulated
    films = study.protocol.has_video and not capture.sensors["video"].device.simulated
    people = []
    for each in participants(study):
        if each.consent and (simulated or not each.simulated):
            current = read_index(study, each.id).current(simulated=simulated)
            filled = len(slots.intersection(current))
            people.append(
                wire.ParticipantProgress(
                    id=each.id,
                    consent=each.consent,
                    filled=filled,
                    total=len(slots),
                    needs_video_consent=films and not each.may_be_filmed,
                )
            )
    covers: list[wire.Cover] = ["video", "face"] if study.protocol.has_video else []
    if study.protocol.has_audio and study.protocol.speech_modes != ["silent"]:
        covers.insert(0, "voice")
    return wire.ParticipantList(
        people=tuple(people),
        conditions=tuple(study.protocol.conditions),
        consent_text=consent_text(study),
        covers=tuple(covers),
    )


def record_consent(study: Study, request: wire.Enrol | wire.AddCover) -> None:
    """With the text that `list_participants` gave to be shown."""
    id, covers, text = request.participant, request.covers, consent_text(study)
    if isinstance(request, wire.Enrol):
        enrol(study, id, request.consent, covers=covers, text=text)
        return
    person = require_consent(study, id)
    assert person.consent
    covers = tuple(each for each in COVERS if each in (*person.covers, *covers))
    write_consent(study, person.enrolments[0], person.consent, covers, text)
