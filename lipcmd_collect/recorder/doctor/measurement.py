"""Playing `doctor`'s sounds on a device, and listening. About seven seconds of audio."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from lipcmd_collect.devices.base import AudioDevice
from lipcmd_collect.devices.phone.device import Phone, PhoneAwayError
from lipcmd_collect.protocol.model import Protocol, Word
from lipcmd_collect.protocol.signal_settings import ToneSettings
from lipcmd_collect.recorder.capture.capture import Capture, RateTooLowError
from lipcmd_collect.recorder.capture.setup_check import WRONG_RATE_GAPS
from lipcmd_collect.recorder.doctor.analysis import Band, bands_of, best_carrier, distortion
from lipcmd_collect.signals.acoustic.baseband import levels, quantile
from lipcmd_collect.signals.acoustic.checks import MeasuredTone, sample_faults
from lipcmd_collect.signals.acoustic.resample import CONTEXT_SECONDS, resample
from lipcmd_collect.signals.acoustic.stimulus import Tones
from lipcmd_collect.signals.acoustic.units import Samples, decibels, finite
from lipcmd_collect.study.records import DeviceInfo
from lipcmd_collect.wire import Cue

SWEEP_HZ = range(17000, 22001, 500)
HOLD_SECONDS = 2.1  # A wrong rate may glitch only every two seconds.
STEP_DOWN_DB = 12
_PROBE_HZ = 17011  # Nearly every device carries it, and no buffer holds whole periods of it.
_PROBE_SECONDS = 0.25
_WAKE_SECONDS = 0.75
_BAND_SECONDS = 0.24
_READING_SECONDS = 0.2
_CHANGE_SECONDS = 0.15  # For one sound to fade out, and the next in.
_LONGEST_ROUND_TRIP_SECONDS = 1.2
_ASSUMED_ROUND_TRIP_SECONDS = 0.3
_SECOND_HOLD_BY_SECONDS = 7  # Any later, and trying another rate would take too long.
_MEASURING = Cue(
    look="ready", title="Keep still", detail="Measuring, for about ten seconds. Keep quiet too."
)


@dataclass(frozen=True)
class SteadyTone:
    """One carrier, played steadily, then more softly, then not at all."""

    carrier_hz: int
    dropouts: int
    drift_db: float  # From the hold's start to its end.
    fade_db: float  # From the same tone in the sweep, when it was new, to the hold's end.
    step_error_db: float  # How much of a step down in level did not arrive.
    distortion: tuple[int, float] | None  # Its frequency and level, if it is audible.


@dataclass
class DoctorResult:
    device: DeviceInfo
    round_trip_seconds: float | None = None  # None: the beep was not heard.
    bands: list[Band] = field(default_factory=list)
    best_carrier_hz: int | None = None
    hold: SteadyTone | None = None  # None: no carrier works.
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
    probing = Protocol(words=(Word(text="probe"),), sample_rate=protocol.sample_rate, tone=probe)
    capture = Capture(device, probing, setup_seconds=_PROBE_SECONDS)
    try:
        await capture.prepare()  # Finds the device's rate. The sweep says more of any fault.
        measurement = _Measurement(capture, protocol)
        await measurement.time_beep()
        await measurement.sweep()
        await measurement.hold()
        await measurement.retry_at_other_rate()
    except RateTooLowError as error:
        return DoctorResult(error.info)
    finally:
        device.loop(None)
    return measurement.found


class _Measurement:
    """It measures the audio as it would be stored: after the change to the protocol's rate."""

    def __init__(self, capture: Capture, protocol: Protocol) -> None:
        assert capture.info
        self.found = DoctorResult(capture.info)
        self._capture = capture
        self._phone = capture.device if isinstance(capture.device, Phone) else None
        self._rate = protocol.sample_rate
        self._stimulus = protocol.stimulus
        self._reported_gaps = 0

    @property
    def _delay_seconds(self) -> float:
        """From a change of sound to hearing the new one."""
        return (self.found.round_trip_seconds or _ASSUMED_ROUND_TRIP_SECONDS) + _CHANGE_SECONDS

    async def time_beep(self) -> None:
        capture = self._capture
        deadline = capture.seconds + _LONGEST_ROUND_TRIP_SECONDS
        capture.record()
        while capture.phase == "beeped" and capture.seconds < deadline:
            capture.feed(await capture.device.read())
        self.found.round_trip_seconds = capture.round_trip_seconds or None
        capture.switch(False)

    async def sweep(self) -> None:
        wanted_hz, pieces = self._stimulus.carrier_hz, []
        carriers = sorted(filter(self._fits, {*SWEEP_HZ, wanted_hz}))
        for hz in carriers:
            self._play(hz)
            pieces.append(await self._read(_BAND_SECONDS))
        pieces.append(await self._read(self._delay_seconds - _CHANGE_SECONDS))
        heard = np.concatenate(pieces)
        self.found.sample_faults |= sample_faults(heard) & {"silence"}
        self.found.bands = bands_of(
            self._as_stored(heard), self._rate, self.found.device.rate, carriers
        )
        self.found.best_carrier_hz = best_carrier(self.found.bands, wanted_hz)

    async def hold(self) -> None:
        working = {band.frequency_hz: band for band in self.found.bands if band.works}
        wanted_hz = self._stimulus.carrier_hz
        hz = wanted_hz if wanted_hz in working else self.found.best_carrier_hz
        if hz is None:
            return
        self._play(hz)
        await self._read(self._delay_seconds)
        held, dropouts = await self._held(hz)
        # Any machine skips now and then.
        in_time = self._capture.seconds < _SECOND_HOLD_BY_SECONDS or self._phone
        if 0 < dropouts < WRONG_RATE_GAPS and in_time:
            _, dropouts = await self._held(hz)
        self._play(hz, -STEP_DOWN_DB)
        softer = await self._reading()
        self._capture.device.loop(None)
        quiet = await self._reading()
        part = round(_READING_SECONDS * self._rate)
        first_dbfs, last_dbfs, softer_dbfs = (
            decibels(quantile(levels(each, self._rate, hz), 0.5))
            for each in (held[:part], held[-part:], softer)
        )
        self.found.hold = SteadyTone(
            carrier_hz=hz,
            dropouts=dropouts,
            drift_db=round(last_dbfs - first_dbfs, 1),
            fade_db=round(working[hz].tone_dbfs - last_dbfs, 1),
            step_error_db=round(softer_dbfs - last_dbfs + STEP_DOWN_DB, 1),
            distortion=distortion(held, quiet, self._rate, last_dbfs),
        )

    async def retry_at_other_rate(self) -> None:
        """A wrong rate may skip too seldom for the set-up check to show it."""
        first, other_rates = self.found, self._capture.device.other_rates
        if not (first.hold and first.hold.dropouts and other_rates):
            return
        self.found = replace(first, device=await self._capture.open(other_rates[0]))
        if self._fits(first.hold.carrier_hz):
            self._play(first.hold.carrier_hz)
            await self._read(_WAKE_SECONDS)
            await self.time_beep()
            await self.sweep()  # What is stored of each carrier depends on the device's rate.
            await self.hold()
        if not self.found.hold or self.found.hold.dropouts >= first.hold.dropouts:
            self.found = first

    async def _held(self, hz: int) -> tuple[Samples, int]:
        before = self._reported_gaps
        heard = self._as_stored(await self._read(HOLD_SECONDS))
        tone = MeasuredTone(heard, self._rate, Tones((hz,)))
        return heard, max(self._reported_gaps - before, tone.gaps() if tone.found else 0)

    async def _reading(self) -> Samples:
        await self._read(self._delay_seconds)
        return self._as_stored(await self._read(_READING_SECONDS))

    def _fits(self, hz: int) -> bool:
        return Tones((hz,)).fits(min(self.found.device.rate, self._rate))

    def _play(self, hz: int, gain_db: float = 0) -> None:
        tone = Tones((hz,), level_dbfs=self._stimulus.level_dbfs + gain_db)
        self._capture.device.loop(tone.loop(self.found.device.rate))

    def _as_stored(self, heard: Samples) -> Samples:
        edge = round(CONTEXT_SECONDS * self._rate)
        return resample(heard, self.found.device.rate, self._rate)[edge:-edge]

    async def _read(self, seconds: float) -> Samples:
        """At least so much audio since the latest sound reached the device, made finite."""
        capture, pieces = self._capture, []
        until = capture.seconds + seconds
        while capture.seconds <= until:
            capture.feed(block := await capture.device.read())
            pieces.append(block.samples[0])
            self._reported_gaps += block.gap
            if self._phone and self._phone.sound_pending:
                until = capture.seconds + seconds
        heard = np.concatenate(pieces)
        self.found.sample_faults |= sample_faults(heard) - {"silence"}
        return finite(heard)
