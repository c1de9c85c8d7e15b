"""From the blocks and frames of a stream to named utterances. No I/O and no clock."""

import math
import operator
from collections import deque
from collections.abc import Callable, Iterator
from functools import reduce
from typing import TYPE_CHECKING

from lipcmd_collect.devices.base import Block
from lipcmd_collect.models.continuous.echo import EchoSegmenter
from lipcmd_collect.models.continuous.segment import TAIL_SECONDS, Segment
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.utterances import (
    PHRASE_HOLD_SECONDS,
    WORD_HOLD_SECONDS,
    hold_seconds,
)
from lipcmd_collect.signals.video.picture import Frame

if TYPE_CHECKING:
    from lipcmd_collect.models.continuous.lips import LipSegmenter
    from lipcmd_collect.models.recognizer import Answer, Recognizer
    from lipcmd_collect.signals.video.observation import Observation

NamedSegment = tuple[Segment, "Answer"]
NoticeCallback = Callable[[str], None]

_MAX_CAMERA_LAG_SECONDS = 5  # Then the echo is read alone.
_NO_FACE_SECONDS = 3


class StreamListener:
    """While the stimulus is heard, the echo finds the utterances, as it does a take's span.

    An utterance closes after a single word's stillness. If that may be a pause in one of the
    model's phrases, its answer is held back for a phrase's stillness. If what follows by then
    makes it a phrase, the two are one utterance.
    """

    def __init__(
        self,
        recognizer: "Recognizer",
        echo: EchoSegmenter | None,
        lips: "LipSegmenter | None",
        notice: NoticeCallback,
        origin: float = 0,
    ) -> None:
        self.echo, self.lips = echo, lips
        self._recognizer, self._notice, self._origin = recognizer, notice, origin
        words = recognizer.card.words
        self._phrases = [each for each in words if hold_seconds(each) > WORD_HOLD_SECONDS]
        self._waiting: deque[Segment] = deque()  # For the camera to catch up.
        self._held_back: list[NamedSegment] = []
        self._until = -math.inf  # The end of the last utterance.
        self._echo_missed = self._face_missed = False

    def hear(self, block: Block) -> None:
        echo = self.echo
        assert echo
        self._waiting.extend(echo.feed(block))
        if echo.failure and echo.found and not self._echo_missed:
            cause = echo.failure.cause(Audio.of(self._recognizer.card))
            self._notice(f"The sound is not read from {self._at(echo.heard_until)} on. {cause}")
        self._echo_missed = echo.found and echo.failure is not None

    def see(self, frame: Frame, seen: "Observation") -> None:
        lips = self.lips
        assert lips
        self._add_seen(lips.feed(frame, seen))
        lips.forget(min([self._settled_until, *(each.start for each, _ in self._held_back)]))
        missed = lips.face_seen is not None and frame.time - lips.face_seen > _NO_FACE_SECONDS
        if missed and not self._face_missed:
            self._notice(f"No face is seen from {self._at(lips.face_seen or 0)} on.")
        self._face_missed = missed

    @property
    def due(self) -> bool:
        """Whether `results` has work to do."""
        if not self._waiting:
            return self._pause_is_over(self._settled_until)
        end = self._waiting[0].end + TAIL_SECONDS
        late = self.echo and self.echo.settled_until > end + _MAX_CAMERA_LAG_SECONDS
        return not self.lips or self.lips.latest >= end or bool(late)

    def results(self) -> Iterator[NamedSegment]:
        while self.due:
            yield from self._next()

    def finish_hearing(self) -> None:
        """The sound has ended. Frames may go on."""
        if self.echo:
            self._waiting.extend(self.echo.finish())

    def finish(self) -> Iterator[NamedSegment]:
        """The stream has ended."""
        self.finish_hearing()
        if self.lips:
            self._add_seen(self.lips.finish())
        while self._waiting or self._held_back:
            yield from self._next()

    def _add_seen(self, found: Iterator[Segment]) -> None:
        echo = self.echo
        self._waiting.extend(s for s in found if not (echo and echo.covers(s.start, s.end)))
        if len(self._waiting) > 1:
            self._waiting = deque(sorted(self._waiting, key=lambda each: each.start))

    @property
    def _settled_until(self) -> float:
        finders = [each.settled_until for each in (self.echo, self.lips) if each]
        leader = finders[:1] if self.echo and self.echo.leads else finders[-1:]
        return min(leader + [each.start for each in self._waiting])

    def _pause_is_over(self, time: float) -> bool:
        return bool(self._held_back) and time - self._held_back[-1][0].end >= PHRASE_HOLD_SECONDS

    def _next(self) -> Iterator[NamedSegment]:
        held_back = self._held_back
        if not self._waiting or self._pause_is_over(self._waiting[0].start):
            self._held_back = []
            yield from held_back
            return
        segment = self._waiting.popleft()
        if segment.end <= self._until:  # Both signals found it, as the echo came.
            return
        self._until = segment.end
        while (
            held_back and segment.end - held_back[0][0].start > self._recognizer.card.take.seconds
        ):
            yield held_back.pop(0)
        for at, (before, _) in enumerate(held_back):
            joined = segment._replace(start=before.start)
            if self.echo and Audio.name in segment.held:
                joined = self.echo.cut(before.start, segment.end)
            if (named := self._name(joined))[1].word in self._phrases:
                yield from held_back[:at]
                held_back.clear()
                break
        else:
            named = self._name(segment)
        if held_back or self._may_go_on(named[1]):
            held_back.append(named)
        else:
            yield named

    def _name(self, found: Segment) -> NamedSegment:
        segment = self._with_lips(found)
        return segment, self._recognizer.answer(segment.held, segment.verdict)

    def _may_go_on(self, answer: "Answer") -> bool:
        start = (answer.word or "").casefold()
        longer = (each for each in self._phrases if each != answer.word)
        return bool(answer.candidates) and any(each.casefold().startswith(start) for each in longer)

    def _with_lips(self, heard: Segment) -> Segment:
        """Of two signals, one that is usable is enough."""
        if not self.lips or not (heard.held or heard.verdict.accepted):
            return heard
        seen = self.lips.cut(heard.start, heard.end)
        parts = [heard, seen] if heard.held else [seen]
        parts = [each for each in parts if each.verdict.accepted] or parts
        held = {name: samples for each in parts for name, samples in each.held.items()}
        # If the lips are still, the echo is a hand's or a nod's.
        still = seen.verdict.figures.get("lip_movement", 1) < 1
        verdict = reduce(operator.or_, (each.verdict for each in parts))
        return heard._replace(held={} if still else held, verdict=verdict)

    def _at(self, time: float) -> str:
        return f"{time - self._origin:.1f} s"
