"""Finding an utterance in a stream of frames: the lips start it, and stillness ends it."""

from collections import deque

from lipcmd_collect.signals.video.mouth_shape import MouthShape
from lipcmd_collect.signals.video.observation import Observation

# Distances between shapes. In doubt a take does not start, and once started it runs on.
_STARTING, _MOVING = 1.2, 0.7
_REST_SECONDS = 0.4  # A slower change is a drift, and starts nothing.
# Lips that only part, as they do for a breath, have not yet said anything. A word also turns back:
# it covers so much more than the straight way from the shape at rest.
_MIN_DETOUR = 3


class LipDetector:
    """Times are the observations' own."""

    def __init__(self, hold_seconds: float) -> None:
        self.opened: float | None = None  # When the lips first moved.
        self.closed: float | None = None  # When they had then kept still for `hold_seconds`.
        self.moved = 0.0  # When they last moved, once it has opened.
        self._hold_seconds = hold_seconds
        self._before: deque[tuple[float, MouthShape]] = deque()  # Until they move.
        self._stirred: float | None = None  # The last frame's time, if it alone showed movement.
        self._held: MouthShape | None = None
        self._travelled = 0.0

    def feed(self, seen: Observation) -> None:
        if self.closed is not None:
            return
        if seen.shape is None:  # What is not seen may be moving.
            self.moved = seen.time
        elif self._held is None:
            self._wait(seen.time, seen.shape)
        elif (step := self._held.distance(seen.shape)) > _MOVING:
            self._held, self.moved = seen.shape, seen.time
            self._travelled += step
        elif seen.time - self.moved >= self._hold_seconds:
            detour = self._travelled - self._before[0][1].distance(self._held)
            self.closed = seen.time if detour >= _MIN_DETOUR else None

    def _wait(self, time: float, shape: MouthShape) -> None:
        self._before.append((time, shape))
        if (step := self._before[0][1].distance(shape)) <= _STARTING:
            self._stirred = None
            while self._before[0][0] < time - _REST_SECONDS:
                self._before.popleft()
        elif self._stirred is None:
            self._stirred = time
        else:
            self.opened, self._travelled = self._stirred, step
            self._held, self.moved = shape, time
