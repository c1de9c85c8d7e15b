"""All that `doctor` does, in its order."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lipcmd_collect.devices.base import AudioDevice, VideoDevice
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.doctor.findings import Finding
from lipcmd_collect.recorder.doctor.measurement import DoctorResult, measure
from lipcmd_collect.recorder.doctor.sound_findings import sound_findings, verdict_cue
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.wire import Cue

if TYPE_CHECKING:
    from lipcmd_collect.recorder.doctor.camera import CameraResult

_TONES = Cue(
    title="Keep still and quiet for ten seconds or more", detail="Some people hear these tones."
)


@dataclass
class Checkup:
    sound: DoctorResult | None = None
    camera: "CameraResult | None" = None
    findings: list[Finding] = field(default_factory=list)  # The most severe first.

    @property
    def ok(self) -> bool:
        return not any(each.fails for each in self.findings)


async def check_up(
    protocol: Protocol,
    sound: AudioDevice | None,
    camera: VideoDevice | None,
    say: Callable[[Cue], None],
) -> Checkup:
    """`say` is for the terminal. The sound device is left silent, for the caller to close."""

    def show(cue: Cue) -> None:
        say(cue)
        if sound:
            sound.show(cue)

    found = Checkup()
    async with AsyncExitStack() as stack:
        if camera:
            # They need the extra.
            from lipcmd_collect.recorder.doctor.camera import CameraMeasurement
            from lipcmd_collect.recorder.doctor.camera_findings import camera_findings

            stack.push_async_callback(camera.close)
            watching = CameraMeasurement(camera, protocol, show)
            if sound:  # A camera that will not open is told of before anyone has sat still.
                await camera.open()
                await camera.close()
        if sound:
            say(_TONES)
            found.sound = await measure(sound, protocol)
            found.findings = sound_findings(found.sound, protocol)
        if camera:
            found.camera = await (
                watching.beside(sound, found.sound.device.rate, echoes=found.ok)
                if sound and found.sound
                else watching.picture()
            )
            found.findings += camera_findings(found.camera, Video.of(protocol))
    found.findings.sort(key=lambda each: not each.fails)
    if sound and found.sound:
        sound.show(verdict_cue(found.sound, found.findings))
    return found
