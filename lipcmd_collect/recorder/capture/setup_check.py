"""The short form of `doctor`: before the first prompt, and after every pause. No I/O, no clock."""

from typing import NamedTuple

from lipcmd_collect.devices.base import Block
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.cutter import CaptureBuffer
from lipcmd_collect.signals.acoustic.baseband import LEVEL_SECONDS, levels
from lipcmd_collect.signals.acoustic.checks import MIN_TONE_DBFS, Baseline, check_baseline
from lipcmd_collect.signals.acoustic.resample import CONTEXT_SECONDS
from lipcmd_collect.signals.acoustic.units import amplitude, finite
from lipcmd_collect.signals.verdict import Verdict

ARRIVAL_SECONDS = 1.5  # The longest round trip, and a device that wakes with silence.
SETTLE_SECONDS = 0.5  # One real device overshoots for 0.4 s as it wakes.
LISTEN_SECONDS = 0.8
WRONG_RATE_GAPS = 3  # In one listening. Load makes one gap now and then; a wrong rate, many.
MAX_BACKLOG_SECONDS = 0.3  # Then a new opening is quicker than ten more takes' waiting.
_TRIES = 3
_DOUBTFUL_TAKES = 2


class SetupResult(NamedTuple):
    """What the set-up measures while the participant keeps still. No baseline: it cannot work."""

    verdict: Verdict
    baseline: Baseline | None
    refusal: str


class SetupCheck:
    """Fed from the moment that the tone is switched on. It is `patient` with its last rate."""

    def __init__(self, protocol: Protocol, device_rate: int, *, patient: bool = True) -> None:
        self._protocol = protocol
        self._patient = patient
        self._tries = 0
        self._waited = 0
        self._start: int | None = None  # Of the listening, once the tone has come.
        self._buffer = CaptureBuffer(
            device_rate, ARRIVAL_SECONDS + SETTLE_SECONDS + 2 * LISTEN_SECONDS
        )

    def feed(self, block: Block) -> SetupResult | None:
        """Answer once the set-up is known to work, or has had its chances."""
        buffer, rate = self._buffer, self._protocol.sample_rate
        buffer.add(block)
        if self._start is None:
            self._start = self._settled_from()
        if self._start is None:
            return None
        cut = buffer.cut(self._start, round(LISTEN_SECONDS * rate), rate, gaps_from=self._start)
        if not cut or cut.samples is None:
            return None
        verdict, baseline = check_baseline(
            cut.samples, rate, self._protocol.tone.frequency_hz, cut.faults
        )
        self._tries += 1
        hopeless = "no_tone" in verdict.reasons or verdict.figures.get("gaps", 0) >= WRONG_RATE_GAPS
        if baseline or self._tries == _TRIES or (hopeless and not self._patient):
            return SetupResult(verdict, baseline, self._refusal(verdict))
        self._buffer = CaptureBuffer(buffer.rate, 2 * LISTEN_SECONDS)
        self._start = round(CONTEXT_SECONDS * buffer.rate)
        return None

    def _settled_from(self) -> int | None:
        buffer = self._buffer
        step = round(LEVEL_SECONDS * buffer.rate)
        while self._waited + step <= buffer.frames:
            piece = finite(buffer[self._waited : self._waited + step])
            self._waited += step
            level = levels(piece, buffer.rate, self._protocol.tone.frequency_hz)[0]
            if level > amplitude(MIN_TONE_DBFS):
                return self._waited + round(SETTLE_SECONDS * buffer.rate)
            if self._waited >= ARRIVAL_SECONDS * buffer.rate:
                return self._waited
        return None

    def _refusal(self, verdict: Verdict) -> str:
        if verdict.reasons[:1] == ("no_tone",):
            figures = verdict.figures
            return (
                f"No {self._protocol.tone.frequency_hz / 1000:g} kHz tone reaches the microphone: "
                f"{figures['tone_dbfs']:.0f} dBFS, {figures['margin_db']:.0f} dB over the noise.\n"
                "Turn the volume up, or run `lipcmd-collect doctor` to find a frequency that this "
                "device carries."
            )
        more = " If that does not help, run `lipcmd-collect doctor`." * ("gap" in verdict.reasons)
        return f"The set-up cannot record.\n{verdict.advice}{more}"


class RateSearch:
    """Finding the rate at which a device runs clean. Its own claim may be wrong, with no sign."""

    def __init__(self) -> None:
        self.wanted: int | None = None
        self._rate = 0
        self._others: tuple[int, ...] = ()
        self._untried: list[int] | None = None  # None: no search is under way.
        self._round_trips: list[float] = []  # The shortest since it opened, then the last two.
        self._gapped_takes: int | None = 0  # None: the takes have had their say.

    @property
    def can_change(self) -> bool:
        return bool(self._others if self._untried is None else self._untried)

    def opened(self, rate: int, others: tuple[int, ...]) -> None:
        self.wanted, self._rate, self._others = None, rate, others
        self._round_trips = []

    def reopens_after(self, take: Verdict, round_trip_seconds: float) -> bool:
        """Whether this take calls for a new opening. The round trip is zero with no beep."""
        trip = round_trip_seconds
        return self._doubts_after(take) or (trip > 0 and self._lags_after(trip))

    def _lags_after(self, round_trip_seconds: float) -> bool:
        """A sound server keeps the backlog of every stall until its stream is opened again."""
        trips = [*self._round_trips, round_trip_seconds]
        self._round_trips = [min(trips), *trips[-2:]]
        if lags := min(trips[-2:]) - min(trips) > MAX_BACKLOG_SECONDS:
            self.wanted = self._rate
        return lags

    def moves_on(self, opening: Verdict) -> bool:
        """Whether this opening calls for another rate. A system's resampler may drop the tone."""
        if opening.reasons not in (("gap",), ("no_tone",)) or not self.can_change:
            self._untried = None
            return False
        if self._untried is None:
            # The gaps may have come from load, so the first rate gets the last word.
            self._untried = [*self._others, *[self._rate] * ("gap" in opening.reasons)]
        self.wanted = self._untried.pop(0)
        return True

    def _doubts_after(self, take: Verdict) -> bool:
        """A wrong rate may glitch too seldom for the opening, and then spoils the first takes."""
        if self._gapped_takes is None or take.reasons != ("gap",):
            self._gapped_takes = None
            return False
        self._gapped_takes += 1
        return self._gapped_takes == _DOUBTFUL_TAKES and self.moves_on(take)
