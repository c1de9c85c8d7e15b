"""Participants: their enrolment and consent, kept in their own folder."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from lipcmd_collect.errors import DataError, UsageError, suggest
from lipcmd_collect.study.consent import consent_text
from lipcmd_collect.study.files import locked, visible, write_durably
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import newer_format
from lipcmd_collect.study.names import name_fault, random_id
from lipcmd_collect.study.protocol import Attributes
from lipcmd_collect.study.records import (
    Consent,
    ConsentLevel,
    Enrolment,
    FileRecord,
    is_from_newer_version,
)

R = TypeVar("R", bound=FileRecord)


@dataclass(frozen=True)
class Participant:
    id: str
    enrolments: list[Enrolment]  # More than one is a fault: two people share the id.
    consents: list[Consent]
    withdrawn: bool
    unreadable: list[Path]

    @property
    def consent(self) -> ConsentLevel | None:
        """The latest consent. Where two stations disagree, the narrower one."""
        if self.withdrawn or not self.consents:
            return None
        return max(self.consents, key=lambda given: (given.serial, given.level == "record")).level

    @property
    def attributes(self) -> Attributes:
        return {key: value for each in self.enrolments for key, value in each.attributes.items()}

    @property
    def simulated(self) -> bool:
        return any(enrolment.simulated for enrolment in self.enrolments)

    @property
    def fault(self) -> DataError | None:
        """What keeps this folder from standing for exactly one consenting person."""
        if self.unreadable:
            return DataError(
                f"{self.unreadable[0].name} of {self.id} is damaged, or belongs to someone else.",
                "Restore it from a backup, or give the folder its old name back.",
            )
        if len(self.enrolments) > 1:
            return DataError(
                f"{len(self.enrolments)} enrolments share the id {self.id}.",
                "Undo the merge, and keep the two stations' folders apart.",
            )
        if not self.withdrawn and not (self.enrolments and self.consents):
            return DataError(
                f"{self.id} has no enrolment or no consent on record.",
                "Copy the participant's whole folder from the station or a backup.",
            )
        return None


def participants(study: Study) -> list[Participant]:
    """Everyone with anything on record, by id."""
    folders = (study.recordings / name for name in visible(study.recordings))
    return [_read(folder) for folder in folders if _is_taken(folder)]


def consenting(study: Study, participant_id: str) -> Participant:
    """The participant, who may be recorded."""
    known = [name for name in visible(study.recordings) if _is_taken(study.recordings / name)]
    if participant_id not in known:
        raise UsageError(
            f'Nobody is enrolled as "{participant_id}". {suggest(participant_id, known)}'.strip(),
            "Enrol them, with their consent: `lipcmd-collect participant add ID --consent record`.",
        )
    participant = _read(study.recordings / participant_id)
    if participant.withdrawn:
        raise UsageError(
            f"{participant_id} has withdrawn.", "If they return, enrol them under a new id."
        )
    if participant.fault:
        raise participant.fault
    return participant


def enrol(
    study: Study,
    participant_id: str,
    consent: ConsentLevel,
    attributes: Attributes | None = None,
    *,
    simulated: bool = False,
) -> Participant:
    if fault := name_fault(participant_id):
        raise UsageError(f"{participant_id!r} cannot be a participant's id.", fault)
    _refuse_taken(study, participant_id)
    enrolment = Enrolment(
        participant=participant_id,
        enrolment=random_id(),
        simulated=simulated,
        attributes=attributes or {},
    )
    folder = study.recordings / participant_id
    with writing(study, participant_id):
        _refuse_taken(study, participant_id)
        for left_by_a_crash in folder.glob("consent-*.json"):
            left_by_a_crash.unlink()
        # The enrolment comes last: until it is there, the id is free and nobody has consented.
        _write_consent(study, enrolment, consent, serial=1)
        _write(folder / f"enrolment-{enrolment.enrolment}.json", enrolment)
    return _read(folder)


def change_consent(study: Study, participant_id: str, consent: ConsentLevel) -> None:
    participant = consenting(study, participant_id)
    serial = 1 + max(given.serial for given in participant.consents)
    _write_consent(study, participant.enrolments[0], consent, serial)


def writing(study: Study, participant_id: str) -> AbstractContextManager[None]:
    """Be the only writer of a participant's folder."""
    busy = DataError(
        f"Another recorder or command is writing the folder of {participant_id}.",
        "End that session first, or choose another participant.",
    )
    return locked(study.recordings / participant_id, busy)


def _is_taken(folder: Path) -> bool:
    return any(
        name.startswith(("enrolment-", "withdrawal-")) or (folder / name).is_dir()
        for name in visible(folder)
    )


def _refuse_taken(study: Study, participant_id: str) -> None:
    for name in visible(study.recordings):
        # Windows and macOS would put p01 and P01 in one folder.
        if name.lower() == participant_id.lower() and (
            name != participant_id or _is_taken(study.recordings / name)
        ):
            raise UsageError(
                f'The id "{name}" is already taken.',
                "Choose another. To change a consent, use `lipcmd-collect participant consent`.",
            )


def _write_consent(study: Study, enrolment: Enrolment, level: ConsentLevel, serial: int) -> None:
    consent = Consent(
        participant=enrolment.participant,
        enrolment=enrolment.enrolment,
        serial=serial,
        level=level,
        text="Simulated: there is no such person." if enrolment.simulated else consent_text(study),
    )
    _write(study.recordings / consent.participant / f"consent-{serial}-{random_id()}.json", consent)


def _write(path: Path, record: FileRecord) -> None:
    write_durably(path, f"{record.model_dump_json(indent=2)}\n".encode())


def _read(folder: Path) -> Participant:
    names = [name for name in visible(folder) if name.endswith(".json")]
    unreadable: list[Path] = []

    def read_all(prefix: str, model: type[R]) -> list[R]:
        records = []
        for path in (folder / name for name in names if name.startswith(prefix)):
            try:
                record = model.model_validate_json(path.read_bytes())
            except ValidationError as error:
                if is_from_newer_version(error):
                    raise newer_format(path) from None
                record = None
            if record and record.participant == folder.name:
                records.append(record)
            else:
                unreadable.append(path)
        return records

    return Participant(
        id=folder.name,
        enrolments=read_all("enrolment-", Enrolment),
        consents=read_all("consent-", Consent),
        withdrawn=any(name.startswith("withdrawal-") for name in names),
        unreadable=unreadable,
    )
