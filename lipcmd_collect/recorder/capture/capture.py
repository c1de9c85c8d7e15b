"""From the devices' streams to checked takes. Sessions, `doctor` and recognition all use it."""

import asyncio
import operator
import time
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, Literal, NamedTuple

from lipcmd_collect.devices.base import Device
from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.audio_sensor import AudioSensor
from lipcmd_collect.recorder.capture.sensor import Sensor, SignalTake
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Ending, Verdict
from lipcmd_collect.study.records import DeviceInfo, Setup

FAULTS_IN_A_ROW = 3

# absent: a device is to be opened. off: so is the stimulus. beeped: the beep is not heard yet.
CapturePhase = Literal["absent", "off", "checking", "ready", "countdown", "beeped", "recording"]


def _video_sensor(protocol: Protocol, device: Any) -> Sensor[Any]:
    from lipcmd_collect.recorder.capture.video_sensor import VideoSensor  # It needs the extra.

    return VideoSensor(protocol, device)


SENSORS: dict[str, Callable[[Protocol, Any], Sensor[Any]]] = {
    "audio": AudioSensor,
    "video": _video_sensor,
}


class CapturedTake(NamedTuple):
    tracks: dict[str, Track]  # By signal. Empty if nothing could be cut.
    verdict: Verdict
    error: DeviceError | None = None  # Too many takes in a row have been rejected.
    ending: Ending | None = None  # None if nothing could be cut.


CaptureEvent = SetupResult | CapturedTake


class _Countdown(NamedTuple):
    until_seconds: float
    on_cue: Callable[[], None]
    word: str | None


class Capture:
    """`feed` it each block that a device gives, or let `prepare` and `take` do so.

    `device` is that of the protocol's first signal, and `others` has the rest by signal. A method
    that is given no sensor means the first.
    """

    def __init__(
        self,
        device: Device[Any],
        protocol: Protocol,
        others: Mapping[str, Device[Any]] | None = None,
    ) -> None:
        devices = {protocol.signals[0]: device, **(others or {})}
        if missing := [name for name in protocol.signals if name not in devices]:
            raise UsageError(
                f"No device gives {missing[0]}.", "Take it out of the protocol's signals."
            )
        self.device = device
        self.sensors = {name: SENSORS[name](protocol, devices[name]) for name in protocol.signals}
        self.leader, *self._followers = self._all = list(self.sensors.values())
        self._protocol = protocol
        self._on = self._recording = False
        self._countdown: _Countdown | None = None
        self._told: list[SetupResult | None] = []  # Each sensor's, as of the last event.
        self._faults = 0

    @property
    def info(self) -> DeviceInfo | None:
        return self.leader.info

    @property
    def setup(self) -> Setup | None:
        """To store with a take. None while the first device is to be opened."""
        (_, first), *others = ((name, each.journalled_info) for name, each in self.sensors.items())
        checks = (each.setup.verdict for each in self._all if each.setup)
        figures = {name: value for each in checks for name, value in each.figures.items()}
        more = {name: info for name, info in others if info}
        return Setup(device=first, more_devices=more, figures=figures) if first else None

    @property
    def seconds(self) -> float:
        """Of the whole stream so far."""
        return self.leader.seconds

    @property
    def round_trip_seconds(self) -> float:
        """Of the last beep. Zero if it was not heard."""
        return self.leader.round_trip_seconds

    @property
    def simulated(self) -> bool:
        """One simulated signal makes a take a rehearsal."""
        return any(each.device.simulated for each in self._all)

    @property
    def phase(self) -> CapturePhase:
        if not all(each.info for each in self._all):
            return "absent"
        if self._recording:
            return "recording" if self.leader.cued else "beeped"
        if self._countdown:
            return "countdown"
        if all(each.ready for each in self._all):
            return "ready"
        return "checking" if any(each.checking for each in self._all) else "off"

    async def open(self, sensor: Sensor[Any] | None = None) -> DeviceInfo:
        """Open a device, or open it again."""
        sensor = sensor or self.leader
        sensor.info = None
        self.attach(info := await sensor.open(), sensor)
        return info

    def attach(self, info: DeviceInfo, sensor: Sensor[Any] | None = None) -> None:
        """A device is open."""
        (sensor or self.leader).attach(info)
        self.switch(self._on)

    def detach(self, sensor: Sensor[Any] | None = None) -> CapturedTake | None:
        """A device has stopped. That rejects the take in progress."""
        sensor = sensor or self.leader
        sensor.info = self._countdown = None
        if not self._recording:
            return None
        sensor.result = SignalTake(None, Verdict((sensor.lost_reason,)))
        return self._finish()

    def switch(self, on: bool) -> None:
        """Switch the stimulus. Each time that it comes on, the set-up is checked."""
        self._on = on
        for sensor in self._all:
            sensor.switch(on)
            if not on:
                sensor.end(None)
        if not on:
            self._countdown, self._recording, self._faults = None, False, 0

    def record(
        self,
        delay_seconds: float = 0,
        on_cue: Callable[[], None] = lambda: None,
        word: str | None = None,
    ) -> None:
        """Give the cue after so long, and cut a take. With no word, it has the fixed length."""
        self._countdown = _Countdown(self.seconds + delay_seconds, on_cue, word)
        self._cue_if_due()

    def cancel(self) -> None:
        """Drop a take that has had no cue yet."""
        self._countdown = None

    def stop(self) -> None:
        """End the take early."""
        self.leader.stop()

    def feed(self, block: Any, sensor: Sensor[Any] | None = None) -> CaptureEvent | None:
        (sensor or self.leader).feed(block)
        return self.advance()

    def advance(self) -> CaptureEvent | None:
        """Call it after a sensor has had a block."""
        if not self._recording:
            self._cue_if_due()
            return self._new_setup()
        for sensor in self._followers:
            sensor.span = self.leader.span
        led = self.leader.result
        done = led and (led.samples is None or all(each.result for each in self._followers))
        return self._finish() if done else None

    async def prepare(self) -> SetupResult:
        """Switch the stimulus on, and check the set-up at a rate at which the device runs clean."""
        self.switch(True)
        while not isinstance(result := await self._next_event(), SetupResult):
            pass
        return result

    async def take(
        self, delay_seconds: float, on_cue: Callable[[], None], word: str | None = None
    ) -> CapturedTake:
        if self.phase != "ready" and (error := (await self.prepare()).error):
            raise error
        self.record(delay_seconds, on_cue, word)
        while not isinstance(taken := await self._next_event(), CapturedTake):
            pass
        return taken

    async def _next_event(self) -> CaptureEvent:
        """Read all the devices until then. The reading of a block is never broken off."""
        events: list[CaptureEvent] = []

        async def read(sensor: Sensor[Any]) -> None:
            while not events:
                if not sensor.info:
                    await self.open(sensor)
                await sensor.listen()
                events.extend(filter(None, [self.advance()]))

        readers = [asyncio.create_task(read(each)) for each in self._all]
        try:
            await asyncio.gather(*readers)
        finally:
            for reader in readers:
                reader.cancel()
        return events[0]

    def _cue_if_due(self) -> None:
        countdown = self._countdown
        if not countdown or countdown.until_seconds > self.seconds or self.phase != "countdown":
            return
        (_, on_cue, word), self._countdown, self._recording = countdown, None, True
        on_cue()
        seconds = self._protocol.seconds_of(word) if word else self._protocol.take.seconds
        for sensor in self._all:
            sensor.begin(word, seconds)

    def _new_setup(self) -> SetupResult | None:
        """Once every sensor's check is over, or one has failed."""
        setups = [each.setup for each in self._all]
        new = [each for each in setups if each and not any(each is told for told in self._told)]
        error = next((each.error for each in new if each.error), None)
        if not (error or (new and self.phase == "ready")):
            return None
        self._told = setups
        verdict = reduce(operator.or_, (each.verdict for each in setups if each))
        return SetupResult(verdict, setups[0].baseline if setups[0] else None, error)

    def _finish(self) -> CapturedTake:
        results = {name: each.result for name, each in self.sensors.items() if each.result}
        verdict = reduce(operator.or_, (each.verdict for each in results.values()))
        led, span, tracks, ending = self.leader.result, self.leader.span, {}, None
        if led and span and led.samples is not None:
            start, ending = span.start + time.time() - time.perf_counter(), led.ending
            cut = ((name, each.samples) for name, each in results.items())
            tracks = {name: Track(samples, start) for name, samples in cut if samples is not None}
        # A phone that is put away is not at fault.
        put_away = not self.info and self.device.max_absence_seconds is None
        self._recording = False
        for sensor in self._all:
            sensor.end(sensor.result.verdict if sensor.result else None)
        if verdict.accepted:
            self._faults = 0
        elif not put_away:
            self._faults += 1
        if self._faults < FAULTS_IN_A_ROW:
            return CapturedTake(tracks, verdict, None, ending)
        for sensor in self._all:
            sensor.suspect()
        error = DeviceError(f"{self._faults} takes in a row were rejected.", verdict.advice)
        return CapturedTake(tracks, verdict, error, ending)
