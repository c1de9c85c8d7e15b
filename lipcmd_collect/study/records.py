"""The records that are stored. docs/formats.md describes them for other programs."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lipcmd_collect.names import NAME_PATTERN
from lipcmd_collect.protocol.model import Attributes, Slot, SplitSettings, Tone

FORMAT = 1

_DEVICE_KINDS = {
    "card": "a sound card",
    "phone": "a phone's browser",
    "simulated": "the simulator",
    "import": "imported files",
}

ConsentLevel = Literal["record", "release"]
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
INNER_PATH = rf"^{NAME_PATTERN}(/[A-Za-z0-9][A-Za-z0-9_.-]*){{1,2}}$"  # Cannot leave recordings/.


def now() -> str:
    """For people to read. No rule depends on a clock."""
    return datetime.now(UTC).isoformat(timespec="seconds")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    time: str = Field(default_factory=now)


class FileRecord(Record):
    """The first record of a file, which states the file's format."""

    format: int = Field(FORMAT, ge=1, le=FORMAT)
    participant: Name


def is_from_newer_version(error: ValidationError) -> bool:
    return any(
        fault["loc"][-1:] == ("format",) and fault["type"] == "less_than_equal"
        for fault in error.errors()
    )


class ParticipantRecord(FileRecord):
    """A file in a participant's folder. `enrolment` says which person it is about."""

    enrolment: Name


class Enrolment(ParticipantRecord):
    simulated: bool = False
    attributes: Attributes = {}


class Consent(ParticipantRecord):
    serial: int  # One more than the highest before it.
    level: ConsentLevel
    text: str


class AttributeUpdate(ParticipantRecord):
    """Attributes that replace the enrolment's, and those of a lower serial."""

    serial: int
    attributes: Attributes


class SamePerson(ParticipantRecord):
    """Says that enrolments made on several stations are of one person."""

    same_as: tuple[Name, ...]


class Renaming(ParticipantRecord):
    """Stays behind when a person takes another id, so that a merge cannot undo it."""

    same_as: tuple[Name, ...] = ()
    new_id: Name

    @property
    def enrolments(self) -> set[str]:
        return {self.enrolment, *self.same_as}


class Withdrawal(ParticipantRecord):
    """The tombstone."""

    copies: tuple[Annotated[str, Field(pattern=INNER_PATH)], ...] = ()  # In others' folders.
    releases: tuple[str, ...] = ()  # Those that may hold their takes, under any id.
    fingerprints: tuple[str, ...] = ()  # Of their sound files, so that no import brings one back.


def fingerprint(sha256: str) -> str:
    """Recognises a file to whoever has it, and matches no hash in a table or a release."""
    return hashlib.sha256(f"withdrawn {sha256}".encode()).hexdigest()[:16]


class Origin(BaseModel):
    """Where a session was before it was reassigned."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    participant: Name
    session: Name
    releases: tuple[str, ...] = ()  # Those that may hold it as it was.


class ProtocolSnapshot(BaseModel):
    """What the protocol said when a session was recorded."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    words: tuple[str, ...]
    repetitions: dict[str, int]  # By condition.
    attributes: dict[str, Attributes]  # By condition.
    sample_rate: int = Field(gt=0)
    take_seconds: float
    tone: Tone
    split: SplitSettings


class SessionHead(FileRecord):
    kind: Literal["session"] = "session"
    session: Name
    enrolment: Name
    simulated: bool
    tool_version: str
    settings: ProtocolSnapshot
    origins: tuple[Origin, ...] = ()  # Earliest first.


class ReviewHead(FileRecord):
    """Opens a journal of decisions about earlier takes."""

    kind: Literal["reviews"] = "reviews"


class DeviceInfo(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    end: str  # card, phone, simulated or import.
    name: str  # May hold its owner's name, so it is never published.
    rate: int
    details: Attributes = {}

    @property
    def publishable(self) -> str:
        """A description that names no owner and no host."""
        return f"{_DEVICE_KINDS.get(self.end, 'another device')} at {self.rate} Hz"


class Setup(Record):
    """The device and what it measured at rest. It holds for the takes that follow."""

    kind: Literal["setup"] = "setup"
    device: DeviceInfo
    figures: dict[str, float] = {}


class ImportSource(BaseModel):
    """The file that a take was imported from."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    path: str  # May hold a person's name, so it is never published.
    sha256: str
    channel: int  # From 1.


class TakeRecord(Record):
    kind: Literal["take"] = "take"
    number: int = Field(ge=1)  # Within its session.
    word: str
    label: int = Field(ge=0)
    condition: str
    repetition: int = Field(ge=1)
    attempt: int  # Within its slot.
    choice: int  # How many choices people had made about its slot.
    status: Literal["accepted", "rejected"]
    reasons: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    figures: dict[str, float] = {}
    file: Annotated[str, Field(pattern=r"^[0-9][a-z0-9_-]*\.wav$")] | None  # None: nothing was cut.
    frames: int = Field(ge=0)
    sha256: str
    source: ImportSource | None = None

    @property
    def slot(self) -> Slot:
        return Slot(self.word, self.condition, self.repetition)


class Note(Record):
    kind: Literal["note"] = "note"
    take: str
    text: str


class Review(Record):
    """A person's decision on a take. `set_aside` rejects one whose file is damaged."""

    kind: Literal["review"] = "review"
    take: str
    action: Literal["reject", "restore", "set_aside"]
    choice: int
    earlier_choice: int | None = None  # Of the review that it repeats, after a reassignment.


class Dismissal(Record):
    """A person's decision to go on without what a damaged journal held."""

    kind: Literal["dismissal"] = "dismissal"
    damage: str


class Reassignment(Record):
    """From now on `session` counts for nothing here, even if a merge brings it back."""

    kind: Literal["reassignment"] = "reassignment"
    session: Name
    first: int  # The numbers of the takes that moved. Another station may yet bring later ones.
    last: int
    participant: Name
    conditions: dict[str, str]  # Old to new.
    new_session: Name

    def new_id(self, take_id: str) -> str | None:
        """What a take is called now, if it is one of those that moved."""
        session, _, number = take_id.partition(".")
        moved = (
            session == self.session
            and number.isdecimal()
            and self.first <= int(number) <= self.last
        )
        return f"{self.new_session}.{number}" if moved else None

    def repeat(self, review: Review, choice: int) -> Review:
        """The same decision, on the take under its new id."""
        news = {"take": self.new_id(review.take), "choice": choice, "earlier_choice": review.choice}
        return review.model_copy(update=news)


JournalHead = SessionHead | ReviewHead
Entry = Setup | TakeRecord | Note | Review | Dismissal | Reassignment
