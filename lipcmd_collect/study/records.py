"""The records that are stored. docs/formats.md describes them for other programs."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lipcmd_collect.study.names import NAME_PATTERN
from lipcmd_collect.study.protocol import Attributes, Slot, Split, Tone

FORMAT = 1

_ENDS = {
    "card": "a sound card",
    "phone": "a phone's browser",
    "simulated": "the simulator",
    "import": "imported files",
}

ConsentLevel = Literal["record", "release"]
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]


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


class Enrolment(FileRecord):
    enrolment: Name
    simulated: bool = False
    attributes: Attributes = {}


class Consent(FileRecord):
    enrolment: Name
    serial: int  # One more than the highest before it.
    level: ConsentLevel
    text: str


class Settings(BaseModel):
    """What the protocol said when a session was recorded."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    words: tuple[str, ...]
    repetitions: dict[str, int]  # By condition.
    attributes: dict[str, Attributes]  # By condition.
    sample_rate: int = Field(gt=0)
    take_seconds: float
    tone: Tone
    split: Split


class SessionHead(FileRecord):
    kind: Literal["session"] = "session"
    session: Name
    enrolment: Name
    simulated: bool
    tool_version: str
    settings: Settings


class ReviewHead(FileRecord):
    """Opens a journal of decisions about earlier takes."""

    kind: Literal["reviews"] = "reviews"


class Device(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    end: str  # card, phone, simulated or import.
    name: str  # May hold its owner's name, so it is never published.
    rate: int
    details: Attributes = {}

    @property
    def publishable(self) -> str:
        """A description that names no owner and no host."""
        return f"{_ENDS.get(self.end, 'another device')} at {self.rate} Hz"


class SetUp(Record):
    """The device and what it measured at rest. It holds for the takes that follow."""

    kind: Literal["setup"] = "setup"
    device: Device
    figures: dict[str, float] = {}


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


class Dismissal(Record):
    """A person's decision to go on without what a damaged journal held."""

    kind: Literal["dismissal"] = "dismissal"
    damage: str


Head = SessionHead | ReviewHead
Entry = SetUp | TakeRecord | Note | Review | Dismissal
