"""Finding and enrolling participants, and recording what they agree to."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import erase, list_visible, locked
from lipcmd_collect.names import name_problem, random_id, suggest
from lipcmd_collect.protocol.model import Attributes
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.consent import consent_text
from lipcmd_collect.study.participants.participant import (
    GIVEN_UP_SUFFIX,
    Participant,
    read_participant,
    write_record,
)
from lipcmd_collect.study.records import AttributeUpdate, Consent, ConsentLevel, Cover, Enrolment


def participants(study: Study, *, vacated: bool = False) -> list[Participant]:
    """Everyone with anything on record, by id. `vacated` adds ids that were given up."""
    found = (read_participant(study.recordings / name) for name in _taken_ids(study))
    return [each for each in found if vacated or not each.vacated]


def find_participant(study: Study, participant_id: str) -> Participant:
    folder = study.recordings / participant_id
    if participant_id not in list_visible(study.recordings) or not _is_taken(folder):
        near = suggest(
            participant_id, [each.id for each in participants(study) if not each.withdrawn]
        )
        raise UsageError(
            f'Nobody is enrolled as "{participant_id}". {near}'.strip(),
            "Check the id. To enrol someone: `lipcmd-collect participant add ID --consent record`.",
        )
    return read_participant(folder)


def follow_renames(study: Study, participant_id: str) -> Participant:
    """The person who had this id, under the one that they have now."""
    seen = set()
    while (participant := read_participant(study.recordings / participant_id)).vacated:
        seen.add(participant_id)
        participant_id = min(each.new_id for each in participant.renamings.values())
        if participant_id in seen:
            break
    return participant


def require_consent(study: Study, participant_id: str) -> Participant:
    """The participant, who may be recorded."""
    participant = find_participant(study, participant_id)
    if participant.withdrawn:
        raise UsageError(
            f"{participant_id} has withdrawn.", "If they return, enrol them under a new id."
        )
    require_current_id(participant)
    if participant.fault:
        raise participant.fault
    return participant


def require_current_id(participant: Participant) -> None:
    if participant.vacated:
        new_ids = " and ".join(sorted({each.new_id for each in participant.renamings.values()}))
        raise UsageError(f"{participant.id} was renamed {new_ids}.", "Use the new id.")


def require_recordable(study: Study, participant_id: str, *, simulated: bool) -> Participant:
    """The participant, who may be given takes of this kind."""
    participant = require_consent(study, participant_id)
    if participant.simulated and not simulated:
        raise UsageError(
            f"{participant_id} is a simulated person, and cannot consent to a real recording.",
            "Enrol the participant under an id of their own.",
        )
    if not simulated and study.protocol.has_video:
        require_consent_to_video(participant)
    return participant


def require_consent_to_video(participant: Participant, *, live: bool = False) -> None:
    """For any footage but the simulator's. It is `live` if a camera films it, and not a file."""
    if live and participant.simulated:
        raise UsageError(
            f"{participant.id} is a simulated person, and the camera would film a real one.",
            "Enrol them under an id of their own, or give --camera simulated.",
        )
    if not participant.may_be_filmed:
        covers = ",".join([*participant.covers, "video"])
        raise UsageError(
            f"The lips are filmed, and the consent of {participant.id} does not cover video.",
            f"If they agree: `lipcmd-collect participant consent {participant.id} "
            f"{participant.consent} --covers {covers}`.",
        )


def enrol(
    study: Study,
    participant_id: str,
    consent: ConsentLevel,
    attributes: Attributes | None = None,
    *,
    covers: tuple[Cover, ...] = (),
    simulated: bool = False,
    text: str | None = None,
) -> Participant:
    """`text` is what they agreed to, if not the study's consent text."""
    require_free_id(study, participant_id)
    enrolment = Enrolment(
        participant=participant_id,
        enrolment=random_id(),
        simulated=simulated,
        attributes=attributes or {},
    )
    folder = study.recordings / participant_id
    with participant_lock(study, participant_id):
        require_free_id(study, participant_id)
        for left_by_a_crash in folder.glob("consent-*.json"):
            erase(left_by_a_crash)
        # The enrolment comes last: until it is there, the id is free and nobody has consented.
        write_consent(study, enrolment, consent, covers, text)
        write_record(folder, enrolment, enrolment.enrolment)
    return read_participant(folder)


def change_consent(
    study: Study, participant_id: str, consent: ConsentLevel, covers: tuple[Cover, ...] = ()
) -> None:
    write_consent(study, require_consent(study, participant_id).enrolments[0], consent, covers)


def update_attributes(study: Study, participant_id: str, attributes: Attributes) -> None:
    """Replace a participant's attributes."""
    participant = require_consent(study, participant_id)
    description = AttributeUpdate(
        participant=participant_id,
        enrolment=participant.enrolments[0].enrolment,
        serial=1 + max((each.serial for each in participant.all(AttributeUpdate)), default=0),
        attributes=attributes,
    )
    mark = f"{description.serial}-{random_id()}"
    write_record(study.recordings / participant_id, description, mark)


def write_consent(
    study: Study,
    enrolment: Enrolment,
    level: ConsentLevel,
    covers: tuple[Cover, ...] = (),
    text: str | None = None,
) -> None:
    folder = study.recordings / enrolment.participant
    # By their names, so that it also replaces a damaged one that is restored later.
    names = (name.removesuffix(GIVEN_UP_SUFFIX) for name in list_visible(folder))
    earlier = sorted({name for name in names if name.startswith("consent-")})
    if enrolment.simulated:
        text = "Simulated: there is no such person."
    consent = Consent(
        participant=enrolment.participant,
        enrolment=enrolment.enrolment,
        serial=len(earlier) + 1,
        level=level,
        covers=covers,
        text=text or consent_text(study, covers),
        supersedes=tuple(earlier),
    )
    write_record(folder, consent, f"{consent.serial}-{random_id()}")


def participant_lock(study: Study, participant_id: str) -> AbstractContextManager[None]:
    """Be the only writer of a participant's folder."""
    busy = DataError(
        f"Another recorder or command is writing the folder of {participant_id}.",
        "End that session first, or choose another participant.",
    )
    # Not in recordings/, where a merge would replace the lock and a withdrawal would erase it.
    return locked(study.root / "manifests" / ".locks" / participant_id.lower(), busy)


@contextmanager
def participant_locks(study: Study) -> Iterator[Callable[[str], None]]:
    """Gives a function that locks a participant's folder, unless it is locked already."""
    held: set[str] = set()

    def lock(participant_id: str) -> None:
        if participant_id.lower() not in held:
            stack.enter_context(participant_lock(study, participant_id))
            held.add(participant_id.lower())

    with ExitStack() as stack:
        yield lock


def require_free_id(study: Study, participant_id: str) -> None:
    """Refuse an id that cannot be given to someone new."""
    if fault := name_problem(participant_id):
        raise UsageError(f"{participant_id!r} cannot be a participant's id.", fault)
    for name in list_visible(study.recordings):
        # Windows and macOS would put p01 and P01 in one folder.
        if name.lower() == participant_id.lower() and (
            name != participant_id or _is_taken(study.recordings / name)
        ):
            raise UsageError(
                f'The id "{name}" is already taken.',
                "Choose another. To change a consent, use `lipcmd-collect participant consent`.",
            )


def _taken_ids(study: Study) -> list[str]:
    return [name for name in list_visible(study.recordings) if _is_taken(study.recordings / name)]


def _is_taken(folder: Path) -> bool:
    return any(
        name.startswith(("enrolment-", "withdrawal-", "renaming-")) or (folder / name).is_dir()
        for name in list_visible(folder)
    )
