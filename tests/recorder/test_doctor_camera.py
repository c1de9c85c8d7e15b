"""`doctor` and `devices` with a camera."""

import os
import sys

import pytest
from PIL import Image, ImageFilter

from lipcmd_collect.devices.camera.device import Camera
from lipcmd_collect.devices.camera.selection import CameraOptions
from lipcmd_collect.devices.simulator.camera import SimulatedCamera
from lipcmd_collect.signals.video.video import Video
from tests.support.footage import VIDEO, make_video_study, write_footage
from tests.support.processes import cli, cli_json
from tests.support.recorder import simulator
from tests.support.studies import files_in
from tests.support.synchrony import doctor

FAST = ("--speed", 50)


@pytest.fixture
def no_portaudio(tmp_path):
    (folder := tmp_path / "stand-ins").mkdir()
    (folder / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}


def darken(picture):
    picture.luma[:] //= 8


def blur(picture):
    picture.luma[:] = Image.fromarray(picture.luma).filter(ImageFilter.GaussianBlur(5))


def cover(picture):
    picture.yuv[:] = picture.yuv[0]


@pytest.mark.parametrize(
    ("spoil", "camera", "code", "ok"),
    [
        (darken, {}, "dark", True),
        (blur, {}, "blurred", True),
        (cover, {}, "no_face", False),
        (None, {"fps": 15}, "low_frame_rate", True),
        (None, {"size": (160, 120)}, "small_mouth", True),
    ],
)
def test_each_trouble_with_the_picture_has_its_remedy(tmp_path, spoil, camera, code, ok):
    class Spoilt(SimulatedCamera):
        def _picture(self, when, fault):
            picture = super()._picture(when, fault)
            if spoil:
                spoil(picture)
            return picture

    protocol = make_video_study(tmp_path, VIDEO).protocol
    found = doctor(protocol, None, Spoilt(Video(**{"size": (320, 240)} | camera), speed=100))
    assert {each.code: each.remedy for each in found.findings}[code]
    assert found.ok == ok


def test_video_alone_needs_no_sound_library_and_stores_nothing(tmp_path, home, no_portaudio):
    study = make_video_study(tmp_path / "study", VIDEO)
    before = files_in(study.root)
    (found,) = cli_json("doctor", "--camera", "simulated", *FAST, study=study, env=no_portaudio)
    assert (found["ok"], found["findings"], found["simulated"]) == (True, [], True)
    assert found["camera"]["video_fps"] == pytest.approx(30, abs=1)
    assert found["camera"]["mouth_pixels"] == pytest.approx(43, abs=6)
    assert files_in(study.root) == before
    assert not (home / "camera-delays.json").exists()


def test_outside_a_study_a_rehearsal_measures_a_delay_and_does_not_keep_it(tmp_path, home):
    options = ("--audio", "simulated", "--camera", "simulated", "--study", tmp_path, *FAST)
    done = cli("doctor", *options)
    assert done.stderr.count("Open") == 7
    assert "It is not kept" in done.stdout
    assert "PASS" in done.stdout
    assert not (home / "camera-delays.json").exists()


def test_a_file_has_no_delay_and_nobody_is_asked_to_move(tmp_path):

    study = make_video_study(tmp_path / "study", video='view = "mouth"')
    file = write_footage(tmp_path / "a.mp4", view="mouth")
    sound = simulator(study, speed=5)
    sound.simulated, sound.show = False, (shown := []).append
    found = doctor(study.protocol, sound, Camera(CameraOptions(file=file, fps=30, size=(320, 240))))
    assert found.camera.delay.seconds is None
    assert {each.code: each.fails for each in found.findings}["no_match"] is False
    assert not any(cue.word for cue in shown)


@pytest.mark.parametrize(
    ("signals", "value", "cause"),
    [
        (("audio", "video"), "0.12", "milliseconds"),
        (("audio", "video"), "nan", "--camera-delay"),
        (VIDEO, "100", "records only one"),
    ],
)
def test_a_delay_that_makes_no_sense_is_refused(tmp_path, signals, value, cause):
    options = ("--audio", "simulated", "--camera-delay", value)
    study = make_video_study(tmp_path, signals)
    assert cause in cli("doctor", *options, study=study, status=2).stderr


def test_devices_lists_cameras_on_a_machine_with_no_portaudio(tmp_path, no_portaudio):
    (tmp_path / "stand-ins" / "sitecustomize.py").write_text(
        "import av, types\nav.enumerate_input_devices = lambda _: [types.SimpleNamespace("
        "name='/dev/video2', description='Webcam', media_types=['video'])]"
    )
    (camera,) = cli_json("devices", env=no_portaudio)
    assert (camera["kind"], camera["name"], camera["address"]) == (
        "camera",
        "Webcam",
        "/dev/video2",
    )
    done = cli("devices", env=no_portaudio)
    assert "Webcam  /dev/video2" in done.stdout
    assert "libportaudio2" in done.stderr


def test_without_the_extra_devices_says_how_to_get_it(tmp_path, no_portaudio):
    (tmp_path / "stand-ins" / "sitecustomize.py").write_text("import sys; sys.modules['av'] = None")
    said = cli("devices", env=no_portaudio, status=1).stderr
    assert 'Listing cameras needs the optional extra "video"' in said
    assert sys.executable in said
