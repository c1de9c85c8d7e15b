"""The records that are stored. docs/formats.md describes them for other programs."""

import hashlib
import sys
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from lipcmd_collect.names import NAME_PATTERN
from lipcmd_collect.protocol.compatibility import ProtocolSnapshot
from lipcmd_collect.protocol.model import Attributes, Slot
from lipcmd_collect.signals.verdict import Ending

FORMAT = 2  # Of a study. Releases and models have numbers of their own.
UNPROMPTED = 0  # The repetition of a take that was corrected in `recognize`. It fills no slot.

_DEVICE_KINDS = {
    "card": "a sound card",
    "phone": "a phone's browser",
    "camera": "a camera",
    "file": "a video file",
    "simulated": "the simulator",
    "import": "imported files",
}

Action = Literal["reject", "restore", "set_aside", "redo"]
ConsentLevel = Literal["record", "release"]
Cover = Literal["voice", "video", "face"]  # What a consent may cover, beyond the echo.
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
_FileName = Annotated[str, Field(pattern=r"^[0-9][a-z0-9_-]*\.[a-z0-9]+$")]


def now() -> str:
    """For people to read. No rule depends on a clock."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def timestamp(seconds: float | None) -> str | None:
    """In UTC, to the millisecond."""
    return (
        None
        if seconds is None
        else datetime.fromtimestamp(seconds, UTC).isoformat("T", "milliseconds")
    )


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    time: str = Field(default_factory=now)


class FileRecord(Record):
    """The first record of a file, which states the file's format."""

    format: int = FORMAT
    participant: Name


class ParticipantRecord(FileRecord):
    """A file in a participant's folder. `enrolment` is the person's permanent id."""

    enrolment: Name


class Enrolment(ParticipantRecord):
    simulated: bool = False
    attributes: Attributes = {}


class Consent(ParticipantRecord):
    serial: int  # One more than the number before it.
    level: ConsentLevel
    covers: tuple[Cover, ...] = ()
    text: str
    supersedes: tuple[str, ...] | None = None  # The consent files that were there. Not in format 1.


class AttributeUpdate(ParticipantRecord):
    """Attributes that replace the enrolment's, and those of a lower serial."""

    serial: int
    attributes: Attributes


class SamePerson(ParticipantRecord):
    """Says that enrolments made on several stations are of one person."""

    same_as: tuple[Name, ...]


class Renaming(ParticipantRecord):
    """Stays in the old folder when a person takes another id, so that a merge cannot undo it."""

    same_as: tuple[Name, ...] = ()
    new_id: Name

    @property
    def enrolments(self) -> set[str]:
        return {self.enrolment, *self.same_as}


class Withdrawal(ParticipantRecord):
    """The tombstone."""

    sessions: tuple[str, ...] = ()  # Every id that one of their sessions has had.
    releases: tuple[str, ...] = ()  # Those that may hold their takes.
    fingerprints: tuple[str, ...] = ()  # Of their files, so that no import brings one back.
    # Where only parts of a file are theirs: its fingerprint, with each part's start and end.
    stretches: tuple[tuple[str, float, float], ...] = Field((), exclude_if=lambda it: not it)
    takes: tuple[str, ...] = ()  # Copies of their recordings, imported under another id.
    new_consent_from: str | None = None  # See `migration.participant_record`.


def fingerprint(sha256: str) -> str:
    """Recognises a file to whoever has it, and matches no hash in a table or a release."""
    return hashlib.sha256(f"withdrawn {sha256}".encode()).hexdigest()[:16]


class Origin(BaseModel):
    """Where a session was before it was reassigned."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    participant: Name
    session: Name


class SessionHead(FileRecord):
    kind: Literal["session"] = "session"
    session: Name
    enrolment: Name
    simulated: bool
    tool_version: str
    settings: ProtocolSnapshot
    origins: tuple[Origin, ...] = ()  # Earliest first.
    first_format: int = FORMAT  # The one that it was recorded in.
    condition_order: tuple[str, ...] = ()  # The participant's, if it is balanced.

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """Each id that the session has had. The first is permanent, and the last is `session`."""
        return (*(origin.session for origin in self.origins), self.session)


class ReviewHead(FileRecord):
    """Opens a journal of decisions about earlier takes."""

    kind: Literal["reviews"] = "reviews"


class DeviceInfo(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    end: str  # card, phone, camera, file, simulated or import.
    name: str  # May hold its owner's name, so it is never published.
    rate: int
    details: Attributes = {}

    def publishable(self, signal: str) -> str:
        """It names no owner and no host. A camera need not give the rate that it was asked for."""
        kind = _DEVICE_KINDS.get(self.end, "another device")
        return f"frames from {kind}" if signal == "video" else f"{kind} at {self.rate} Hz"


class Setup(Record):
    """The device and what it measured at rest. It holds for the takes that follow."""

    kind: Literal["setup"] = "setup"
    device: DeviceInfo  # Of the first signal.
    more_devices: dict[str, DeviceInfo] = Field(default_factory=dict, exclude_if=lambda it: not it)
    figures: dict[str, float] = {}

    @property
    def devices(self) -> tuple[DeviceInfo, ...]:
        """In the order of the signals."""
        return self.device, *self.more_devices.values()


class ImportSource(BaseModel):
    """The file that a take was imported from, or the two files."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    path: str  # May hold a person's name, so it is never published.
    sha256: str
    channel: int | None = None  # From 1. Video has none.
    new_consent: bool | None = None  # Given after a withdrawal. Format 1 did not say.
    # Where the video came from another file than the audio.
    video_path: str = Field("", exclude_if=lambda it: not it)
    video_sha256: str = Field("", exclude_if=lambda it: not it)
    # A table's start and end, and the context on each side, in seconds. None: the whole file.
    stretch: tuple[float, float, float] | None = Field(None, exclude_if=lambda it: not it)

    @property
    def hashes(self) -> tuple[str, ...]:
        return (self.sha256, self.video_sha256) if self.video_sha256 else (self.sha256,)

    @property
    def span(self) -> tuple[float, float]:
        """Where the word is in the file, without any context."""
        return self.stretch[:2] if self.stretch else (0, sys.float_info.max)


class SignalFile(BaseModel):
    """One signal of a take."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    file: _FileName | None = None  # None: nothing was cut.
    frames: int = Field(0, ge=0)
    rate: float | None = Field(None, gt=0, exclude_if=lambda it: it is None)  # Video's mean.
    sha256: str = ""
    start: str | None = None  # The instant that its times count from. Unknown if it was imported.


class TakeRecord(SignalFile, Record):
    """Like a row of the manifest, it has its first signal's keys as its own."""

    kind: Literal["take"] = "take"
    number: int = Field(ge=1)  # Within its session.
    word: str
    label: int = Field(ge=0)
    condition: str
    repetition: int = Field(ge=UNPROMPTED)
    attempt: int  # Within its slot.
    choice: int  # How many redos and reviews its slot had had. Below zero: a spare.
    status: Literal["accepted", "rejected"]
    reasons: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    figures: dict[str, float] = {}
    ending: Ending | None = None  # Unknown if it was imported, and in format 1.
    more_signals: dict[str, SignalFile] = Field(default_factory=dict, exclude_if=lambda it: not it)
    source: ImportSource | None = None

    @property
    def slot(self) -> Slot:
        return Slot(self.word, self.condition, self.repetition)

    @property
    def signal_files(self) -> list[SignalFile]:
        return [self, *self.more_signals.values()] if self.file else []


class Note(Record):
    kind: Literal["note"] = "note"
    take: str = Field(pattern=r"\.[0-9]{1,9}$")
    text: str


class Review(Record):
    """A person's decision on a take. `set_aside` rejects one whose file is damaged, and `redo`
    one that was disowned in its session."""

    kind: Literal["review"] = "review"
    take: str  # SESSION.NUMBER, by the session's id at the time.
    action: Action
    choice: int


class Dismissal(Record):
    """A person's decision to go on without what a damaged journal held."""

    kind: Literal["dismissal"] = "dismissal"
    damage: str


class Reassignment(Record):
    """From now on `session` counts for nothing here, even if a merge brings it back."""

    kind: Literal["reassignment"] = "reassignment"
    session: Name
    participant: Name
    conditions: dict[str, str]  # Old to new.
    new_session: Name


class Sides(Record):
    """The sides that takes had when they were first published or learned from, by fingerprint."""

    kind: Literal["sides"] = "sides"
    train: tuple[str, ...] = ()
    test: tuple[str, ...] = ()


JournalHead = SessionHead | ReviewHead
Entry = Setup | TakeRecord | Note | Review | Dismissal | Reassignment | Sides
