"""Making a participant's folder stand for one consenting person again."""

from collections.abc import Callable

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import merge_into, replace
from lipcmd_collect.names import name_problem, random_id
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import journal_paths, read_head, session_paths
from lipcmd_collect.study.participants.enrolment import (
    find_participant,
    participant_locks,
    write_consent,
)
from lipcmd_collect.study.participants.participant import (
    GIVEN_UP_SUFFIX,
    Participant,
    read_participant,
    write_record,
)
from lipcmd_collect.study.records import ConsentLevel, Enrolment, SamePerson
from lipcmd_collect.study.take_index import read_index


def repair(
    study: Study,
    participant_id: str,
    consent: ConsentLevel | None = None,
    *,
    same_person: bool = False,
) -> list[str]:
    """Do what can be done, and say what that was. No take and no record is lost."""
    participant = find_participant(study, participant_id)
    home = study.recordings / participant_id
    with participant_locks(study) as lock:
        lock(participant_id)
        if len(owners := participant.recorded_as) == 1 and participant_id not in owners:
            lock(owner := min(owners))
            if (target := study.recordings / owner).exists() and target.samefile(home):
                replace(home, target)  # Only the case of its letters differs.
            else:
                merge_into(home, target)
            return [f"The folder {participant_id} is {owner} again."]
        done = _return_misplaced(study, participant, lock)
        if same_person and len(read_participant(home).people) > 1:
            done.append(_join(study, read_participant(home), consent))
        done += _replace_damaged(study, read_participant(home), consent)
    if fault := read_participant(home).fault:
        raise fault
    return done


def _return_misplaced(
    study: Study, participant: Participant, lock: Callable[[str], None]
) -> list[str]:
    """Records and sessions that were copied into the wrong person's folder."""
    home = study.recordings / participant.id
    misplaced = {home / name: each.participant for name, each in participant.records.items()}
    for opened in study.with_takes_of(participant.id):
        for journal in journal_paths(opened.takes_folder(participant.id)):
            if head := read_head(journal):
                paths = session_paths(journal.parent, journal.stem)
                misplaced |= {path: head.participant for path in paths if path.exists()}
    misplaced = {path: id for path, id in misplaced.items() if id.lower() != participant.id.lower()}
    for path, owner in misplaced.items():
        lock(owner)
        merge_into(path, study.recordings / owner / path.relative_to(home))
    return [
        f"Files of {owner} are back in that folder." for owner in sorted(set(misplaced.values()))
    ]


def _join(study: Study, participant: Participant, consent: ConsentLevel | None) -> str:
    if len({each.level for each in participant.consents}) > 1 and not (
        consent or participant.tombstones
    ):
        raise UsageError(
            f"The enrolments of {participant.id} give different consents.",
            "Check what they agreed to, and add --consent record or --consent release.",
        )
    first, *others = sorted(participant.enrolment_ids)
    level = consent or participant.consent
    if level and participant.enrolments and not participant.tombstones:
        text = None if consent else participant.consents[0].text
        write_consent(study, participant.enrolments[0], level, participant.covers, text)
    identity = SamePerson(participant=participant.id, enrolment=first, same_as=tuple(others))
    write_record(study.recordings / participant.id, identity, random_id())
    return f"The {1 + len(others)} enrolments of {participant.id} are now one person's."


def _replace_damaged(
    study: Study, participant: Participant, consent: ConsentLevel | None
) -> list[str]:
    """Replace a lost or damaged enrolment or consent. Damaged files are kept, out of use."""
    whole = participant.enrolments and participant.consents and not participant.unreadable
    if whole or not consent or participant.withdrawn or participant.vacated:
        return []
    if name_problem(participant.id):
        raise DataError(
            f'"{participant.id}" is not the folder of a participant.', "Move it out of recordings/."
        )
    home = study.recordings / participant.id
    heads = [
        head
        for opened in study.with_takes_of(participant.id)
        for head in read_index(opened, participant.id).sessions
        if head.enrolment not in participant.renamed
    ]
    known = participant.enrolment_ids or {head.enrolment for head in heads} or {random_id()}
    enrolments = {each.enrolment: each for each in participant.enrolments}
    simulated = participant.id.startswith("sim") and bool(heads) and all(h.simulated for h in heads)
    lost = [
        Enrolment(participant=participant.id, enrolment=id, simulated=simulated)
        for id in sorted(known - set(enrolments) - participant.tombstones)
    ]
    # The new consent comes first, so that giving up a damaged one never revives an older one.
    for enrolment in (*enrolments.values(), *lost):
        write_consent(study, enrolment, consent)
    for path in participant.unreadable:
        replace(path, path.with_name(path.name + GIVEN_UP_SUFFIX))
    for enrolment in lost:
        write_record(home, enrolment, enrolment.enrolment)
    return [
        *(f"{path.name} is set aside." for path in participant.unreadable),
        *(f"{participant.id} is enrolled again, without attributes." for _ in lost),
        f"{participant.id} now consents to {consent}.",
    ]
