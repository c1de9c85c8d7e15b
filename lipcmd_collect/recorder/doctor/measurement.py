"""Playing `doctor`'s sounds on an end, and listening. About seven seconds of audio."""

from dataclasses import dataclass, field, replace

import numpy as np

from lipcmd_collect.devices.base import AudioDevice
from lipcmd_collect.protocol.model import NYQUIST_ROOM_HZ, Protocol
from lipcmd_collect.recorder.capture.cutter import Cutter
from lipcmd_collect.recorder.capture.setup_check import WRONG_RATE_GAPS
from lipcmd_collect.recorder.doctor.analysis import Band, bands_of, best_carrier, distortion
from lipcmd_collect.signals.acoustic.baseband import levels, quantile
from lipcmd_collect.signals.acoustic.beep import beep
from lipcmd_collect.signals.acoustic.checks import MeasuredTone, sample_faults
from lipcmd_collect.signals.acoustic.stimulus import tone_loop
from lipcmd_collect.signals.acoustic.units import Samples, decibels, finite
from lipcmd_collect.study.records import DeviceInfo

SWEEP_HZ = range(17000, 22001, 500)
HOLD_SECONDS = 2.1  # A wrong rate may glitch only every two seconds.
STEP_DOWN_DB = 12
_PROBE_HZ = 17011  # Nearly every device carries it, and no buffer holds whole periods of it.
_PROBE_SECONDS = 0.75  # Also wakes the device.
_BAND_SECONDS = 0.24
_READING_SECONDS = 0.2
_CHANGE_SECONDS = 0.15  # For one sound to fade out, and the next in.
_LONGEST_ROUND_TRIP_SECONDS = 1.2
_ASSUMED_ROUND_TRIP_SECONDS = 0.3
_SECOND_HOLD_BY_SECONDS = 7  # Any later, and the whole would not end within 15 s.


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


async def measure(end: AudioDevice, protocol: Protocol) -> DoctorResult:
    """Opens the end, and leaves it silent for the caller to close."""
    measurement = _Measurement(end, protocol, await end.open())
    try:
        await measurement.find_rate()
        await measurement.time_beep()
        await measurement.sweep()
        await measurement.hold()
        await measurement.retry_at_other_rate()
    finally:
        end.loop(None)
    return measurement.found


class _Measurement:
    def __init__(self, end: AudioDevice, protocol: Protocol, device: DeviceInfo) -> None:
        self.found = DoctorResult(device)
        self._end = end
        self._protocol = protocol
        self._seconds = 0.0
        self._reported_gaps = 0

    @property
    def _rate(self) -> int:
        return self.found.device.rate

    @property
    def _delay_seconds(self) -> float:
        """From a change of sound to hearing the new one."""
        return (self.found.round_trip_seconds or _ASSUMED_ROUND_TRIP_SECONDS) + _CHANGE_SECONDS

    async def find_rate(self) -> None:
        for next_rate in (*self._end.other_rates, None):
            if self._fits(_PROBE_HZ):
                self._play(_PROBE_HZ)
                heard = await self._hear(_PROBE_SECONDS)
                tone = MeasuredTone(heard[len(heard) // 2 :], self._rate, _PROBE_HZ)
                if not heard.any() or (tone.found and tone.gaps() < WRONG_RATE_GAPS):
                    return
            if next_rate:
                await self._reopen(next_rate)

    async def retry_at_other_rate(self) -> None:
        """A wrong rate may skip too seldom for the probe to show it."""
        first = self.found
        if not (first.hold and first.hold.dropouts and self._end.other_rates):
            return
        self.found = replace(first)
        await self._reopen(self._end.other_rates[0])
        if self._fits(first.hold.carrier_hz):
            self._play(first.hold.carrier_hz)
            await self._hear(_PROBE_SECONDS)
            await self.time_beep()
            await self.hold()
        if not self.found.hold or self.found.hold.dropouts >= first.hold.dropouts:
            self.found = first

    async def time_beep(self) -> None:
        cutter, frames = Cutter(self._rate, self._rate, self._rate), 0
        self._end.play(beep(self._rate))
        while cutter.onset is None and frames < _LONGEST_ROUND_TRIP_SECONDS * self._rate:
            cutter.feed(block := await self._end.read())
            frames += len(block.samples)
        self._seconds += frames / self._rate
        if cutter.onset is not None:
            self.found.round_trip_seconds = cutter.onset / self._rate

    async def sweep(self) -> None:
        wanted_hz, pieces = self._protocol.tone.frequency_hz, []
        carriers = sorted(filter(self._fits, {*SWEEP_HZ, wanted_hz}))
        for hz in carriers:
            self._play(hz)
            pieces.append(await self._hear(_BAND_SECONDS))
        heard = np.concatenate([*pieces, await self._hear(self._delay_seconds - _CHANGE_SECONDS)])
        self.found.sample_faults |= sample_faults(heard) & {"silence"}
        self.found.bands = bands = bands_of(heard, self._rate, carriers)
        highest_hz = self._protocol.sample_rate // 2 - NYQUIST_ROOM_HZ
        storable = [band for band in bands if band.frequency_hz <= highest_hz]
        self.found.best_carrier_hz = best_carrier(storable, wanted_hz)

    async def hold(self) -> None:
        working = {band.frequency_hz: band for band in self.found.bands if band.works}
        wanted_hz = self._protocol.tone.frequency_hz
        hz = wanted_hz if wanted_hz in working else self.found.best_carrier_hz
        if hz is None:
            return
        self._play(hz)
        await self._hear(self._delay_seconds)
        held, dropouts = await self._held(hz)
        # Any machine skips now and then.
        if 0 < dropouts < WRONG_RATE_GAPS and self._seconds < _SECOND_HOLD_BY_SECONDS:
            _, dropouts = await self._held(hz)
        self._play(hz, -STEP_DOWN_DB)
        softer = await self._reading()
        self._end.loop(None)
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

    async def _reopen(self, rate: int) -> None:
        self._end.try_rate(rate)
        await self._end.close()
        self.found.device = await self._end.open()

    async def _held(self, hz: int) -> tuple[Samples, int]:
        before = self._reported_gaps
        heard = await self._hear(HOLD_SECONDS)
        tone = MeasuredTone(heard, self._rate, hz)
        return heard, max(self._reported_gaps - before, tone.gaps() if tone.found else 0)

    async def _reading(self) -> Samples:
        await self._hear(self._delay_seconds)
        return await self._hear(_READING_SECONDS)

    def _fits(self, hz: int) -> bool:
        return hz <= self._rate // 2 - NYQUIST_ROOM_HZ

    def _play(self, hz: int, gain_db: float = 0) -> None:
        self._end.loop(tone_loop(self._rate, hz, self._protocol.tone.level_dbfs + gain_db))

    async def _hear(self, seconds: float) -> Samples:
        """At least so much audio, made finite."""
        pieces, frames = [], 0
        while frames <= seconds * self._rate:
            block = await self._end.read()
            pieces.append(block.samples)
            frames += len(block.samples)
            self._reported_gaps += block.gap
        self._seconds += frames / self._rate
        heard = np.concatenate(pieces)
        self.found.sample_faults |= sample_faults(heard) - {"silence"}
        return finite(heard)
