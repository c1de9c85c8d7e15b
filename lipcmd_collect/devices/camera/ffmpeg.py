"""The process that holds the camera. With no argument it lists the cameras.

It lives apart from the recorder because a camera's driver can hang in any call, and so that no
screen or disk delays the time that a frame is given. It ends when its standard input does.
"""

import json
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import av

from lipcmd_collect.devices.camera.selection import CameraOptions, ListedCamera, choose_camera
from lipcmd_collect.devices.clock import CameraClock
from lipcmd_collect.devices.pipe import FRAME_HEADER, PacketKind, run_device_process, send
from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.signals.video.codec import PictureConverter
from lipcmd_collect.signals.video.media_file import read_frames
from lipcmd_collect.signals.video.picture import Frame

_BACKLOG_SECONDS = 2  # Frames that the recorder is later for are dropped, and the checks see it.
_RETRY_SECONDS = 0.002
_MAX_RAW_PIXELS_PER_SECOND = 640 * 480 * 30  # USB 2 carries more only as JPEG.
_STILL_SECONDS = 1 / 25  # How long a file's only frame is shown.


def input_format() -> str:
    return {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")


def list_cameras() -> list[ListedCamera]:
    try:
        found = av.enumerate_input_devices(input_format())
    except av.FFmpegError:  # DirectShow's way to say that there is none.
        return []
    return [
        ListedCamera(address=each.name, name=each.description or each.name)
        for each in found
        if "video" in (each.media_types or ["video"])
        and not each.description.startswith("Capture screen")
    ]


def film(camera: ListedCamera, options: CameraOptions) -> Iterator[Frame]:
    container, clock, convert = _open(camera, options), CameraClock(), PictureConverter()
    while True:
        try:
            for packet in container.demux(video=0):
                arrived = time.perf_counter()
                for frame in packet.decode():
                    stamp = arrived if frame.time is None else frame.time
                    yield Frame(convert(frame), clock.time_of(stamp, arrived))
            return
        except (av.BlockingIOError, av.InvalidDataError):  # No frame yet on macOS, or a torn one.
            time.sleep(_RETRY_SECONDS)


def play(path: Path) -> Iterator[Frame]:
    """In a loop, at its own pace."""
    start = time.perf_counter()
    while True:
        frames, last = 0, 0.0
        for picture, last in read_frames(path):
            frames += 1
            early = start + last - time.perf_counter()
            time.sleep(max(early, 0))
            # A file that is too slow to decode must skip, as a camera would, and not lag ever more.
            if early < -_BACKLOG_SECONDS:
                start -= early
            yield Frame(picture, start + last)
        if not frames:
            raise UsageError(f"{path} holds no frames.", "Check that it plays.")
        start += last * frames / (frames - 1) if last else _STILL_SECONDS


def _open(camera: ListedCamera, options: CameraOptions) -> av.container.InputContainer:
    """As near to the size and the rate that are wanted as the camera allows."""
    kind, (width, height) = input_format(), options.size
    address = f"video={camera.address}" if kind == "dshow" else camera.address
    rate, size = {"framerate": str(options.fps)}, {"video_size": f"{width}x{height}"}
    tries = [rate | size, rate, {"framerate": "30"}, {}]  # macOS refuses its own default rate.
    if kind == "v4l2" and width * height * options.fps > _MAX_RAW_PIXELS_PER_SECOND:
        tries.insert(0, rate | size | {"input_format": "mjpeg"})
    for settings in tries:
        try:
            return av.open(address, "r", format=kind, options=settings)
        except av.FFmpegError as error:
            why = error.strerror
    raise DeviceError(
        f'"{camera.name}" will not open: {why}.',
        "Close other programs that use it, and allow this program to use the camera.",
    )


def _deliver(pipe: BinaryIO, frames: "queue.Queue[Frame]") -> None:
    with suppress(OSError):
        while True:
            picture, captured = frames.get()
            header = FRAME_HEADER.pack(captured, picture.size[0])
            send(pipe, PacketKind.FRAME, header + picture.yuv.tobytes())


def _end_with_recorder() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def _run(pipe: BinaryIO, arguments: list[str]) -> None:
    threading.Thread(target=_end_with_recorder, daemon=True).start()
    if not arguments:
        listing = [each.model_dump() for each in list_cameras()]
        send(pipe, PacketKind.DEVICES, json.dumps(listing).encode())
        return
    options = CameraOptions.model_validate_json(arguments[0])
    if options.file:
        source = play(options.file)
    else:
        options.opened = choose_camera(list_cameras(), options)
        source = film(options.opened, options)
    backlog = queue.Queue[Frame](_BACKLOG_SECONDS * options.fps)
    backlog.put(next(source))
    send(pipe, PacketKind.OPENED, options.model_dump_json().encode())
    threading.Thread(target=_deliver, args=[pipe, backlog], daemon=True).start()
    with suppress(DeviceError, av.FFmpegError):  # The recorder notices that the frames stop.
        for frame in source:
            with suppress(queue.Full):
                backlog.put_nowait(frame)


if __name__ == "__main__":
    run_device_process(_run)
