"""Cutting one take out of the captured stream. No I/O and no clock."""

from typing import NamedTuple

import numpy as np

from lipcmd_collect.devices.base import Block
from lipcmd_collect.signals.acoustic.baseband import LEVEL_SECONDS
from lipcmd_collect.signals.acoustic.beep import BEEP_SECONDS, GUARD_SECONDS, beep, find_beep
from lipcmd_collect.signals.acoustic.microphones import sample_faults
from lipcmd_collect.signals.acoustic.resample import CONTEXT_SECONDS, resample
from lipcmd_collect.signals.acoustic.response import ResponseStream
from lipcmd_collect.signals.acoustic.units import Samples, finite
from lipcmd_collect.signals.acoustic.utterances import UtteranceDetector
from lipcmd_collect.signals.verdict import Ending

BEEP_WAIT_SECONDS = 3  # Longer than any device's round trip, and than a stall of Wi-Fi.
SHORTEST_SECONDS = 0.5  # After `stop`. The Doppler window alone is 0.2 s.
_SEARCH_SECONDS = 0.02


class Cut(NamedTuple):
    samples: Samples | None  # Finite, at the protocol's rate. None if no beep was heard.
    faults: frozenset[str]
    time: float = 0  # When its first frame was captured.


class CaptureBuffer:
    """Captured audio, up to a known length. Frames count from the first that it was given."""

    def __init__(self, rate: int, seconds: float) -> None:
        self.rate = rate
        self.first = self.frames = 0  # Those between the two are held.
        self.size = round((seconds + 2 * CONTEXT_SECONDS) * rate) + 4
        self._samples = np.empty((0, self.size), np.float32)  # The first block tells the channels.
        self._times: list[tuple[int, float]] = []  # Each block's first frame, and its time.
        self._gaps: list[range] = []

    def __getitem__(self, frames: slice) -> Samples:
        start, stop, _ = frames.indices(self.frames)
        return self._samples[:, start - self.first : stop - self.first]

    def add(self, block: Block) -> None:
        if not len(self._samples):
            self._samples = np.empty((len(block.samples), self.size), np.float32)
        part = block.samples[:, : self.first + self.size - self.frames]
        start, self.frames = self.frames, self.frames + part.shape[1]
        if block.gap:  # Anywhere up to the block's end.
            self._gaps.append(range(start, self.frames))
        self._times.append((start, block.time))
        self[start:][:] = part

    def forget(self, before: int) -> None:
        """Make room, by dropping the frames before that one."""
        kept, time = self[before:], self.time_of(before)
        self._samples = np.empty_like(self._samples)  # What was cut may be a view of the old.
        self.first = before
        self[before:][:] = kept
        self._times = [(before, time), *(each for each in self._times if each[0] > before)]
        self._gaps = [gap for gap in self._gaps if gap.stop >= before]

    def cut(self, start: int, frames: int, new_rate: int, gaps_from: int = 0) -> Cut | None:
        """`frames` frames at the new rate from frame `start` of the buffer, once they are there."""
        context = 0 if new_rate == self.rate else round(CONTEXT_SECONDS * self.rate)
        stop = start + -(-frames * self.rate // new_rate) + context
        if self.frames < stop:
            return None
        raw = self[start - context : stop]
        faults = sample_faults(raw)
        if "non_finite" in faults:
            raw = finite(raw)
        if any(gap.start < stop and gap.stop >= gaps_from for gap in self._gaps):
            faults.add("gap")
        skipped = round(context * new_rate / self.rate)
        samples = resample(raw, self.rate, new_rate)[:, skipped : skipped + frames]
        return Cut(samples, frozenset(faults), self.time_of(start))

    def time_of(self, frame: int) -> float:
        first, captured = next(each for each in reversed(self._times) if each[0] <= frame)
        return captured + (frame - first) / self.rate

    def frame_of(self, time: float) -> int:
        earlier = (each for each in reversed(self._times) if each[1] <= time)
        first, captured = next(earlier, self._times[0])
        return first + round((time - captured) * self.rate)


class StillnessWatch:
    """Follows a take until its first utterance is over."""

    def __init__(self, response: ResponseStream, detector: UtteranceDetector) -> None:
        self.seconds: float | None = None  # From the take's start to where it can end.
        self._response = response
        self._detector = detector
        self._frames = 0

    def follow(self, take: Samples) -> None:
        """`take` is all of it so far, at the device's rate."""
        new, self._frames = take[:, self._frames :], take.shape[1]
        if self.seconds is None and (closed := self._detector.feed(self._response.feed(new))):
            self.seconds = closed[0].closed_seconds + LEVEL_SECONDS / 2


class Cutter:
    """Fed from the moment that the beep is sent to the speaker. A take has `frames` at most."""

    def __init__(
        self, device_rate: int, rate: int, frames: int, stillness: StillnessWatch | None = None
    ) -> None:
        self.onset: int | None = None  # Of the beep, in the device's frames: the round trip.
        self._rate = rate
        self._frames = frames
        self._buffer = CaptureBuffer(device_rate, BEEP_WAIT_SECONDS + 0.2 + frames / rate)
        self._searched = 0
        self._stillness = stillness
        self._stopped = False

    @property
    def ending(self) -> Ending:
        return "stillness" if self._length < self._frames else "stop" if self._stopped else "time"

    @property
    def round_trip_seconds(self) -> float:
        """Zero until the beep is heard."""
        return (self.onset or 0) / self._buffer.rate

    @property
    def start_time(self) -> float | None:
        """Of the take's first frame, once that has been captured."""
        if self.onset is None or self._buffer.frames <= (start := self._start(self.onset)):
            return None
        return self._buffer.time_of(start)

    def feed(self, block: Block) -> Cut | None:
        """Take in captured audio; answer once the take is complete or cannot be."""
        buffer = self._buffer
        buffer.add(block)
        if self.onset is None:
            self.onset = self._search()
        if self.onset is not None:
            start = self._start(self.onset)
            if self._stillness:
                self._stillness.follow(buffer[start:])
            # A gap on the way out is reported up to a round trip before it is heard.
            harmless = round(BEEP_SECONDS * buffer.rate)
            return buffer.cut(start, self._length, self._rate, harmless)
        if self._searched >= BEEP_WAIT_SECONDS * buffer.rate:
            return Cut(None, frozenset({"no_beep", *sample_faults(buffer[: self._searched])}))
        return None

    def stop(self, late_seconds: float = 0) -> None:
        """End the take early, but keep the audio that is still on its way: that of a round trip,
        and `late_seconds` that has been captured but not delivered."""
        if self.onset is not None:
            wanted = self._buffer.frames + self.onset - self._start(self.onset)
            seconds = max(wanted / self._buffer.rate + late_seconds, SHORTEST_SECONDS)
            if (frames := round(seconds * self._rate)) < self._frames:
                self._frames, self._stopped = frames, True

    def run_on(self) -> None:
        """Let stillness end this take no more, even if it has been cut there."""
        self._stillness = None

    @property
    def _length(self) -> int:
        seconds = self._stillness.seconds if self._stillness else None
        return min(round(seconds * self._rate), self._frames) if seconds else self._frames

    def _start(self, onset: int) -> int:
        return onset + round((BEEP_SECONDS + GUARD_SECONDS) * self._buffer.rate)

    def _search(self) -> int | None:
        """Look in fixed steps, so that the blocks' sizes cannot change the answer."""
        buffer = self._buffer
        step, length = round(_SEARCH_SECONDS * buffer.rate), len(beep(buffer.rate))
        margin = step // 4  # A match at the very end may be the slope of a better one.
        while (
            self._searched + step <= buffer.frames
            and self._searched < BEEP_WAIT_SECONDS * buffer.rate
        ):
            self._searched += step
            first = max(0, self._searched - length - step - 2 * margin)
            # Any microphone will do, so that a dead one is named as the cause.
            onsets = (find_beep(each, buffer.rate) for each in buffer[first : self._searched])
            found = next((onset for onset in onsets if onset is not None), None)
            if found is not None and first + found + length + margin <= self._searched:
                return first + found
        return None
