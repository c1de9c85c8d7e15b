"""The short form of `doctor`, through the real recorder."""

import numpy as np
import pytest

from lipcmd_collect.study.take_index import read_index
from tests.support.faulty_devices import ProcessedSimulator, WrongRateSimulator
from tests.support.recorder import raw_controller, recorder_on
from tests.support.studies import make_study


async def refusal(study, device):
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.send("open", participant="p01")
        state = await controller.phase("paused")
    assert (state["pause"]["kind"], state["prompt"]) == ("fault", None)
    return state["pause"]["message"]


async def one_take(study, device, **session):
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open(**session)
        return await controller.take(), controller.state["warnings"]


def real(name="AppDriver", **room):
    device = ProcessedSimulator(take_seconds=1, **room)
    device.simulated, device.info = False, device.info.model_copy(update={"name": name})
    return device


@pytest.mark.parametrize(("true_rate", "openings"), [(44100, [44100]), (48000, [44100, 48000])])
async def test_the_true_rate_is_found_before_the_first_prompt(study, true_rate, openings):
    take, _ = await one_take(study, device := WrongRateSimulator(true_rate, take_seconds=1))
    assert (take["advice"], device.openings) == ("", openings)
    assert read_index(study, "p01").takes[0].setup.device.rate == true_rate


async def test_a_rate_that_glitches_too_seldom_for_the_opening_costs_two_takes(study):
    study = make_study(study.root, seconds=2.5)
    device = WrongRateSimulator(every_seconds=2)
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        reasons = [(await controller.take())["reasons"] for _ in range(2)]
        await controller.reach("prompt")
        reasons.append((await controller.take())["reasons"])
    assert (reasons, device.openings) == ([["gap"], ["gap"], []], [44100, 48000])


async def test_a_backlog_that_stays_is_cleared_by_opening_the_device_again(study):
    device = WrongRateSimulator(44100, take_seconds=1)
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        await controller.take()
        device.stall(0.5)
        await controller.take()
        assert device.openings == [44100]
        await controller.take()
        await controller.reach("prompt")
        assert ((await controller.take())["advice"], device.openings) == ("", [44100, 44100])


async def test_a_device_that_is_clean_at_no_rate_does_not_start(study):
    assert "skipped" in await refusal(study, device := WrongRateSimulator(true_rate=None))
    assert device.openings == [44100, 48000, 44100]


async def test_a_missing_tone_stops_the_session_and_names_doctor(study):
    message = await refusal(study, ProcessedSimulator(cutoff_hz=18000))
    assert "No 20 kHz tone" in message and "lipcmd-collect doctor" in message


@pytest.mark.parametrize("latency_seconds", [0.02, 1.0])
async def test_the_baseline_waits_for_a_device_that_wakes_slowly(study, latency_seconds):
    def waking(samples, seconds):
        since = seconds - latency_seconds
        return samples * np.select([since < 0.2, since < 0.6], [0, 1.7], 1)

    await one_take(
        study, ProcessedSimulator(waking, take_seconds=1, latency_seconds=latency_seconds)
    )
    figures = read_index(study, "p01").takes[0].setup.figures
    assert figures["tone_dbfs"] == pytest.approx(-21, abs=0.2)
    assert figures["rest_db"] < -57


async def test_a_changed_device_or_level_is_warned_of_and_stops_nothing(study):
    await one_take(
        study, ProcessedSimulator(gain_db=-30)
    )  # A rehearsal is nothing to compare with.
    assert (await one_take(study, real()))[1] == []
    assert (await one_take(study, real(gain_db=-11)))[1] == []
    take, (warning,) = await one_take(study, real(gain_db=-21))
    assert take["status"] == "accepted" and "10 dB fainter" in warning
    _, (warning,) = await one_take(study, real("Laptop", gain_db=-21))
    assert '"Laptop"' in warning and '"AppDriver"' in warning


async def test_another_condition_may_have_another_level(study):
    study = make_study(study.root, extra="[conditions.near]\n[conditions.far]\n")
    await one_take(study, real(), condition="near")
    assert (await one_take(study, real(gain_db=-25), condition="far"))[1] == []
    assert (await one_take(study, real(), condition="near"))[1] == []
