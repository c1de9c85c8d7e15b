"""Finding the rate at which a device runs clean. The rate that it claims may be wrong."""

from lipcmd_collect.signals.verdict import Verdict

MAX_BACKLOG_SECONDS = 0.3  # Then opening it again is quicker than ten more takes' waiting.
_MAX_GAPPED_TAKES = 2


class RateSearch:
    def __init__(self) -> None:
        self.wanted: int | None = None
        self._rate = 0
        self._others: tuple[int, ...] = ()
        self._untried: list[int] | None = None  # None: no search is under way.
        self._round_trips: list[float] = []  # The shortest since it opened, then the last two.
        self._gapped_takes: int | None = 0  # None: the first takes showed no such gaps.

    @property
    def can_change(self) -> bool:
        return bool(self._others if self._untried is None else self._untried)

    def opened(self, rate: int, others: tuple[int, ...]) -> None:
        self.wanted, self._rate, self._others = None, rate, others
        self._round_trips = []

    def reopens_after(self, take: Verdict, round_trip_seconds: float) -> bool:
        """Whether to open the device again. The round trip is zero with no beep."""
        trip = round_trip_seconds
        return self._changes_rate_after(take) or (trip > 0 and self._lags_after(trip))

    def _lags_after(self, round_trip_seconds: float) -> bool:
        """A sound server keeps the backlog of every stall until its stream is opened again."""
        trips = [*self._round_trips, round_trip_seconds]
        self._round_trips = [min(trips), *trips[-2:]]
        if lags := min(trips[-2:]) - min(trips) > MAX_BACKLOG_SECONDS:
            self.wanted = self._rate
        return lags

    def moves_on(self, setup: Verdict) -> bool:
        """Whether to try another rate. A system's resampler may drop the stimulus."""
        if setup.reasons not in (("gap",), ("no_tone",)) or not self.can_change:
            self._untried = None
            return False
        if self._untried is None:
            # The gaps may have come from load, so the first rate is tried again last.
            again = [self._rate] if "gap" in setup.reasons else []
            self._untried = [*self._others, *again]
        self.wanted = self._untried.pop(0)
        return True

    def _changes_rate_after(self, take: Verdict) -> bool:
        """A wrong rate may pass the set-up check, and then spoil the first takes."""
        if self._gapped_takes is None or take.reasons != ("gap",):
            self._gapped_takes = None
            return False
        self._gapped_takes += 1
        return self._gapped_takes == _MAX_GAPPED_TAKES and self.moves_on(take)
