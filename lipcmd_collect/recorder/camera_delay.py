"""Cameras' delays: keeping those that `doctor` measures, and applying them to a session."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import FiniteFloat, TypeAdapter

from lipcmd_collect.devices.base import VideoDevice
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.home import home_folder
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.study.records import DeviceInfo


def camera_name(camera: DeviceInfo) -> str:
    """With all that its delay depends on."""
    size = f"{camera.details['width']} x {camera.details['height']}"
    return f'"{camera.name}" at {size} and {camera.rate} fps'


def kept_delay(camera: DeviceInfo, sound: DeviceInfo) -> float | None:
    return _read().get(_key(camera, sound))


def keep_delay(camera: DeviceInfo, sound: DeviceInfo, seconds: float) -> None:
    delays = _read() | {_key(camera, sound): seconds}
    write_durably(_path(), json.dumps(delays, indent=2).encode() + b"\n")


class SessionDelay:
    """Gives a real camera the delay that is kept for it, unless it was given one by hand."""

    def __init__(self, capture: Capture) -> None:
        self.warnings: tuple[str, ...] = ()
        self._sound, self._video = capture.sensors.get("audio"), capture.sensors.get("video")
        camera = self._video.device if self._video else None
        self._camera = None
        if (
            self._sound
            and isinstance(camera, VideoDevice)
            and camera.live
            and camera.simulated == self._sound.device.simulated  # Else they sense two mouths.
            and camera.delay_seconds is None
        ):
            self._camera = camera

    def apply(self) -> None:
        """After each set-up check: only open devices have names, and either may have changed."""
        sound, video = self._sound, self._video
        if not (self._camera and sound and sound.info and video and video.info):
            return
        self._camera.delay_seconds = delay = kept_delay(video.info, sound.info)
        self.warnings = ()
        if delay is None:
            self.warnings = (
                f'The delay of "{video.info.name}" is not measured with this sound device, so the '
                "picture may lag the echo. Quit, and run `lipcmd-collect doctor` with the same "
                "protocol and devices.",
            )

    def close(self) -> None:
        """So that the next session does not take it for one that was given by hand."""
        if self._camera:
            self._camera.delay_seconds = None


def _key(camera: DeviceInfo, sound: DeviceInfo) -> str:
    """The sound device's own latency is part of what is measured."""
    exclusive = ", exclusive" if sound.details.get("exclusive") else ""
    return f'{camera_name(camera)} with "{sound.name}"{exclusive}'


def _path() -> Path:
    return home_folder() / "camera-delays.json"


def _read() -> dict[str, float]:
    """A damaged file counts as empty. Sessions then warn, and `doctor` writes it anew."""
    with suppress(OSError, ValueError):
        return TypeAdapter(dict[str, FiniteFloat]).validate_python(json.loads(_path().read_bytes()))
    return {}
