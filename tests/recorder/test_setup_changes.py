"""A session stops when its device or its level changes, and keeps the computer awake."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
import wakepy

from lipcmd_collect.recorder.setup_changes import SetupMonitor, setup_warnings
from lipcmd_collect.study.records import UNPROMPTED, DeviceInfo, Setup
from lipcmd_collect.study.take_index import read_index
from tests.support.recorder import raw_controller, recorder_on, simulator, until
from tests.support.studies import record


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "Built-in"}, 'this is "Built-in", and it was "simulator"'),
        ({"details": {"page": "b"}}, 'this is another "simulator"'),
    ],
)
async def test_another_device_stops_the_session_until_someone_goes_on(study, change, cause):
    device = simulator(study, faults=[None, "unplugged"])
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        device.info = device.info.model_copy(update=change)
        await controller.takes(2)
        assert cause in (await controller.reach("paused"))["pause"]["cause"]
        await controller.send("resume")
        assert (await controller.takes(1))[0]["counts"]


@pytest.mark.parametrize("put_right", [False, True])
async def test_a_step_in_level_stops_the_session_once_and_asks_for_its_word_again(study, put_right):
    device = simulator(study)
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        device.room = replace(usual := device.room, gain_db=usual.gain_db - 9)
        assert (await controller.take())["flags"] == ["level_step"]
        assert "9 dB fainter" in controller.state["pause"]["cause"]
        device.room = usual if put_right else device.room
        await controller.send("resume")
        again, _ = await controller.takes(2)
    assert next(iter(read_index(study, "p01").current(simulated=True).values())).id == again["id"]


async def test_a_step_in_level_during_a_pause_stops_the_session_before_any_take(study):
    device = simulator(study)
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        await controller.send("pause")
        await controller.phase("paused")
        device.room = replace(device.room, gain_db=-1)
        await controller.send("resume")
        assert "8 dB louder" in (await controller.phase("paused"))["pause"]["cause"]


async def test_the_display_is_kept_awake_for_as_long_as_a_session_is_open(study, monkeypatch):
    modes, presenting = [], wakepy.keep.presenting

    @contextmanager
    def watched(**options):
        with presenting(**options) as mode:
            modes.append(mode)
            yield

    monkeypatch.setattr(wakepy.keep, "presenting", watched)
    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        assert modes == []
        await controller.open()
        await until(lambda: modes and modes[0].active)
        await controller.send("close")
        await until(lambda: not modes[0].active)


def filming_with(name="Webcam", width=640, **more):
    details = {"width": width, "height": 480, **more}
    camera = DeviceInfo(end="camera", name=name, rate=30, details=details)
    return Setup(
        device=DeviceInfo(end="card", name="USB", rate=48000), more_devices={"video": camera}
    )


@pytest.mark.parametrize("other", [{"name": "Built-in"}, {"width": 320}])
def test_another_camera_or_size_stops_a_session_once_and_is_warned_of_in_the_next(study, other):
    usual, changed, monitor = filming_with(), filming_with(**other), SetupMonitor()
    errors = [monitor.check_setup(each, None) for each in (usual, changed, changed, usual)]
    assert [bool(error) for error in errors] == [False, True, False, False]
    assert 'it was "Webcam" at 640 x 480 and 30 fps' in errors[1].cause
    record(study)
    earlier = [replace(take, setup=usual) for take in read_index(study, "p01").takes]
    assert "The camera has changed" in setup_warnings(earlier, changed, "default")[0]
    assert setup_warnings(earlier, filming_with(delay_seconds=0.1), "default") == ()


def test_the_device_of_a_correction_in_recognize_is_not_that_of_the_last_session(study):
    slot = study.protocol.slots[0]
    (usual,), (corrected,) = (
        record(study, slots=[slot._replace(repetition=n)]) for n in (1, UNPROMPTED)
    )
    earlier = [
        replace(usual, setup=filming_with()),
        replace(corrected, setup=filming_with("Phone")),
    ]
    assert setup_warnings(earlier, filming_with(), "default") == ()
