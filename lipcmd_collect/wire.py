"""The messages between the recorder and its controllers: one JSON object a WebSocket frame.

docs/wire.md describes them for people who write their own controller.
"""

import logging
from functools import cache
from typing import Annotated, Any, Literal, cast

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from lipcmd_collect.errors import LinkError, LipcmdError, UsageError
from lipcmd_collect.signals.verdict import Ending, Mode

VERSION = 1
MAX_INSTRUCTION_BYTES = 16_384
MAX_NOTE_CHARACTERS = 1000

# For the websockets library, on both sides.
SOCKET_OPTIONS: dict[str, Any] = {
    "compression": None,
    "ping_interval": 2,
    "ping_timeout": 8,  # Outlasts a stall of Wi-Fi.
    "close_timeout": 1,
    "logger": logging.Logger(__name__, logging.CRITICAL + 1),  # Its log would hold the token.
}

Phase = Literal[
    "idle", "waiting", "checking", "prompt", "ready", "speak", "saving", "paused", "done"
]
PauseKind = Literal["person", "alone", "idle", "break", "setup", "fault"]
PromptReason = Literal["first", "practice", "again", "doubt", "redo"]
Look = Literal["rest", "ready", "again", "speak", "done", "fault"]
Command = Literal["stop", "pause", "close", "control", "pick", "overrule", "words"]
ConsentLevel = Literal["record", "release"]
Cover = Literal["voice", "video", "face"]

# Frames of what moves, oldest first. Each is the base64 of one byte for each row, from the lowest
# Doppler shift or the shortest distance up.
EchoPicture = tuple[str, ...]
PICTURE_FRAMES_PER_SECOND = 25


class WireModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class SlotRef(WireModel):
    word: str
    condition: str
    repetition: int  # 0 for practice.


class Prompt(SlotRef):
    """A slot as it is shown once. The id is never used again, even for the same slot."""

    id: str
    why: PromptReason = "first"
    advice: str = ""
    mode: Mode = "silent"


class TakeResult(SlotRef):
    """A take that is safely stored, or a practice take, which has no id and no path."""

    prompt: str
    id: str | None
    status: Literal["accepted", "rejected"]
    path: str | None
    start: str | None = None  # Of its first frame, in UTC.
    flags: tuple[str, ...]
    reasons: tuple[str, ...]
    advice: str
    figures: dict[str, float]
    ending: Ending | None = None
    counts: bool = False  # It may fill its slot.
    redone: bool = False


class Pause(WireModel):
    kind: PauseKind
    message: str
    cause: str = ""  # Of a fault, whose `message` is the two together.
    remedy: str = ""
    pick: str | None = None  # A take is being picked. This is the prompt of the likeliest.

    @classmethod
    def of(cls, error: LipcmdError) -> "Pause":
        return cls(kind="fault", message=str(error), cause=error.cause, remedy=error.remedy)


class Cue(WireModel):
    """What to show the participant."""

    look: Look = "rest"
    title: str = ""
    word: str = ""
    detail: str = ""


class Progress(WireModel):
    filled: int = 0
    total: int = 0
    seconds_left: int = 0


class ParticipantProgress(WireModel):
    id: str
    consent: ConsentLevel
    filled: int
    total: int
    needs_video_consent: bool = False  # No session opens until a `cover` has added it.


class Message(WireModel):
    version: int = Field(VERSION, ge=VERSION, le=VERSION)


class State(Message):
    """All that a controller needs to draw. Sent on connecting, and after every change."""

    type: Literal["state"] = "state"
    controlling: bool = False
    protocol: str
    signals: tuple[str, ...] = ("audio",)  # With no audio there is no beep: `cue` is the cue.
    take_seconds: float
    waits_for_lips: bool = False  # This take's seconds run from when the lips open.
    device: str | None = None  # None while the device is not ready.
    simulated: bool
    phase: Phase = "idle"
    message: str = ""  # Why the recorder is waiting.
    warnings: tuple[str, ...] = ()  # For the experimenter. They stop nothing.
    session: str | None = None
    participant: str | None = None
    condition: str | None = None  # What the room is set up for, if the protocol names any.
    hands_free: bool = False
    still_takes: int = 0  # In a row, which `overrule` would count.
    prompt: Prompt | None = None
    pause: Pause | None = None
    cue: Cue = Field(default_factory=Cue)
    progress: Progress = Field(default_factory=Progress)
    recent: tuple[TakeResult, ...] = ()  # Oldest first.


class PictureAxis(WireModel):
    """Row k is at `low + k * (high - low) / 68`."""

    low: float = -40
    high: float = 40
    unit: Literal["Hz", "cm"] = "Hz"


class Pictured(Message):
    picture: EchoPicture = ()  # Of the first microphone.
    other_pictures: tuple[EchoPicture, ...] = ()
    axis: PictureAxis = Field(default_factory=PictureAxis)


class TakeEvent(Pictured):
    """The acknowledgement: this take now survives a power cut."""

    type: Literal["take"] = "take"
    take: TakeResult


class Level(Pictured):
    """Its pictures hold the frames since the last level."""

    type: Literal["level"] = "level"
    tone_dbfs: float  # At the first microphone.
    other_dbfs: tuple[float, ...] = ()


class CameraView(Message):
    """The camera's latest frame, to frame by. None is sent during a take, or with no session."""

    type: Literal["camera"] = "camera"
    image: str  # The base64 of a small grey JPEG, mirrored.
    shows: Literal["mouth", "picture"]
    advice: str = ""  # What the checks find wrong with the latest frames.


class ParticipantList(Message):
    type: Literal["people"] = "people"
    people: tuple[ParticipantProgress, ...]
    conditions: tuple[str, ...]
    consent_text: str
    covers: tuple[Cover, ...] = ()  # What to ask about, each by itself.


class WordList(Message):
    type: Literal["words"] = "words"
    words: tuple[str, ...]


class ErrorEvent(Message):
    """The reply to an instruction that was not carried out."""

    type: Literal["error"] = "error"
    instruction: str | None = None
    code: Literal["bad_message", "stale", "watching", "refused", "fault"]
    cause: str
    remedy: str


class BaseInstruction(Message):
    model_config = ConfigDict(extra="forbid")


class ListPeople(BaseInstruction):
    type: Literal["people"] = "people"


class Enrol(BaseInstruction):
    type: Literal["enrol"] = "enrol"
    participant: str
    consent: ConsentLevel
    covers: tuple[Cover, ...] = ()


class AddCover(BaseInstruction):
    """Someone who is enrolled agrees to these too."""

    type: Literal["cover"] = "cover"
    participant: str
    covers: tuple[Cover, ...] = Field(min_length=1)


class Open(BaseInstruction):
    """Begin a session, ending any other. Only a guided one has practice and breaks."""

    type: Literal["open"] = "open"
    participant: str
    condition: str | None = None
    guided: bool = False


class Start(BaseInstruction):
    """Record the prompt that is on screen: at once, or hands-free after the prompt's time."""

    type: Literal["start"] = "start"
    prompt: Prompt
    hands_free: bool = False


class Skip(BaseInstruction):
    type: Literal["skip"] = "skip"
    prompt: Prompt


class Redo(BaseInstruction):
    """Disown a slot's takes of this session, and prompt it again. By default, the latest one's."""

    type: Literal["redo"] = "redo"
    slot: SlotRef | None = None


class Restore(BaseInstruction):
    """Count a recent take, though it was redone or nothing seemed to move in it."""

    type: Literal["restore"] = "restore"
    take: str


class Relabel(BaseInstruction):
    """A recent take was of another word."""

    type: Literal["relabel"] = "relabel"
    take: str
    word: str


class HandsFree(BaseInstruction):
    """Tell the screens to start each prompt by themselves, for this session only."""

    type: Literal["hands_free"] = "hands_free"
    session: str
    on: bool


class Resume(BaseInstruction):
    """Go on. With the state's `pause` sent back, a late one cannot end the pause after that."""

    type: Literal["resume"] = "resume"
    pause: Pause | None = None


class Shown(BaseInstruction):
    """From a page's own script: the id of the prompt that it shows, if any."""

    type: Literal["shown"] = "shown"
    prompt: str | None


class AddNote(BaseInstruction):
    type: Literal["note"] = "note"
    take: str
    text: str = Field(min_length=1, max_length=MAX_NOTE_CHARACTERS)


class SimpleInstruction(BaseInstruction):
    type: Command


Instruction = (
    ListPeople
    | Enrol
    | AddCover
    | Open
    | Start
    | Skip
    | Redo
    | Restore
    | Relabel
    | HandsFree
    | Resume
    | Shown
    | AddNote
    | SimpleInstruction
)
Event = State | TakeEvent | Level | CameraView | ParticipantList | WordList | ErrorEvent


def read_instruction(text: str | bytes) -> Instruction:
    remedy = "Send one JSON object a message, as docs/wire.md describes."
    return cast(Instruction, _read(Instruction, text, UsageError, "That is no instruction", remedy))


def read_event(text: str | bytes) -> Event:
    remedy = "Install the same version of lipcmd-collect on both machines."
    return cast(Event, _read(Event, text, LinkError, "The recorder sent no message", remedy))


def _read(
    kinds: Any, text: str | bytes, error_type: type[LipcmdError], lead: str, remedy: str
) -> Any:
    try:
        return _adapter(kinds).validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        why = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")[:300]
        raise error_type(f"{lead} of wire version {VERSION}: {why}.", remedy) from None


@cache
def _adapter(kinds: Any) -> TypeAdapter[Any]:
    return TypeAdapter(Annotated[kinds, Field(discriminator="type")])
