"""A camera: the recorder's side of its process."""

import json

import numpy as np

from lipcmd_collect.devices.base import VideoDevice
from lipcmd_collect.devices.camera.selection import CameraOptions, ListedCamera
from lipcmd_collect.devices.pipe import FRAME_HEADER
from lipcmd_collect.devices.process import (
    START_SECONDS,
    WATCHDOG_SECONDS,
    DeviceProcess,
    list_devices,
)
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.signals.video.picture import Frame, Picture
from lipcmd_collect.study.records import DeviceInfo

_MODULE = "camera.ffmpeg"


class Camera(VideoDevice):
    def __init__(self, options: CameraOptions) -> None:
        self.live = not options.file
        self._options = options
        self._process: DeviceProcess | None = None

    async def open(self) -> DeviceInfo:
        self._process = await DeviceProcess.start(_MODULE, self._options.model_dump_json())
        opened = await self._process.receive(START_SECONDS, _no_picture(self._name))
        self._options = CameraOptions.model_validate_json(opened)
        width, height = (await self.read()).picture.size
        return DeviceInfo(
            end="camera" if self.live else "file",
            name=self._name or "",
            rate=self._options.fps,
            details={"width": width, "height": height},
        )

    async def read(self) -> Frame:
        assert self._process
        payload = await self._process.receive(WATCHDOG_SECONDS, _no_picture(self._name))
        captured, width = FRAME_HEADER.unpack_from(payload)
        pixels = np.frombuffer(payload, np.uint8, offset=FRAME_HEADER.size)
        return Frame(Picture(pixels.reshape(-1, width)), captured)

    async def close(self) -> None:
        if self._process:
            await self._process.finish()
            self._process = None  # Only now, so that a cancelled call can be made again.

    @property
    def _name(self) -> str | None:
        named = self._options.file or self._options.opened or self._options
        return named.name


async def cameras() -> list[ListedCamera]:
    listing = await list_devices(_MODULE, _no_picture(None))
    return [ListedCamera.model_validate(each) for each in json.loads(listing)]


def _no_picture(name: str | None) -> DeviceError:
    return DeviceError(
        f'No picture is arriving from "{name}".' if name else "The camera does not answer.",
        "Check that it is plugged in, and that this program may use it.",
    )
