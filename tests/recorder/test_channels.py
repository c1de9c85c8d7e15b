"""Sessions with several microphones, one of which is wrong."""

import numpy as np
import pytest

from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.take_index import read_index
from tests.support.faulty_devices import ProcessedSimulator
from tests.support.recorder import raw_controller, recorder_on
from tests.support.stimuli import STIMULI, study_with


@pytest.fixture
def sweeps(tmp_path):
    enrol(study := study_with(tmp_path / "study", "sweeps"), "p01", "record")
    return study


def device_for(study, mixing):
    """`mixing` is the matrix from microphones to channels. It may be changed."""
    room = vars(Room.for_protocol(study.protocol, ""))
    return ProcessedSimulator(lambda samples, _: mixing @ samples, **room)


@pytest.mark.parametrize("kind", STIMULI)
def test_the_journal_says_where_in_the_loop_each_take_starts(tmp_path, kind):
    study = study_with(tmp_path / "study", kind, repetitions=2)
    assert simulate(study, 1) == 4
    for take in read_index(study, "sim01").takes:
        assert take.verdict.advice == ""
        assert 0 <= take.record.figures["loop_start_seconds"] < 0.012


async def test_a_dead_microphone_is_named_before_the_first_prompt(sweeps):
    device = device_for(sweeps, np.diag([1, 0]))
    async with recorder_on(sweeps, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.send("open", participant="p01")
        state = await controller.phase("paused")
    assert "Channel 2: it is pure silence." in state["pause"]["message"]


async def test_a_first_microphone_that_dies_is_named_and_not_taken_for_a_missing_beep(sweeps):
    device = device_for(sweeps, mixing := np.eye(2))
    async with recorder_on(sweeps, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        mixing[0] = 0
        take = await controller.take()
    assert "no_beep" not in take["reasons"] and take["advice"].startswith("Channel 1:")
    assert read_index(sweeps, "p01").takes[0].verdict.advice == take["advice"]


async def test_a_copied_channel_is_flagged_and_warned_of_but_asks_for_nothing_again(sweeps):
    device = device_for(sweeps, np.array([[1, 0], [1, 0]]))
    async with recorder_on(sweeps, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        (warning,) = controller.state["warnings"]
        takes = await controller.takes(4)
    assert warning.startswith("Channels 1 and 2:") and "loopback" in warning
    assert all(take["counts"] and take["flags"] == ["copied_channel"] for take in takes)
    assert len({(take["word"], take["repetition"]) for take in takes}) == 4


async def test_a_step_in_one_channels_level_is_named(sweeps):
    device = device_for(sweeps, mixing := np.eye(2))
    async with recorder_on(sweeps, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        mixing[0] *= 2.5
        assert (await controller.take())["flags"] == ["level_step"]
        assert "on channel 1 is 8 dB louder" in controller.state["pause"]["cause"]
