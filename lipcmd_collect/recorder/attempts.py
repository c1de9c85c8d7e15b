"""What a session has recorded, and what it asks to have written."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.recorder.capture.capture import CapturedTake
from lipcmd_collect.signals.verdict import SETUP_FLAGS, Verdict
from lipcmd_collect.wire import Prompt, SlotRef

SessionAction = Literal["redo", "restore"]


def slot_of(named: SlotRef) -> Slot:
    return Slot(named.word, named.condition, named.repetition)


@dataclass
class Attempt:
    """One take, from its beep on."""

    prompt: Prompt
    beep_seconds: float
    needs_movement: bool
    checked: Verdict | None = None  # As the checks gave it, once the take is complete.
    action: SessionAction | None = None

    @property
    def slot(self) -> Slot:
        return slot_of(self.prompt)

    @property
    def verdict(self) -> Verdict:
        assert self.checked
        return self.checked.in_mode(self.prompt.mode)

    @property
    def doubts(self) -> tuple[str, ...]:
        needed = self.needs_movement and self.action != "restore"
        flags = (flag for flag in self.verdict.flags if flag not in SETUP_FLAGS)
        return tuple(flag for flag in flags if needed or flag != "no_movement")

    @property
    def counts(self) -> bool:
        kept = self.checked is not None and self.checked.accepted and self.action != "redo"
        return kept and "no_movement" not in self.doubts


class SaveTake(NamedTuple):
    prompt: Prompt
    take: CapturedTake
    action: SessionAction | None


class SaveDecision(NamedTuple):
    prompts: list[str]  # Those of the takes.
    action: SessionAction


class SaveCopy(NamedTuple):
    """Store the samples of an earlier prompt's take under another word."""

    source: str
    prompt: Prompt
    verdict: Verdict


SessionWrite = SaveTake | SaveDecision | SaveCopy
