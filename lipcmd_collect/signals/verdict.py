"""What the checks can say of a take, and what the person should do about it."""

from collections.abc import Container
from dataclasses import dataclass, field

# Sure faults, most telling first. Each rejects the take.
REASONS = {
    "device_lost": "The audio stopped. Check the device and its connection.",
    "non_finite": "The driver sent broken samples. Reconnect the device.",
    "silence": "The microphone gives pure silence. Unmute it, and allow this program to use it.",
    "no_beep": "The beep was not heard. Check the speaker and its volume.",
    "no_tone": "The tone is not heard. Turn the volume up, or run `lipcmd-collect doctor`.",
    "clipping": "Too loud. Turn the volume or the microphone's gain down.",
    "gap": "The audio skipped. Close other programs.",
}

# Doubts. The slot is prompted once more, and the better take is kept with its flags.
FLAGS = {
    "no_movement": "No movement seen. Come closer and mouth the word clearly.",
    "starts_early": "Too early. Wait for the beep.",
    "ends_late": "Cut off at the end. Start right after the beep.",
    "voice": "A voice was heard. Mouth the word silently.",
}


def by_severity(codes: Container[str]) -> tuple[str, ...]:
    """The most telling first."""
    return tuple(code for code in (*REASONS, *FLAGS) if code in codes)


@dataclass(frozen=True)
class Verdict:
    reasons: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def accepted(self) -> bool:
        return not self.reasons

    @property
    def advice(self) -> str:
        """The one thing to put right, or nothing."""
        found = (*self.reasons, *self.flags)
        return next((text for code, text in (REASONS | FLAGS).items() if code in found), "")
