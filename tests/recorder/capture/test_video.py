import io

import av
import numpy as np
import pytest

from lipcmd_collect.devices.simulator.rig import SimulatedRig
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture import video_cutter
from lipcmd_collect.recorder.capture.capture import Capture
from tests.support.footage import BOTH, SMALL, VIDEO


class FilmedSpeaker:
    """A capture on the simulated devices, driven by hand."""

    def __init__(self, signals, view="mouth", **take):
        video, take = {"size": SMALL, "view": view}, {"seconds": 1, **take}
        protocol = Protocol(words=["help"], signals=signals, take=take, video=video)
        self.rig = SimulatedRig(protocol, "test")
        self.capture = Capture(self.rig.devices[signals[0]], protocol, self.rig.devices)
        for name, device in self.rig.devices.items():
            self.capture.attach(device.info, self.capture.sensors[name])
        self.capture.switch(True)

    def run(self, seconds=20):
        """Until the next event."""
        for _ in range(round(seconds / 0.05)):
            blocks = self.rig.capture(0.05)
            events = [
                self.capture.feed(block, self.capture.sensors[name]) for name, block in blocks
            ]
            if event := next(filter(None, events), None):
                return event
        return None

    def prompt(self, mode="silent"):
        for device in self.rig.devices.values():
            device.on_prompt("p01", "help", {}, mode, 1)

    def cue(self, mode="silent"):
        if self.capture.phase != "ready":
            assert not self.run().error
        self.capture.record(0, lambda: self.prompt(mode), "help")

    def take(self, mode="silent"):
        self.cue(mode)
        return self.run()


def moves_from(clip):
    """When the picture first differs from the first one."""
    first, *others = clip.frames()
    rest = first.picture.luma.astype(int)
    return next(time for picture, time in others if (abs(picture.luma - rest) > 40).mean() > 0.002)


@pytest.mark.parametrize("view", ["face", "mouth"])
@pytest.mark.parametrize("signals", [BOTH, VIDEO])
def test_a_take_has_one_silent_file_with_its_own_frames_and_their_times(signals, view):
    taken = FilmedSpeaker(signals, view).take()
    assert (tuple(taken.tracks), taken.verdict.reasons, taken.verdict.flags) == (signals, (), ())
    assert len({track.start for track in taken.tracks.values()}) == 1
    clip = taken.tracks["video"].samples
    assert (len(clip.times), clip.seconds) == (30, 1)
    assert 0 <= clip.times[0] <= 1 / 30
    assert np.diff(clip.times) == pytest.approx(1 / 30, abs=1e-5)
    with av.open(io.BytesIO(clip.data)) as file:
        assert [(each.codec_context.name, each.codec_context.pix_fmt) for each in file.streams] == [
            ("h264", "yuv420p")
        ]


@pytest.mark.parametrize("signals", [BOTH, VIDEO])
def test_stillness_ends_every_signal_at_one_instant(signals):
    taken = FilmedSpeaker(signals, seconds=3, end="stillness").take()
    clip = taken.tracks["video"].samples
    assert (taken.ending, taken.verdict.flags) == ("stillness", ())
    assert 0.8 < clip.seconds < 1.8
    assert 0 < clip.seconds - clip.times[-1] < 1.01 / 30
    if "audio" in signals:
        assert taken.tracks["audio"].samples.shape[1] / 44100 == pytest.approx(clip.seconds, 1e-5)


@pytest.mark.parametrize("view", ["face", "mouth"])
def test_the_lips_start_a_take_however_late_they_move(view):
    speaker = FilmedSpeaker(VIDEO, view, start="lips", seconds=1.5)
    speaker.cue("still")
    assert speaker.run(3) is None
    speaker.prompt()
    taken = speaker.run()
    assert (taken.verdict.reasons, taken.verdict.flags) == ((), ())
    assert 0.15 < moves_from(taken.tracks["video"].samples) < 0.4


def test_lips_that_never_move_do_not_hold_a_session_up(monkeypatch):
    monkeypatch.setattr(video_cutter, "LIPS_WAIT_SECONDS", 1)
    assert FilmedSpeaker(VIDEO, start="lips").take("still").verdict.flags == ("no_movement",)


@pytest.mark.parametrize("start", ["cue", "lips"])
def test_stop_ends_a_take_of_video_alone(start):
    speaker = FilmedSpeaker(VIDEO, seconds=10, start=start)
    speaker.cue("still")
    speaker.run(1)
    speaker.capture.stop()
    taken = speaker.run(1)
    assert taken.ending == "stop"
    assert 0.5 <= taken.tracks["video"].samples.seconds < 1


@pytest.mark.parametrize("fault", ["frozen", "dropped_frames", "no_face"])
def test_a_fault_of_the_picture_rejects_the_take_and_keeps_its_files(fault):
    speaker = FilmedSpeaker(BOTH, "face")
    speaker.rig.camera.faults.append(fault)
    taken = speaker.take()
    assert (taken.verdict.reasons, tuple(taken.tracks)) == ((fault,), BOTH)


async def test_a_lost_camera_rejects_the_take_and_is_checked_again_on_its_return():
    speaker = FilmedSpeaker(BOTH)
    speaker.rig.camera.faults.append("unplugged")
    with pytest.raises(DeviceError):
        speaker.take()
    capture, sensor = speaker.capture, speaker.capture.sensors["video"]
    assert capture.detach(sensor).verdict.reasons == ("camera_lost",)
    assert capture.phase == "absent"
    await capture.open(sensor)
    assert capture.phase == "checking"
    assert speaker.take().verdict.accepted


def test_with_nobody_in_the_picture_the_set_up_fails_and_says_why():
    speaker = FilmedSpeaker(VIDEO, "face")
    sensor, event, rng = speaker.capture.sensors["video"], None, np.random.default_rng(0)
    while not event:
        for frame in speaker.rig.camera.capture(0.1):
            frame.picture.yuv[:] = rng.integers(120, 130, frame.picture.yuv.shape)
            event = event or speaker.capture.feed(frame)
    assert "No face" in str(event.error)
    assert 5 < sensor.seconds < 10


def test_no_frame_is_looked_at_or_kept_while_no_session_is_open():
    speaker = FilmedSpeaker(VIDEO)
    speaker.take()
    speaker.capture.switch(False)
    speaker.run(0.2)
    assert speaker.capture.sensors["video"].latest is None
