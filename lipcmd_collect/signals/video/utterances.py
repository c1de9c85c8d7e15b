"""Finding an utterance in a stream of frames: the lips start it, and stillness ends it."""

from lipcmd_collect.signals.video.observation import Observation

_MOVING = 0.02  # A change in the opening.


class LipDetector:
    """Times are the observations' own."""

    def __init__(self, hold_seconds: float) -> None:
        self.opened: float | None = None  # When the lips first moved.
        self.closed: float | None = None  # When they had then kept still for `hold_seconds`.
        self._hold_seconds = hold_seconds
        self._rest: Observation | None = None

    def feed(self, seen: Observation) -> None:
        if seen.mouth is None or self.closed is not None:
            return
        self._rest = rest = self._rest or seen
        if abs(seen.opening - rest.opening) > _MOVING:
            self._rest, self.opened = seen, seen.time if self.opened is None else self.opened
        elif self.opened is not None and seen.time - rest.time >= self._hold_seconds:
            self.closed = seen.time
