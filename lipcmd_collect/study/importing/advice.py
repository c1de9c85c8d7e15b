"""What to say of a recording made elsewhere: it had no beep, and cannot be prompted again."""

from lipcmd_collect.signals.verdict import Verdict

FILE_ADVICE = {  # Most telling first.
    "non_finite": "It holds samples that are not numbers.",
    "silence": "It is pure silence.",
    "no_tone": "It holds no tone at that frequency.",
    "clipping": "It is clipped.",
    "gap": "The tone seems to skip. A strong movement can look the same.",
    "duplicate": "Another take has the same bytes. Reject one of them.",
    "no_movement": "No movement is seen in it.",
    "starts_early": "The movement had begun when the recording did. Look for a longer cut of it.",
    "ends_late": "The recording ends during the movement. Look for a longer cut of it.",
    "voice": "A voice is heard in it.",
}


class FileVerdict(Verdict):
    @property
    def advice(self) -> str:
        found = (*self.reasons, *self.flags)
        return next((text for code, text in FILE_ADVICE.items() if code in found), "")
