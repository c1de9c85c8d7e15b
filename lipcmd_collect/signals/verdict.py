"""What the checks can say of a take, and what the person should do about it."""

from collections.abc import Collection, Container
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

Speech = Literal["silent", "whispered", "voiced"]
Mode = Literal[Speech, "still"]  # What the participant is asked to do in a take.
Ending = Literal["time", "stop", "stillness"]  # Why a take ended.


class Advice(NamedTuple):
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


# Faults, the most severe first. Each rejects the take.
REASONS = {
    "device_lost": Advice("The audio stopped.", "Check the device and its connection."),
    "camera_lost": Advice("The picture stopped.", "Check the camera and its connection."),
    "non_finite": Advice("The driver sent broken samples.", "Reconnect the device."),
    "silence": Advice(
        "The microphone gives pure silence.", "Unmute it, and allow this program to use it."
    ),
    "no_beep": Advice("The beep was not heard.", "Check the speaker and its volume."),
    "no_tone": Advice(
        "The stimulus is not heard.", "Turn the volume up, or run `lipcmd-collect doctor`."
    ),
    "clipping": Advice("Too loud.", "Turn the volume or the microphone's gain down."),
    "corrupt": Advice("Noise took the signal's place.", "Check the microphone and its cable."),
    "no_speaker": Advice(
        "No microphone hears it.",
        "Check its cable and the balance, or run `lipcmd-collect doctor`.",
    ),
    "gap": Advice("The audio skipped.", "Close other programs."),
    "frozen": Advice("The picture froze.", "Close other programs, and reconnect the camera."),
    "dropped_frames": Advice(
        "The picture skipped.", "Close other programs, add light, or lower the picture's size."
    ),
    "no_face": Advice("No face is seen.", "Face the camera, in good light."),
    "mouth_out_of_frame": Advice("The mouth is out of the picture.", "Move to its middle."),
}
# A flagged take is kept, and its slot is prompted once more.
FLAGS = {
    "no_movement": Advice("No movement seen.", "Come closer and move your lips clearly."),
    "starts_early": Advice("Too early.", "Wait for the beep."),
    "ends_late": Advice("Cut off at the end.", "Start right after the beep."),
    "voice": Advice("A voice was heard.", "Make no sound."),
    "no_voice": Advice("No voice was heard.", "Say it aloud."),
    "movement": Advice("Something moved.", "Keep still for this one."),
    "level_step": Advice("The level changed.", "Once more, please."),
    "copied_channel": Advice(
        "Two channels hold the same signal.",
        "Unless this is a loopback, check that the system gives each microphone its own channel.",
    ),
    "dark": Advice("The mouth is dark.", "Put more light on it."),
    "blurred": Advice("The mouth is blurred.", "Focus the camera, or move the face to its focus."),
}
# Flags that are for the experimenter. Another take would have them too, so none is asked for.
SETUP_FLAGS = {"copied_channel", "dark", "blurred"}
# What is said in place of the usual advice when only some channels have the fault.
_CHANNEL_ADVICE = {
    "silence": Advice("It is pure silence.", "Plug that microphone in, and unmute it."),
    "no_tone": Advice(
        "The stimulus is not heard.", "Check that microphone, its gain and its cable."
    ),
    "clipping": Advice("It clips.", "Turn that microphone's gain down, and check its cable."),
    "gap": Advice(
        "The signal broke off.", "Check that microphone's cable, and close other programs."
    ),
}
# With no audio there is no beep.
_SILENT_CUE_ADVICE = {
    "starts_early": Advice("Too early.", "Wait for the screen's cue."),
    "ends_late": Advice("Cut off at the end.", "Start right after the screen's cue."),
}
# By the signal that shows no movement, when the other one does.
_ONE_STILL_ADVICE = {
    "audio": Advice(
        "The camera saw the lips move, but the echo did not.", "Come closer to the microphone."
    ),
    "video": Advice(
        "The echo moved, but the camera saw still lips.", "Face it, and move your lips clearly."
    ),
}
# For a recording made elsewhere, which had no beep and cannot be prompted again.
FILE_ADVICE = {
    "non_finite": "It holds samples that are not numbers.",
    "silence": "It is pure silence.",
    "no_tone": "The stimulus is faint or missing in all or part of it.",
    "clipping": "It is clipped.",
    "corrupt": "Noise takes the signal's place in it.",
    "no_speaker": "No channel holds what one of the speakers should play.",
    "gap": "The signal seems to skip. A strong movement can look the same.",
    "frozen": "Its picture freezes.",
    "dropped_frames": "Frames are missing from it.",
    "no_face": "No face is seen in all or part of it.",
    "mouth_out_of_frame": "The mouth leaves its picture.",
    "duplicate": "Another take has the same samples, and only one copy counts.",
    "overlap": "It shares a part of its recording with another take, perhaps across the split.",
    "damaged": "Some of its frames could not be decoded.",
    "lengths_differ": "Its sound and its video differ in length, so they may not start together.",
    "no_movement": "No movement is seen in it.",
    "starts_early": "The movement had begun when the recording did. Look for a longer cut of it.",
    "ends_late": "The recording ends during the movement. Look for a longer cut of it.",
    "voice": "A voice is heard in it.",
    "no_voice": "No voice is heard in it, though its condition is voiced.",
    "movement": "Something moves in it, though its word is a still one.",
    "copied_channel": "Two of its channels hold the same signal.",
    "dark": "The mouth is dark in it.",
    "blurred": "The mouth is blurred in it.",
}
_NAMED_FILE_ADVICE = {"no_speaker": "No channel holds what it should play."}
# By mode: the flags that are no doubt. Then the one that is wanted, and the flag for its lack.
EXPECTED_FLAGS: dict[Mode, set[str]] = {
    "silent": set(),
    "whispered": {"voice"},
    "voiced": {"voice"},
    "still": {"no_movement", "starts_early", "ends_late"},
}
_WANTED_FLAGS = {"voiced": ("voice", "no_voice"), "still": ("no_movement", "movement")}
_JUDGED_BY = {"voiced": {"voice_db"}, "still": {"voice_db", "lip_movement"}}  # Any such figure.


def session_advice(*, beep: bool) -> dict[str, Advice]:
    """For each fault and flag of a prompted take."""
    return REASONS | FLAGS | ({} if beep else _SILENT_CUE_ADVICE)


def by_severity(codes: Container[str]) -> tuple[str, ...]:
    return tuple(code for code in (*REASONS, *FLAGS) if code in codes)


def located(code: str, number: int) -> str:
    """The figure that ties a finding or a level to one channel or speaker, counted from 1."""
    return f"{code}.{number}"


@dataclass(frozen=True)
class Verdict:
    reasons: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    figures: dict[str, float] = field(default_factory=dict)
    imported: bool = False

    @classmethod
    def of_faults(cls, faults: Collection[str]) -> "Verdict":
        """They are reasons, and the `located` forms of those."""
        reasons = by_severity(faults)
        return cls(reasons, (), dict.fromkeys(sorted(set(faults).difference(reasons)), 1))

    def __or__(self, other: "Verdict") -> "Verdict":
        """The verdict on a take that has both signals."""
        return Verdict(
            tuple(dict.fromkeys(self.reasons + other.reasons)),
            tuple(dict.fromkeys(self.flags + other.flags)),
            self.figures | other.figures,
            self.imported or other.imported,
        )

    def in_mode(self, mode: Mode) -> "Verdict":
        """The checks judge every take as silent speech. This is what they found, for any mode."""
        flags = [flag for flag in self.flags if flag not in EXPECTED_FLAGS[mode]]
        judged = self.accepted and _JUDGED_BY.get(mode, set()).intersection(self.figures)
        # `no_movement` says that one signal saw none. A still word wants that of each.
        seen_by_one = mode == "still" and any(self._movement_seen.values())
        if judged and (seen_by_one or _WANTED_FLAGS[mode][0] not in self.flags):
            flags.append(_WANTED_FLAGS[mode][1])
        return replace(self, flags=tuple(flags))

    @property
    def accepted(self) -> bool:
        return not self.reasons

    @property
    def status(self) -> Literal["accepted", "rejected"]:
        return "rejected" if self.reasons else "accepted"

    @property
    def advice(self) -> str:
        """The one thing to put right, or nothing."""
        table = FILE_ADVICE if self.imported else REASONS | FLAGS
        return next(
            (self.advice_on(code) for code in table if code in self.reasons + self.flags), ""
        )

    def advice_on(self, code: str) -> str:
        """It names the channels or speakers, unless all have the fault."""
        numbers = self.numbers_with(code)
        video_alone = "lip_movement" in self.figures and "tone_dbfs" not in self.figures
        live = session_advice(beep=not video_alone) | (_CHANNEL_ADVICE if numbers else {})
        of_file = FILE_ADVICE | (_NAMED_FILE_ADVICE if numbers else {})
        still = [name for name, seen in self._movement_seen.items() if not seen]
        if still and any(self._movement_seen.values()):
            live["no_movement"] = _ONE_STILL_ADVICE[still[0]]
            of_file["no_movement"] = live["no_movement"].cause
        advice = str((of_file if self.imported else live)[code])
        if code == "copied_channel":
            numbers = sorted({*numbers, *(int(self.figures[located(code, n)]) for n in numbers)})
        if not numbers:
            return advice
        part, (*others, last) = "Speaker" if code == "no_speaker" else "Channel", numbers
        named = f"{part}s {', '.join(map(str, others))} and {last}" if others else f"{part} {last}"
        return f"{named}: {advice[0].lower()}{advice[1:]}"

    @property
    def _movement_seen(self) -> dict[str, bool]:
        """For each signal in which it was judged."""
        seen = {"audio": "movement_db" in self.figures} if "rest_db" in self.figures else {}
        if "lip_movement" in self.figures:
            seen["video"] = self.figures["lip_movement"] >= 1
        return seen

    def numbers_with(self, code: str) -> list[int]:
        """The channels or speakers for which a figure is `located`."""
        parts = (key.partition(".") for key in self.figures)
        return sorted(int(number) for name, _, number in parts if name == code and number.isdigit())
