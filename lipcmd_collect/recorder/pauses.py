"""Why a session may pause, in the words that its screens show."""

from lipcmd_collect.errors import DeviceError
from lipcmd_collect.protocol.model import DEFAULT_CONDITION, Protocol
from lipcmd_collect.wire import Pause, Prompt

ALONE = Pause(kind="alone", message="The controller was disconnected.")
BREAK = Pause(kind="break", message="Time for a break. Rest your jaw and have some water.")
FROZEN = Pause.of(
    DeviceError(
        "A participant's page has frozen, and may show an earlier word.",
        "Load it again or close it, then go on.",
    )
)

_SPEECH = {
    "silent": "Mouth the words, with no voice.",
    "whispered": "Whisper the words.",
    "voiced": "Say the words aloud.",
}
_CAMERA_ON = "The camera stays on, but nothing is stored."


def by_hand(protocol: Protocol) -> Pause:
    return Pause(
        kind="person",
        message=_with_camera(protocol, "The sound is off." if protocol.has_audio else ""),
    )


def idle(protocol: Protocol) -> Pause:
    so = ", so the sound is off" if protocol.has_audio else ""
    return Pause(
        kind="idle", message=_with_camera(protocol, f"Nothing was recorded for two minutes{so}.")
    )


def _with_camera(protocol: Protocol, message: str) -> str:
    return f"{message} {_CAMERA_ON}".lstrip() if protocol.has_video else message


def picking(prompt: Prompt) -> Pause:
    return Pause(kind="person", message=f'Redo "{prompt.word}"?', pick=prompt.id)


def nothing_moves(protocol: Protocol, takes: int) -> Pause:
    places = {
        "2-4 cm from the microphone": protocol.has_audio,
        "in the picture": protocol.has_video,
    }
    place = " and ".join(filter(places.get, places))
    return Pause.of(
        DeviceError(
            f"Nothing moved in {takes} takes in a row, so they fill no slot.",
            f"Check that the participant is there, {place}. If the lips did "
            "move, overrule the check, or put movement = false under [checks] in the protocol.",
        )
    )


def set_up(protocol: Protocol, name: str) -> Pause:
    return Pause(kind="setup", message=f'Set up for "{name}".\n{instruction_of(protocol, name)}')


def instruction_of(protocol: Protocol, name: str) -> str:
    condition = protocol.conditions[name]
    details = ", ".join(f"{key} {value}" for key, value in condition.attributes.items())
    usual = "Use the usual set-up." if name == DEFAULT_CONDITION else ""
    speech = _SPEECH[protocol.speech_in(name)] if len(protocol.speech_modes) > 1 else ""
    return "\n".join(filter(None, (condition.instruction or details or usual, speech)))


def assumed_condition(protocol: Protocol) -> str:
    """A session begins with no notice only if there is one set-up, and nothing to say of it."""
    only = protocol.conditions.get(DEFAULT_CONDITION) if len(protocol.conditions) == 1 else None
    return DEFAULT_CONDITION if only and not only.instruction else ""
