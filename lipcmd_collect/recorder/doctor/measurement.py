"""Playing `doctor`'s sounds on a device, and listening."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from lipcmd_collect.devices.base import AudioDevice
from lipcmd_collect.devices.phone.device import PhoneAwayError
from lipcmd_collect.protocol.model import Protocol, Word
from lipcmd_collect.protocol.signal_settings import ToneSettings
from lipcmd_collect.recorder.capture.audio_sensor import AudioSensor, RateTooLowError
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.recorder.capture.setup_check import WRONG_RATE_GAPS
from lipcmd_collect.recorder.doctor.analysis import (
    Band,
    bands_of,
    best_carrier,
    distortion,
    level_dbfs,
)
from lipcmd_collect.recorder.doctor.carriers import (
    carriers_for,
    lost_carriers,
    stimulus_across,
    widest_band,
)
from lipcmd_collect.recorder.doctor.paths import SoundPath, common_bands
from lipcmd_collect.signals.acoustic.checks import check_baseline
from lipcmd_collect.signals.acoustic.microphones import sample_faults
from lipcmd_collect.signals.acoustic.resample import CONTEXT_SECONDS, resample, survives
from lipcmd_collect.signals.acoustic.stimulus import Stimulus, Tones
from lipcmd_collect.signals.acoustic.units import Samples, amplitude, finite
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.records import DeviceInfo
from lipcmd_collect.wire import Cue

HOLD_SECONDS = 2.1  # A wrong rate may glitch only every two seconds.
STEP_DOWN_DB = 12
_PROBE_HZ = 17011  # Nearly every device carries it, and no buffer holds whole periods of it.
_RESAMPLER_LOSS_DB = 3  # Two readings of one tone differ by far less.
_PROBE_SECONDS = 0.25
_WAKE_SECONDS = 0.75
_BAND_SECONDS = 0.24
_READING_SECONDS = 0.2
_CHANGE_SECONDS = 0.15  # For one sound to fade out, and the next in.
_LONGEST_ROUND_TRIP_SECONDS = 1.2
_ASSUMED_ROUND_TRIP_SECONDS = 0.3
_SECOND_HOLD_BY_SECONDS = 7  # Any later, and trying another rate would take too long.
_MEASURING = Cue(
    look="ready", title="Keep still", detail="Measuring, for ten seconds or more. Keep quiet too."
)


@dataclass(frozen=True)
class SteadyTone:
    """The stimulus, or else the best carrier: played steadily, more softly, and not at all.

    Each figure is that of the worst microphone.
    """

    carrier_hz: int | None  # If it is one tone.
    dropouts: int
    drift_db: float  # From the hold's start to its end.
    fade_db: float  # From when the sound was new to the hold's end.
    step_error_db: float  # How much of a step down in level did not arrive.
    distortion: tuple[int, float] | None  # Its frequency and level, if it is audible.


@dataclass
class DoctorResult:
    device: DeviceInfo
    round_trip_seconds: float | None = None  # None: the beep was not heard.
    paths: list[SoundPath] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)  # What the paths carry together.
    best_carrier_hz: int | None = None
    band_hz: tuple[int, int] | None = None  # The widest that is usable,
    proposal: Stimulus | None = None  # and a stimulus that fills it.
    hold: SteadyTone | None = None  # None: no carrier works.
    verdict: Verdict = field(default_factory=Verdict)  # Of the checks, on what was held.
    failed_rate: int | None = None  # The device's first, if only another carries the stimulus.
    sample_faults: set[str] = field(default_factory=set)


async def measure(device: AudioDevice, protocol: Protocol) -> DoctorResult:
    """Opens the device, and leaves it silent for the caller to close.

    A phone that goes away is waited for, and measured from the start: it may have been moved.
    """
    device.show(_MEASURING)
    while True:
        with suppress(PhoneAwayError):
            return await _measure_once(device, protocol)


async def _measure_once(device: AudioDevice, protocol: Protocol) -> DoctorResult:
    stimulus = protocol.stimulus
    probe = ToneSettings(
        frequency_hz=min(_PROBE_HZ, stimulus.band_hz[0]), level_dbfs=stimulus.level_dbfs
    )
    probing = Protocol(
        words=(Word(text="probe"),),
        sample_rate=protocol.sample_rate,
        channels=protocol.channels,
        tone=probe,
    )
    capture = Capture(device, probing)
    assert isinstance(capture.leader, AudioSensor)
    capture.leader.setup_seconds = _PROBE_SECONDS
    try:
        setup = await capture.prepare()  # Finds the rate. The sweep says more of any fault.
        measurement = _Measurement(capture, device, protocol)
        await measurement.time_beep()
        await measurement.sweep()
        await measurement.hold()
        await measurement.retry_at_other_rate(rate_is_known=setup.error is None)
    except RateTooLowError as error:
        return DoctorResult(error.info)
    finally:
        device.loop(None)
    return measurement.found


class _Measurement:
    """It measures the audio as it would be stored: after the change to the protocol's rate."""

    def __init__(self, capture: Capture, device: AudioDevice, protocol: Protocol) -> None:
        self._device = device
        assert capture.info
        self.found = DoctorResult(capture.info)
        self._capture = capture
        self._rate = protocol.sample_rate
        self._stimulus = protocol.stimulus
        self._reported_gaps = 0

    @property
    def _delay_seconds(self) -> float:
        """From a change of sound to hearing the new one."""
        return (self.found.round_trip_seconds or _ASSUMED_ROUND_TRIP_SECONDS) + _CHANGE_SECONDS

    @property
    def _is_quick(self) -> bool:
        """One tone on a sound card's one speaker is to be judged in about ten seconds."""
        one_speaker = self._device.speakers == 1
        return one_speaker and self.found.device.end != "phone" and bool(self._stimulus.one_tone_hz)

    async def time_beep(self) -> None:
        capture = self._capture
        deadline = capture.seconds + _LONGEST_ROUND_TRIP_SECONDS
        capture.record()
        while capture.phase == "beeped" and capture.seconds < deadline:
            capture.feed(await self._device.read())
        self.found.round_trip_seconds = capture.round_trip_seconds or None
        capture.switch(False)

    async def sweep(self) -> None:
        found, stimulus = self.found, self._stimulus
        carriers = carriers_for(stimulus, min(found.device.rate, self._rate))
        found.paths, silent = [], True
        for speaker in range(self._device.speakers):
            heard = await self._sweep_on(speaker, carriers)
            silent = silent and not heard.any()
            found.paths += [
                SoundPath(speaker + 1, at, bands_of(row, self._rate, found.device.rate, carriers))
                for at, row in enumerate(self._as_stored(heard), 1)
            ]
        if silent:
            found.sample_faults.add("silence")
        found.bands = common_bands(found.paths)
        found.best_carrier_hz = best_carrier(found.bands, stimulus.one_tone_hz)
        found.band_hz = widest_band(found.bands)
        found.proposal = found.band_hz and stimulus_across(found.band_hz, stimulus, self._rate)

    async def hold(self) -> None:
        found, sound = self.found, self._stimulus
        if not found.best_carrier_hz:
            found.hold = None
            return
        if not self._carries(found):
            sound = self._tone(found.best_carrier_hz)
        self._play(sound)
        await self._read(self._delay_seconds)
        held, dropouts = await self._held(sound)
        # Any machine skips now and then.
        in_time = self._capture.seconds < _SECOND_HOLD_BY_SECONDS or not self._is_quick
        if 0 < dropouts < WRONG_RATE_GAPS and in_time:
            _, dropouts = await self._held(sound)
        self._play(sound, -STEP_DOWN_DB)
        softer = await self._reading()
        self._device.loop(None)
        found.hold = self._figures(sound, dropouts, held, softer, await self._reading())

    async def retry_at_other_rate(self, *, rate_is_known: bool) -> None:
        """A wrong rate may skip too seldom for the set-up check to show it. If a whine hid the
        probe, skips may have spread that whine over every carrier. And a system's resampler may
        take the stimulus out with no skip at all, which the lower probe does not show."""
        first, rates = self.found, self._device.other_rates
        skips = first.hold.dropouts > 0 if first.hold else not rate_is_known
        if not skips:
            # What our own resampler takes out has another remedy, at the device's true rate.
            ours = not survives(self._stimulus.band_hz[1], first.device.rate, self._rate)
            ours = ours and self._stimulus.fits(first.device.rate)
            rates = () if ours or self._carries(first) else (*filter(self._stimulus.fits, rates),)
        if not (rates and any(path.is_heard for path in first.paths)):
            return
        self._device.try_rate(rates[0])
        self.found = replace(first, device=await self._capture.open())
        hz = first.hold.carrier_hz if first.hold else None
        if (tone := self._tone(hz or _PROBE_HZ)).fits(self.found.device.rate):
            self._play(tone)
            await self._read(_WAKE_SECONDS)
            await self.time_beep()
            await self.sweep()  # What is stored of each carrier depends on the device's rate.
            await self.hold()
        second, self.found = self.found, first
        if not second.hold:
            return
        if skips:
            if not first.hold or second.hold.dropouts < first.hold.dropouts:
                self.found = second
        elif not second.hold.dropouts and self._carries(second) and self._is_louder(second, first):
            self.found = replace(second, failed_rate=first.device.rate)

    def _is_louder(self, second: DoctorResult, first: DoctorResult) -> bool:
        """Where the first lost the stimulus. A faint one may pass a second time by chance."""
        before = {band.frequency_hz: band.tone_dbfs for band in first.bands}
        lost, _ = lost_carriers(self._stimulus, first.paths)
        return any(
            band.tone_dbfs - before.get(band.frequency_hz, -math.inf) >= _RESAMPLER_LOSS_DB
            for band in second.bands
            if band.frequency_hz in lost
        )

    def _carries(self, found: DoctorResult) -> bool:
        stimulus = self._stimulus
        return stimulus.fits(found.device.rate) and not lost_carriers(stimulus, found.paths)[1]

    async def _sweep_on(self, speaker: int, carriers: list[int]) -> Samples:
        device, pieces = self._device, []
        if device.speakers > 1:  # Another speaker's sound is still on its way.
            device.loop(None)
            await self._read(self._delay_seconds)
        alone = np.eye(device.speakers, dtype=np.float32)[speaker, :, None]
        for hz in carriers:
            device.loop(alone * self._tone(hz).loop(self.found.device.rate))
            pieces.append(await self._read(_BAND_SECONDS))
        pieces.append(await self._read(self._delay_seconds - _CHANGE_SECONDS))
        return np.concatenate(pieces, axis=1)

    async def _held(self, sound: Stimulus) -> tuple[Samples, int]:
        before = self._reported_gaps
        heard = self._as_stored(await self._read(HOLD_SECONDS))
        self.found.verdict, _ = check_baseline(heard, self._rate, sound)
        gaps = round(self.found.verdict.figures.get("gaps", 0))
        return heard, max(self._reported_gaps - before, gaps)

    def _figures(
        self, sound: Stimulus, dropouts: int, held: Samples, softer: Samples, quiet: Samples
    ) -> SteadyTone:
        live = sorted({path.microphone - 1 for path in self.found.paths if path.works})
        part, hz = round(_READING_SECONDS * self._rate), sound.one_tone_hz
        first, last, soft = (
            np.array([level_dbfs(each[row], self._rate, sound) for row in live])
            for each in (held[:, :part], held[:, -part:], softer)
        )
        new = first
        if hz and self._device.speakers == 1:  # The sweep heard just this, and earlier.
            at = [band.frequency_hz for band in self.found.bands].index(hz)
            new = np.array([self.found.paths[row].bands[at].tone_dbfs for row in live])
        loudest = live[int(last.argmax())]
        return SteadyTone(
            carrier_hz=hz,
            dropouts=dropouts,
            drift_db=round(max((last - first).tolist(), key=abs), 1),
            fade_db=round(float((new - last).max()), 1),
            step_error_db=round(max((soft - last + STEP_DOWN_DB).tolist(), key=abs), 1),
            distortion=distortion(held[loudest], quiet[loudest], self._rate, last.max()),
        )

    async def _reading(self) -> Samples:
        await self._read(self._delay_seconds)
        return self._as_stored(await self._read(_READING_SECONDS))

    def _tone(self, hz: int) -> Tones:
        return Tones((hz,), level_dbfs=self._stimulus.level_dbfs)

    def _play(self, sound: Stimulus, gain_db: float = 0) -> None:
        self._device.loop(amplitude(gain_db) * sound.loop(self.found.device.rate))

    def _as_stored(self, heard: Samples) -> Samples:
        edge = round(CONTEXT_SECONDS * self._rate)
        return resample(heard, self.found.device.rate, self._rate)[:, edge:-edge]

    async def _read(self, seconds: float) -> Samples:
        """At least so much audio since the latest sound reached the device, made finite."""
        capture, pieces = self._capture, []
        until = capture.seconds + seconds
        while capture.seconds <= until:
            capture.feed(block := await self._device.read())
            pieces.append(block.samples)
            self._reported_gaps += block.gap
            if self._device.sound_pending:
                until = capture.seconds + seconds
        heard = np.concatenate(pieces, axis=1)
        self.found.sample_faults |= {
            each for each in sample_faults(heard) if not each.startswith("silence")
        }
        return finite(heard)
