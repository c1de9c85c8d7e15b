import asyncio
import itertools
import json
import time

import numpy as np
import psutil
import pytest

from lipcmd_collect.devices.camera.device import Camera, cameras
from lipcmd_collect.devices.camera.selection import CameraOptions
from lipcmd_collect.devices.simulator.camera import SimulatedCamera
from lipcmd_collect.errors import DeviceError, LipcmdError
from lipcmd_collect.signals.video.video import Video
from tests.support.footage import SMALL, write_footage
from tests.support.stand_in_camera import StandInCameras


def camera_for(name=None, file=None, fps=30, size=SMALL):
    return Camera(CameraOptions(name=name, file=file, fps=fps, size=size))


@pytest.fixture
def system(tmp_path, monkeypatch):
    return StandInCameras(tmp_path / "system", monkeypatch)


@pytest.fixture(params=["file", "camera", "simulated"])
async def device(request, tmp_path, system):
    system.plug_in("Webcam")
    footage = write_footage(tmp_path / "a: b,c's [1].mp4", seconds=0.4)
    made = {
        "file": camera_for(file=footage),
        "camera": camera_for(),
        "simulated": SimulatedCamera(Video(size=SMALL)),
    }[request.param]
    yield made
    await made.close()


async def test_every_camera_gives_timed_frames_at_its_own_pace_and_opens_again(device):
    for _ in range(2):
        info = await device.open()
        frames = [await device.read() for _ in range(25)]  # The file loops twice.
        times = np.array([frame.time for frame in frames])
        assert {frame.picture.size for frame in frames} == {SMALL}
        assert (info.details["width"], info.details["height"]) == SMALL
        assert np.diff(times).min() > 0
        assert np.median(np.diff(times)) == pytest.approx(1 / 30, abs=0.003)
        assert -0.05 < time.perf_counter() - times[-1] < 2
        await device.close()
        await device.close()


@pytest.mark.parametrize(
    ("platform", "kind", "address", "opened_as"),
    [
        ("linux", "v4l2", "/dev/video2", "/dev/video2"),
        ("darwin", "avfoundation", "1", "1"),
        ("win32", "dshow", "@device_pnp_usb", "video=@device_pnp_usb"),
    ],
)
async def test_a_camera_is_opened_by_part_of_its_name(system, platform, kind, address, opened_as):
    system.platform = platform
    system.plug_in("Built-in", "0")
    system.plug_in("USB Kamera ü", address)
    system.plug_in("USB microphone", "mic", media="audio")
    system.plug_in("Capture screen 0", "2")
    assert [each.name for each in await cameras()] == ["Built-in", "USB Kamera ü"]
    camera = camera_for("usb", size=(1280, 720))  # It has no such size.
    try:
        assert (await camera.open()).name == "USB Kamera ü"
        assert (await camera.read()).picture.size == SMALL
    finally:
        await camera.close()
    assert system.opened() == [[opened_as, kind, {"framerate": "30"}]]


@pytest.mark.parametrize(
    ("names", "typed", "message"),
    [
        ([], None, "has no camera"),
        ([], "gone.mp4", "Check the file's path"),
        ([], "clip.mp4", 'no file "clip.mp4"'),
        (["A", "B"], None, r'More than one camera is there.\nGive --camera one of these: "A"'),
        (["A"], "C", 'No camera or file is called "C"'),
        (["Busy"], None, '"Busy" will not open'),
    ],
)
async def test_a_camera_that_cannot_be_had_gives_its_cause(system, names, typed, message):
    for name in names:
        system.plug_in(name)
    camera = camera_for(typed)
    with pytest.raises(LipcmdError, match=message):
        await camera.open()
    await camera.close()


async def test_a_file_that_is_no_video_is_named(tmp_path):
    (path := tmp_path / "notes.mp4").write_text(json.dumps({"not": "video"}))
    camera = camera_for(file=path)
    with pytest.raises(DeviceError, match=r"notes\.mp4"):
        await camera.open()
    await camera.close()


async def test_only_the_same_camera_is_opened_again_though_at_another_address(system):
    system.plug_in("Webcam", "/dev/video0")
    await (camera := camera_for()).open()
    system.unplug("Webcam")
    system.plug_in("Other", "/dev/video0")
    with pytest.raises(DeviceError, match='No picture is arriving from "Webcam"'):
        for _ in itertools.count():
            await camera.read()
    await camera.close()
    with pytest.raises(DeviceError, match='"Webcam" is gone'):
        await camera.open()
    await camera.close()
    system.plug_in("Webcam", "/dev/video4")
    assert (await camera.open()).name == "Webcam"
    await camera.close()
    assert system.opened()[-1][0] == "/dev/video4"


async def test_a_camera_that_hangs_is_noticed_and_let_go(tmp_path):
    await (camera := camera_for(file=write_footage(tmp_path / "a.mp4", seconds=0.4))).open()
    (child,) = [
        each for each in psutil.Process().children() if "camera.ffmpeg" in str(each.cmdline())
    ]
    child.suspend()
    async with asyncio.timeout(30):
        with pytest.raises(DeviceError, match="No picture"):
            for _ in itertools.count():
                await camera.read()
        await camera.close()
    assert not child.is_running()
