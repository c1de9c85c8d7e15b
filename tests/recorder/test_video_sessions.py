import json

import pytest

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.devices.simulator.camera import SimulatedCamera
from lipcmd_collect.errors import ProtocolError
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.recorder.server.listener import serving
from lipcmd_collect.recorder.service import Recorder
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.participants.consent import consent_text
from lipcmd_collect.study.participants.enrolment import change_consent, enrol
from lipcmd_collect.study.take_index import read_index
from tests.support.filming import filming_recorder
from tests.support.footage import BOTH, VIDEO, make_video_study, write_footage
from tests.support.processes import cli, cli_json
from tests.support.recorder import raw_controller, simulator
from tests.support.stand_in_camera import StandInCameras
from tests.support.studies import LOOPBACK, edit_protocol

COLLECT = ("collect", "--headless", "--participant", "p01")


@pytest.mark.parametrize("signals", [BOTH, VIDEO])
def test_a_camera_that_plays_a_file_goes_from_the_first_prompt_to_a_release(
    signals, tmp_path, sound_card
):
    """Both signals on the virtual card, and video alone on a machine with no sound library."""
    study = make_video_study(tmp_path / "study", signals, ["help"], extra=LOOPBACK)
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    env = sound_card(48000).env if "audio" in signals else {"PYTHONPATH": str(tmp_path)}
    cli("participant", "add", "p01", "--consent", "release", "--covers", "video", study=study)
    footage = write_footage(tmp_path / "face.mp4", seconds=1, fps=25)
    cli(*COLLECT, "--camera", footage, study=study, env=env)
    cli("split", study=study, env=env)
    cli("validate", release := study.releases / "mini-v1")
    dataset = open_dataset(release)
    assert len(dataset.train) == len(dataset.test) == 1
    for row in dataset.rows:
        assert not row.simulated
        assert dataset.mouth_crops(row).shape[1:] == (96, 96)
        assert 22 <= len(dataset.frame_times(row)) <= 26


def test_nobody_is_filmed_without_a_consent_that_covers_it_even_in_a_rehearsal(tmp_path):
    study = make_video_study(tmp_path / "study", words=["help"], video='view = "mouth"')
    enrol(study, "p01", "record", covers=("voice",))
    rehearsal = ("--audio", "simulated", "--takes", 1, "--camera")
    footage = write_footage(tmp_path / "mouth.mp4", view="mouth")
    said = cli(*COLLECT, *rehearsal, footage, study=study, status=2).stderr
    assert not list(study.root.rglob("*.mp4"))
    cli(*said.split("`")[1].split()[1:], study=study)
    cli(*COLLECT, *rehearsal, footage, study=study)
    assert "voice" in cli("participant", "list", study=study).stdout
    assert list(study.root.rglob("*.mp4"))
    enrol(study, "p02", "release")
    move = ("reassign", read_index(study, "p01").sessions[0].session, "--participant", "p02")
    assert "p02 does not cover video" in cli(*move, study=study, status=2).stderr
    change_consent(study, "p02", "release", ("video",))
    cli(*move, study=study)


@pytest.mark.parametrize("paused", [False, True])
async def test_a_consent_that_ends_in_a_session_ends_the_filming(tmp_path, paused):
    study = make_video_study(tmp_path, VIDEO, video='view = "mouth"')
    enrol(study, "p01", "record", covers=("video",))
    async with filming_recorder(study, real=True) as (served, _), raw_controller(served.url) as lab:
        prompt = await lab.open()
        change_consent(study, "p01", "record")
        if paused:
            await lab.send("pause")
            await lab.send("resume", pause=(await lab.phase("paused"))["pause"])
        else:
            await lab.send("start", prompt=prompt)
        assert "does not cover video" in (await lab.hear("error"))["cause"]
        assert lab.state["phase"] == "idle"
    assert not list(study.root.rglob("*.mp4"))


def test_agreeing_to_the_whole_face_takes_nothing_away(tmp_path):
    enrol(study := make_video_study(tmp_path), "p01", "release", covers=("video",))
    change = ("participant", "consent", "p01", "release", "--covers")
    assert "no longer" not in cli(*change, "face", study=study).stdout
    assert "no longer covers face" in cli(*change, "video", study=study).stdout


def test_what_was_meant_as_a_rehearsal_is_never_stored_as_real(tmp_path):
    enrol(study := make_video_study(tmp_path / "study", VIDEO), "p01", "record", covers=("video",))
    options = ("--audio", "simulated", "--camera", write_footage(tmp_path / "face.mp4"))
    assert "would count as real" in cli(*COLLECT, *options, study=study, status=2).stderr
    assert not list(study.root.rglob("*.mp4"))


def test_a_real_camera_never_films_under_a_simulated_persons_id(tmp_path, monkeypatch):
    StandInCameras(tmp_path / "system", monkeypatch).plug_in("Webcam")
    study = make_video_study(tmp_path / "study", video='view = "mouth"')
    enrol(study, "p01", "release", simulated=True)
    said = cli(*COLLECT, "--audio", "simulated", "--camera", "web", study=study, status=2).stderr
    assert "would film a real one" in said


@pytest.mark.parametrize("signals", [BOTH, VIDEO])
async def test_a_session_outlives_its_camera(signals, tmp_path):
    study = make_video_study(tmp_path, signals, video='view = "mouth"')
    enrol(study, "p01", "record")
    sound = simulator(study, 10) if "audio" in signals else None
    camera = SimulatedCamera(
        Video.of(study.protocol), sound and sound.scene, speed=10, faults=["unplugged"]
    )
    recorder = Recorder(study, sound or camera, {"video": camera})
    async with serving(recorder, 0) as served, raw_controller(served.url) as controller:
        await controller.open()
        lost, again = await controller.takes(2)
    assert (lost["reasons"], again["status"]) == (["camera_lost"], "accepted")
    assert validate(study).problems == []
    take = read_index(study, "p01").takes[-1]
    assert [file.signal.name for file in take.files] == list(signals)
    assert take.seconds == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize(
    ("signals", "options", "cause"),
    [
        (["audio"], ["--camera", "simulated"], "records no video"),
        (VIDEO, ["--audio", "phone"], "uses no sound device"),
        (BOTH, ["--audio", "simulated", "--camera", "x", "--speed", 2], "Only the simulator"),
    ],
)
def test_options_that_do_not_fit_the_protocol_are_refused(study, signals, options, cause):
    study = edit_protocol(study, "[take]", f"signals = {json.dumps(signals)}\n[take]")
    assert cause in cli(*COLLECT, *options, study=study, status=2).stderr


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('signals = ["sound"]', 'should be \\["audio"\\]'),
        ("signals = []", "should be"),
        ('[video]\nview = "mouth"', "nothing is filmed"),
        ('signals = ["video"]\n[video]\nbox = [100, 200, 64, 64]', "shares of the picture"),
        ('signals = ["video"]\nview = "mouth"', "belongs under \\[video\\]"),
        ('signals = ["audio", "video"]\n[take]\nstart = "lips"', "needs the beep"),
    ],
)
def test_a_wrong_setting_of_video_is_named(tmp_path, lines, cause):
    (path := tmp_path / "p.toml").write_text(f'words = ["a"]\n{lines}')
    with pytest.raises(ProtocolError, match=cause):
        read_protocol(path)


@pytest.mark.parametrize("typed", ['["Video", "AUDIO"]', '["audio", "video", "audio"]'])
def test_signals_may_be_listed_in_any_order_and_case(tmp_path, typed):
    (path := tmp_path / "p.toml").write_text(f'words = ["a"]\nsignals = {typed}')
    assert read_protocol(path).signals == BOTH


def test_a_study_of_faces_cannot_be_turned_into_one_of_mouths(tmp_path):
    study = make_video_study(tmp_path, VIDEO, ["help"])
    cli_json("simulate", "--participants", 1, study=study)
    study = edit_protocol(study, "[video]", '[video]\nview = "mouth"')
    done = cli("split", study=study, status=1)
    assert "video.view was face" in done.stdout + done.stderr
    study = edit_protocol(study, "['video']", "['audio', 'video']")
    assert 'signals was ["video"]' in cli("validate", study=study, status=1).stdout


def test_the_consent_text_says_what_is_filmed_and_whether_anything_is_heard(tmp_path):
    both = consent_text(make_video_study(tmp_path / "both"), ("video",))
    alone = consent_text(make_video_study(tmp_path / "alone", VIDEO), ("face",))
    assert "the echo" in both and "A camera films your face" in both and "Only your mouth" in both
    assert "while a camera films your face" in alone and "No sound is recorded" in alone
    assert "echo" not in alone and "Only your mouth" not in alone
