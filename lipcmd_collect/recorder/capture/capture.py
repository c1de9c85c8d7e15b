"""From the devices' streams to checked takes. Sessions, `doctor` and recognition all use it."""

import time
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from lipcmd_collect.devices.base import AudioDevice, Block, Device
from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.cutter import Cut, Cutter, StillnessWatch
from lipcmd_collect.recorder.capture.rate_search import RateSearch
from lipcmd_collect.recorder.capture.sensor import Sensor
from lipcmd_collect.recorder.capture.setup_check import LISTEN_SECONDS, SetupCheck, SetupResult
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.beep import beep
from lipcmd_collect.signals.acoustic.checks import Baseline, seems_unfinished
from lipcmd_collect.signals.acoustic.response import ResponseStream
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.utterances import UtteranceDetector, hold_seconds
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Ending, Verdict
from lipcmd_collect.study.records import DeviceInfo

FAULTS_IN_A_ROW = 3
_MAX_SENSOR_DELAY_SECONDS = 2

# absent: the device is to be opened. off: so is the stimulus. beeped: the beep is not heard yet.
CapturePhase = Literal["absent", "off", "checking", "ready", "countdown", "beeped", "recording"]


class RateTooLowError(DeviceError):
    def __init__(self, info: DeviceInfo, stimulus: Stimulus) -> None:
        enough = next((rate for rate in (48000, 96000) if stimulus.fits(rate)), 192000)
        other_rate = "" if info.end == "phone" else f", or give --device-rate {enough}"
        super().__init__(
            f'"{info.name}" runs at {info.rate} Hz, too low a rate for the {stimulus}.',
            f"Use another device{other_rate}. Bluetooth cannot carry ultrasound, so switch it off.",
        )
        self.info = info


class CapturedTake(NamedTuple):
    tracks: dict[str, Track]  # By signal. Empty if nothing could be cut.
    verdict: Verdict
    error: DeviceError | None = None  # Too many takes in a row have been rejected.
    ending: Ending | None = None  # None if nothing could be cut.


class _Countdown(NamedTuple):
    until_seconds: float
    on_beep: Callable[[], None]
    word: str | None


class Capture:
    """`feed` it each block that the device gives, or let `prepare` and `take` do so."""

    def __init__(
        self,
        device: AudioDevice,
        protocol: Protocol,
        sensors: Mapping[str, Device] | None = None,
        setup_seconds: float = LISTEN_SECONDS,
    ) -> None:
        self.device = device
        self.info: DeviceInfo | None = None
        self.seconds = 0.0  # Of all the audio so far.
        self.round_trip_seconds = 0.0  # Of the last beep. Zero if it was not heard.
        self.sensors = []
        for name, signal in list(protocol.signal.items())[1:]:
            if name not in (sensors or {}):
                raise UsageError(
                    f"No device gives {name}.", "Take it out of the protocol's signals."
                )
            self.sensors.append(Sensor(signal, (sensors or {})[name]))
        self._protocol, self._audio = protocol, protocol.audio
        self._setup_seconds = setup_seconds
        self._rates = RateSearch()
        self._on = False
        self._setup_check: SetupCheck | None = None
        self._baseline: Baseline | None = None
        self._countdown: _Countdown | None = None
        self._cutter: Cutter | None = None
        self._cut: tuple[Cut, float] | None = None  # Audio that waits for sensors, and until when.
        self._heard_until = 0.0
        self._faults = 0
        self._suspect = False  # It has failed since it was opened.
        self._reopened_for_silence = False

    @property
    def phase(self) -> CapturePhase:
        if not self.info:
            return "absent"
        if self._cutter:
            return "beeped" if self._cutter.onset is None else "recording"
        if self._countdown:
            return "countdown"
        return "ready" if self._baseline else "checking" if self._setup_check else "off"

    async def open(self, rate: int | None = None) -> DeviceInfo:
        """Open the device, or open it again: at `rate`, or at the one that the search wants."""
        self.info = None
        if rate := rate or self._rates.wanted:
            self.device.try_rate(rate)
        await self.device.close()
        self.attach(info := await self.device.open())
        return info

    def attach(self, info: DeviceInfo) -> None:
        """The device is open."""
        if not self._audio.stimulus.fits(info.rate):
            raise RateTooLowError(info, self._audio.stimulus)
        self.info, self._setup_check, self._baseline, self._suspect = info, None, None, False
        self._rates.opened(info.rate, self.device.other_rates)
        self.switch(self._on)

    def detach(self) -> CapturedTake | None:
        """The device has stopped. That rejects the take in progress."""
        self.info = self._countdown = None
        return self._finish({}, Verdict(("device_lost",))) if self._cutter else None

    def switch(self, on: bool) -> None:
        """Switch the stimulus. Each time that it comes on, the set-up is checked."""
        was_on, self._on = self._on, on
        if on and not was_on and self._suspect:  # Some streams stay broken until they are reopened.
            self.info = None
        if on and self.info and not (self._baseline or self._setup_check):
            self.device.loop(self._audio.stimulus.loop(self.info.rate))
            patient = not self._rates.can_change
            self._setup_check = SetupCheck(
                self._audio, self.info.rate, self._setup_seconds, patient=patient
            )
        elif not on:
            if was_on and self.info:
                self.device.loop(None)
            self._setup_check = self._baseline = self._countdown = self._cutter = self._cut = None
            self._faults, self._reopened_for_silence = 0, False

    def record(
        self,
        delay_seconds: float = 0,
        on_beep: Callable[[], None] = lambda: None,
        word: str | None = None,
    ) -> None:
        """Beep after so much more audio, and cut a take. With no word, it has the fixed length."""
        self._countdown = _Countdown(self.seconds + delay_seconds, on_beep, word)
        self._beep_if_due()

    def cancel(self) -> None:
        """Drop a take that has had no beep yet."""
        self._countdown = None

    def stop(self) -> None:
        """End the take early."""
        if self._cutter:
            self._cutter.stop(max(time.perf_counter() - self._heard_until, 0))

    def feed(self, block: Block) -> SetupResult | CapturedTake | None:
        if not self.info:
            return None
        self.seconds += block.frames / self.info.rate
        self._heard_until = block.time + block.frames / self.info.rate
        if self._cutter:
            if not self._cut and (cut := self._cutter.feed(block)):
                self._cut = cut, self.seconds + _MAX_SENSOR_DELAY_SECONDS
            self.round_trip_seconds = self._cutter.round_trip_seconds
            return self._complete(*self._cut) if self._cut else None
        self._beep_if_due()
        if not (self._setup_check and (result := self._setup_check.feed(block))):
            return None
        self._setup_check, self._baseline = None, result.baseline
        silent = "silence" in result.verdict.reasons and not self._reopened_for_silence
        if self._rates.moves_on(result.verdict) or silent:
            self.info, self._reopened_for_silence = None, self._reopened_for_silence or silent
            return None
        self._suspect = result.error is not None
        return result

    async def prepare(self) -> SetupResult:
        """Switch the stimulus on, and check the set-up at a rate at which the device runs clean."""
        self.switch(True)
        while not isinstance(result := await self._read(), SetupResult):
            pass
        return result

    async def take(
        self, delay_seconds: float, on_beep: Callable[[], None], word: str | None = None
    ) -> CapturedTake:
        if self.phase != "ready" and (error := (await self.prepare()).error):
            raise error
        self.record(delay_seconds, on_beep, word)
        while not isinstance(taken := await self._read(), CapturedTake):
            pass
        return taken

    async def _read(self) -> SetupResult | CapturedTake | None:
        if not self.info:
            await self.open()
        return self.feed(await self.device.read())

    def _beep_if_due(self) -> None:
        if self.info and self._countdown and self._countdown.until_seconds <= self.seconds:
            (_, on_beep, word), self._countdown = self._countdown, None
            seconds = self._protocol.seconds_of(word) if word else self._protocol.take.seconds
            rate, stillness = self._audio.rate, self._watch_for(word, self.info.rate)
            self._cutter = Cutter(self.info.rate, rate, round(seconds * rate), stillness)
            for sensor in self.sensors:
                sensor.blocks = []
            on_beep()
            self.device.play(beep(self.info.rate))

    def _watch_for(self, word: str | None, device_rate: int) -> StillnessWatch | None:
        if not (word and self._baseline and self._protocol.ends_in_stillness(word)):
            return None
        audio = self._audio
        return StillnessWatch(
            ResponseStream(device_rate, audio.stimulus, audio.channels, self._baseline.drift),
            UtteranceDetector(self._baseline.detector_rest_db, hold_seconds(word)),
        )

    def _complete(self, audio: Cut, deadline: float) -> CapturedTake | None:
        if audio.samples is None:
            return self._finish({}, Verdict.of_faults(audio.faults))
        seconds = audio.samples.shape[-1] / self._audio.rate
        cuts = {sensor.signal: sensor.cut(audio.time, seconds) for sensor in self.sensors}
        if None in cuts.values() and self.seconds < deadline:
            return None
        to_utc = time.time() - time.perf_counter()
        tracks = {Audio.name: Track(audio.samples, audio.time + to_utc)}
        verdict = self._audio.check(audio.samples, audio.faults, self._baseline)
        if (
            self._cutter
            and self._baseline
            and self._cutter.ending == "stillness"
            and seems_unfinished(audio.samples, self._audio.rate, verdict, self._baseline)
        ):
            self._cutter.run_on()
            self._cut = None
            return None
        for signal, cut in cuts.items():
            if cut and cut.samples is not None:
                tracks[signal.name] = Track(cut.samples, cut.time + to_utc)
                verdict |= signal.check(cut.samples, cut.faults)
            else:
                verdict |= Verdict(("device_lost",))
        return self._finish(tracks, verdict)

    def _finish(self, tracks: dict[str, Track], verdict: Verdict) -> CapturedTake:
        ending = self._cutter.ending if self._cutter and tracks else None
        self._cutter = self._cut = None
        for sensor in self.sensors:
            sensor.blocks = None
        # A phone that is put away is not at fault.
        put_away = not self.info and self.device.max_absence_seconds is None
        if self.info and (
            self._rates.reopens_after(verdict, self.round_trip_seconds)
            or "silence" in verdict.reasons
        ):
            self.info = None
        self._faults = 0 if verdict.accepted else self._faults + (not put_away)
        if self._faults < FAULTS_IN_A_ROW:
            return CapturedTake(tracks, verdict, None, ending)
        self._suspect = True
        error = DeviceError(f"{self._faults} takes in a row were rejected.", verdict.advice)
        return CapturedTake(tracks, verdict, error, ending)
