"""What `Recognizer.stream` does with each kind of source."""

import asyncio
import atexit
import logging
import os
import threading
from collections.abc import Generator, Iterable
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lipcmd_collect.devices.base import Device
from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.continuous.recordings import in_blocks, in_file
from lipcmd_collect.models.continuous.segment import StreamResult
from lipcmd_collect.names import random_id
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.video.video import Video

if TYPE_CHECKING:
    from lipcmd_collect.models.recognizer import Recognizer

Source = str | os.PathLike[str] | Iterable[ArrayLike] | None
DeviceChoice = str | Device[Any] | None

_POLL_SECONDS = 0.2  # On Windows, Ctrl-C does not end a wait.
_log = logging.getLogger("lipcmd_collect")


def stream(
    recognizer: "Recognizer",
    source: Source,
    rate: int | None,
    audio: DeviceChoice,
    camera: DeviceChoice,
) -> Generator[StreamResult, None, None]:
    card = recognizer.card
    if source is None:
        return _live(recognizer, _devices(card.protocol, rate, audio, camera))
    if audio or camera:
        raise UsageError("A recording was given, and so was a device.", "Drop one or the other.")
    if isinstance(source, str | os.PathLike):
        named = in_file(recognizer, Path(source), card.signals, _log.warning)
    else:
        blocks = [source] if isinstance(source, np.ndarray) else source
        rate = card.sample_rate if rate is None else int(rate)
        named = in_blocks(recognizer, blocks, rate, _log.warning)
    return (StreamResult.of(*each) for each in named)


def _live(
    recognizer: "Recognizer", devices: dict[str, Device[Any]]
) -> Generator[StreamResult, None, None]:
    """The devices are read in a thread, so that the caller may take its time over a word."""
    from lipcmd_collect.models.continuous.live import LiveStream
    from lipcmd_collect.recorder.capture.capture import Capture

    results: SimpleQueue[StreamResult | Exception] = SimpleQueue()
    protocol = recognizer.card.protocol

    async def listen() -> None:
        capture = Capture(devices[protocol.signals[0]], protocol, devices)
        live = LiveStream(recognizer, capture, _log.warning)
        async with AsyncExitStack() as stack:
            for device in devices.values():
                stack.push_async_callback(device.close)
            async for named in await stack.enter_async_context(aclosing(live.results())):
                results.put(StreamResult.of(*named, live.origin))

    def run() -> None:
        try:
            with suppress(asyncio.CancelledError), asyncio.Runner(loop_factory=lambda: loop):
                loop.run_until_complete(task)
        except Exception as error:
            results.put(error)

    def stop() -> None:
        with suppress(RuntimeError):  # The loop has closed by itself.
            loop.call_soon_threadsafe(task.cancel)
        thread.join()

    loop = asyncio.new_event_loop()
    task = loop.create_task(listen())
    (thread := threading.Thread(target=run, daemon=True)).start()
    atexit.register(stop)  # A script may end with its stream still open.
    try:
        while True:
            with suppress(Empty):
                if isinstance(result := results.get(timeout=_POLL_SECONDS), Exception):
                    raise result
                yield result
    finally:
        atexit.unregister(stop)
        stop()


def _devices(
    protocol: Protocol, rate: int | None, audio: DeviceChoice, camera: DeviceChoice
) -> dict[str, Device[Any]]:
    for signal, choice in ((Audio.name, audio), (Video.name, camera)):
        if choice and signal not in protocol.signals:
            raise UsageError(f"This model reads no {signal}.", "Drop that device.")
    devices: dict[str, Device[Any]] = {}
    if protocol.has_audio:
        devices[Audio.name] = audio if isinstance(audio, Device) else _sound(protocol, audio, rate)
    if protocol.has_video:
        scene = getattr(devices.get(Audio.name), "scene", None)
        devices[Video.name] = (
            camera if isinstance(camera, Device) else _camera(Video.of(protocol), camera, scene)
        )
    return devices


def _sound(protocol: Protocol, name: str | None, rate: int | None) -> Device[Any]:
    from lipcmd_collect.devices.channels import ChannelMap
    from lipcmd_collect.devices.simulator.device import Simulator
    from lipcmd_collect.devices.simulator.room import Room
    from lipcmd_collect.devices.soundcard.device import SoundCard
    from lipcmd_collect.devices.soundcard.selection import SoundCardOptions

    if name and name.lower() == "phone":
        raise UsageError(
            "A phone needs the server that the command runs.",
            "Read the lines of `lipcmd-collect recognize --continuous --json --audio phone --lan`.",
        )
    if name and name.lower() == "simulated":
        return Simulator(Room.for_protocol(protocol, random_id(), rate))
    channels = ChannelMap.from_options(protocol, (), ())
    return SoundCard(SoundCardOptions(input=name, output=name, rate=rate, channels=channels))


def _camera(video: Video, name: str | None, scene: Any) -> Device[Any]:
    from lipcmd_collect.devices.camera.device import Camera
    from lipcmd_collect.devices.camera.selection import CameraOptions
    from lipcmd_collect.devices.simulator.camera import SimulatedCamera

    if (name and name.lower() == "simulated") or (scene and not name):
        return SimulatedCamera(video, scene, seed=random_id())
    return Camera(CameraOptions.of(name, video))
