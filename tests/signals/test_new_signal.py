"""A made-up signal, which the product knows nothing of, from the first prompt to a withdrawal."""

import asyncio
import time
from datetime import datetime

import numpy as np

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release.validate import validate_release
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.devices.base import Block, Device
from lipcmd_collect.recorder.capture.capture import SENSORS
from lipcmd_collect.recorder.capture.sensor import Sensor, SignalTake
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.recorder.server.listener import serving
from lipcmd_collect.recorder.service import Recorder
from lipcmd_collect.signals.base import Signal
from lipcmd_collect.signals.registry import SIGNALS
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.records import DeviceInfo
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.recorder import raw_controller, simulator
from tests.support.studies import edit_protocol, make_study

RATE = 200


class Pressure(Signal):
    """Air pressure at the lips. Its second row is the sensor's serial number, which is private."""

    name, suffix, rate = "pressure", ".f64", RATE

    def encode(self, samples):
        return samples.T.astype("<f8").tobytes()

    def decode(self, data):
        return np.frombuffer(data, "<f8").reshape(-1, 2).T

    def file_size(self, frames):
        return 16 * frames

    def check(self, samples, faults):
        return Verdict(tuple(faults), figures={"pressure_frames": samples.shape[-1]})

    def publish(self, data, derived, *, raw):
        return {self.name: self.encode(self.decode(data) * [[1], [0]])}


class Gauge(Device):
    """Each of its readings is the time of day at which it was made."""

    async def open(self):
        self._next = time.perf_counter()
        return DeviceInfo(end="gauge", name="gauge", rate=RATE)

    async def read(self):
        first, self._next = self._next, self._next + 10 / RATE
        await asyncio.sleep(self._next - time.perf_counter())
        readings = first + time.time() - time.perf_counter() + np.arange(10) / RATE
        return Block(np.stack([readings, np.full(10, 4711)]), first)

    async def close(self):
        pass


class PressureSensor(Sensor):
    blocks = None

    def switch(self, on):
        self.setup = (self.setup or SetupResult(Verdict(), None, None)) if on else None

    def begin(self, word, seconds):
        self.blocks = []

    def feed(self, block):
        if self.blocks is not None:
            self.blocks.append(block)
        if self.span and self.span.seconds and block.time > sum(self.span):
            times = np.concatenate([each.time + np.arange(10) / RATE for each in self.blocks])
            inside = slice(*np.searchsorted(times, (self.span.start, sum(self.span))))
            samples = np.hstack([each.samples for each in self.blocks])[:, inside]
            self.result = SignalTake(samples, Pressure().check(samples, ()))


async def test_it_is_recorded_validated_reassigned_published_and_withdrawn(tmp_path, monkeypatch):
    monkeypatch.setitem(SIGNALS, "pressure", Pressure)
    monkeypatch.setitem(SENSORS, "pressure", PressureSensor)
    study = make_study(tmp_path, ["help"], 2, 0.5, "[split]\ntest_fraction = 0.5")
    study = edit_protocol(study, "[take]", 'signals = ["audio", "pressure"]\n[take]')
    enrol(study, "p01", "record")
    enrol(study, "p02", "release")
    recorder = Recorder(study, simulator(study, speed=1), {"pressure": Gauge()})
    async with serving(recorder, 0) as served, raw_controller(served.url) as controller:
        await controller.open()
        told = [await controller.take() for _ in range(2)]

    reassign(study, told[0]["id"], "p02")
    found = validate(study)
    assert (found.problems, len(found.stored)) == ([], 4)
    release = publish(found).release
    assert validate_release(release).problems == []
    dataset = open_dataset(release)
    for row, take in zip(dataset.rows, told, strict=True):
        readings, serial = row.files[1].load(dataset.root)
        assert (row.id, len(readings), serial.any()) == (take["id"], RATE / 2, False)
        late_seconds = readings[0] - datetime.fromisoformat(take["start"]).timestamp()
        assert -0.002 < late_seconds < 1 / RATE + 0.002

    (damaged := study.root / found.rows[0].files[1].path).write_bytes(b"")
    assert [problem.path for problem in validate(study).problems] == [study.relative(damaged)]
    withdraw(study, "p02")
    assert list(study.root.rglob("*.f64")) == []
