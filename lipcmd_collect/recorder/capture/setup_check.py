"""The check before the first prompt, and after every pause. No I/O and no clock."""

from typing import NamedTuple

from lipcmd_collect.devices.base import Block
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.recorder.capture.cutter import CaptureBuffer
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.baseband import LEVEL_SECONDS
from lipcmd_collect.signals.acoustic.channel import MeasuredChannel
from lipcmd_collect.signals.acoustic.checks import Baseline, check_baseline
from lipcmd_collect.signals.acoustic.resample import CONTEXT_SECONDS
from lipcmd_collect.signals.acoustic.response import demodulator
from lipcmd_collect.signals.acoustic.units import finite
from lipcmd_collect.signals.verdict import Verdict

ARRIVAL_SECONDS = 1.5  # The longest round trip, and a device that wakes with silence.
SETTLE_SECONDS = 0.5  # One real device overshoots for 0.4 s as it wakes.
LISTEN_SECONDS = 0.8
WRONG_RATE_GAPS = 3  # In one listening. Load makes one gap now and then; a wrong rate, many.
_TRIES = 3
_ARRIVAL_POINTS = 2.5  # Of the response: enough to see that it repeats.


class SetupResult(NamedTuple):
    """What the set-up measures while the participant keeps still."""

    verdict: Verdict
    baseline: Baseline | None  # The audio's, unless there is an error.
    error: DeviceError | None


class SetupCheck:
    """Fed from the moment that the stimulus is switched on.

    Unless it is `patient`, it gives up at once on a fault that another rate might cure.
    """

    def __init__(self, audio: Audio, device_rate: int, seconds: float, *, patient: bool) -> None:
        self._audio = audio
        self._seconds = seconds
        self._patient = patient
        self._tries = 0
        self._waited = 0
        self._start: int | None = None  # Of the listening, once the stimulus has come.
        self._buffer = CaptureBuffer(
            device_rate, ARRIVAL_SECONDS + SETTLE_SECONDS + 2 * LISTEN_SECONDS
        )

    def feed(self, block: Block) -> SetupResult | None:
        """Answer once the set-up is known to work, or has failed too often."""
        buffer, rate = self._buffer, self._audio.rate
        buffer.add(block)
        if self._start is None:
            self._start = self._settled_from()
        if self._start is None:
            return None
        cut = buffer.cut(self._start, round(self._seconds * rate), rate, gaps_from=self._start)
        if not cut or cut.samples is None:
            return None
        verdict, baseline = check_baseline(cut.samples, rate, self._audio.stimulus, cut.faults)
        self._tries += 1
        hopeless = "no_tone" in verdict.reasons or verdict.figures.get("gaps", 0) >= WRONG_RATE_GAPS
        if baseline or self._tries == _TRIES or (hopeless and not self._patient):
            return SetupResult(verdict, baseline, None if baseline else self._error(verdict))
        self._buffer = CaptureBuffer(buffer.rate, 2 * LISTEN_SECONDS)
        self._start = round(CONTEXT_SECONDS * buffer.rate)
        return None

    def _settled_from(self) -> int | None:
        buffer = self._buffer
        stimulus = self._audio.stimulus
        hop_seconds = 1 / demodulator(stimulus, buffer.rate).points_per_second
        step = round(max(LEVEL_SECONDS, _ARRIVAL_POINTS * hop_seconds) * buffer.rate)
        while self._waited + step <= buffer.frames:
            piece = finite(buffer[self._waited : self._waited + step])
            self._waited += step
            if any(MeasuredChannel(each, buffer.rate, stimulus).found for each in piece):
                return self._waited + round(SETTLE_SECONDS * buffer.rate)
            if self._waited >= ARRIVAL_SECONDS * buffer.rate:
                return self._waited
        return None

    def _error(self, verdict: Verdict) -> DeviceError:
        reason, figures = verdict.reasons[0], verdict.figures
        if reason == "no_tone" and not verdict.numbers_with(reason):
            stimulus = self._audio.stimulus
            low, high = (f"{hz / 1000:g}" for hz in stimulus.band_hz)
            sound = f"{low} kHz tone" if low == high else f"stimulus of {low} to {high} kHz"
            return DeviceError(
                f"No {sound} reaches the microphone: "
                f"{figures['tone_dbfs']:.0f} dBFS, {figures['margin_db']:.0f} dB over the noise.",
                "Turn the volume up, or run `lipcmd-collect doctor` to find frequencies that this "
                "device carries.",
            )
        more = " If that does not help, run `lipcmd-collect doctor`." if reason == "gap" else ""
        return DeviceError("The set-up cannot record.", verdict.advice + more)
