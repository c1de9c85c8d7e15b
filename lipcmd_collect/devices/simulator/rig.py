"""The simulated devices that a protocol needs, driven by hand and as fast as they can go."""

from collections.abc import Iterable, Iterator
from typing import Any

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.free_talker import Act
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.video.video import Video

_STEP_SECONDS = 0.25  # With a camera, whose frames past a take's end would be drawn for nothing.
_SETTLE_SECONDS = 0.5  # For the stimulus to come in.


class SimulatedRig:
    def __init__(self, protocol: Protocol, seed: str) -> None:
        self._protocol = protocol
        self.sound = Simulator(Room.for_protocol(protocol, seed)) if protocol.has_audio else None
        self.camera = None
        if protocol.has_video:
            from lipcmd_collect.devices.simulator.camera import SimulatedCamera

            scene = self.sound.scene if self.sound else None
            self.camera = SimulatedCamera(Video.of(protocol), scene, seed=seed)

    @property
    def devices(self) -> dict[str, Any]:
        """By signal."""
        both = {"audio": self.sound, "video": self.camera}
        return {name: device for name, device in both.items() if device}

    def perform(
        self, participant: str, acts: Iterable[Act], seconds: float
    ) -> Iterator[tuple[str, Any]]:
        """As `capture`, for so long, while the person does these. Times count from the start."""
        scene = next(iter(self.devices.values())).scene
        if self.sound:
            self.sound.loop(self._protocol.stimulus.loop(self.sound.room.rate))
        for _ in range(round(_SETTLE_SECONDS / _STEP_SECONDS)):
            list(self.capture(_STEP_SECONDS))
        origin = scene.now
        scene.perform(participant, acts)
        for _ in range(round(seconds / _STEP_SECONDS)):
            for name, block in self.capture(_STEP_SECONDS):
                yield name, block._replace(time=block.time - origin)

    def capture(self, seconds: float) -> Iterator[tuple[str, Any]]:
        """Each device's next blocks, with their signal. They last so long at most."""
        seconds = min(seconds, _STEP_SECONDS) if self.camera else seconds
        if self.sound:
            yield "audio", self.sound.capture(round(seconds * self.sound.room.rate))
        if self.camera:
            yield from (("video", frame) for frame in self.camera.capture(seconds))
