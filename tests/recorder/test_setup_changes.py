"""A session stops when its device or its level changes, and keeps the computer awake."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
import wakepy

from lipcmd_collect.study.take_index import read_index
from tests.support.recorder import raw_controller, recorder_on, simulator, until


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
        assert cause in (await controller.phase("paused"))["pause"]["cause"]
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
