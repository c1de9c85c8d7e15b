"""Each test does what `doctor` says, with the very numbers that it prints, and measures again."""

import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from lipcmd_collect.devices.simulator.camera import SimulatedCamera
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.doctor.measurement import measure
from lipcmd_collect.recorder.doctor.sound_findings import sound_findings
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.folder import bundled_protocol
from tests.support.faulty_devices import ProcessedSimulator, ResamplingSimulator, WrongRateSimulator
from tests.support.footage import VIDEO, make_video_study
from tests.support.synchrony import doctor


def protocol(**keys):
    return Protocol(words=["a"], **keys)


def device(process=lambda samples, _: samples, **room):
    return ProcessedSimulator(process, 100, **room)


async def told(sound, wanted=None):
    wanted = wanted or protocol()
    return {each.code: each for each in sound_findings(await measure(sound, wanted), wanted)}


def number(pattern, finding):
    return int(re.search(pattern.replace("N", r"(\d+)"), finding.remedy)[1])


@pytest.mark.parametrize(
    ("name", "room"),
    [
        *(("lipcmd", {"gain_db": gain_db}) for gain_db in (-32, -34, -37, -45)),
        ("lipcmd", {"gain_db": -14, "noise_dbfs_per_hz": -77}),
        ("lipcmd", {"gain_db": -55, "noise_dbfs_per_hz": -140}),
        ("lipcmd", {"gain_db": -34, "clock_ppm": 50}),  # It is heard at 20001 Hz.
        ("fmcw", {"gain_db": -36, "rate": 48000}),
        ("multitone", {"gain_db": -36, "rate": 48000}),
    ],
)
async def test_a_faint_stimulus_is_called_faint_and_as_many_db_as_are_asked_cure_it(name, room):
    fault = (await told(device(**room), wanted := bundled_protocol(name)))["no_tone"]
    assert "too faint" in fault.cause and "frequency_hz" not in fault.remedy
    louder = room | {"gain_db": room["gain_db"] + number("N dB more", fault)}
    assert await told(device(**louder, seed="again"), wanted) == {}


@pytest.mark.parametrize("gain_db", [-27, -31, -35])
@pytest.mark.parametrize("slope", [-3, -6])
async def test_a_carrier_that_is_offered_passes_when_it_is_measured_again(gain_db, slope):
    room = {"gain_db": gain_db - 5, "slope_db_per_khz": slope}
    fault = (await told(device(**room)))["no_tone"]
    if slope == -6:
        assert "frequency_hz" in fault.remedy
    if "frequency_hz" in fault.remedy:
        mended = protocol(tone={"frequency_hz": number("frequency_hz = N", fault)})
        assert await told(device(**room, seed="again"), mended) == {}


async def test_the_devices_own_rate_saves_a_tone_that_our_resampler_takes_out():
    tone = {"frequency_hz": 21500}
    (sound := ResamplingSimulator(cutoff_hz=None)).try_rate(48000)
    fault = (await told(sound, protocol(tone=tone)))["no_tone"]
    mended = protocol(tone=tone, sample_rate=number("sample_rate = N", fault))
    assert await told(device(rate=48000), mended) == {}


@pytest.mark.parametrize(
    ("rate", "keys"),
    [(16000, {}), (48000, {"sample_rate": 96000, "tone": {"frequency_hz": 30000}})],
)
async def test_a_device_that_is_too_slow_is_told_a_rate_that_is_enough(rate, keys):
    fault = (await told(device(rate=rate), wanted := protocol(**keys)))["no_tone"]
    assert await told(device(rate=number("--device-rate N", fault)), wanted) == {}


@pytest.mark.parametrize("name", ["lipcmd", "fmcw"])
async def test_a_stimulus_that_the_systems_resampler_takes_out_is_tried_at_the_other_rate(name):
    said = await told(ResamplingSimulator(), wanted := bundled_protocol(name))
    assert [(each.code, each.fails) for each in said.values()] == [("other_rate", False)]
    rate = number("--device-rate N", said["other_rate"])
    assert await told(ResamplingSimulator(given_rate=rate), wanted) == {}


async def test_a_device_that_fails_at_both_rates_is_judged_at_its_first():
    found = await measure(sound := ResamplingSimulator(true_rate=96000), protocol())
    assert (sound.openings, found.device.rate) == ([44100, 48000], 44100)
    assert [each.code for each in sound_findings(found, protocol())] == ["no_tone"]


async def test_a_faint_tone_that_passes_a_second_time_by_chance_is_not_blamed_on_the_rate():
    class Quieter(ResamplingSimulator):
        def try_rate(self, rate):
            super().try_rate(rate)
            self.room = replace(self.room, noise_dbfs_per_hz=-97 if rate == 44100 else -103)

    sound = Quieter(cutoff_hz=None, gain_db=-32)
    assert "too faint" in (await told(sound))["no_tone"].cause
    assert sound.openings == [44100, 48000]


async def test_leaving_a_wrong_rate_out_cures_its_skips():
    class GivenRate(WrongRateSimulator):
        other_rates = ()

    assert "leave that option out" in (await told(GivenRate(every_seconds=0.5)))["gap"].remedy
    assert await told(WrongRateSimulator(every_seconds=0.5)) == {}


@pytest.mark.parametrize(
    ("code", "process"),
    [
        ("clipping", lambda samples, _: np.clip(8 * samples, -1, 1)),
        ("distortion", lambda samples, _: np.tanh(4 * samples) / 4),
        ("gain_control", lambda samples, _: samples * min(0.04 / (samples.std() + 1e-9), 1)),
    ],
)
async def test_less_volume_cures_what_too_much_causes(code, process):
    room = {"rate": 48000, "slope_db_per_khz": 0}
    said = await told(device(process, gain_db=-5, **room))
    assert re.search("[Tt]urn the volume.* down", said[code].remedy)
    assert await told(device(process, gain_db=-20, **room)) == {}
    if "level_dbfs" in said[code].remedy:
        softer = protocol(tone={"level_dbfs": -27})
        assert await told(device(process, gain_db=-5, **room), softer) == {}


async def test_fewer_channels_leave_a_dead_microphone_out():
    def first_only(samples, _):
        samples[1:] = np.random.default_rng(0).normal(0, 1e-5, samples[1:].shape)
        return samples

    said = await told(device(first_only, microphones=2), protocol(channels=2))
    assert "fewer `channels`" in said["dead_microphone"].remedy
    assert await told(device(first_only), protocol(channels=1)) == {}


async def test_one_tone_in_place_of_a_sweep_works_where_no_band_is_wide_enough():
    room = {"rate": 48000, "cutoff_hz": 17200}
    fault = (await told(device(**room), bundled_protocol("fmcw")))["no_tone"]
    assert "in place of its stimulus" in fault.remedy
    line = re.search(r"frequency_hz = \d+", fault.remedy)[0]
    assert await told(device(**room), protocol(sample_rate=48000, tone=tomllib.loads(line))) == {}


@pytest.mark.parametrize(
    ("code", "key", "before", "after"),
    [("low_frame_rate", "fps", "30", "15"), ("small_mouth", "size", "[160, 120]", "[320, 240]")],
)
def test_the_setting_that_is_named_cures_a_cameras_trouble(tmp_path, code, key, before, after):
    def told_with(value):
        wanted = make_video_study(tmp_path / str(len(seen)), VIDEO).protocol
        video = wanted.video.model_validate(
            wanted.video.model_dump() | tomllib.loads(f"{key} = {value}")
        )
        seen.append(wanted := wanted.model_copy(update={"video": video}))
        camera = SimulatedCamera(Video(size=video.size, fps=15 if key == "fps" else 30), speed=100)
        return {each.code: each for each in doctor(wanted, None, camera).findings}

    seen = []
    assert re.search(rf"{key}.* under \[video\]", told_with(before)[code].remedy)
    assert code not in told_with(after)
