"""What the review needs of a study. It is handed one, since no controller touches the study."""

from typing import Literal, NamedTuple, Protocol

from lipcmd_collect.signals.acoustic.image import DopplerImage
from lipcmd_collect.signals.verdict import Verdict

Decision = Literal["reject", "restore"]


class Listed(NamedTuple):
    id: str
    participant: str
    word: str
    condition: str
    repetition: int
    time: str
    seconds: float
    simulated: bool
    fate: str  # current, replaced, rejected, rejected in review or set aside.
    verdict: Verdict
    notes: tuple[str, ...]

    @property
    def tags(self) -> tuple[str, ...]:
        """All that it can be found by, beside its participant and word."""
        flags = ("doubted", *self.verdict.flags) if self.verdict.flags else ()
        return (self.fate, *self.verdict.reasons, *flags, *("noted",) * bool(self.notes))


class TakeFilter(NamedTuple):
    """None stands for any."""

    participant: str | None = None
    word: str | None = None
    tag: str | None = None

    def among(self, takes: list[Listed]) -> list[Listed]:
        return [
            take
            for take in takes
            if self.participant in (None, take.participant)
            and self.word in (None, take.word)
            and (self.tag is None or self.tag in take.tags)
        ]


class Shelf(Protocol):
    """Its methods raise `LipcmdError`."""

    name: str
    takes: list[Listed]

    def image(self, take: Listed) -> DopplerImage: ...

    def decide(self, take: Listed, decision: Decision) -> str:
        """Put it on the record, bring `takes` up to date, and say what has come of it."""
