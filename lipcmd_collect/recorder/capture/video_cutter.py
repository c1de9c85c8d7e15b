"""Cutting one take out of a camera's frames. No I/O and no clock."""

from collections import deque
from collections.abc import Iterable

from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.cutter import BEEP_WAIT_SECONDS, SHORTEST_SECONDS
from lipcmd_collect.recorder.capture.sensor import SignalTake, Span
from lipcmd_collect.signals.acoustic.beep import BEEP_SECONDS, GUARD_SECONDS
from lipcmd_collect.signals.acoustic.utterances import hold_seconds
from lipcmd_collect.signals.verdict import Ending, Verdict
from lipcmd_collect.signals.video.checks import check_video
from lipcmd_collect.signals.video.codec import Encoder
from lipcmd_collect.signals.video.observation import Observation
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.signals.video.utterances import LipDetector

LEAD_IN_SECONDS = 0.3  # Of a take that the lips start, before they do.
LIPS_WAIT_SECONDS = 5  # Then it starts all the same.


class VideoCutter:
    """Frames are encoded as they come, so that the file is ready as the take ends."""

    def __init__(self, fps: int, max_seconds: float) -> None:
        self._encoder = Encoder(fps)
        self._max_seconds = max_seconds
        self._waiting: deque[tuple[Frame, Observation]] = deque()  # For the start to be known.
        self._seen: list[Observation] = []
        self._latest = 0.0

    def add(self, frame: Frame, seen: Observation) -> None:
        self._waiting.append((frame, seen))
        self._latest = frame.time
        while self._waiting[0][0].time < frame.time - BEEP_WAIT_SECONDS - 1:
            self._waiting.popleft()

    def cut(self, span: Span | None) -> SignalTake | None:
        """Encode what can be, and answer once a frame has come from after the take."""
        while span and self._waiting:
            (picture, time), seen = self._waiting.popleft()
            if 0 <= time - span.start < self._max_seconds:
                self._encoder.add(Frame(picture, time - span.start))
                self._seen.append(seen)
        if not span or span.seconds is None or self._latest < span.start + span.seconds:
            return None
        inside = [each for each in since(span.start, self._seen) if each.time < span.seconds - 1e-6]
        if not inside:
            return SignalTake(None, Verdict(("dropped_frames",)))
        return SignalTake(self._encoder.finish(span.seconds), check_video(inside, span.seconds))


class LipTimer:
    """Finds the span of a take that has no audio, from the screen's cue and the lips."""

    def __init__(self, protocol: Protocol, word: str | None, seconds: float, cued: float) -> None:
        self.ending: Ending = "time"
        self._cued, self._seconds = cued, seconds
        waits = protocol.take.start == "lips" and word not in protocol.still_words
        self._stillness = word is not None and protocol.ends_in_stillness(word)
        self._lips = LipDetector(hold_seconds(word or ""))
        # As after a beep: the screen has changed by then, and nobody has yet reacted.
        self._start = None if waits else cued + BEEP_SECONDS + GUARD_SECONDS

    def feed(self, seen: Observation) -> Span | None:
        if seen.time >= self._cued:
            self._lips.feed(seen)
        opened, closed = self._lips.opened, self._lips.closed
        if self._start is None and opened is not None:
            self._start = max(opened - LEAD_IN_SECONDS, self._cued)
        elif self._start is None and seen.time > self._cued + LIPS_WAIT_SECONDS:
            self._start = seen.time - LEAD_IN_SECONDS
        if self._stillness and closed is not None:
            self._end_at(closed, "stillness")
        if self._start is None:
            return None
        over = seen.time >= self._start + self._seconds
        return Span(self._start, self._seconds if over else None)

    def stop(self, now: float) -> None:
        self._end_at(now, "stop")

    def _end_at(self, time: float, ending: Ending) -> None:
        if self._start is None:
            self._start = max(time - SHORTEST_SECONDS, self._cued)
        if (seconds := max(time - self._start, SHORTEST_SECONDS)) < self._seconds:
            self._seconds, self.ending = seconds, ending


def since(start: float, seen: Iterable[Observation]) -> list[Observation]:
    return [each._replace(time=each.time - start) for each in seen]
