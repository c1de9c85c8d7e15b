"""The capture, driven directly against the simulator."""

from functools import partial

import pytest

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.capture import Capture
from tests.support.faulty_devices import ZerosSimulator

RATE = 44100


class Rig:
    def __init__(self, faults=()):
        self.device = Simulator(Room(take_seconds=1), faults=faults)
        self.capture = Capture(self.device, Protocol(words=["a"], take={"seconds": 1}))
        self.capture.attach(self.device.info)
        self.capture.switch(True)

    def listen(self, seconds):
        return self.capture.feed(self.device.capture(round(seconds * RATE)))

    def next_event(self):
        return next(filter(None, (self.listen(0.25) for _ in range(40))))

    def record(self, delay_seconds=0):
        if self.capture.phase == "checking":
            assert self.next_event().baseline
        self.capture.record(delay_seconds, lambda: self.device.on_prompt("p01", "a", {}))

    def take(self):
        self.record()
        return self.next_event()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        *((f, f) for f in ("no_beep", "no_tone", "gap", "clipping", "non_finite")),
        ("unflagged_gap", "gap"),
    ],
)
def test_a_fault_rejects_its_take_and_no_other(fault, reason):
    rig = Rig([fault])
    assert reason in rig.take().verdict.reasons
    good = rig.take()
    assert (good.verdict.reasons, good.tracks["audio"].samples.shape) == ((), (1, RATE))


def test_the_third_fault_in_a_row_is_an_error():
    rig = Rig(["gap", "gap", None, "clipping", "clipping", "clipping"])
    *first, last = (rig.take().error for _ in range(6))
    assert first == [None] * 5
    assert (last.cause, last.remedy[:8]) == ("3 takes in a row were rejected.", "Too loud")


async def test_exact_zeros_fail_the_set_up_check_once_reopening_has_not_helped():
    capture = Capture(device := ZerosSimulator(until_opening=3), Protocol(words=["a"]))
    assert "allow this program to use it" in (await capture.prepare()).error.remedy
    assert device.openings == 2
    capture.switch(False)
    assert (await capture.prepare()).baseline


async def test_a_device_that_falls_silent_in_a_take_is_opened_again():
    capture = Capture(device := ZerosSimulator(until_opening=0), Protocol(words=["a"]))
    await capture.prepare()
    device.until_opening = 2
    assert "silence" in (await capture.take(0, lambda: None)).verdict.reasons
    assert (await capture.take(0, lambda: None)).verdict.accepted


async def test_a_device_is_opened_again_on_going_on_after_a_fault():
    device = ZerosSimulator(until_opening=0, faults=["gap", None, *["clipping"] * 3])
    capture, prompt = Capture(device, Protocol(words=["a"])), partial(device.on_prompt, "", "a", {})
    assert [await capture.take(0, prompt) for _ in range(5)][-1].error
    capture.switch(False)
    await capture.prepare()
    assert device.openings == 2


@pytest.mark.parametrize(("max_absence_seconds", "faulty"), [(10, True), (None, False)])
def test_a_phone_that_is_put_away_three_times_is_not_at_fault(max_absence_seconds, faulty):
    rig = Rig()
    rig.device.max_absence_seconds = max_absence_seconds
    for _ in range(3):
        rig.record()
        lost = rig.capture.detach()
        rig.capture.attach(rig.device.info)
    assert (lost.verdict.reasons, bool(lost.error)) == (("device_lost",), faulty)


def test_the_beep_comes_after_its_delay_and_recording_once_it_is_heard():
    (rig := Rig()).record(0.5)
    phases = []
    for seconds in (0.45, 0.06, 0.1, 0.06):
        rig.listen(seconds)
        phases.append(rig.capture.phase)
    assert phases == ["countdown", "beeped", "beeped", "recording"]


def test_switching_off_silences_the_speaker():
    (rig := Rig()).take()
    rig.capture.switch(False)
    rig.listen(0.2)
    assert abs(rig.device.capture(4410).samples).max() < 0.01


@pytest.mark.parametrize("carrier_hz", [21551, 22030])
def test_a_device_too_slow_for_the_tone_is_refused_by_the_protocols_own_limit(carrier_hz):
    tone = {"frequency_hz": carrier_hz}
    capture = Capture(
        device := Simulator(Room()), Protocol(words=["a"], sample_rate=48000, tone=tone)
    )
    with pytest.raises(DeviceError, match="44100 Hz, too low a rate"):
        capture.attach(device.info)
    with pytest.raises(ValueError, match="carries up to 21550 Hz"):
        Protocol(words=["a"], tone=tone)


def test_the_rate_that_is_advised_carries_the_stimulus():
    protocol = Protocol(words=["a"], sample_rate=96000, tone={"frequency_hz": 40000})
    with pytest.raises(DeviceError, match="--device-rate 96000"):
        Capture(device := Simulator(Room(48000)), protocol).attach(device.info)
