"""The audio's part of a capture: the stimulus, the beep, and the rate that the device runs at."""

from lipcmd_collect.devices.base import AudioDevice, Block
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.cutter import Cut, Cutter, StillnessWatch
from lipcmd_collect.recorder.capture.rate_search import RateSearch
from lipcmd_collect.recorder.capture.sensor import Sensor, SignalTake, Span
from lipcmd_collect.recorder.capture.setup_check import LISTEN_SECONDS, SetupCheck
from lipcmd_collect.signals.acoustic.beep import beep
from lipcmd_collect.signals.acoustic.checks import Baseline, seems_unfinished
from lipcmd_collect.signals.acoustic.response import ResponseStream
from lipcmd_collect.signals.acoustic.stimulus import Stimulus
from lipcmd_collect.signals.acoustic.utterances import UtteranceDetector, hold_seconds
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.records import DeviceInfo


class RateTooLowError(DeviceError):
    def __init__(self, info: DeviceInfo, stimulus: Stimulus) -> None:
        enough = next((rate for rate in (48000, 96000) if stimulus.fits(rate)), 192000)
        other_rate = "" if info.end == "phone" else f", or give --device-rate {enough}"
        super().__init__(
            f'"{info.name}" runs at {info.rate} Hz, too low a rate for the {stimulus}.',
            f"Use another device{other_rate}. Bluetooth cannot carry ultrasound, so switch it off.",
        )
        self.info = info


class AudioSensor(Sensor[Block]):
    device: AudioDevice

    def __init__(self, protocol: Protocol, device: AudioDevice) -> None:
        super().__init__(protocol, device)
        self.setup_seconds = LISTEN_SECONDS
        self._rates = RateSearch()
        self._audio = protocol.audio
        self._on = False
        self._setup_check: SetupCheck | None = None
        self._cutter: Cutter | None = None
        self._heard_until = 0.0
        self._suspect = False  # It has failed since it was opened.
        self._reopened_for_silence = False

    @property
    def checking(self) -> bool:
        return self._setup_check is not None

    @property
    def cued(self) -> bool:
        return self._cutter is not None and self._cutter.onset is not None

    @property
    def _baseline(self) -> Baseline | None:
        return self.setup.baseline if self.setup else None

    async def open(self) -> DeviceInfo:
        if self._rates.wanted:
            self.device.try_rate(self._rates.wanted)
        return await super().open()

    def attach(self, info: DeviceInfo) -> None:
        if not self._audio.stimulus.fits(info.rate):
            raise RateTooLowError(info, self._audio.stimulus)
        super().attach(info)
        self._setup_check, self._suspect = None, False
        self._rates.opened(info.rate, self.device.other_rates)

    def switch(self, on: bool) -> None:
        was_on, self._on = self._on, on
        if on and not was_on and self._suspect:  # Some streams stay broken until they are reopened.
            self.info = None
        if on and self.info and not (self.ready or self.checking):
            self.device.loop(self._audio.stimulus.loop(self.info.rate))
            patient, self.setup = not self._rates.can_change, None
            self._setup_check = SetupCheck(
                self._audio, self.info.rate, self.setup_seconds, patient=patient
            )
        elif not on:
            if was_on and self.info:
                self.device.loop(None)
            self._setup_check = self.setup = None
            self._reopened_for_silence = False

    def feed(self, block: Block) -> None:
        if not self.info:
            return
        self.seconds += block.frames / self.info.rate
        self._heard_until = block.time + block.frames / self.info.rate
        if self._cutter and not self.result:
            cut, start = self._cutter.feed(block), self._cutter.start_time
            self.round_trip_seconds = self._cutter.round_trip_seconds
            self.span = None if start is None else Span(start)
            if cut:
                self._complete(self._cutter, cut)
        elif self._setup_check and (result := self._setup_check.feed(block)):
            self._setup_check = None
            silent = "silence" in result.verdict.reasons and not self._reopened_for_silence
            if self._rates.moves_on(result.verdict) or silent:
                self.info, self._reopened_for_silence = None, self._reopened_for_silence or silent
            else:
                self.setup, self._suspect = result, result.error is not None

    def begin(self, word: str | None, seconds: float) -> None:
        assert self.info
        rate, stillness = self._audio.rate, self._watch_for(word, self.info.rate)
        self._cutter = Cutter(self.info.rate, rate, round(seconds * rate), stillness)
        self.device.play(beep(self.info.rate))

    def stop(self) -> None:
        if self._cutter and not self.result:
            self._cutter.stop(max(self.device.now - self._heard_until, 0))

    def end(self, verdict: Verdict | None) -> None:
        super().end(verdict)
        self._cutter = None
        if verdict and self.info:
            reopens = self._rates.reopens_after(verdict, self.round_trip_seconds)
            self.info = None if reopens or "silence" in verdict.reasons else self.info

    def suspect(self) -> None:
        self._suspect = True

    def _watch_for(self, word: str | None, device_rate: int) -> StillnessWatch | None:
        if not (word and self._baseline and self.protocol.ends_in_stillness(word)):
            return None
        audio = self._audio
        return StillnessWatch(
            ResponseStream(device_rate, audio.stimulus, audio.channels, self._baseline.drift),
            UtteranceDetector(self._baseline.detector_rest_db, hold_seconds(word)),
        )

    def _complete(self, cutter: Cutter, cut: Cut) -> None:
        if cut.samples is None:
            self.result = SignalTake(None, Verdict.of_faults(cut.faults))
            return
        rate, baseline = self._audio.rate, self._baseline
        verdict = self._audio.check(cut.samples, cut.faults, baseline)
        if (
            baseline
            and cutter.ending == "stillness"
            and seems_unfinished(cut.samples, rate, verdict, baseline)
        ):
            cutter.run_on()
        else:
            self.span = Span(cut.time, cut.samples.shape[-1] / rate)
            self.result = SignalTake(cut.samples, verdict, cutter.ending)
