"""Footage of the simulator's drawn face, and studies that film."""

import zlib

from lipcmd_collect.devices.simulator.camera import SimulatedCamera
from lipcmd_collect.signals.video.codec import Encoder
from lipcmd_collect.signals.video.video import Video
from tests.support.studies import edit_protocol, make_study

SMALL = (320, 240)
BOTH, VIDEO = ("audio", "video"), ("video",)


def filmed(word="help", seconds=1.0, who="p01", *, mode="silent", fault=None, seed=0, **video):
    """The frames of one simulated take, with times from its start. `video` has `Video`'s keys."""
    seed = zlib.crc32(f"{who}{word}{seed}".encode())
    camera = SimulatedCamera(Video(**{"size": SMALL, **video}), seed=str(seed), faults=[fault])
    camera.on_prompt(who, word, {}, mode, seconds)
    camera.capture(0.1)
    frames = camera.capture(seconds)
    return [frame._replace(time=frame.time - frames[0].time) for frame in frames]


def clip_of(frames, fps=30):
    encoder = Encoder(fps)
    for frame in frames:
        encoder.add(frame)
    return encoder.finish(frames[-1].time + 1 / fps)


def write_footage(path, *arguments, **options):
    """An MP4 file of what `filmed` gives."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(clip_of(filmed(*arguments, **options), options.get("fps", 30)).data)
    return path


def make_video_study(root, signals=BOTH, words=("help", "play"), repetitions=2, video="", **more):
    """`video` has more lines for [video]. Half of the takes are for testing."""
    extra = f"{more.pop('extra', '')}\n[split]\ntest_fraction = 0.5\n"
    extra += f"[video]\nsize = {list(SMALL)}\n{video}\n"
    study = make_study(root, words, repetitions, extra=extra, **more)
    return edit_protocol(study, "[take]", f"signals = {list(signals)}\n[take]")
