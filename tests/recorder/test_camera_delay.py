"""`doctor` measures a camera's delay, and sessions then store signals that agree."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

from lipcmd_collect.devices.simulator.camera import CameraTiming
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.recorder.camera_delay import keep_delay, kept_delay
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.study.take_index import read_index
from tests.support.footage import make_video_study
from tests.support.stimuli import STIMULI, study_with
from tests.support.synchrony import devices, doctor, session

FRAME_SECONDS = 1 / 30
CARD = {"capture_ppm": -100, "capture_latency_seconds": 0.05, "capture_jitter_seconds": 0.004}
MOUTH = 'view = "mouth"'


def late(seconds):
    return CameraTiming(seconds, jitter_seconds=0.008, clock_ppm=300, dropped_share=0.05)


def worst(errors):
    return np.abs(np.concatenate(errors)).max()


def codes(found):
    return {each.code: each.fails for each in found.findings}


@pytest.fixture
def filming(tmp_path):
    return make_video_study(tmp_path / "study", words=["help"], video=MOUTH)


@pytest.mark.parametrize(("view", "seconds"), [("mouth", 0), ("mouth", 0.3), ("face", 0.15)])
def test_after_doctor_the_stored_signals_agree_for_half_an_hour(tmp_path, view, seconds):
    study = make_video_study(tmp_path, words=["help"], video=f'view = "{view}"')
    found = doctor(study.protocol, *devices(study.protocol, late(seconds), "doctor", **CARD))
    assert codes(found) == {}
    warnings, errors = session(study, *devices(study.protocol, late(seconds), **CARD), minutes=30)
    assert (warnings, len(errors)) == ((), 2)
    assert worst(errors) < FRAME_SECONDS
    journalled = read_index(study, "sim01").takes[0].setup.more_devices["video"]
    assert journalled.details["delay_seconds"] == found.camera.delay.seconds


def test_with_no_measured_delay_a_session_warns_before_its_first_prompt(filming):
    (warning,), errors = session(filming, *devices(filming.protocol, late(0.3)))
    assert "lipcmd-collect doctor" in warning
    assert worst(errors) == pytest.approx(0.3, abs=0.01)


def test_a_delay_given_by_hand_overrules_the_kept_one_and_doctor_keeps_it(filming):
    sound, camera = devices(filming.protocol, late(0.2))
    keep_delay(camera.info, sound.info, 0.5)
    camera.delay_seconds = 0.2
    warnings, errors = session(filming, sound, camera)
    assert warnings == ()
    assert worst(errors) < FRAME_SECONDS
    assert doctor(filming.protocol, sound, camera).camera.delay.status == "given"
    assert kept_delay(camera.info, sound.info) == 0.2


def test_the_next_session_of_one_recorder_has_the_delay_of_its_own_sound_device(filming):
    sound, camera = devices(filming.protocol, late(0.2))
    keep_delay(camera.info, sound.info, 0.2)
    assert session(filming, sound, camera)[0] == ()
    sound.info = sound.info.model_copy(update={"name": "a phone"})
    assert "not measured" in session(filming, sound, camera, participant="sim02")[0][0]
    assert read_index(filming, "sim02").takes[0].setup.more_devices["video"] == camera.info


@pytest.mark.parametrize("change", [{"name": "b"}, {"rate": 15}, {"details": {"width": 9}}])
def test_a_delay_holds_only_for_its_own_camera_size_and_rate(filming, change):
    sound, camera = devices(filming.protocol, late(0))
    keep_delay(camera.info, sound.info, 0.1)
    change = change | {"details": camera.info.details | change.get("details", {})}
    keep_delay(other := camera.info.model_copy(update=change), sound.info, 0.2)
    assert (kept_delay(camera.info, sound.info), kept_delay(other, sound.info)) == (0.1, 0.2)


@pytest.mark.parametrize("damage", [b"", b"[1]", b'{"a": "soon"}', b'{"a": NaN}', b"\xff"])
def test_a_damaged_file_of_delays_is_written_anew(filming, home, damage):
    sound, camera = devices(filming.protocol, late(0))
    home.mkdir()
    (home / "camera-delays.json").write_bytes(damage)
    assert kept_delay(camera.info, sound.info) is None
    keep_delay(camera.info, sound.info, 0.1)
    assert kept_delay(camera.info, sound.info) == 0.1


def test_a_delay_that_cannot_be_kept_fails_with_the_option_to_give(filming, home):
    home.write_text("a file in the folder's place")
    found = doctor(filming.protocol, *devices(filming.protocol, late(0.1)))
    assert codes(found) == {"delay_not_kept": True}
    assert f"--camera-delay {found.camera.delay.seconds * 1000:.0f}" in found.findings[0].remedy


@pytest.mark.parametrize("kind", sorted(set(STIMULI) - {"tone"}))
def test_the_delay_is_measured_with_any_stimulus_between_two_clocks(tmp_path, kind):
    study = study_with(tmp_path, kind, extra=f"\n[video]\n{MOUTH}\nsize = [160, 120]\n")
    path = study.protocol_path
    path.write_text('signals = ["audio", "video"]\n' + path.read_text())
    protocol = read_protocol(path)
    found = doctor(protocol, *devices(protocol, late(0.12), clock_ppm=30))
    assert found.camera.delay.seconds == pytest.approx(0.12, abs=FRAME_SECONDS / 2)


@pytest.mark.parametrize("trouble", ["nobody moves", "no echo", "too late"])
def test_when_the_two_do_not_match_doctor_fails_and_keeps_nothing(filming, home, trouble):
    sound, camera = devices(filming.protocol, late(0.9 if trouble == "too late" else 0.1))
    if trouble == "nobody moves":
        sound.faults.append("no_movement")
    elif trouble == "no echo":
        sound.room = replace(sound.room, echo_db=-100)
    assert codes(doctor(filming.protocol, sound, camera)) == {"no_match": True}
    assert not home.exists()
    if trouble == "too late":  # The remedy: --camera-delay.
        camera.delay_seconds = 0.9
        assert codes(doctor(filming.protocol, sound, camera)) == {}


def test_a_failed_match_leaves_the_earlier_delay_in_use(filming):
    sound, camera = devices(filming.protocol, late(0.1))
    keep_delay(camera.info, sound.info, 0.1)
    sound.faults.append("no_movement")
    found = doctor(filming.protocol, sound, camera)
    assert codes(found) == {"no_match": False}
    assert "100 ms" in found.findings[0].cause


def test_the_prompts_reach_the_sound_devices_screen_and_the_stimulus_ends(filming):
    sound, camera = devices(filming.protocol, late(0))
    sound.show = (shown := []).append
    doctor(filming.protocol, sound, camera)
    assert [cue.word for cue in shown if cue.word] == ["Open", "Shut"] * 7
    assert shown[-1].title == "Pass"
    assert sound.capture(44100).samples[0, -1000:].std() < 0.005


async def test_a_simulated_device_does_not_wait_for_ever_when_the_other_is_no_longer_read(filming):
    sound, camera = devices(filming.protocol, late(0.1))
    async with asyncio.timeout(60):
        taken = await Capture(sound, filming.protocol, {"video": camera}).take(0, lambda: None)
    assert set(taken.tracks) == {"audio", "video"}
