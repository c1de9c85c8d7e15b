"""A recorder with a simulated camera, on a real socket."""

from contextlib import asynccontextmanager

from lipcmd_collect.devices.simulator.camera import SimulatedCamera
from lipcmd_collect.recorder.server.listener import serving
from lipcmd_collect.recorder.service import Recorder
from lipcmd_collect.signals.video.video import Video
from tests.support.recorder import simulator


@asynccontextmanager
async def filming_recorder(study, speed=3, *, real=False, **options):
    """Gives what `serving` does, and the camera. A `real` one passes for a device of the lab's."""
    devices = {"audio": simulator(study, speed)} if study.protocol.has_audio else {}
    scene = devices["audio"].scene if devices else None
    camera = devices["video"] = SimulatedCamera(Video.of(study.protocol), scene, speed=speed)
    camera.simulated = not real
    camera.scene.participant = "p01"
    recorder = Recorder(study, devices[study.protocol.signals[0]], devices)
    async with serving(recorder, 0, **options) as served:
        yield served, camera
