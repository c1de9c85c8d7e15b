"""What a session asks its shell to do."""

from dataclasses import dataclass

from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.recorder.schedule import PRACTICE
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import Verdict


@dataclass(frozen=True)
class Beep:
    """Play the beep now."""

    slot: Slot


@dataclass(frozen=True)
class Settled:
    """The set-up works, and measures this at rest."""

    figures: dict[str, float]


@dataclass(frozen=True)
class Save:
    """Store this take, unless it is practice. Then call `saved` or `not_saved`."""

    prompt_id: str
    slot: Slot
    samples: Samples | None
    verdict: Verdict
    redo: bool

    @property
    def practice(self) -> bool:
        return self.slot.repetition == PRACTICE


Effect = Beep | Settled | Save
