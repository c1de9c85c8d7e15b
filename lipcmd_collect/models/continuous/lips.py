"""Cutting utterances out of a stream of frames. No I/O and no clock."""

import math
from collections import deque
from collections.abc import Iterator

from lipcmd_collect.models.card import ModelCard
from lipcmd_collect.models.continuous.segment import (
    ENDLESS_SECONDS,
    TAIL_SECONDS,
    TOO_LONG,
    Segment,
)
from lipcmd_collect.models.take_files import mouth_of, only_flagged
from lipcmd_collect.recorder.capture.video_cutter import since
from lipcmd_collect.signals.acoustic.utterances import WORD_HOLD_SECONDS
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.checks import check_video
from lipcmd_collect.signals.video.codec import Encoder
from lipcmd_collect.signals.video.observation import Observation
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.signals.video.utterances import LipDetector
from lipcmd_collect.signals.video.video import Video

LEAD_SECONDS = 0.45  # Kept before the movement, of which the detector misses the first part.
_PARTED_SECONDS = 1  # A take waits on for lips that have only parted. A stream waits so long.
_SPARE_SECONDS = 2  # Of frames, past the longest word: its stillness, and the other signal's lag.
_MIN_FRAMES = 2


class LipSegmenter:
    """It finds when the lips move, and keeps the frames of which an utterance may yet be cut."""

    def __init__(self, card: ModelCard, *, live: bool = False) -> None:
        self.latest = -math.inf  # The last frame's time.
        self.face_seen: float | None = None  # That of the last one with a mouth.
        self._card, self._live = card, live
        self._detector = LipDetector(WORD_HOLD_SECONDS)
        self._frames: deque[tuple[Frame, Observation]] = deque()

    @property
    def settled_until(self) -> float:
        """No utterance that is still to come starts much before then."""
        return self.latest if self._detector.opened is None else self._detector.opened

    def feed(self, frame: Frame, seen: Observation) -> Iterator[Segment]:
        """Only the times are known of what it gives: `cut` has the rest."""
        self._frames.append((frame, seen))
        self.latest, self.face_seen = frame.time, frame.time if seen.shape else self.face_seen
        (detector := self._detector).feed(seen)
        if detector.opened is not None and (
            detector.closed is not None
            or frame.time - detector.moved > _PARTED_SECONDS
            or frame.time - detector.opened > self._card.take.seconds + ENDLESS_SECONDS
        ):
            yield from self.finish()

    def finish(self) -> Iterator[Segment]:
        detector, self._detector = self._detector, LipDetector(WORD_HOLD_SECONDS)
        if detector.opened is not None:
            yield Segment(detector.opened, detector.moved, {}, Verdict())

    def forget(self, start: float) -> None:
        """No earlier movement will be asked for."""
        oldest = max(start, self.latest - self._card.take.seconds - _SPARE_SECONDS)
        while self._frames and self._frames[0][0].time < oldest - 2 * LEAD_SECONDS:
            self._frames.popleft()

    def cut(self, start: float, end: float) -> Segment:
        """It goes the way of a stored take, through the codec, as the model's own takes did."""
        if end - start > self._card.take.seconds:
            return Segment(start, end, {}, TOO_LONG)
        first, last = start - LEAD_SECONDS, end + TAIL_SECONDS
        inside = [each for each in self._frames if first <= each[0].time < last]
        if len(inside) < _MIN_FRAMES:
            return Segment(start, end, {}, Verdict(("dropped_frames",)))
        first, last = inside[0][0].time, min(last, self.latest + 1e-3)
        verdict = check_video(since(first, (seen for _, seen in inside)), last - first)
        if not any(seen.shape for _, seen in inside) or (self._live and not verdict.accepted):
            return Segment(start, end, {}, verdict)
        encoder = Encoder((video := Video.of(self._card)).fps)
        for (picture, time), _ in inside:
            encoder.add(Frame(picture, time - first))
        if not (mouth := mouth_of(encoder.finish(last - first), self._card, video)):
            return Segment(start, end, {}, Verdict(("no_face",)))
        return Segment(
            start, end, {Video.name: mouth}, verdict if self._live else only_flagged(verdict)
        )
