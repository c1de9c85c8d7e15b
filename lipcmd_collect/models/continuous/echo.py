"""Cutting utterances out of a stream of sound. No I/O and no clock."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lipcmd_collect.devices.base import Block
from lipcmd_collect.models.continuous.baseline import (
    ABSENT,
    FADE_SECONDS,
    NoBaseline,
    find_baseline,
)
from lipcmd_collect.models.continuous.segment import (
    ENDLESS_SECONDS,
    TAIL_SECONDS,
    TOO_LONG,
    Segment,
)
from lipcmd_collect.models.take_files import only_flagged
from lipcmd_collect.recorder.capture.cutter import SHORTEST_SECONDS, CaptureBuffer, Cut
from lipcmd_collect.recorder.capture.setup_check import LISTEN_SECONDS
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.baseband import LEVEL_SECONDS, Baseband, magnitude
from lipcmd_collect.signals.acoustic.checks import Baseline
from lipcmd_collect.signals.acoustic.resample import CONTEXT_SECONDS
from lipcmd_collect.signals.acoustic.response import POINTS_PER_SECOND, ResponseStream
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.acoustic.utterances import (
    WORD_HOLD_SECONDS,
    Utterance,
    UtteranceDetector,
)

SEARCH_SECONDS = 3  # So much of a stream holds a moment of stillness, even between words.
_LEAD_SECONDS = 0.3  # Of stillness, kept before the movement.
_STEP_SECONDS = 0.5  # The most that is taken in at once.
# The detector costs as much for one block as for ten, so it waits: by whether an utterance is open.
_BATCH_SECONDS = {False: 0.15, True: 0.03}
_ABSENT_POINTS = 10  # Then the stimulus has gone.
_MAX_SPLITS = 4  # Of one utterance, at its gaps, and of each part again.
_UNREADABLE = {"non_finite", "silence", "no_tone", "no_speaker"}


class _Follower:
    """Runs the detector from one frame on, and notices when the stimulus goes."""

    def __init__(self, audio: Audio, rate: int, baseline: Baseline, first: int) -> None:
        self.first = self.fed = first
        self.detector = UtteranceDetector(baseline.detector_rest_db, WORD_HOLD_SECONDS, uncued=True)
        self.lost_seconds: float | None = None
        self._response = ResponseStream(rate, audio.stimulus, audio.channels, baseline.drift)
        self._usual = 0.0
        self._points = self._absent = 0

    def feed(self, samples: Samples) -> Baseband:
        """The response, as far as the stimulus is heard."""
        self.fed += samples.shape[1]
        response = self._response.feed(samples)
        for at, size in enumerate(magnitude(response).tolist() if response.size else ()):
            self._points += 1
            if self._points < POINTS_PER_SECOND:
                self._usual = max(self._usual, size)
            self._absent = self._absent + 1 if size <= ABSENT * self._usual else 0
            if self._absent == _ABSENT_POINTS:
                self.lost_seconds = (self._points - _ABSENT_POINTS) / POINTS_PER_SECOND
                return response[:, :at]
        return response


class EchoSegmenter:
    """With no `baseline`, and after the stimulus has been away, it finds one in the stream.

    A `live` utterance is rejected for its faults, as a take is.
    """

    def __init__(
        self,
        audio: Audio,
        rate: int,
        max_seconds: float,
        baseline: Baseline | None = None,
        *,
        live: bool = False,
    ) -> None:
        self._audio, self._rate, self._max_seconds = audio, rate, max_seconds
        self._live = live
        self.failure: NoBaseline | None = None  # The loudest, while it searches in vain.
        self._kept = self._frames(max_seconds + ENDLESS_SECONDS + 1)
        self._buffer = CaptureBuffer(rate, 1.5 * self._kept / rate)
        self._baseline = baseline
        self._follower = _Follower(audio, rate, baseline, 0) if baseline else None
        self._first = 0  # Of the frames that are searched, or followed with no break.
        self._followed: deque[tuple[float, float]] = deque(maxlen=8)  # Until the last few breaks.
        self._ended = False
        self._since = math.inf  # When the following began.

    @property
    def found(self) -> bool:
        """Whether the stimulus was ever heard."""
        return self._baseline is not None

    @property
    def leads(self) -> bool:
        """Whether it expects to find the next utterance."""
        return not (self.failure or self._ended)

    @property
    def heard_until(self) -> float:
        """When the stimulus last went."""
        return self._followed[-1][1]

    @property
    def settled_until(self) -> float:
        """No utterance that is still to come starts before then."""
        if not self._buffer.frames:
            return -math.inf
        if not (follower := self._follower):
            return self._time(self._first)
        return self._time(follower.first + self._frames(follower.detector.settled_seconds))

    def covers(self, start: float, end: float) -> bool:
        """Whether the stimulus was heard at some time between these."""
        followed = any(first < end and start < last for first, last in self._followed)
        return followed or self._since < end

    def feed(self, block: Block) -> Iterator[Segment]:
        buffer, step = self._buffer, self._frames(_STEP_SECONDS)
        for at in range(0, block.frames, step):
            if buffer.frames + step > buffer.first + buffer.size:
                buffer.forget(buffer.frames - self._kept)
            part = block.samples[:, at : at + step]
            buffer.add(Block(part, block.time + at / self._rate, block.gap))
            yield from self._advance(last=False)

    def finish(self) -> Iterator[Segment]:
        """The stream has ended, perhaps before the stillness after its last word."""
        yield from self._advance(last=True)
        yield from self._break_off(self._buffer.frames)
        self._ended = True

    def cut(self, start: float, end: float) -> Segment:
        """The movement between these times, which are recent."""
        first = self._buffer.frame_of(start - _LEAD_SECONDS)
        stop = self._buffer.frame_of(end + TAIL_SECONDS)
        return self._judged(self._segment(first, stop, start, end))

    def _advance(self, *, last: bool) -> Iterator[Segment]:
        while True:
            follower, frames = self._follower, self._buffer.frames
            if follower:
                batch_seconds = _BATCH_SECONDS[follower.detector.is_open]
                if frames - follower.fed <= (0 if last else self._frames(batch_seconds)):
                    return
                yield from self._follow(follower)
            elif frames - self._first >= self._frames(SHORTEST_SECONDS if last else SEARCH_SECONDS):
                self._search()
            else:
                return

    def _follow(self, follower: _Follower) -> Iterator[Segment]:
        if follower.fed == follower.first:
            self._since = self._time(follower.first)
        for utterance in follower.detector.feed(follower.feed(self._buffer[follower.fed :])):
            yield from self._without_gaps(utterance, follower.first, follower.fed, _MAX_SPLITS)
        opened = follower.first + self._frames(follower.detector.settled_seconds)
        if follower.lost_seconds is not None:
            lost = follower.first + self._frames(follower.lost_seconds)
            yield from self._break_off(lost - self._frames(FADE_SECONDS))
            self._first = lost + self._frames(_ABSENT_POINTS / POINTS_PER_SECOND)
        elif follower.fed - opened > self._frames(self._max_seconds + ENDLESS_SECONDS):
            # Or the room has become noisier, so that stillness needs a new baseline.
            yield Segment(self._time(opened), self._time(follower.fed), {}, TOO_LONG)
            self._stop_following(follower.fed)

    def _break_off(self, stop: int) -> Iterator[Segment]:
        if not (follower := self._follower) or follower.fed == follower.first:
            return
        if follower.detector.is_open:
            lead = max(follower.detector.settled_seconds - _LEAD_SECONDS, 0)
            yield from self._detect_again(follower.first + self._frames(lead), stop, _MAX_SPLITS)
        self._stop_following(max(stop, follower.first))

    def _stop_following(self, frame: int) -> None:
        self._followed.append((self._since, self._time(frame)))
        self._follower, self._first, self._since = None, frame, math.inf

    def _detect_again(self, first: int, stop: int, splits: int) -> Iterator[Segment]:
        """In these frames alone, as if the stream held nothing else."""
        assert self._follower and self._baseline
        baseline = replace(self._baseline, detector_rest_db=self._follower.detector.rest_db)
        if stop - first >= self._frames(SHORTEST_SECONDS):
            part = _Follower(self._audio, self._rate, baseline, first)
            found = part.detector.feed(part.feed(self._buffer[first:stop]))
            for utterance in found + part.detector.finish():
                yield from self._without_gaps(utterance, first, stop, splits)

    def _without_gaps(
        self, utterance: Utterance, origin: int, limit: int, splits: int
    ) -> list[Segment]:
        """A gap looks like movement. One that lies beside a word, or between two, is cut away.

        The utterance was found in the frames from `origin` to `limit`.
        """
        start, end = (origin + self._frames(each) for each in utterance[:2])
        first = max(start - self._frames(_LEAD_SECONDS), origin)
        stop = min(end + self._frames(TAIL_SECONDS), limit)
        whole = self._segment(first, stop, self._time(start), self._time(end))
        if splits and "gap" in whole.verdict.reasons:
            gap = first + self._frames(_sharpest_seconds(whole.held[Audio.name], self._audio))
            guard = self._frames(LEVEL_SECONDS)
            sides = (first, gap - guard), (gap + guard, stop)
            parts = [each for side in sides for each in self._detect_again(*side, splits - 1)]
            found = {code for each in parts for code in each.verdict.reasons + each.verdict.flags}
            if parts and found.isdisjoint({"gap", "starts_early", "ends_late"}):
                return parts
        return [self._judged(whole)]

    def _segment(self, first: int, stop: int, start: float, end: float) -> Segment:
        samples, faults, time = self._cut(first, stop)
        assert samples is not None
        verdict = self._audio.check(samples, faults, self._baseline)
        return Segment(start, end, {Audio.name: samples}, verdict, time)

    def _judged(self, segment: Segment) -> Segment:
        if segment.end - segment.start > self._max_seconds:
            return segment._replace(held={}, verdict=TOO_LONG)
        if self._live or _UNREADABLE.intersection(segment.verdict.reasons):
            return segment
        return segment._replace(verdict=only_flagged(segment.verdict))

    def _search(self) -> None:
        samples = self._cut(self._first, stop := self._buffer.frames).samples
        assert samples is not None
        found = find_baseline(samples, self._audio)
        if isinstance(found, NoBaseline):
            self.failure = max(found, self.failure or found, key=NoBaseline.energy)
            self._first = max(stop - self._frames(LISTEN_SECONDS), (self._first + stop) // 2)
            return
        self.failure = None
        if found.arrival_seconds:  # A better baseline may come after it.
            self._first += self._frames(found.arrival_seconds)
        else:
            self._baseline = found.baseline
            self._follower = _Follower(self._audio, self._rate, found.baseline, self._first)

    def _cut(self, first: int, stop: int) -> Cut:
        """As much of it as there is."""
        buffer, context = self._buffer, self._frames(CONTEXT_SECONDS) + 1
        first, stop = max(first, buffer.first + context), min(stop, buffer.frames - context)
        frames = (stop - first) * self._audio.rate // self._rate
        cut = buffer.cut(first, frames, self._audio.rate, gaps_from=first)
        assert cut
        return cut

    def _frames(self, seconds: float) -> int:
        return round(seconds * self._rate)

    def _time(self, frame: int) -> float:
        return self._buffer.time_of(max(frame, self._buffer.first))


def _sharpest_seconds(samples: Samples, audio: Audio) -> float:
    """When the response changes most."""
    response = ResponseStream(audio.rate, audio.stimulus, audio.channels).feed(samples)
    point = int(np.argmax(magnitude(np.diff(response)))) + 0.5
    # A point is of the `LEVEL_SECONDS` that start there.
    return point / POINTS_PER_SECOND + LEVEL_SECONDS / 2
