"""One utterance of a stream, as it is cut out and as it is reported."""

from typing import TYPE_CHECKING, NamedTuple

from lipcmd_collect.models.take_files import Held
from lipcmd_collect.signals.verdict import Verdict

if TYPE_CHECKING:
    from lipcmd_collect.models.recognizer import Answer

TAIL_SECONDS = 0.35  # Of stillness, kept after the movement. It is there as an utterance closes.
ENDLESS_SECONDS = 8  # Past the longest word. Movement is then reported, though it has not stopped.


class _TooLong(Verdict):
    """No take has this fault, as a take ends when its time is up."""

    @property
    def advice(self) -> str:
        return "The movement lasted longer than any of the words. Keep still between them."


TOO_LONG = _TooLong(("too_long",))


class Segment(NamedTuple):
    """The times are those of the movement, by the stream's own clock."""

    start: float
    end: float
    held: Held  # With the stillness round it. Empty if it cannot be a word.
    verdict: Verdict
    held_from: float = 0  # When the first of its samples was captured.


class StreamResult(NamedTuple):
    """One utterance. Its times count from the stream's start."""

    start_seconds: float
    end_seconds: float
    answer: "Answer"
    verdict: Verdict
    signals: tuple[str, ...]  # Those that the model read.

    @classmethod
    def of(cls, segment: Segment, answer: "Answer", origin: float = 0) -> "StreamResult":
        start, end = (round(time - origin, 3) for time in (segment.start, segment.end))
        return cls(start, end, answer, segment.verdict, tuple(segment.held))

    @property
    def word(self) -> str | None:
        """None for a movement that is none of the model's words."""
        return self.answer.word
